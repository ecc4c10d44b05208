from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.errors import RecipeError
from hsgeo.recipe import list_builtin_recipes, load_recipe, load_recipes, parse_recipe
from hsgeo.simulation import Landscape
from hsgeo.stats import folds
from tests.support.files import read_raster, read_rows, write_raster

FAST_TRAINING_OPTIONS = "--recipe", "forest", "--set", "forest.trees=10", "--no-report"
FAST_SETTINGS = {
    "wavelet_packet.tune.generations": 3,
    "select_bands.search.generations": 30,
    "forest.tune.generations": 3,
    "resnet_transformer.epochs": 40,
    "resnet_transformer.learning_rate": 0.005,
}


def get_fast_settings(recipe):
    steps = load_recipe(recipe).steps
    return {key: value for key, value in FAST_SETTINGS.items() if key.split(".")[0] in steps}


@pytest.fixture(scope="module")
def spectra(simulated_directory):
    table = hsgeo.extract(
        simulated_directory / "samples.gpkg", scene=simulated_directory / "scene.tif"
    )
    return table.drop(columns=table.columns[70:])


def test_extract_reads_pixel_at_each_sample_in_any_crs(run_cli, simulated_directory):
    rows, columns = np.array([3, 40, 63]), np.array([0, 22, 63])
    points = gpd.points_from_xy(*Landscape(64).grid.to_map(rows + 0.5, columns + 0.5), crs=32650)
    gpd.GeoDataFrame(geometry=points).to_crs(3857).to_file("points.gpkg")
    run_cli(
        "extract", "points.gpkg", "--scene", simulated_directory / "scene.tif", "-o", "spectra.csv"
    )
    actual = pd.read_csv("spectra.csv").iloc[:, -330:]
    expected = read_raster(simulated_directory / "scene.tif", None)[:, rows, columns].T / 10_000
    assert_allclose(actual, expected, atol=1e-6)
    assert_allclose(actual.columns.astype(float), GF5B.axis)


def test_dropped_samples_are_counted_by_reason(run_cli):
    values = np.random.default_rng(0).uniform(0.1, 0.5, (5, 4, 10)).astype("float32")
    values[:, 3] = np.nan
    write_raster("scene.tif", values, [500, 600, 700, 800, 900])
    samples = [(0, column, "ab"[column % 2]) for column in range(10)]
    samples += [(3, 0, "a"), (9, 0, "a"), (1, 0, None), (2, 0, "a"), (2, 0, "b"), (0, 0, "a")]
    row, column, label = map(np.array, zip(*samples, strict=True))
    points = gpd.points_from_xy(690_015 + 30 * column, 4_779_985 - 30 * row, crs=32650)
    gpd.GeoDataFrame({"c": [*label, "a"]}, geometry=[*points, None], crs=32650).to_file("s.gpkg")
    result = run_cli(
        "train",
        "s.gpkg",
        "--target",
        "c",
        "--scene",
        "scene.tif",
        *FAST_TRAINING_OPTIONS,
        "-o",
        "m",
    )
    assert result["samples_used"] == 10
    assert result["dropped"] == {
        "no geometry": 1,
        "outside the scene": 1,
        "on nodata": 1,
        "without a label": 1,
        "on a pixel with another label": 2,
        "on a pixel already used": 1,
    }


def test_cross_validation_keeps_polygon_pixels_in_one_fold(run_cli):
    """Each polygon has a unique spectrum and a random label, so only leakage exceeds chance."""
    rng = np.random.default_rng(0)
    fields = np.kron(rng.uniform(0.1, 0.6, (6, 10, 10)), np.ones((1, 3, 3)))
    write_raster("scene.tif", np.float32(fields), np.arange(500, 1100, 100))
    x, y = np.array([690_000, 4_779_100])[:, None] + 90 * np.indices((10, 10)).reshape(2, -1)
    shapes = gpd.GeoSeries(shapely.box(x, y, x + 90, y + 90), crs=32650)
    gpd.GeoDataFrame({"c": rng.permutation(100) % 2}, geometry=shapes).to_file("fields.gpkg")
    for split, method in (("blocks", "spatial blocks"), ("random", "random polygons")):
        arguments = "--target", "c", "--scene", "scene.tif", "--split", split, "-o", split
        result = run_cli("train", "fields.gpkg", *arguments, *FAST_TRAINING_OPTIONS)
        assert result["samples_used"] == 900
        assert result["validation"]["method"].startswith(method)
        assert result["validation"]["overall_accuracy"] < 0.7


