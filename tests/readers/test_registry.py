"""The registry of scene readers. This module is itself the reader of a toy format."""

from collections import Counter
from dataclasses import dataclass

import dask.array
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from rasterio.crs import CRS

import hsgeo
from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.errors import OptionError
from hsgeo.io.raster import cube as cube_module
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube, infer_calibration
from hsgeo.readers import registry
from tests.support.files import UTM_PROFILE, read_raster, write_raster

WAVELENGTH_NM = np.array([490, 560, 665, 705, 740, 783, 842])
LABELS = np.repeat(np.uint8([1, 2]), 12) * np.ones((24, 1), np.uint8)
NOISE = np.random.default_rng(0).uniform(0, 0.02, (7, 24, 24))
VALUES = np.float32(0.1 * LABELS + np.linspace(0, 0.1, 7)[:, None, None] + NOISE)


@dataclass
class ToyWindowReader:
    values: np.ndarray

    def __call__(self, window, bands):
        return self.values[:, *window.toslices()].reshape(len(self.values), -1), bands


def open_scene(path, options):
    values = np.load(path)
    band_count, height, width = values.shape
    cube = Cube(
        name=str(path),
        grid=Grid(height, width, UTM_PROFILE["transform"], CRS.from_string(UTM_PROFILE["crs"])),
        bands=Bands.from_wavelengths(WAVELENGTH_NM),
        calibration=Calibration(np.ones(band_count), np.zeros(band_count), None),
        reader=ToyWindowReader(values),
        dtype="float32",
        block_shape=(1, width),
        sample_spectra=np.empty((0, band_count)),
    )
    return infer_calibration(cube, options, has_scale=True)


def train_model(scene, directory):
    labels = write_raster(directory / "labels.tif", LABELS)
    return hsgeo.train(labels, scene=scene, recipe="forest", folds=2)


def test_registered_reader_serves_info_train_and_classify(tmp_path, monkeypatch):
    toy_reader = registry.SceneReader("Toy", __name__, pattern=r".*\.npy")
    monkeypatch.setattr(registry, "READERS", [toy_reader, *registry.READERS])
    scene = tmp_path / "scene.npy"
    np.save(scene, VALUES)
    assert hsgeo.info(scene)["wavelength_nm"] == WAVELENGTH_NM.tolist()
    result = hsgeo.classify(scene, model=train_model(scene, tmp_path), extrapolate=True)
    assert_array_equal(read_raster(result.path), LABELS)


def test_band_order_does_not_change_the_model(tmp_path):
    order = [0, 1, 2, 6, 3, 4, 5]  # B2, B3, B4, B8, B5, B6, B7
    scenes = [
        write_raster(tmp_path / "sorted.tif", VALUES, WAVELENGTH_NM),
        write_raster(tmp_path / "unsorted.tif", VALUES[order], WAVELENGTH_NM[order]),
    ]
    assert hsgeo.info(scenes[1])["clean_bands"] == 7
    expected, actual = (train_model(scene, tmp_path) for scene in scenes)
    assert_array_equal(actual.bands.axis, expected.bands.axis)
    assert_array_equal(actual.bands.segment, expected.bands.segment)
    spectra = np.random.default_rng(1).uniform(0.1, 0.3, (len(actual.bands), 50)).astype("f4")
    assert_array_equal(actual.chain(spectra), expected.chain(spectra))


@pytest.mark.parametrize("option", [{"dem": "scene.tif"}, {"aerosol": 0.1}, {"water_vapour": 1}])
def test_correction_option_is_refused_if_no_scene_uses_it(option, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("scene.tif", VALUES, WAVELENGTH_NM)
    with pytest.raises(OptionError, match=f"`{next(iter(option))}` does not apply"):
        hsgeo.classify("scene.tif", **option)


def test_correction_option_is_accepted_if_one_scene_uses_it(tmp_path, product_copy):
    scenes = [write_raster(tmp_path / "scene.tif", VALUES, WAVELENGTH_NM), product_copy]
    cubes = list(registry.list_scenes(scenes, registry.SceneOptions(aerosol=0.1)))
    assert cubes[1].metadata["aerosol"] == 0.1


@pytest.mark.parametrize("chunks", [-1, (-1, 5, -1), (3, 10, 7), (1, (3, 12, 9), -1)])
def test_lazy_chunks_are_computed_once(chunks, tmp_path, monkeypatch):
    model = train_model(write_raster(tmp_path / "scene.tif", VALUES, WAVELENGTH_NM), tmp_path)
    monkeypatch.setattr(cube_module, "CHUNK_BYTES", 2 * 24 * 7 * 4)
    evaluation_counts = Counter()

    def count_evaluation(block, block_id=None):
        evaluation_counts[block_id] += 1
        return block

    data = dask.array.from_array(VALUES, chunks).map_blocks(count_evaluation, meta=VALUES[:0])
    array = xr.DataArray(data, {"wavelength": ("band", WAVELENGTH_NM)}, ("band", "y", "x"))
    result = hsgeo.classify(array, model=model, output=tmp_path / "map.tif", extrapolate=True)
    assert_array_equal(read_raster(result.path), LABELS)
    assert set(evaluation_counts.values()) == {1}
