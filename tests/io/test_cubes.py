import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.io.raster import cube, raw_reader
from hsgeo.options import Options
from tests.support.files import read_raster, write_envi, write_raster

WAVELENGTH_NM = GF5B.axis


def write_with_band_names(values, name_format):
    with rasterio.open(write_raster("in.tif", values), "r+") as dataset:
        dataset.descriptions = [
            name_format.format(center=wavelength_nm, um=wavelength_nm / 1000)
            for wavelength_nm in WAVELENGTH_NM
        ]
    return "in.tif"


def write_with_sidecar(values):
    Path("in.hdr").write_text(
        f"ENVI\nbands = 330\nwavelength = {{{', '.join(map(str, WAVELENGTH_NM))}}}\n"
    )
    return write_raster("in.tif", values)


def write_with_offset(values):
    with rasterio.open(
        write_raster("in.tif", np.uint16(2 * (values + 5000)), WAVELENGTH_NM), "r+"
    ) as dataset:
        dataset.scales, dataset.offsets = [0.00005] * 330, [-0.5] * 330
    return "in.tif"


def write_with_fill_border(values, fill, **profile):
    values = values.copy()
    values[:, :, :20] = fill
    return write_raster("in.tif", values, WAVELENGTH_NM, **profile)


CUBE_WRITERS = {
    "band names": lambda values: write_with_band_names(values, "Band ({um:.7f} Micrometers)"),
    "bare band names": lambda values: write_with_band_names(values, "{center}"),
    "sidecar": write_with_sidecar,
    "micrometres without a unit": lambda values: write_envi("in.dat", values, WAVELENGTH_NM / 1000),
    "reverse order": lambda values: write_envi("in.dat", values[::-1], WAVELENGTH_NM[::-1]),
    "big-endian": lambda values: write_envi("in.dat", values.astype(">i2"), WAVELENGTH_NM, "bil"),
    "gain and offset": write_with_offset,
    "fill of NaN": lambda values: write_with_fill_border(np.float32(values / 10_000), np.nan),
    "fill of undeclared zeros": lambda values: write_with_fill_border(values, 0),
    "fill of a huge value": lambda values: write_with_fill_border(
        np.float32(values / 1e4), -3.4028235e38, nodata=-3.4e38
    ),
    "no georeferencing": lambda values: write_raster(
        "in.tif", values, WAVELENGTH_NM, crs=None, transform=None
    ),
}


@pytest.mark.parametrize("name", CUBE_WRITERS)
def test_map_is_independent_of_cube_encoding(name, run_cli, scene_values, classification):
    result = hsgeo.classify(
        CUBE_WRITERS[name](scene_values), model=classification.model, report=False
    )
    expected = read_raster(classification.path)
    if name.startswith("fill"):
        expected[:, :20] = 255
    assert np.mean(read_raster(result.path) != expected) < 0.001  # rounding may move a threshold
    assert (result.areas.total.area_km2 is None) == (name == "no georeferencing")


@pytest.mark.parametrize("fill_value", [0, -32768])
def test_single_invalid_band_does_not_mask_pixels(
    fill_value, run_cli, scene_values, classification
):
    values = scene_values.copy()
    values[classification.model.bands.number[40] - 1] = fill_value
    result = hsgeo.classify(
        write_raster("in.tif", values, WAVELENGTH_NM, nodata=-32768), model=classification.model
    )
    assert result.areas.total.pixels == 64 * 64
    assert np.mean(read_raster(result.path) == read_raster(classification.path)) > 0.97


def test_real_envi_headers_yield_wavelengths(real_data, tmp_path):
    dtypes = {"1": "u1", "2": "i2", "3": "i4", "4": "f4", "12": "u2"}
    for header in [*(real_data / "headers").glob("*.hdr"), real_data / "ahsi" / "chihu_ahsi.hdr"]:
        if not (text := header.read_text("latin-1")).startswith("ENVI"):
            continue  # an ESRI header has no wavelengths
        text = re.sub(r"(?m)^(samples|lines)\s*=.*", r"\1 = 3", text)
        (tmp_path / header.name).write_text(text, "latin-1")
        band_count = int(re.search(r"(?m)^bands\s*=\s*(\d+)", text)[1])
        if data_type := re.search(r"data type\s*=\s*(\d+)", text):
            np.ones(9 * band_count, dtypes[data_type[1]]).tofile(tmp_path / f"{header.stem}.dat")
        else:
            write_raster(tmp_path / f"{header.stem}.tif", np.ones((band_count, 3, 3), "i2"))
        listed = re.search(r"(?m)^wavelength\s*=\s*\{([^}]*)", text)
        expected = np.array(
            listed[1].split(",") if listed else re.findall(r"([\d.]+) (?:Nano|Micro)meters", text),
            float,
        )
        actual = cube.open_file(tmp_path / header.name, Options()).bands.wavelength_nm
        expected *= 1000 if expected.max(initial=0) < 100 else 1
        assert_allclose([] if actual is None else actual, expected, err_msg=header.name)


def test_real_geotiffs_yield_wavelengths(real_data):
    first_wavelengths_nm = {"enmap": 460, "gdal_no_info": None, "staclike": None, "hymap": None}
    paths = list((real_data / "headers").glob("*.tif"))
    assert {path.stem for path in paths} > set(first_wavelengths_nm)
    for path in paths:
        actual = hsgeo.info(path)["wavelength_nm"]
        assert (actual and actual[0]) == first_wavelengths_nm.get(path.stem, 400), path.name


def test_rotated_grid_preserves_transform_and_area(real_data, tmp_path):
    (scene,) = (real_data / "aviris_ng").glob("*.img")
    result = hsgeo.classify(scene, output=tmp_path / "map.tif")
    with rasterio.open(scene) as source, rasterio.open(result.path) as written:
        assert written.transform.b
        assert written.transform.almost_equals(source.transform)
        expected = 100 * abs(source.transform.determinant) / 1e6
    assert result.areas.total.area_km2 == pytest.approx(expected, rel=0.002)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    shape=st.tuples(st.integers(1, 5), st.integers(1, 40), st.integers(1, 40)),
    layout=st.sampled_from(["bsq", "bil", "bip", "pixel", "band", "tiled"]),
    chunk_bytes=st.integers(1, 4000),
    direct=st.booleans(),
)
def test_chunks_cover_cube_exactly_once(tmp_path_factory, shape, layout, chunk_bytes, direct):
    directory = tmp_path_factory.mktemp("chunks")
    values = np.arange(1, np.prod(shape) + 1, dtype="i2").reshape(shape)
    wavelength_nm = 500 + 10 * np.arange(shape[0])
    if layout in ("bsq", "bil", "bip"):
        path = write_envi(directory / "in.dat", values, wavelength_nm, layout)
    else:
        tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
        profile = tiles if layout == "tiled" else {"interleave": layout, "blockysize": 3}
        path = write_raster(directory / "in.tif", values, wavelength_nm, **profile)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw_reader, "MIN_FILE_BYTES", 0 if direct else 2**40)
        scene = cube.open_file(path, Options(scale=1))
    total = np.zeros(shape)
    band_indices = np.arange(shape[0])
    for window in scene.list_chunks(chunk_bytes):
        part = scene.read_block(window, band_indices).compute_spectra(band_indices)
        total[:, *window.toslices()] += part.reshape(-1, window.height, window.width)
    assert_array_equal(total, values)
