import gc
import pickle
import shutil
import tarfile
import tempfile

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from rasterio.windows import Window

import hsgeo
from hsgeo.core.bands import Bands
from hsgeo.core.sensors import GF5B
from hsgeo.io.raster import raw_reader
from hsgeo.readers.ahsi.reader import open_level1
from tests.support.level1_products import (
    SATELLITES,
    STEM,
    SUMMER,
    compute_counts,
    compute_gains,
    create_archive,
    read_scaled_values,
    replace_text,
    sample_spectra,
    write_product,
    write_striped_product,
)

SAND_COUNTS = compute_counts(
    np.broadcast_to(SUMMER["radiance"]["yellow sand"], (30, 36, 330)), *compute_gains()
)


def assert_same_scene(product, ingested_scene, tmp_path):
    other = hsgeo.ingest(product, output=tmp_path / "other.tif")
    assert other.grid == ingested_scene.grid
    np.testing.assert_array_equal(
        read_scaled_values(other.path), read_scaled_values(ingested_scene.path)
    )


@pytest.fixture(params=["gdal", "row_reader"])
def reader_backend(request, monkeypatch):
    """Select the reader. By default only large files use the row reader."""
    if request.param == "row_reader":
        monkeypatch.setattr(raw_reader, "MIN_FILE_BYTES", 0)


@pytest.mark.parametrize(("name", "prefix"), [("景.tar", ""), ("景.tar.gz", "科尔沁 沙地/")])
def test_archive_and_directory_yield_identical_scenes(
    name, prefix, product, ingested_scene, tmp_path, reader_backend
):
    assert_same_scene(create_archive(product, tmp_path / name, prefix), ingested_scene, tmp_path)


def test_tar_is_not_extracted_and_tar_gz_temporary_files_are_removed(
    product, tmp_path, monkeypatch
):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cube = open_level1(create_archive(product, tmp_path / "a.tar"), hsgeo.Options())
    assert not list(scratch.iterdir())

    cube = open_level1(create_archive(product, tmp_path / "a.tar.gz"), hsgeo.Options())
    gc.collect()
    assert cube.read_block(Window(20, 20, 1, 1), np.arange(330)).stored.max() > 0
    del cube
    gc.collect()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    "creation_options",
    [
        {"interleave": "pixel"},
        {"dtype": "int16", "endianness": "big"},
        {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "lzw"},
    ],
)
def test_image_storage_layout_does_not_affect_result(
    creation_options, ingested_scene, tmp_path, reader_backend
):
    assert_same_scene(
        write_striped_product(tmp_path / "in", **creation_options), ingested_scene, tmp_path
    )


def test_unrelated_files_and_subdirectory_do_not_affect_result(
    product_copy, ingested_scene, tmp_path
):
    (product_copy / f"._{STEM}_VN.tif").write_bytes(b"macOS")
    (product_copy / f"{STEM}_OGP.tif").write_bytes(b"angles")
    xml = product_copy / f"{STEM}.xml"
    text = xml.read_text().replace("UTF-8", "GB2312").replace("<Start", "<Site>密云站</Site><Start")
    xml.write_text(text, "gbk")
    table = product_copy / "GF5B_AHSI_RadCal_SWIR.raw"
    table.rename(product_copy / table.name.lower())
    assert_same_scene(tmp_path, ingested_scene, tmp_path)


