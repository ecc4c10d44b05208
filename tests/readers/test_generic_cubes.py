"""NetCDF, HDF5, Zarr, JPEG 2000, MATLAB and STAC, and files that no reader takes."""

import json
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.crs import CRS
from scipy.io import savemat

import hsgeo
from hsgeo.errors import DataError, FileFormatError, OptionError
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.registry import open_scene
from tests.readers.test_products import (
    LABELS,
    WAVELENGTH_NM,
    read_reflectance,
    simulate_reflectance,
)
from tests.support.files import UTM_PROFILE, read_raster, write_raster
from tests.support.products import quantize

REFLECTANCE = simulate_reflectance()
STORED = quantize(REFLECTANCE, 1e-4, 0, -9999, "int16")


def build_dataset():
    coordinates = {
        "wavelength": WAVELENGTH_NM / 1000,
        "y": 4_780_000 - 15 - 30.0 * np.arange(22),
        "x": 690_000 + 15 + 30.0 * np.arange(30),
    }
    variables = {
        "reflectance": (("wavelength", "y", "x"), REFLECTANCE, {"grid_mapping": "utm"}),
        "reflectance_uncertainty": (("wavelength", "y", "x"), REFLECTANCE / 2),
        "fwhm": ("wavelength", np.full(40, 0.0085)),
        "utm": ((), 0, {"crs_wkt": CRS.from_epsg(32650).to_wkt()}),
    }
    return xr.Dataset(variables, coordinates)


def assert_is_scene(path, is_georeferenced=True):
    cube = open_scene(path, SceneOptions())
    assert_allclose(read_reflectance(cube), REFLECTANCE, atol=1e-6)
    assert_allclose(cube.bands.wavelength_nm, WAVELENGTH_NM)
    assert cube.grid.is_georeferenced == is_georeferenced
    if is_georeferenced:
        assert (cube.grid.crs, cube.grid.transform) == tuple(UTM_PROFILE.values())
    return cube


@pytest.mark.parametrize("engine", ["scipy", "h5netcdf", "zarr"])
@pytest.mark.parametrize("layout", ["plain", "band last", "south up", "one date"])
def test_cf_cube_is_read_in_any_layout(engine, layout, tmp_path):
    dataset = build_dataset()
    if layout == "band last":
        dataset = dataset.transpose("x", "y", "wavelength")
    elif layout == "south up":
        dataset = dataset.sortby("y")
    elif layout == "one date":
        dataset["reflectance"] = dataset["reflectance"].expand_dims(time=[1.0])
    encoding = {"reflectance": {"dtype": "int16", "scale_factor": 1e-4, "_FillValue": -9999}}
    if engine == "zarr":
        dataset.to_zarr(path := tmp_path / "scene.zarr", encoding=encoding, consolidated=False)
    else:
        dataset.to_netcdf(path := tmp_path / "scene.nc", engine=engine, encoding=encoding)
    assert set(assert_is_scene(path).bands.fwhm_nm) == {8.5}
    assert hsgeo.info(path)["kind"] == "scene"


def test_longitude_and_latitude_imply_wgs84(tmp_path):
    coordinates = {
        "wl": ("band", WAVELENGTH_NM),
        "lat": np.float32(43 - 0.0003 * np.arange(22)),
        "lon": np.float32(120 + 0.0003 * np.arange(30)),
    }
    array = xr.DataArray(REFLECTANCE, coordinates, ("band", "lat", "lon"), name="sr")
    array.to_netcdf(tmp_path / "scene.nc", engine="h5netcdf")
    grid = open_scene(tmp_path / "scene.nc", SceneOptions()).grid
    assert grid.crs == "EPSG:4326"
    assert_allclose(grid.bounds, (119.99985, 42.99355, 120.00885, 43.00015), atol=1e-5)


def test_netcdf_written_by_gdal_is_read(tmp_path):
    source = write_raster(tmp_path / "scene.tif", np.float32(REFLECTANCE), WAVELENGTH_NM)
    rasterio.shutil.copy(source, tmp_path / "scene.nc", driver="netCDF")
    assert_is_scene(tmp_path / "scene.nc")


def test_variable_selects_among_several_cubes(tmp_path):
    dataset = build_dataset().rename(reflectance="june", reflectance_uncertainty="july")
    dataset.to_netcdf(path := tmp_path / "scene.nc", engine="h5netcdf")
    with pytest.raises(OptionError, match=r"`variable`.*june, july"):
        hsgeo.info(path)
    cube = open_scene(path, SceneOptions(variable="july"))
    assert_allclose(read_reflectance(cube), REFLECTANCE / 2, atol=1e-6)


@pytest.mark.parametrize("band_axis", [0, 1, 2])
def test_hdf5_band_axis_is_found_by_the_wavelength_count(band_axis, tmp_path):
    with h5py.File(path := tmp_path / "scene.h5", "w") as file:
        file["data/cube"] = np.moveaxis(REFLECTANCE, 0, band_axis)
        file["metadata/Wavelengths"] = WAVELENGTH_NM
    assert_is_scene(path, is_georeferenced=False)


def test_ambiguous_band_axis_is_refused(tmp_path):
    with h5py.File(path := tmp_path / "scene.h5", "w") as file:
        file["cube"], file["wavelength"] = REFLECTANCE[:30], WAVELENGTH_NM[:30]
    with pytest.raises(DataError, match="band axis"):
        hsgeo.info(path)


