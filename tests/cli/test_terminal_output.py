"""Check the values and names that each result kind prints without ``--json``."""

import re
import shutil
import tomllib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely

import hsgeo
from hsgeo.cli.main import run_command_line
from tests.support.files import make_soil_table, read_raster, read_rows, write_envi, write_raster

FAST_TRAINING_OPTIONS = "--recipe", "forest", "--set", "forest.trees=10", "--folds", 2


@pytest.fixture
def capture_output(capsys, tmp_path, monkeypatch):
    """Run a command in an empty directory, and return its standard output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "160")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run_command(*arguments):
        status = run_command_line([*map(str, arguments)])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return captured.out

    return run_command


@pytest.fixture(scope="module")
def iron_model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("iron") / "iron.hsmodel"
    hsgeo.train(make_soil_table(), target="iron", recipe="plsr", unit=["g/kg"], output=path)
    return path


def assert_line_contains(output, *values):
    """Assert that one line of `output` contains all `values` in order, as complete tokens."""
    pattern = ".*".join(rf"(?<![\w.]){re.escape(str(value))}(?!\w|\.\d)" for value in values)
    assert re.search(pattern, output), f"no line contains {values}:\n{output}"


def assert_area_rows(output, csv_path):
    """Assert that `output` shows each class that has pixels in the area table at `csv_path`."""
    rows = [row for row in read_rows(csv_path) if int(row["pixels"])]
    assert len(rows) > 1
    for row in rows:
        pixel_count, area_km2 = int(row["pixels"]), float(row["area_km2"])
        assert_line_contains(output, row["class"], f"{pixel_count:,}", f"{area_km2:.3f}")


def test_classify_prints_areas_and_output_files(capture_output, simulated_directory):
    model_path = simulated_directory / "model.hsmodel"
    output = capture_output(
        "classify", simulated_directory / "scene.tif", "--model", model_path, "-o", "map.tif"
    )
    assert_area_rows(output, "map.areas.csv")
    assert_line_contains(output, "4,096", "100.0")
    assert "simulated" in output
    for name in ("map.tif", "map.areas.csv", "map.report.html"):
        assert name in output


def test_train_prints_classification_scores(capture_output, simulated_directory):
    inputs = (
        simulated_directory / "samples.gpkg",
        "--target",
        "cover",
        "--scene",
        simulated_directory / "scene.tif",
    )
    output = capture_output("train", *inputs, *FAST_TRAINING_OPTIONS, "-o", "m.hsmodel")
    model = hsgeo.load_model("m.hsmodel")
    validation = model.validation
    assert_line_contains(output, "forest", 280)
    assert_line_contains(output, f"{validation.overall_accuracy:.3f}", f"{validation.kappa:.3f}")
    for name, scores in zip(model.legend.names, validation.per_class, strict=True):
        accuracies = f"{scores.producers_accuracy:.3f}", f"{scores.users_accuracy:.3f}"
        assert_line_contains(output, name, scores.samples, *accuracies)


def test_info_prints_regression_scores(capture_output, iron_model_path):
    scores = hsgeo.load_model(iron_model_path).validation["iron"]
    output = capture_output("info", iron_model_path)
    assert_line_contains(output, "iron", "g/kg", f"{scores.r2:.3f}", f"{scores.rmse:.4g}")


@pytest.mark.parametrize(("target", "score"), [("iron", "r2"), ("texture", "overall_accuracy")])
def test_compare_prints_score_of_each_recipe(target, score, capture_output):
    table = make_soil_table()
    table.insert(1, "texture", np.where(table["clay"] > 5, "heavy", "light"))
    table.to_csv("lab.csv", index=False)
    Path("shallow.toml").write_text('[[steps]]\nstep = "forest"\ndepth = 1\n')
    recipes = "--recipe", "shallow.toml", *FAST_TRAINING_OPTIONS
    output = capture_output("compare", "lab.csv", "--target", target, *recipes, "-o", "scores.csv")
    for name, row in zip(["shallow", "forest"], read_rows("scores.csv"), strict=True):
        assert_line_contains(output, name, f"{float(row[score]):.3f}")


def test_predict_prints_content_statistics_and_grades(capture_output, iron_model_path):
    spectra = make_soil_table(12, seed=1).iloc[:, 3:]
    write_raster("scene.tif", np.float32(spectra).T.reshape(-1, 3, 4), spectra.columns)
    options = "--model", iron_model_path, "--breaks", 5, "--extrapolate"
    output = capture_output("predict", "scene.tif", *options, "-o", "iron.tif")
    values = read_raster("iron.tif")
    assert_line_contains(output, "iron", f"{values.mean():.4g}", "g/kg")
    assert_line_contains(output, f"{values.min():.4g}", f"{values.max():.4g}")
    assert_area_rows(output, "iron.areas.csv")


def test_predict_prints_row_and_flag_counts(capture_output, iron_model_path):
    table = make_soil_table(23)
    table.iloc[:2, 30:70] = np.nan
    table.to_csv("new.csv", index=False)
    output = capture_output("predict", "new.csv", "--model", iron_model_path)
    assert_line_contains(output, 23)
    assert_line_contains(output, 2, "no data")
    assert "new_predicted.csv" in output


def test_batch_prints_status_of_each_scene(capture_output, simulated_directory):
    for name in ("east.tif", "west.tif"):
        shutil.copy(simulated_directory / "scene.tif", name)
    options = "--model", simulated_directory / "model.hsmodel", "--no-report", "-o", "maps/"
    for status in ("mapped", "skipped"):
        output = capture_output("classify", "east.tif", "west.tif", *options)
        for name in ("east", "west"):
            assert_line_contains(output, status, f"{name}.tif", f"{name}_classes.tif")


@pytest.fixture
def class_map(capture_output):
    """A 10 x 40 map of 30 m pixels: one row of sand, then nine rows of grass."""
    Path("legend.csv").write_text("code,class\n0,sand\n1,grass\n")
    return write_raster("map.tif", np.uint8(np.indices((10, 40))[0] > 0))


def test_areas_prints_zone_names_without_interpreting_markup(capture_output, class_map):
    zone = shapely.box(690_000, 4_779_700, 692_400, 4_780_000)  # twice as wide as the map
    gpd.GeoDataFrame({"name": ["[red]西乡"]}, geometry=[zone], crs=32650).to_file("zones.gpkg")
    zones = "--zones", "zones.gpkg", "--zone-field", "name"
    output = capture_output("areas", class_map, "--legend", "legend.csv", *zones)
    assert_line_contains(output, "sand", 40, "0.036", "10.0")
    assert_line_contains(output, "[red]西乡", "0.720", "50.0", "grass")


def test_areas_prints_adjusted_areas(capture_output, class_map):
    columns, rows = np.tile(range(20), 2), np.repeat([0, 5], 20)
    points = gpd.points_from_xy(690_015 + 30 * columns, 4_779_985 - 30 * rows, crs=32650)
    labels = ["sand"] * 22 + ["grass"] * 18
    gpd.GeoDataFrame({"label": labels}, geometry=points).to_file("points.gpkg")
    reference = "--reference", "points.gpkg", "--target", "label"
    output = capture_output("areas", class_map, "--legend", "legend.csv", *reference)
    # A tenth of the 360 grass pixels is sand: 76 pixels of sand, and 324 of grass.
    assert_line_contains(output, "sand", "0.07", "1.00", "0.53")
    assert_line_contains(output, "grass", "0.29", "0.90", "1.00")
    assert_line_contains(output, "0.910")
    assert_line_contains(output, "0.950")


def test_change_prints_gain_loss_and_net_area(capture_output, class_map):
    write_raster("after.tif", np.uint8(np.indices((10, 40))[0] > 2))
    options = "--legend", "legend.csv", "-o", "change.tif"
    output = capture_output("change", class_map, "after.tif", *options)
    assert_line_contains(output, "sand", "0.036", "0.108", "0.072", "0.000", "+0.072")
    assert_line_contains(output, "grass", "0.324", "0.252", "0.000", "0.072", "-0.072")
    assert_line_contains(output, "0.360")


def test_info_prints_scene_grid_and_bands(capture_output, simulated_directory):
    output = capture_output("info", simulated_directory / "scene.tif")
    assert_line_contains(output, 64, 64, 330)
    assert_line_contains(output, "EPSG:32650", 30)
    assert_line_contains(output, "GF-5B AHSI")
    assert_line_contains(output, 283)


def test_info_prints_sample_count_of_each_label(capture_output, simulated_directory):
    output = capture_output("info", simulated_directory / "samples.gpkg")
    assert_line_contains(output, "samples.gpkg", 280)
    label_counts = gpd.read_file(simulated_directory / "samples.gpkg")["cover"].value_counts()
    for label, sample_count in label_counts.items():
        assert f"{label} ({sample_count})" in " ".join(output.split())


def test_extract_prints_used_and_dropped_counts(capture_output, simulated_directory):
    x = 690_015 + 30 * np.array([0, 1, 2, 3, 4, 100, 101])
    points = gpd.points_from_xy(x, np.full(len(x), 4_779_985), crs=32650)
    gpd.GeoDataFrame(geometry=points).to_file("points.gpkg")
    scene = "--scene", simulated_directory / "scene.tif"
    output = capture_output("extract", "points.gpkg", *scene, "-o", "spectra.csv")
    assert_line_contains(output, 5, 2)
    assert "spectra.csv" in output


def test_ingest_prints_size_and_band_count(capture_output):
    for name, value in (("sample", 1500), ("white", 4000), ("dark", 100)):
        write_envi(f"{name}.dat", np.full((12, 7, 9), value, "u2"), np.arange(500, 620, 10))
    calibration = "--white", "white.dat", "--dark", "dark.dat"
    output = capture_output("ingest", "sample.dat", *calibration, "-o", "cube.tif")
    assert_line_contains(output, 9, 7)
    assert_line_contains(output, 12)
    assert "cube.tif" in output


def test_denoise_prints_output_file(capture_output, simulated_directory):
    assert "clean.tif" in capture_output(
        "denoise", simulated_directory / "scene.tif", "-o", "clean.tif"
    )


def test_recipes_prints_builtin_names(capture_output):
    first_words = {
        line.split()[0] for line in capture_output("recipes").splitlines() if line.strip()
    }
    assert first_words >= {"auto", "forest", "plsr", "desertification", "soil-iron-lssvr"}


def test_recipes_prints_named_recipe_as_valid_toml(capture_output):
    recipe = tomllib.loads(capture_output("recipes", "forest"))
    assert recipe["steps"][-1]["step"] == "forest"


def test_error_is_printed_to_stderr_only(capsys, tmp_path):
    assert run_command_line(["info", str(tmp_path / "missing.tif")]) == 1
    captured = capsys.readouterr()
    assert not captured.out
    assert "missing.tif" in captured.err
