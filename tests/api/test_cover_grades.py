"""'hsgeo classify' without samples."""

from itertools import combinations
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.errors import OptionError
from hsgeo.training.albedo_msavi import compute_natural_breaks
from tests.support.files import read_raster, read_rows, write_raster
from tests.support.surfaces import compute_surface_spectrum, mix_surfaces

OLI_NM = (482, 561, 655, 865, 1609, 2201)
# A fraction of straw within each default grade.
GRADE_COVERS = (0, 0.13, 0.3, 0.52, 0.85)
HIDDEN_SURFACES = {"water": 8, "cloud": 11, "snow": 12, "shadow": 13}


def write_graded_scene(path, wavelength_nm=GF5B.axis, covers=GRADE_COVERS):
    """Write one row: sand with each of `covers` of straw, then the hidden surfaces."""
    land = [mix_surfaces(wavelength_nm, straw=cover) for cover in covers]
    hidden = [compute_surface_spectrum(name, wavelength_nm) for name in HIDDEN_SURFACES]
    return write_raster(path, np.float32([*land, *hidden]).T[:, None], wavelength_nm)


def test_default_map_has_five_grades_and_masked_surfaces(run_cli):
    result = run_cli("classify", write_graded_scene("影像.tif"))
    assert read_raster("影像_classes.tif").tolist() == [[21, 22, 23, 24, 25, 8, 11, 12, 13]]
    assert [(group["group"], group["pixels"]) for group in result["groups"]] == [("desertified", 4)]
    (warning,) = result["warnings"]
    assert "only in drylands and outside cropland" in warning
    assert Path("影像_classes.report.html").read_text("utf-8").count(warning) == 1
    with rasterio.open("影像_classes.tif") as dataset:
        assert dataset.tags()["HSGEO_CAVEAT"] == warning


def test_breaks_change_grades_and_their_names(run_cli):
    scene = write_graded_scene("scene.tif")
    run_cli("classify", scene, "--method", "starter", "--breaks", "42,65,70,95", "-o", "map.tif")
    assert read_raster("map.tif")[0, :5].tolist() == [21, 21, 21, 22, 24]
    assert "severe (42-65% cover)" in [row["class"] for row in read_rows("map.areas.csv")]


@pytest.mark.parametrize(
    "options",
    [
        {"breaks": [10, 25, 40]},
        {"breaks": [10, 10, 40, 60]},
        {"breaks": [0.1, 0.25, 0.4, 0.6]},
        {"breaks": [10, 25, 40, 100]},
        {"breaks": [10, 25, 40, float("nan")]},
        {"breaks": [10, 25, 40, 60], "method": "albedo-msavi"},
    ],
)
def test_invalid_breaks_are_refused(options):
    with pytest.raises(OptionError, match="`breaks`"):
        hsgeo.classify("scene.tif", **options)


def test_confidence_is_lower_near_a_break(tmp_path):
    scene = write_graded_scene(tmp_path / "scene.tif", covers=(0.68, 1))
    hsgeo.classify(scene, output=tmp_path / "map.tif", confidence=True)
    near_break, far_from_break, *hidden = read_raster(tmp_path / "map.confidence.tif")[0]
    assert 0.4 < near_break < 0.8 < 0.9 < far_from_break <= 1
    assert min(hidden) > 0.5


def test_change_compares_grades_between_sensors(tmp_path):
    before = write_graded_scene(tmp_path / "landsat.tif", OLI_NM, covers=(0, 1, 1))
    after = write_graded_scene(tmp_path / "gf5b.tif", covers=(0, 0, 1))
    maps = [hsgeo.classify(scene).path for scene in (before, after)]
    (desertified,) = hsgeo.change(*maps, output=tmp_path / "change.tif").changes.groups
    assert (desertified.gained_km2, desertified.lost_km2) == pytest.approx((0.0009, 0), rel=0.01)


def test_returned_model_grades_scenes_but_not_tables(tmp_path):
    scene = write_graded_scene(tmp_path / "scene.tif")
    first = hsgeo.classify(scene, breaks=[42, 65, 70, 95])
    second = hsgeo.classify(scene, model=first.model, output=tmp_path / "second.tif")
    np.testing.assert_array_equal(read_raster(second.path), read_raster(first.path))
    table = pd.DataFrame([mix_surfaces(GF5B.axis)], columns=GF5B.axis)
    with pytest.raises(OptionError, match="hsgeo cover"):
        hsgeo.predict(table, model=first.model)