def test_folds_preserve_groups_and_stratify_classes():
    rng = np.random.default_rng(0)
    groups = rng.integers(60, size=900)
    fold = folds.assign_folds(groups % 3, groups, 5, rng)
    assert pd.Series(fold).groupby(groups).nunique().max() == 1
    assert pd.crosstab(fold, groups % 3).to_numpy().min() > 45


@pytest.mark.parametrize(
    "recipe", ["auto", "forest", "desertification", "desertification-rf", "resnet-transformer"]
)
def test_shuffled_labels_score_at_chance(recipe, spectra):
    if "resnet_transformer" in load_recipe(recipe).steps:
        pytest.importorskip("torch")
    shuffled = spectra.assign(cover=np.random.default_rng(0).permutation(spectra["cover"]))
    options = {"recipe": recipe, "settings": get_fast_settings(recipe), "folds": 3, "report": False}
    true_label_model, shuffled_label_model = (
        hsgeo.train(table, target="cover", **options) for table in (spectra, shuffled)
    )
    assert abs(shuffled_label_model.validation.kappa) < 0.08
    assert true_label_model.validation.kappa > 0.2


def test_search_logs_its_size_and_records_its_scores(spectra, tmp_path, caplog):
    caplog.set_level("INFO", "hsgeo")
    recipe = "desertification-rf"
    output = tmp_path / "m.hsmodel"
    model = hsgeo.train(
        spectra,
        target="cover",
        recipe=recipe,
        settings=get_fast_settings(recipe),
        folds=2,
        output=output,
    )
    assert "up to 310 band subsets" in caplog.text
    assert "3 times" in caplog.text
    assert [search.step for search in model.record.searches] == [
        "wavelet_packet",
        "select_bands",
        "forest",
    ]
    page = output.with_name("m.hsmodel.report.html").read_text("utf-8")
    for heading in ("Convergence", "Before and after denoising", "t-SNE", "Predicted class"):
        assert heading in page


def test_compare_score_equals_train_score(run_cli, simulated_directory):
    Path("shallow.toml").write_text('[[steps]]\nstep = "forest"\ndepth = 1\n')
    sample_arguments = (
        simulated_directory / "samples.gpkg",
        "--target",
        "cover",
        "--scene",
        simulated_directory / "scene.tif",
    )
    run_cli(
        "compare",
        *sample_arguments,
        "--recipe",
        "shallow.toml",
        *FAST_TRAINING_OPTIONS[:4],
        "--folds",
        2,
        "-o",
        "scores.csv",
    )
    shallow, forest = (float(row["overall_accuracy"]) for row in read_rows("scores.csv"))
    assert (
        forest
        == hsgeo.load_model(simulated_directory / "model.hsmodel").validation.overall_accuracy
    )
    assert shallow < forest


def test_table6_expands_to_published_recipes():
    names = [recipe.name for recipe in load_recipes(["table6"])]
    assert len(set(names)) == 24
    assert {"OS-RF", "CR-WP-DE-RF", "FD-WP-GA-ResNet-Transformer"} <= set(names)


@pytest.mark.parametrize("name", list_builtin_recipes())
def test_recipe_round_trips_through_toml(name):
    recipe = load_recipe(name)
    assert parse_recipe(name, recipe.to_toml()) == recipe


@pytest.mark.parametrize(
    ("setting", "expected_text"),
    [
        ("forest.tree=5", 'Did you mean "trees"?'),
        ("forest.trees=0", "trees cannot be 0"),
        ("forst.trees=5", 'Did you mean "forest"?'),
        ("forest.trees", "has no value"),
    ],
)
def test_invalid_setting_raises_error(setting, expected_text):
    with pytest.raises(RecipeError, match=expected_text.replace("?", r"\?")):
        load_recipe("forest", [setting])


def test_seed_determines_model_file_bytes(run_cli, simulated_directory):
    sample_arguments = (
        simulated_directory / "samples.gpkg",
        "--target",
        "cover",
        "--scene",
        simulated_directory / "scene.tif",
    )
    for name, seed, workers in (("a", 1, 1), ("b", 1, 2), ("c", 2, 1)):
        run_cli(
            "train",
            *sample_arguments,
            *FAST_TRAINING_OPTIONS,
            "--folds",
            2,
            "--seed",
            seed,
            "--workers",
            workers,
            "-o",
            name,
        )
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()


def test_info_describes_scenes_samples_and_models(run_cli, simulated_directory):
    scene, samples, model = (
        run_cli("info", simulated_directory / name)
        for name in ("scene.tif", "samples.gpkg", "model.hsmodel")
    )
    assert_allclose(scene["wavelength_nm"], GF5B.axis)
    assert (scene["sensor"], scene["clean_bands"]) == ("GF-5B AHSI", 283)
    assert sum(samples["columns"]["cover"].values()) == model["samples_used"] == 280
