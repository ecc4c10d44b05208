"""Check that scene, validation and masking options change a command's result as documented."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression

import hsgeo
from hsgeo.core.sensors import GF5B
from tests.support.files import make_soil_table, read_raster, write_raster

FAST_TRAINING_OPTIONS = "--recipe", "forest", "--set", "forest.trees=10", "--no-report"
CENTERS_NM = [450.5, 550.5, 650.5]
WIDTHS_NM = [8.5, 9.5, 10.5]

# File name: its text, and the expected FWHM.
WAVELENGTH_FILES = {
    "column.txt": ("450.5\n550.5\n650.5\n", None),
    "row.csv": ("450.5, 550.5, 650.5", None),
    "micrometers.txt": ("0.4505 0.0085\n0.5505 0.0095\n0.6505 0.0105\n", WIDTHS_NM),
    "numbered.csv": ("band,nm,fwhm\r\n1,450.5,8.5\r\n2,550.5,9.5\r\n3,650.5,10.5\r\n", WIDTHS_NM),
    "decimal_commas.csv": ("450,5;8,5\n550,5;9,5\n650,5;10,5\n", WIDTHS_NM),
    "widths_first.tsv": ("8.5\t450.5\n9.5\t550.5\n10.5\t650.5\n", WIDTHS_NM),
    "bands.hdr": (
        "ENVI\nwavelength = {450.5,\n550.5, 650.5}\nfwhm = {8.5, 9.5, 10.5}\n",
        WIDTHS_NM,
    ),
}


@pytest.mark.parametrize("option", [("--sensor", "gf5b"), ("--wavelengths", "bands.txt")])
def test_supplied_wavelengths_give_same_map_as_metadata(
    option, run_cli, simulated_directory, scene_values, classification
):
    write_raster("scene.tif", scene_values)
    np.savetxt("bands.txt", GF5B.axis, fmt="%.3f")
    model = "--model", simulated_directory / "model.hsmodel", "--no-report"
    assert run_cli("info", "scene.tif")["wavelength_nm"] is None
    assert_allclose(run_cli("info", "scene.tif", *option)["wavelength_nm"], GF5B.axis, atol=1e-3)
    run_cli("classify", "scene.tif", *model, *option, "-o", "map.tif")
    assert_array_equal(read_raster("map.tif"), read_raster(classification.path))


@pytest.mark.parametrize("name", WAVELENGTH_FILES)
def test_wavelength_file_yields_centers_and_widths(name, tmp_path):
    text, expected_widths_nm = WAVELENGTH_FILES[name]
    (tmp_path / name).write_bytes(text.encode())
    scene = write_raster(tmp_path / "scene.tif", np.full((3, 2, 2), 0.3, "float32"))
    cube = hsgeo.open_cube(scene, wavelengths=tmp_path / name)
    assert_allclose(cube["wavelength"], CENTERS_NM)
    if expected_widths_nm:
        assert_allclose(cube["fwhm"], expected_widths_nm)


@pytest.mark.parametrize(
    ("option", "expected_text"),
    [
        (("--sensor", "gf5b"), "330"),
        (("--sensor", "gf5x"), "gf5x"),
        (("--wavelengths", "bands.txt"), "bands.txt"),
        (("--wavelengths", "missing.txt"), "missing.txt"),
    ],
)
def test_invalid_wavelength_source_is_rejected(option, expected_text, run_cli):
    write_raster("scene.tif", np.full((3, 2, 2), 0.3, "float32"))
    Path("bands.txt").write_text("450.5\n550.5\n")
    result = run_cli("info", "scene.tif", *option)
    assert result["event"] == "error"
    assert expected_text in result["message"]


@pytest.fixture
def clustered_samples(run_cli):
    """Arguments to train on 60 plots, 900 m apart, of four adjacent points each.

    Each plot has a unique spectrum and a random label, so only leakage exceeds chance.
    """
    rng = np.random.default_rng(0)
    plot_spectra = rng.uniform(0.1, 0.6, (6, 6, 10))
    scene_array = np.float32(np.kron(plot_spectra, np.ones((1, 30, 30))))
    write_raster("scene.tif", scene_array, np.arange(500, 1100, 100))
    plot_ids = np.repeat(range(60), 4)
    rows = 30 * (plot_ids // 10) + np.tile([0, 0, 1, 1], 60)
    columns = 30 * (plot_ids % 10) + np.tile([0, 1, 0, 1], 60)
    points = gpd.points_from_xy(690_015 + 30 * columns, 4_779_985 - 30 * rows, crs=32650)
    labels = np.array(["sand", "grass"])[rng.permutation(60) % 2][plot_ids]
    # A column named "plot" would group the samples without --group.
    gpd.GeoDataFrame({"label": labels, "visit": plot_ids}, geometry=points).to_file("plots.gpkg")
    return "plots.gpkg", "--target", "label", "--scene", "scene.tif", *FAST_TRAINING_OPTIONS


def test_group_keeps_samples_with_equal_values_in_one_fold(run_cli, clustered_samples):
    command = "train", *clustered_samples, "--split", "random"
    ungrouped = run_cli(*command, "-o", "ungrouped")["validation"]
    grouped = run_cli(*command, "--group", "visit", "-o", "grouped")["validation"]
    assert ungrouped["overall_accuracy"] > 0.9
    assert grouped["overall_accuracy"] < 0.7
    assert "visit" in grouped["method"]


def test_block_size_sets_distance_that_folds_keep_together(run_cli, clustered_samples):
    small_blocks, large_blocks = (
        run_cli("train", *clustered_samples, "--block-size", size_m, "-o", size_m)["validation"]
        for size_m in (10, 850)
    )
    assert small_blocks["overall_accuracy"] > 0.9
    assert large_blocks["overall_accuracy"] < 0.7
    assert "850" in large_blocks["method"]


def select_kennard_stone(distances, sample_count):
    """Return the indices that Kennard and Stone's (1969) max-min rule selects."""
    selected_indices = list(np.unravel_index(distances.argmax(), distances.shape))
    while len(selected_indices) < sample_count:
        selected_indices.append(distances[selected_indices].min(axis=0).argmax())
    return selected_indices


