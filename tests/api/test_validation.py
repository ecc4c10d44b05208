from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.cli.main import run_command_line
from hsgeo.core.validation_split import SplitMethod
from tests.support.files import write_raster

FOREST = {"recipe": "forest", "settings": {"forest.trees": 30}, "report": False}
PLSR = {"recipe": "plsr", "report": False}
WAVELENGTHS = [str(wavelength) for wavelength in range(500, 1100, 50)]
LEFT, TOP = 690_000, 4_780_000


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_box(left, top, right, bottom):
    """Return a box from pixel coordinates."""
    return shapely.box(LEFT + 30 * left, TOP - 30 * bottom, LEFT + 30 * right, TOP - 30 * top)


def build_points(row, column, **columns):
    points = gpd.points_from_xy(LEFT + 30 * column + 15, TOP - 30 * row - 15, crs=32650)
    return gpd.GeoDataFrame(columns, geometry=points)


@pytest.fixture
def scene(rng):
    """A scene of 60 x 60 pixels with a dark class in even columns, and a bright one in the rest."""
    values = 0.2 + 0.2 * (np.arange(60) % 2) + rng.normal(0, 0.01, (6, 60, 60))
    return write_raster("scene.tif", np.float32(values), np.arange(500, 1100, 100))


@pytest.fixture
def points(rng):
    row, column = np.divmod(rng.choice(3600, 120, replace=False), 60)
    cover = np.array(["dark", "bright"])[column % 2]
    return build_points(row, column, id=[f"P{index}" for index in range(120)], cover=cover)


@pytest.fixture
def soils(rng):
    table = pd.DataFrame(rng.uniform(0.1, 0.5, (60, 12)), columns=WAVELENGTHS)
    return table.assign(carbon=10 * table["600"] + rng.normal(0, 0.1, 60))


def test_spread_samples_are_held_out_singly(scene, points):
    split = hsgeo.train(points, target="cover", scene=scene, **FOREST).record.split_design
    assert split.method is SplitMethod.RANDOM_SAMPLES
    assert split.distance == pytest.approx(split.map_distance, rel=0.3)