@pytest.mark.parametrize("code", SATELLITES)
def test_each_satellite_uses_its_calibration_tables(code, tmp_path):
    band_slice = np.s_[:: 150 // SATELLITES[code].vnir_band_count]
    bands = Bands.from_wavelengths(GF5B.axis[band_slice] + 3.25, GF5B.fwhm_nm[band_slice] * 1.5)
    gain, offset = (values[band_slice] for values in compute_gains())
    if not SATELLITES[code].has_offsets:
        offset = np.zeros_like(offset)
    write_product(
        tmp_path / "in", SAND_COUNTS[band_slice], code=code, calibration=(gain, offset), bands=bands
    )

    scene = hsgeo.ingest(tmp_path / "in", output=tmp_path / "out.tif", to="radiance")
    np.testing.assert_allclose(scene.bands.axis, bands.axis)
    np.testing.assert_allclose(scene.bands.fwhm_nm, bands.fwhm_nm)
    expected = SAND_COUNTS[band_slice, 0, 0] * gain + offset
    np.testing.assert_allclose(
        sample_spectra(scene.path, SUMMER, [9], [9])[0], expected, 1e-6, 1e-6
    )
    assert hsgeo.info(tmp_path / "in")["bands"] == len(bands)


@pytest.mark.parametrize(
    ("code", "counts", "last_nm", "expected_bad_bands"),
    [
        ("GF5B", (150, 180), 2515.577, [193, 194, 195, 249, 250, 251, 253, 254, 256]),
        ("ZY1E", (76, 90), 2501.081, [98, 99, 100, 101, 126, 127, 128, 129, 130, 131]),
        ("ZY1F", (76, 90), 2509.044, []),
    ],
)
def test_real_calibration_tables_yield_expected_bands(
    code, counts, last_nm, expected_bad_bands, real_data, tmp_path
):
    images = tuple(np.full((count, 8, 8), 900, np.uint16) for count in counts)
    directory = write_product(tmp_path / "in", images, code=code)
    for table in (real_data / "ahsi").glob(f"{code}_*.raw"):
        shutil.copyfile(table, directory / table.name)
    bands = hsgeo.ingest(directory, output=tmp_path / "out.tif", to="radiance").bands
    assert bands.axis[-1] == pytest.approx(last_nm, abs=0.001)
    assert bands.number[~bands.usable].tolist() == expected_bad_bands
    assert hsgeo.info(directory)["clean_bands"] > 130


def test_bands_without_gain_or_counts_are_marked_bad(run_cli, tmp_path):
    gain, offset = compute_gains()
    gain[[0, 160]] = 0, -0.002
    counts = SAND_COUNTS.copy()
    counts[40] = 0
    write_product(tmp_path / "in", counts, calibration=(gain, offset))
    assert run_cli("ingest", "in", "-o", "out.tif", "--to", "toa")["bad_bands"] == [1, 41, 161]
    assert np.isnan(read_scaled_values("out.tif")[[0, 40, 160]]).all()


def test_fill_requires_zero_in_all_bands_of_a_detector(tmp_path):
    counts = SAND_COUNTS.copy()
    counts[:150, :, :6] = counts[150:, :, 30:] = counts[:20, :, 12:18] = 0
    write_product(tmp_path / "in", counts)
    scene = hsgeo.ingest(tmp_path / "in", output=tmp_path / "out.tif", to="radiance")
    left, middle, right = sample_spectra(scene.path, SUMMER, [15] * 3, [3, 15, 33])
    assert np.isnan(left).tolist() == [True] * 150 + [False] * 180
    assert np.isnan(right).tolist() == [False] * 150 + [True] * 180
    np.testing.assert_allclose(middle[:20], compute_gains()[1][:20], 1e-6)


def test_product_cube_is_picklable(product):
    cube = open_level1(product, hsgeo.Options())
    selection = Window(5, 5, 9, 9), np.arange(330)
    restored = pickle.loads(pickle.dumps(cube))
    np.testing.assert_array_equal(
        restored.read_block(*selection).stored, cube.read_block(*selection).stored
    )


def get_ingest_error(cli, *arguments):
    """Check that the command fails and writes no output, and return its error message."""
    result = cli("ingest", *arguments, "-o", "out.tif")
    assert (result["event"], result["status"]) == ("error", 1)
    assert cli("info", "out.tif")["event"] == "error"
    return result["message"]


@pytest.mark.parametrize(
    "name",
    [
        "GF5B_AHSI_RadCal_VNIR.raw",
        "GF5B_AHSI_Spectralresponse_SWIR.raw",
        f"{STEM}_SW.tif",
        f"{STEM}_VN.rpb",
        f"{STEM}.xml",
    ],
)
def test_missing_file_error_names_the_file(run_cli, product_copy, name):
    (product_copy / name).unlink()
    assert f"{product_copy} does not contain {name}" in get_ingest_error(run_cli, product_copy)


def test_response_table_without_widths_takes_them_from_the_spacing(product_copy):
    for table in product_copy.glob("*Spectralresponse*"):
        np.savetxt(table, np.loadtxt(table, delimiter=",")[:, 0])
    bands = open_level1(product_copy, hsgeo.Options()).bands
    assert_allclose(bands.axis, GF5B.axis, atol=1e-3)
    assert_allclose(bands.fwhm_nm, GF5B.fwhm_nm, rtol=0.02)


def test_options_name_the_gain_tables_that_a_product_lacks(product, product_copy, tmp_path):
    tables = {
        f"{name}_radcal": next(product_copy.glob(f"*RadCal_{name.upper()}*")).move(tmp_path / name)
        for name in ("vnir", "swir")
    }
    with pytest.raises(hsgeo.HsgeoError, match="`vnir_radcal` and `swir_radcal`"):
        hsgeo.open_cube(product_copy)
    assert hsgeo.open_cube(product_copy, **tables).equals(hsgeo.open_cube(product))


@pytest.mark.parametrize("kind", ["RadCal", "Spectralresponse"])
def test_table_row_count_mismatch_is_rejected(run_cli, product_copy, tmp_path, kind):
    table = product_copy / f"GF5B_AHSI_{kind}_SWIR.raw"
    table.write_text("\n".join(table.read_text().splitlines()[:-1]))
    message = get_ingest_error(run_cli, create_archive(product_copy, tmp_path / "a.tar").name)
    assert f"{table.name} in a.tar has 179 rows, but {STEM}_SW.tif has 180 bands" in message


@pytest.mark.parametrize(
    ("name", "old", "new", "expected_text"),
    [
        ("GF5B_AHSI_Spectralresponse_VNIR.raw", "391.3212", "391.32l2", "line 2"),
        ("GF5B_AHSI_Spectralresponse_VNIR.raw", "391.3212", "931.3212", "ascend"),
        ("GF5B_AHSI_RadCal_VNIR.raw", ".", ",", "Expected a gain and an offset"),
        (f"{STEM}_SW.rpb", "sampNumCoef", "other", "0 numbers for sampNumCoef"),
        (f"{STEM}.xml", "</ProductMetaData>", "", "truncated or corrupt"),
        (f"{STEM}.xml", "<SolarZenith>27", "<SolarZenith>", "SolarZenith"),
        (f"{STEM}.xml", "2022-07-15", "07/15/22", "StartTime"),
    ],
)
def test_corrupt_sidecar_error_names_file_and_cause(
    run_cli, product_copy, name, old, new, expected_text
):
    replace_text(product_copy / name, old, new)
    message = get_ingest_error(run_cli, product_copy)
    assert name in message
    assert expected_text in message


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
@pytest.mark.parametrize("fraction", [0, 0.3, 0.9])
def test_truncated_archive_is_rejected(run_cli, product, tmp_path, name, fraction):
    archive = create_archive(product, tmp_path / name)
    archive.write_bytes(archive.read_bytes()[: int(fraction * archive.stat().st_size)])
    assert f"{name} is truncated" in get_ingest_error(run_cli, name)


def test_archive_truncated_at_member_boundary_is_rejected(run_cli, product, tmp_path):
    archive = create_archive(product, tmp_path / "a.tar")
    with tarfile.open(archive) as tar:
        last_offset = tar.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:last_offset])
    assert "a.tar is truncated" in get_ingest_error(run_cli, archive)


