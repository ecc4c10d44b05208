"""One model on other scenes, on the simulated desert and on the real Potsdam scene."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hsgeo
from hsgeo.errors import BandError, OptionError
from tests.support.disturbances import SceneValues
from tests.support.files import make_soil_table, read_raster, read_rows

WATER_GAP_EDGES_NM = ((0, 455), (1295, 1500), (1750, 2030), (2400, 2600))


@dataclass(frozen=True)
class Site:
    path: object
    scene: SceneValues
    model: hsgeo.ClassModel
    samples: dict


@pytest.fixture(scope="module", params=["simulated", "potsdam"])
def site(request):
    if request.param == "simulated":
        directory = request.getfixturevalue("simulated_directory")
        samples = {"samples": directory / "samples.gpkg", "target": "cover"}
    else:
        directory = request.getfixturevalue("real_data") / "potsdam"
        samples = {"samples": directory / "labels.tif"}
    path = directory / "scene.tif"
    return Site(
        path, SceneValues.from_path(path), hsgeo.train(**samples, scene=path, folds=0), samples
    )


@pytest.fixture
def map_scenes(site, tmp_path):
    counter = itertools.count()

    def write_and_classify(*scenes, model=site.model, **options):
        paths = [scene.write_scene(tmp_path / f"scene{next(counter)}.tif") for scene in scenes]
        output = tmp_path / f"map{next(counter)}.tif"
        hsgeo.classify(paths, model=model, output=output, report=False, **options)
        return read_raster(output)

    return write_and_classify


def compute_agreement(actual, expected):
    return np.mean((actual == expected)[expected != 255])


def split_under_haze(scene):
    _, height, width = scene.values.shape
    corners = itertools.product((0, height * 3 // 8), (0, width * 3 // 8))
    atmospheres = [(0.03, 1.3, 0.95), (0.05, 0.8, 0.9), (0.015, 2.5, 1.04), (0.0, 1.0, 1.0)]
    return [
        scene.crop_window(*corner, height * 5 // 8, width * 5 // 8).add_haze(*atmosphere, seed=seed)
        for seed, (corner, atmosphere) in enumerate(zip(corners, atmospheres, strict=True))
    ]


@pytest.mark.parametrize("atmosphere", [(0.03, 1.3, 0.95, 0), (0.1, 0, 1, 2)])
def test_haze_causes_no_false_change_and_real_change_is_kept(site, map_scenes, atmosphere):
    before = map_scenes(site.scene)
    replaced_mask = np.zeros(before.shape, bool)
    replaced_mask[:, : before.shape[1] // 6] = True
    changed_scene = site.scene.replace_ground(replaced_mask)
    expected = map_scenes(changed_scene, normalize="none")
    actual = map_scenes(changed_scene.add_haze(*atmosphere))
    assert np.mean((actual != before)[(expected == before) & (before != 255)]) <= 0.03
    assert np.mean((actual == expected)[expected != before]) >= 0.95


@pytest.mark.parametrize("is_weighted_by_ndvi", [False, True])
def test_decline_of_all_vegetation_is_not_normalized(site, map_scenes, is_weighted_by_ndvi):
    weights = site.scene.compute_ndvi().clip(0, 1) if is_weighted_by_ndvi else 0.5
    declined = site.scene.expose_soil(0.5 * weights)
    assert compute_agreement(map_scenes(declined), map_scenes(declined, normalize="none")) > 0.99


def test_haze_over_declined_vegetation_is_reduced(site, map_scenes):
    declined = site.scene.expose_soil(0.1)
    hazy = replace(declined, values=declined.values + 0.04 * (declined.wavelength_nm / 550) ** -1.3)
    expected = map_scenes(declined, normalize="none")
    uncorrected = compute_agreement(map_scenes(hazy, normalize="none"), expected)
    assert 1 - compute_agreement(map_scenes(hazy), expected) < (1 - uncorrected) / 2


def test_training_scene_and_its_subsets_are_not_normalized(site, map_scenes, tmp_path):
    expected = map_scenes(site.scene, normalize="none")
    assert_array_equal(map_scenes(site.scene), expected)
    subset = site.scene.crop_window(5, 5, 50, 50)
    assert_array_equal(map_scenes(subset), map_scenes(subset, normalize="none"))


@pytest.mark.parametrize("has_training_scene", [True, False])
def test_parts_under_different_atmospheres_mosaic_like_one_scene(
    site, map_scenes, has_training_scene
):
    parts, model = split_under_haze(site.scene), site.model
    if not has_training_scene:  # as in format 1: the clearest part becomes the reference
        model = replace(model, training_spectra=())
        _, height, width = site.scene.values.shape
        parts[-1] = site.scene.crop_window(height * 3 // 8, width * 3 // 8, height, width)
    assert compute_agreement(map_scenes(*parts, model=model), map_scenes(site.scene)) >= 0.97


def test_named_reference_normalizes_for_a_model_without_a_scene(site, map_scenes, caplog):
    model, hazy = replace(site.model, training_spectra=()), site.scene.add_haze(0.05)
    expected = map_scenes(site.scene)
    assert compute_agreement(map_scenes(hazy, model=model), expected) < 0.97
    assert "differs from the training data as haze" in caplog.text
    assert compute_agreement(map_scenes(hazy, model=model, normalize=site.path), expected) > 0.99


def test_offset_is_removed_without_common_ground(site, map_scenes):
    elsewhere = site.scene.shift_footprint()
    expected = map_scenes(site.scene)
    assert_array_equal(map_scenes(elsewhere), expected)
    hazy = replace(
        elsewhere, values=elsewhere.values + 0.04 * (elsewhere.wavelength_nm / 550) ** -1.3
    )
    assert compute_agreement(map_scenes(hazy), expected) > 0.95


def test_training_scenes_are_matched_to_the_clearest(site, tmp_path):
    parts = split_under_haze(site.scene)
    paths = [part.write_scene(tmp_path / f"{index}.tif") for index, part in enumerate(parts)]
    options = {"recipe": "forest", "settings": {"forest.trees": 2}, "folds": 0}
    first = hsgeo.train(**site.samples, scene=paths, **options).lattice_samples[0]
    reference = site.scene.add_haze(0.0, 1.0, 1.0, seed=3)
    expected = reference.values[first.bands.number - 1][:, *first.pixels.T].T
    assert np.median(np.abs(first.spectra - expected)) < 0.0002


def test_stored_pixels_do_not_depend_on_the_samples(simulated_directory):
    import geopandas as gpd

    samples = gpd.read_file(simulated_directory / "samples.gpkg")[::2]
    scene = simulated_directory / "scene.tif"
    options = {"recipe": "forest", "settings": {"forest.trees": 2}, "folds": 0}
    model = hsgeo.train(samples, target="cover", scene=scene, **options)
    (actual,), (expected,) = (
        model.training_spectra,
        hsgeo.load_model(simulated_directory / "model.hsmodel").training_spectra,
    )
    assert actual.grid == expected.grid
    assert_array_equal(actual.pixels, expected.pixels)
    assert_array_equal(actual.spectra, expected.spectra)


@pytest.mark.parametrize(("is_format_1", "min_agreement"), [(False, 0.93), (True, 0.9)])
def test_missing_bands_are_filled(site, map_scenes, caplog, is_format_1, min_agreement):
    model = replace(site.model, training_spectra=()) if is_format_1 else site.model
    actual = map_scenes(site.scene.drop_ranges(*WATER_GAP_EDGES_NM), model=model)
    assert compute_agreement(actual, map_scenes(site.scene)) >= min_agreement
    assert ("a rough figure" if is_format_1 else "held-out training spectra") in caplog.text


def test_scene_with_few_of_the_bands_is_refused_with_the_cost(site, map_scenes):
    with pytest.raises(BandError, match=r"changes \d+\.\d% of the classes"):
        map_scenes(site.scene.drop_ranges((0, 1150), (1250, 2600)))


def test_models_of_two_sensors_take_each_others_scenes(site, map_scenes, tmp_path):
    centers_nm = np.r_[460:1310:9.0, 1500:1760:11.0, 2040:2410:9.0]
    usable_mask = np.isfinite(site.scene.values).any(axis=(1, 2))
    offsets_nm = centers_nm[:, None] - site.scene.wavelength_nm.ravel()[usable_mask]
    weights = np.exp(-((offsets_nm / 6) ** 2))
    values = np.tensordot(
        weights / weights.sum(1, keepdims=True), site.scene.values[usable_mask], 1
    )
    other = replace(site.scene, values=values, wavelength_nm=centers_nm[:, None, None])
    assert compute_agreement(map_scenes(other.shift_footprint()), map_scenes(site.scene)) > 0.88
    path = other.write_scene(tmp_path / "other.tif")
    model = hsgeo.train(**site.samples, scene=path, recipe="forest", folds=0)
    actual = map_scenes(site.scene.shift_footprint(), model=model)
    assert compute_agreement(actual, map_scenes(other, model=model)) > 0.88


def test_correction_is_reported(simulated_directory, run_cli):
    scene = SceneValues.from_path(simulated_directory / "scene.tif")
    replace(scene, values=0.8 * scene.values + 0.04).write_scene("hazy.tif")
    result = run_cli("classify", "hazy.tif", "--model", simulated_directory / "model.hsmodel")
    (summary,) = result["normalizations"]
    assert (summary["status"], summary["pixels_used"]) == ("applied", 2560)
    rows = read_rows("hazy_classes.normalization.csv")
    assert_allclose([float(row["gain"]) for row in rows], 1.25, atol=0.005)
    assert_allclose([float(row["offset"]) for row in rows], -0.05, atol=0.002)
    assert "2,560 of 2,560" in Path("hazy_classes.report.html").read_text(encoding="utf-8")


def test_table_is_filled_only_where_the_target_does_not_depend_on_it():
    table = make_soil_table()
    model = hsgeo.train(table, target="clay", recipe="plsr", folds=3)
    expected = hsgeo.predict(table, model=model)["clay_predicted"]
    actual = hsgeo.predict(table.drop(columns=["400", "420", "440"]), model=model)
    assert_allclose(actual["clay_predicted"], expected, atol=0.1)
    with pytest.raises(BandError, match="raises the error"):
        hsgeo.predict(table.drop(columns=map(str, range(2000, 2401, 20))), model=model)
    with pytest.raises(OptionError, match="normalize"):
        hsgeo.predict(table, model=model, normalize="none")