@pytest.mark.parametrize("split", ["kennard-stone", "spxy"])
def test_distance_based_split_validates_on_unselected_third(split, run_cli):
    table = make_soil_table(60)
    table.to_csv("lab.csv", index=False)
    Path("plsr.toml").write_text('[[steps]]\nstep = "plsr"\ncomponents = 3\nchoose = false\n')
    options = "--target", "iron", "--recipe", "plsr.toml", "--no-report"
    result = run_cli("train", "lab.csv", *options, "--split", split, "-o", "m.hsmodel")

    spectra, iron = table.iloc[:, 3:].to_numpy(), table[["iron"]].to_numpy()
    distances = cdist(spectra, spectra)
    if split == "spxy":
        distances = distances / distances.max() + cdist(iron, iron) / np.ptp(iron)
    train_mask = np.isin(range(60), select_kennard_stone(distances, 40))
    reference_model = PLSRegression(3, scale=False).fit(spectra[train_mask], iron[train_mask])
    errors = reference_model.predict(spectra[~train_mask]) - iron[~train_mask]
    scores = result["targets"][0]["validation"]
    assert scores["samples"] == 20
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert any(split in warning.lower() for warning in result["warnings"])


@pytest.mark.parametrize(
    "options", [("--split", "spxy"), ("--split", "kennard-stone", "--group", "visit")]
)
def test_distance_based_split_rejects_incompatible_samples(options, run_cli, clustered_samples):
    result = run_cli("train", *clustered_samples, *options, "-o", "m.hsmodel")
    assert result["event"] == "error"
    assert "--split" in result["message"]


def test_device_accepts_cpu_and_rejects_unavailable_device(run_cli):
    pytest.importorskip("torch")
    make_soil_table(30).to_csv("lab.csv", index=False)
    Path("cnn.toml").write_text('[[steps]]\nstep = "cnn"\nepochs = 2\n')
    command = "train", "lab.csv", "--target", "iron", "--recipe", "cnn.toml", "--folds", 0
    assert run_cli(*command, "--device", "cpu", "-o", "cpu.hsmodel")["status"] == 0
    result = run_cli(*command, "--device", "cuda:99", "-o", "cuda.hsmodel")
    assert result["event"] == "error"
    assert "cuda:99" in result["message"]
    assert not Path("cuda.hsmodel").exists()


@pytest.mark.parametrize(
    ("options", "max_ndvi"),
    [((), 0.3), (("--max-ndvi", 0.2), 0.2), (("--max-ndvi", 0.5), 0.5)],
)
def test_max_ndvi_sets_vegetation_mask_threshold(options, max_ndvi, run_cli):
    hsgeo.train(make_soil_table(), target="iron", recipe="plsr", folds=2, output="m.hsmodel")
    wavelength_nm = np.arange(400, 2401, 20)
    ndvi = np.array([0.15, 0.25, 0.35, 0.45, 0.55])
    spectra = np.where(wavelength_nm[:, None] > 720, 0.4, 0.4 * (1 - ndvi) / (1 + ndvi))
    write_raster("scene.tif", np.float32(spectra[:, None]), wavelength_nm)
    model = "--model", "m.hsmodel", "--extrapolate", "--no-report"
    run_cli("predict", "scene.tif", *model, "--bare-soil", *options, "-o", "iron.tif")
    pixel_counts = pd.read_csv("iron.areas.csv", index_col="class")["pixels"]
    assert pixel_counts["masked: vegetation"] == np.sum(ndvi > max_ndvi)
