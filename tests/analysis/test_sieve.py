import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.crs import CRS
from scipy import ndimage

import hsgeo
from hsgeo.analysis.sieve import Sieve
from hsgeo.core.grid import Grid
from hsgeo.core.legend import Legend, MapClass
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.geotiff import write_geotiff
from tests.support.files import read_raster

NODATA = 255
CONNECTIVITY = np.ones((3, 3))
LEGEND = Legend((MapClass(1, "a"), MapClass(7, "b"), MapClass(3, "c"), MapClass(11, "cloud")))


def find_min_patch_size(codes):
    """Return the pixel count of the smallest patch that has a neighbor."""
    sizes = [codes.size]
    for code in np.unique(codes[codes != NODATA]):
        labels, _ = ndimage.label(codes == code, CONNECTIVITY)
        border_mask = ndimage.binary_dilation((codes != code) & (codes != NODATA), CONNECTIVITY)
        sizes += list(np.bincount(labels.ravel())[np.setdiff1d(labels[border_mask], 0)])
    return min(sizes)


@pytest.fixture
def sieve_codes(tmp_path):
    def apply_sieve(codes, min_pixel_count, tile_size=1024):
        codes, path = np.array(codes, np.uint8), tmp_path / "codes.tif"
        grid = Grid(*codes.shape, Affine(100, 0, 0, 0, -100, 0), CRS.from_epsg(6933))  # equal area
        with write_geotiff(path, grid, "uint8", NODATA) as dataset:
            dataset.write(codes, 1)
        Sieve(grid, LEGEND, min_pixel_count * 10_000).clean_file(path, tile_size)
        return read_raster(path)

    return apply_sieve


@pytest.mark.parametrize("tile_size", [4, 25, 1024])
@pytest.mark.parametrize("min_pixel_count", [2, 9, 150])
def test_no_small_patch_remains_and_large_patches_are_kept(
    sieve_codes, rng, tile_size, min_pixel_count
):
    codes = rng.choice([1, 7, 3, 11, NODATA], (60, 70), p=[0.3, 0.15, 0.1, 0.05, 0.4])
    sieved = sieve_codes(codes, min_pixel_count, tile_size)
    assert find_min_patch_size(sieved) >= min_pixel_count
    assert_array_equal(sieved == NODATA, codes == NODATA)
    labels, _ = ndimage.label(codes == 1, CONNECTIVITY)
    large_mask = (codes == 1) & (np.bincount(labels.ravel())[labels] >= min_pixel_count)
    assert (sieved[large_mask] == 1).all()


def test_island_becomes_one_patch_and_an_isolated_patch_is_kept(sieve_codes):
    assert sieve_codes([[1, 7, 7, NODATA, 3]], 5).tolist() == [[7, 7, 7, NODATA, 3]]


def test_land_merges_into_land_in_preference_to_cloud(sieve_codes):
    codes = [[11, 11, 11, 1, 1], [11, 11, 7, 11, 1], [11, 11, 11, 11, 1]]
    assert sieve_codes(codes, 3)[1, 2] == 1


@pytest.mark.parametrize("has_model", [True, False])
def test_min_area_applies_to_areas_and_confidence(simulated_directory, tmp_path, has_model):
    scene = simulated_directory / "scene.tif"
    model = simulated_directory / "model.hsmodel" if has_model else None
    options = {"model": model, "confidence": True, "report": False}
    raw = hsgeo.classify(scene, output=tmp_path / "raw.tif", **options)
    result = hsgeo.classify(scene, output=tmp_path / "map.tif", min_area=1, **options)
    raw_codes, codes = read_raster(raw.path), read_raster(result.path)
    assert find_min_patch_size(raw_codes) < 12 <= find_min_patch_size(codes)
    assert result.areas.classes == hsgeo.areas(result.path).classes != raw.areas.classes

    raw_confidence = read_raster(tmp_path / "raw.confidence.tif")
    confidence = read_raster(tmp_path / "map.confidence.tif")
    assert_allclose(confidence[codes == raw_codes], raw_confidence[codes == raw_codes])
    total = (confidence + raw_confidence)[codes != raw_codes]
    assert not (total > 1.001).any()  # the probabilities of two different classes
    assert np.isfinite(total).any()


def test_min_area_does_not_depend_on_chunks_or_scene_edges(
    simulated_directory, quadrant_paths, tmp_path, monkeypatch
):
    def map_codes(scene, name):
        model = simulated_directory / "model.hsmodel"
        options = {"min_area": 2, "report": False, "normalize": "none"}
        return read_raster(
            hsgeo.classify(scene, model=model, output=tmp_path / name, **options).path
        )

    expected = map_codes(simulated_directory / "scene.tif", "map.tif")
    assert_array_equal(map_codes(quadrant_paths, "mosaic.tif"), expected)
    monkeypatch.setattr(Cube, "list_chunks", lambda cube: cube.grid.split_into_windows(7, 20))
    assert_array_equal(map_codes(simulated_directory / "scene.tif", "chunks.tif"), expected)


def test_batch_map_is_out_of_date_after_min_area_changes(simulated_directory, tmp_path):
    def run_batch(min_area):
        scene, model = simulated_directory / "scene.tif", simulated_directory / "model.hsmodel"
        options = {"min_area": min_area, "report": False}
        return hsgeo.classify(scene, model=model, output=tmp_path, **options).outcomes[0]

    with rasterio.open(run_batch(1).path) as dataset:
        assert dataset.tags()["HSGEO_MIN_AREA_HA"] == "1"
    assert [run_batch(1).status, run_batch(2).status] == ["skipped", "failed"]