def test_jpeg_2000_is_a_scene_and_a_mask(tmp_path):
    lossless = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}
    scene = write_raster(tmp_path / "scene.jp2", STORED, WAVELENGTH_NM, nodata=-9999, **lossless)
    assert_is_scene(scene)
    assert hsgeo.info(scene)["kind"] == "scene"
    labels = write_raster(tmp_path / "labels.jp2", LABELS, **lossless)
    mask = write_raster(tmp_path / "mask.jp2", np.uint8(LABELS == 3), **lossless)
    model = hsgeo.train(labels, scene=scene, recipe="forest", folds=2)
    result = hsgeo.classify(scene, model=model, mask=mask, extrapolate=True, report=False)
    assert_array_equal(read_raster(result.path)[3:], np.where(LABELS == 3, 255, LABELS)[3:])


@pytest.mark.parametrize("version", ["5", "7.3"])
def test_matlab_cube_is_classified_with_its_label_map(version, tmp_path):
    def save_arrays(path, **arrays):
        if version == "5":
            savemat(path, arrays)
            return path
        with h5py.File(path, "w", userblock_size=512) as file:
            file.update({name: array.T for name, array in arrays.items()})
        return path

    cube = REFLECTANCE.transpose(1, 2, 0)
    scene = save_arrays(tmp_path / "scene.mat", paviaU=cube, wavelength=WAVELENGTH_NM[None])
    assert_is_scene(scene, is_georeferenced=False)
    sparse_labels = LABELS * (np.arange(22) % 4 == 3)[:, None]
    labels = save_arrays(tmp_path / "gt.mat", paviaU_gt=sparse_labels)
    model = hsgeo.train(labels, scene=scene, recipe="forest", folds=2)
    result = hsgeo.classify(scene, model=model, extrapolate=True, report=False)
    assert_array_equal(read_raster(result.path)[3:], LABELS[3:])


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_stac_item_supplies_band_metadata(version, tmp_path):
    scene = write_raster(tmp_path / "scene.tif", quantize(REFLECTANCE, 5e-5, -0.1, 0, "uint16"))
    spectral = [{"center_wavelength": nm / 1000} for nm in WAVELENGTH_NM]
    asset = {"eo:bands": spectral, "raster:bands": [{"scale": 5e-5, "offset": -0.1}] * 40}
    if version == "1.1.0":
        bands = [{"eo:center_wavelength": nm / 1000} for nm in WAVELENGTH_NM]
        asset = {"bands": bands, "raster:scale": 5e-5, "raster:offset": -0.1}
    item = {"stac_version": version, "assets": {"image": {"href": "./scene.tif", **asset}}}
    (tmp_path / "scene.json").write_text(json.dumps(item))
    assert_is_scene(scene)
    assert_is_scene(tmp_path / "scene.json")


def test_stac_item_stacks_its_single_band_assets(tmp_path):
    assets = {}
    for index in (30, 0, 10):
        factor = 1 if index == 30 else 2
        values = STORED[index].repeat(factor, 0).repeat(factor, 1)
        transform = UTM_PROFILE["transform"] @ Affine.scale(1 / factor)
        write_raster(tmp_path / f"{index}.tif", values, transform=transform, nodata=-9999)
        assets[index] = {
            "href": f"{index}.tif",
            "eo:bands": [{"center_wavelength": WAVELENGTH_NM[index] / 1000}],
            "raster:bands": [{"scale": 1e-4}],
        }
    (tmp_path / "item.json").write_text(json.dumps({"stac_version": "1.0.0", "assets": assets}))
    cube = open_scene(tmp_path / "item.json", SceneOptions())
    assert_allclose(read_reflectance(cube), REFLECTANCE[[0, 10, 30]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "contents", "diagnosis"),
    [
        ("MOD09.hdf", b"\x0e\x03\x13\x01" + bytes(600), "HDF4"),
        ("scene.rar", b"Rar!\x1a\x07\x00" + bytes(600), "archive"),
        ("EMIT_L2A_RFL.nc", b"<!DOCTYPE html><html></html>", "web page"),
        ("scene.tif", b"", "empty"),
        ("scene.cube", bytes(600), "unknown format"),
    ],
)
def test_unsupported_file_is_told_what_it_is(name, contents, diagnosis, tmp_path):
    (path := tmp_path / name).write_bytes(contents)
    for command in (hsgeo.info, hsgeo.classify):
        with pytest.raises(FileFormatError, match=f"{diagnosis}.*supported.*EnMAP"):
            command(path)


def test_unknown_archive_lists_its_contents(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "download.zip", "w") as archive:
        archive.writestr("GF2_PMS1.tiff", b"")
    with pytest.raises(FileFormatError, match=r"GF2_PMS1\.tiff.*supported"):
        hsgeo.info(path)


def test_opening_a_geotiff_imports_no_other_reader(tmp_path):
    scene = write_raster(tmp_path / "scene.tif", np.float32(REFLECTANCE), WAVELENGTH_NM)
    script = "import sys, hsgeo; hsgeo.info(sys.argv[1]); print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script, scene], capture_output=True, text=True)
    modules = set(process.stdout.split())
    assert not modules & {"h5py", "h5netcdf", "zarr", "xarray", "scipy.io"}
    reader_modules = {name for name in modules if name.startswith("hsgeo.readers.")}
    assert reader_modules == {"hsgeo.readers.registry", "hsgeo.readers.raster"}