@pytest.mark.parametrize(
    ("error_case", "expected_text"),
    [
        ("narrow", "about 500-2300 nm"),
        ("radiance", "as sunlight does"),
        ("top of atmosphere", "absorptions at 940 and 1130 nm"),
        ("scale", "--scale"),
        ("no wavelengths", "--sensor"),
    ],
)
def test_unsuitable_scene_is_refused(error_case, expected_text, run_cli, scene_values):
    wavelength_nm = GF5B.axis
    water_vapor_mask = (np.abs(GF5B.axis - 942) < 20) | (np.abs(GF5B.axis - 1130) < 20)
    gain = {
        "radiance": (wavelength_nm / 500) ** -2.5,
        "top of atmosphere": 1 - water_vapor_mask / 2,
        "scale": wavelength_nm * 0 + 9,
    }
    values = np.float32(scene_values * gain.get(error_case, np.ones(330))[:, None, None])
    bands = slice(150 if error_case == "narrow" else None)
    write_raster(
        "scene.tif", values[bands], None if error_case == "no wavelengths" else wavelength_nm[bands]
    )
    assert expected_text in run_cli("classify", "scene.tif")["message"]


def test_indian_pines_digital_numbers_are_refused(run_cli, real_data):
    result = run_cli("classify", real_data / "indian_pines" / "scene.tif", "-o", "map.tif")
    assert "radiance, counts" in result["message"]


def test_potsdam_vegetation_is_in_top_grade_and_lakes_are_water(real_data, tmp_path):
    scene = real_data / "potsdam" / "scene.tif"
    codes = read_raster(hsgeo.classify(scene, output=tmp_path / "map.tif").path)
    cube = hsgeo.open_cube(scene)
    green, red, infrared = (
        cube[abs(cube["wavelength"].values - wavelength_nm).argmin()].values
        for wavelength_nm in (560, 660, 860)
    )
    assert np.mean(codes[infrared - red > 0.7 * (infrared + red)] == 25) >= 0.85
    assert np.mean(codes[(green > infrared) & (infrared < 0.05)] == 8) >= 0.85


def test_cuprite_is_sparse_and_has_no_masked_surface(real_data, tmp_path):
    scene = real_data / "drylands" / "cuprite.tif"
    codes = read_raster(hsgeo.classify(scene, output=tmp_path / "map.tif").path)
    assert np.isin(codes, [21, 22, 23]).mean() >= 0.85
    assert np.isin(codes, [10, 11]).mean() <= 0.01
    assert not np.any(codes[:, :70] == 5)  # the playa is east of this


def test_suggested_points_are_valid_training_and_reference_samples(run_cli, simulated_directory):
    scene = simulated_directory / "scene.tif"
    result = run_cli("classify", scene, "-o", "map.tif", "--suggest-samples", 200)
    points = gpd.read_file("map.samples.gpkg")
    with rasterio.open("map.tif") as dataset:
        codes = [code for (code,) in dataset.sample(points.get_coordinates().to_numpy())]
    names = {row["code"]: row["class"] for row in result["areas"] if row["pixels"]}
    assert points["mapped_class"].tolist() == [names[code] for code in codes]
    assert (len(points.geometry.drop_duplicates()), set(codes)) == (200, set(names))

    points.assign(label=points["mapped_class"].where(points["id"] > 20)).to_file(
        "map.samples.gpkg", layer="samples"
    )
    sample_arguments = "map.samples.gpkg", "--target", "label"
    assert (
        run_cli("areas", "map.tif", "--reference", *sample_arguments)["adjusted"][
            "overall_accuracy"
        ]
        == 1
    )
    trained = run_cli(
        "classify", scene, "--samples", *sample_arguments, "--recipe", "forest", "-o", "trained.tif"
    )
    assert trained["dropped"] == {"without a label": 20}

    rerun_result = run_cli(
        "classify", scene, "-o", "map.tif", "--overwrite", "--suggest-samples", 9
    )
    run_cli("classify", scene, "-o", "map.tif", "--overwrite")
    assert "has been labelled" in rerun_result["message"]
    assert gpd.read_file("map.samples.gpkg")["label"].count() == 180


def test_albedo_msavi_grades_are_monotonic_and_exclude_water(run_cli):
    sand, grass, water = (
        compute_surface_spectrum(name, GF5B.axis) for name in ("sand", "grass", "water")
    )
    ramp = sand + np.linspace(0, 1, 200)[:, None] * (grass - sand)
    write_raster("scene.tif", np.float32(np.r_[ramp, [water] * 20].T[:, None]), GF5B.axis)
    result = run_cli("classify", "scene.tif", "--method", "albedo-msavi", "-o", "map.tif")
    (grades,) = read_raster("map.tif")
    assert (np.diff(grades[:200].astype(int)) >= 0).all()
    assert np.bincount(grades[:200])[1:] == pytest.approx([40] * 5, abs=10)
    assert (grades[200:] == 8).all()
    assert "relative to the scene" in result["warnings"][0]
    assert read_rows("map.areas.csv")[0]["class"] == "extremely severe desertification"


def test_natural_breaks_equal_exhaustive_search():
    values = np.sort(np.random.default_rng(0).lognormal(size=24))
    expected_indices = min(
        combinations(range(1, 24), 3),
        key=lambda break_indices: sum(
            part.var() * len(part) for part in np.split(values, break_indices)
        ),
    )
    assert np.searchsorted(values, compute_natural_breaks(values, 4)).tolist() == list(
        expected_indices
    )