def test_gzip_checksum_mismatch_is_rejected(run_cli, product, tmp_path):
    archive = create_archive(product, tmp_path / "a.tar.gz")
    data = archive.read_bytes()
    archive.write_bytes(data[:-8] + bytes(4) + data[-4:])
    assert "a.tar.gz is truncated or corrupt" in get_ingest_error(run_cli, archive)


def test_truncated_image_in_valid_archive_is_rejected(run_cli, product_copy, tmp_path):
    image = product_copy / f"{STEM}_VN.tif"
    image.write_bytes(image.read_bytes()[:200_000])
    assert f"{image.name} in a.tar " in get_ingest_error(
        run_cli, create_archive(product_copy, tmp_path / "a.tar").name
    )


def test_directory_with_two_scenes_is_rejected(run_cli, product_copy):
    write_striped_product(product_copy, code="GF5A")
    assert "contains 2 scenes" in get_ingest_error(run_cli, product_copy)


def test_input_that_is_not_a_complete_product_is_rejected(run_cli, product, tmp_path):
    assert "not of a known product" in get_ingest_error(run_cli, tmp_path)
    assert "Level-1" in get_ingest_error(run_cli, product / f"{STEM}_VN.tif")


def test_implausible_gains_warn(run_cli, tmp_path):
    write_product(
        tmp_path / "in", SAND_COUNTS, calibration=(compute_gains()[0] * 10, compute_gains()[1])
    )
    assert "implausible for land" in run_cli("ingest", "in", "-o", "out.tif")["warnings"][0]


def test_output_cannot_overwrite_a_product_file(run_cli, product_copy):
    image = product_copy / f"{STEM}_VN.tif"
    message = run_cli("ingest", product_copy, "-o", image, "--overwrite")["message"]
    assert image.name in message
    assert "input" in message
    with rasterio.open(image) as dataset:
        assert dataset.count == 150


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        (["--dark", "d.hdr"], "white"),
        (["--white", "w.hdr"], "laboratory"),
        (["--to", "toa", "--empirical-line", "f.csv"], "surface reflectance"),
        (["--to", "radiance", "--aerosol", 0.3], "aerosol"),
        (["--aerosol", 40], "aerosol"),
        (["--water-vapour", 20], "vapour"),
    ],
)
def test_invalid_or_conflicting_options_are_rejected(run_cli, product, options, expected_text):
    assert expected_text in get_ingest_error(run_cli, product, *options)
