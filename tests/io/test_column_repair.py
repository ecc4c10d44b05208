import logging

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.windows import Window

import hsgeo
from hsgeo.io.raster.cube import open_file
from hsgeo.options.scenes import SceneOptions
from tests.support.files import read_raster, write_raster
from tests.support.land_scenes import WAVELENGTH_NM, make_land_scene, read_reflectance
from tests.support.level1_products import write_product

STORED = np.int16(make_land_scene(64, 64) * 10_000)
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 32}

# Bands, columns, gain and offset.
DEFECTS = {
    "zero": (20, slice(0, None, 8), 0, 0),
    "nodata": (20, slice(3, None, 8), 0, -32768),
    "stuck": (40, 63, 0, 9000),
    "adjacent columns": (20, slice(31, 33), 0, 0),
    "adjacent bands": (slice(14, 24), 9, 0, 0),
    "last band": (59, 9, 0, 0),
    "gain": (18, slice(5, None, 9), 1.08, 0),
    "offset": (36, 12, 1, -250),
    "two striped bands": (slice(15, 17), 12, 0.85, 0),
    "two striped columns": (15, slice(12, 14), 1.2, 0),
}


def write_scene(directory, values, **profile):
    return write_raster(directory / "in.tif", values, WAVELENGTH_NM, nodata=-32768, **profile)


@pytest.mark.parametrize("name", DEFECTS)
def test_defective_columns_are_restored_and_others_unchanged(name, tmp_path, caplog):
    bands, columns, gain, offset = DEFECTS[name]
    values = STORED.copy()
    values[bands, :, columns] = values[bands, :, columns] * gain + offset
    defect_mask = np.broadcast_to((values != STORED).any(axis=1, keepdims=True), values.shape)
    with caplog.at_level(logging.INFO, "hsgeo"):
        error = read_reflectance(write_scene(tmp_path, values), scale=1e-4) - STORED / 10_000
    assert np.abs(error[~defect_mask]).max() < 1e-6
    assert np.sqrt(np.mean(error[defect_mask] ** 2)) < 0.004
    assert f"elements: {defect_mask[:, 0].sum()} " in caplog.text


@pytest.mark.parametrize("profile", [{"interleave": "band"}, TILES])
def test_repair_is_independent_of_window_and_bands(profile, tmp_path):
    values = STORED.copy()
    values[20, :, ::8] = 0
    values[:, :6, :20] = -32768
    path = write_scene(tmp_path, values, **profile)
    expected = read_reflectance(path)
    assert_array_equal(np.isnan(expected), values == -32768)
    assert_allclose(expected[20, 6:], STORED[20, 6:] / 10_000, atol=0.01)
    assert_array_equal(read_reflectance(path, max_chunk_bytes=1), expected)
    bands = np.array([20])
    block = open_file(path, SceneOptions()).read_block(Window(32, 7, 1, 2), bands)
    assert_array_equal(block.compute_spectra(bands)[0], expected[20, 7:9, 32])


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("feature", ["road", "hedge", "clipped canal"])
def test_linear_features_along_columns_are_unchanged(feature, width, tmp_path):
    pixels = STORED.reshape(len(STORED), -1)
    spectrum = {
        "road": np.linspace(900, 1500, len(STORED)),
        "hedge": pixels[:, np.argmax(pixels[12] / pixels[7])],
        "clipped canal": np.where(WAVELENGTH_NM < 1000, STORED[:, -1, -1], -100),
    }[feature]
    values = STORED.copy()
    noise = np.random.default_rng(0).normal(0, 10, (*STORED.shape[:2], width))
    values[:, :, 20 : 20 + width] = (spectrum[:, None, None] + noise).clip(0)
    assert_allclose(read_reflectance(write_scene(tmp_path, values)), values / 10_000, atol=1e-6)


def test_real_scenes_are_repaired_only_where_damaged(real_data, tmp_path):
    for name in ("potsdam/scene.tif", "indian_pines/scene.tif", "drylands/cuprite.tif"):
        assert "repaired_columns" not in open_file(real_data / name, SceneOptions()).decisions
    for path in (real_data / "drylands/onaqui").glob("ONAQ_???.tif"):
        assert "repaired_columns" not in open_file(path, SceneOptions()).decisions
    with rasterio.open(real_data / "drylands/cuprite.tif") as dataset:
        clean = dataset.read()
    values = clean.copy()
    values[60, :, 10] = 0
    values[120, :, 50] = values[120, :, 50] * 1.05
    actual = read_reflectance(write_raster(tmp_path / "in.tif", values))
    assert_allclose(actual, clean / 10_000, atol=0.006)


def test_level1_columns_are_repaired_before_orthorectification(tmp_path):
    scene = make_land_scene(40, 40)
    counts = np.uint16(scene[np.arange(330) * len(scene) // 330] * 3000 + 100)
    damaged = counts.copy()
    damaged[[50, 210], :, [7, 30]] = 0
    radiances = []
    for name, values in (("clean", counts), ("damaged", damaged)):
        write_product(tmp_path / name, values)
        result = hsgeo.ingest(tmp_path / name, output=tmp_path / f"{name}.tif", to="radiance")
        radiances.append(read_raster(result.path, None))
    assert_allclose(radiances[1], radiances[0], rtol=0.01)
    assert "elements: 1 " in hsgeo.info(tmp_path / "damaged")["decisions"]["repaired_columns"]