def test_clustered_samples_are_held_out_by_site(scene):
    site_rows, site_columns = np.array(
        [[4, 6, 12, 24, 28, 34, 46, 50, 54], [10, 44, 26, 6, 52, 30, 12, 48, 28]]
    )[..., None]
    row, column = (site_rows + np.arange(9) // 3).ravel(), (site_columns + np.arange(9) % 3).ravel()
    samples = build_points(row, column, cover=column % 2)
    model = hsgeo.train(samples, target="cover", scene=scene, **FOREST)
    assert model.record.split_design.method is SplitMethod.MATCHED_CLUSTERS
    fold_counts = model.review.table["fold"].groupby(np.arange(81) // 9).nunique()
    assert np.sum(fold_counts == 1) >= 6


def test_samples_in_one_corner_cause_warning(scene, caplog):
    row, column = np.divmod(np.arange(64), 8)
    hsgeo.train(build_points(row, column, c=column % 2), target="c", scene=scene, **FOREST)
    assert "only near the samples" in caplog.text


def test_folds_are_matched_to_clipped_area(scene):
    row, column = np.divmod(np.arange(64), 8)
    samples = build_points(2 * row, 2 * column + row % 2, c=row % 2)
    clip = gpd.GeoDataFrame(geometry=[build_box(0, 0, 16, 16)], crs=32650)
    result = hsgeo.classify(scene, samples=samples, target="c", clip=clip, output="m.tif", **FOREST)
    assert result.model.record.split_design.map_distance == 30


@pytest.mark.parametrize("options", [{}, {"split": "blocks"}])
def test_block_size_selects_blocks(scene, points, options):
    model = hsgeo.train(points, target="cover", scene=scene, block_size=450, **options, **FOREST)
    assert model.record.split == "spatial blocks of 450 m"


@pytest.mark.parametrize("link", ["id", "location", "spectrum"])
@pytest.mark.parametrize("split", ["auto", "random", "kennard-stone"])
def test_repeated_rows_stay_in_one_fold(soils, rng, link, split):
    sample_ids = rng.permutation(np.arange(180) // 3)
    table = soils.iloc[sample_ids].reset_index(drop=True)
    table[WAVELENGTHS] += rng.normal(0, 0.002 if link == "spectrum" else 0.1, (180, 12))
    if link == "id":
        table["Sample ID"] = sample_ids
    if link == "location":
        table[["lon", "lat"]] = rng.uniform(40, 41, (60, 2))[sample_ids]
    model = hsgeo.train(table, target="carbon", split=split, **PLSR)
    fold_ids = model.review.table["fold"].fillna(0)
    assert fold_ids.groupby(sample_ids).nunique().max() == 1


def test_uniform_classes_and_class_ids_are_not_repeats(rng):
    classes = np.arange(90) % 6
    spectra = 0.1 + 0.1 * classes[:, None] + rng.normal(0, 1e-3, (90, 12))
    table = pd.DataFrame(spectra, columns=WAVELENGTHS).assign(id=classes, cover=classes)
    model = hsgeo.train(table, target="cover", **FOREST)
    assert model.record.split_design.method is SplitMethod.RANDOM_SAMPLES
    assert model.validation.overall_accuracy > 0.95


def test_dissolved_polygons_score_like_separate_ones(scene):
    boxes = [
        build_box(column, 10 * (column % 5), column + 1, 10 * (column % 5) + 4)
        for column in range(30)
    ]
    separate = gpd.GeoDataFrame({"cover": np.arange(30) % 2}, geometry=boxes, crs=32650)
    dissolved = separate.dissolve("cover").reset_index().assign(id=[1, 2])
    extracted = hsgeo.extract(dissolved, scene=scene)
    for samples, options in ((dissolved, {"scene": scene}), (extracted, {})):
        model = hsgeo.train(samples, target="cover", **options, **FOREST)
        assert model.record.samples == 120
        assert model.validation.overall_accuracy > 0.95
        assert model.review.table["fold"].value_counts().mod(4).eq(0).all()


def test_pixels_mostly_outside_polygon_are_excluded(scene):
    # The corner pixels of the first are 36% inside it. The second has no pixel half inside it.
    shapes = [build_box(0.4, 0.4, 2.6, 2.6), build_box(10.4, 10.4, 11.55, 10.8)]
    table = hsgeo.extract(gpd.GeoDataFrame(geometry=shapes, crs=32650), scene=scene)
    assert table["hsgeo_feature"].tolist() == [1] * 5 + [2]


def test_unrecognized_sample_counts_as_error(rng):
    classes = np.arange(100) % 2
    spectra = 0.1 + 0.1 * classes[:, None] + rng.normal(0, 0.01, (100, 12))
    spectra[1] = 0.9
    table = pd.DataFrame(spectra, columns=WAVELENGTHS).assign(cover=classes)
    model = hsgeo.train(table, target="cover", output="m.hsmodel", **FOREST)
    assert model.validation.overall_accuracy == 0.99
    assert model.validation.unrecognized_counts == (0, 1)
    assert model.review.table["predicted"][1] == "unrecognised"
    assert hsgeo.load_model("m.hsmodel").validation == model.validation


def test_validation_files_flag_wrong_labels(scene, points):
    points.loc[[3, 40], "cover"] = points["cover"][[3, 40]].map(
        {"dark": "bright", "bright": "dark"}
    )
    model = hsgeo.train(points, target="cover", scene=scene, output="m.hsmodel", folds=3)
    table = pd.read_csv("m.hsmodel.validation.csv")
    assert table[["id", "cover"]].equals(pd.DataFrame(points[["id", "cover"]]))
    assert table["id"][table["suspect"]].tolist() == ["P3", "P40"]
    assert set(table["fold"]) == {1, 2, 3}
    assert np.mean(table["predicted"] == table["cover"]) == model.validation.overall_accuracy
    layer = gpd.read_file("m.hsmodel.validation.gpkg", layer="validation")
    assert layer.geom_equals_exact(points, 1e-6).all()
    assert layer["suspect"].tolist() == table["suspect"].tolist()
    page = Path("m.hsmodel.report.html").read_text("utf-8")
    assert ">P40<" in page
    assert "Separability" in page
    assert hsgeo.load_model("m.hsmodel").review is None


def test_validation_table_flags_outlying_value(soils):
    soils.loc[7, "carbon"] += 2
    model = hsgeo.train(soils, target="carbon", output="m.hsmodel", **PLSR)
    table = pd.read_csv("m.hsmodel.validation.csv")
    assert table["row"][table["suspect"]].tolist() == [8]
    assert_allclose(table["residual"], soils["carbon"] - table["predicted"], atol=1e-5)
    metrics = model.validation["carbon"]
    assert np.sqrt(np.mean(table["residual"] ** 2)) == pytest.approx(metrics.rmse)
    assert metrics.rmse_interval[0] < metrics.rmse < metrics.rmse_interval[1]
    assert not Path("m.hsmodel.validation.gpkg").exists()


def test_validation_layer_accepts_several_targets_and_reserved_names(soils, rng):
    table = soils.assign(Fold=10 * soils["700"], lon=rng.uniform(40, 41, 60), lat=45.0)
    table.loc[0, ["Fold", "lon"]] = np.nan
    hsgeo.train(table, target=["carbon", "Fold"], output="m.hsmodel", **PLSR)
    layer = gpd.read_file("m.hsmodel.validation.gpkg", layer="validation")
    assert_allclose(layer["Fold_predicted"][1:], layer["sample_Fold"][1:], atol=0.01)
    assert layer.geometry.isna().tolist() == [True] + [False] * 59


def test_compare_gives_calibration_scores(soils, rng, run_cli):
    soils.assign(carbon=rng.uniform(0, 5, 60)).to_csv("noise.csv", index=False)
    arguments = "--target", "carbon", "--recipe", "forest", "--set", "forest.trees=30"
    (row,) = run_cli("compare", "noise.csv", *arguments)["recipes"]
    assert row["calibration_r2"] > 0.5 > row["r2"]
    assert row["calibration_rmse"] < row["rmse_lower"] < row["rmse"] < row["rmse_upper"]


def test_info_lists_selected_wavelengths(soils, capsys):
    Path("range.toml").write_text(
        '[[steps]]\nstep = "wavelength_range"\nmin_nm = 590\nmax_nm = 710\n[[steps]]\nstep = "plsr"'
    )
    hsgeo.train(soils, target="carbon", recipe="range.toml", output="m.hsmodel", report=False)
    assert run_command_line(["info", "m.hsmodel"]) == 0
    assert "in nm: 600, 650, 700." in capsys.readouterr().out
