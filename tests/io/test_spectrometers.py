"""Read small ASD, SED and SIG files whose reflectance is known."""

import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hsgeo

WAVELENGTH_NM = np.arange(400, 460, 2)
REFLECTANCE = np.linspace(0.11, 0.69, 30)
REFERENCE = np.linspace(20_000, 8400, 30)
TARGET = REFERENCE * REFLECTANCE

ASD_RAW, ASD_REFLECTANCE = 0, 1
ASD_DATA_FORMATS = {"<f4": 0, "<i4": 1, "<f8": 2}


def write_asd(path, values, reference=None, data_type=ASD_RAW, dtype="<f8"):
    """Write an ASD file: version 7 if it has a white `reference`, otherwise version 1."""
    header = bytearray(484)
    header[:3] = b"ASD" if reference is None else b"as7"
    header[186] = data_type
    struct.pack_into("<ff", header, 191, WAVELENGTH_NM[0], 2)  # first wavelength and step
    header[199] = ASD_DATA_FORMATS[dtype]
    struct.pack_into("<H", header, 204, len(values))
    data = header + values.astype(dtype).tobytes()
    if reference is not None:
        description = b"white panel"
        # Reference flag, reference time, spectrum time, description length.
        data += struct.pack("<hddH", -1, 0, 0, len(description)) + description
        data += reference.astype(dtype).tobytes()
    path.write_bytes(data)
    return path


def format_rows(*columns, separator="\t"):
    rows = zip(WAVELENGTH_NM, *columns, strict=True)
    return "".join(separator.join(f"{value:.4f}" for value in row) + "\r\n" for row in rows)


def assert_reflectance(path, tolerance=1e-6):
    table = hsgeo.extract(path).set_index("id")
    assert table.index.tolist() == ["plot1"]
    assert_allclose(table.columns.astype(float), WAVELENGTH_NM)
    assert_allclose(table.iloc[0], REFLECTANCE, atol=tolerance)


@pytest.mark.parametrize("dtype", ASD_DATA_FORMATS)
@pytest.mark.parametrize("data_type", [ASD_RAW, ASD_REFLECTANCE])
def test_asd_target_is_divided_by_white_reference(data_type, dtype, tmp_path):
    path = write_asd(tmp_path / "plot1.asd", TARGET.round(), REFERENCE.round(), data_type, dtype)
    assert_reflectance(path, tolerance=1e-4)


def test_asd_version_1_reflectance_is_unchanged(tmp_path):
    path = write_asd(tmp_path / "plot1.asd", REFLECTANCE, data_type=ASD_REFLECTANCE, dtype="<f4")
    assert_reflectance(path)


@pytest.mark.parametrize("reference", [None, np.zeros(30)], ids=["absent", "zero"])
def test_asd_without_white_reference_is_rejected(reference, tmp_path):
    path = write_asd(tmp_path / "plot1.asd", TARGET, reference)
    with pytest.raises(hsgeo.HsgeoError, match=r"plot1\.asd.*white reference"):
        hsgeo.extract(path)


@pytest.mark.parametrize("byte_count", [100, 600, 900], ids=["header", "target", "reference"])
def test_truncated_asd_is_rejected(byte_count, tmp_path):
    path = write_asd(tmp_path / "plot1.asd", TARGET, REFERENCE)
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(hsgeo.HsgeoError, match=r"plot1\.asd"):
        hsgeo.extract(path)


@pytest.mark.parametrize("decimal_separator", [".", ","])
@pytest.mark.parametrize(
    ("heading", "columns"),
    [
        ("Rad. (Ref.)\tRad. (Target)\tReflect. %", (REFERENCE, TARGET, 100 * REFLECTANCE)),
        ("Rad. (Ref.)\tRad. (Target)\tReflect. [1.0]", (REFERENCE, TARGET, REFLECTANCE)),
        ("Rad. (Ref.)\tRad. (Target)", (REFERENCE, TARGET)),
        ("Reflect. %", (100 * REFLECTANCE,)),
    ],
    ids=["percent", "fraction", "radiance only", "percent only"],
)
def test_sed_columns_yield_reflectance(heading, columns, decimal_separator, tmp_path):
    header = f"Version: 2.2\r\nChannels: 30\r\nData:\r\nWvl\t{heading}\r\n"
    rows = format_rows(*columns).replace(".", decimal_separator)
    path = tmp_path / "plot1.sed"
    path.write_bytes((header + rows).encode())
    assert_reflectance(path)


def test_sig_percent_column_yields_reflectance(tmp_path):
    header = "/*** Spectra Vista SIG Data ***/\r\nintegration= 70.0, 9.0, 7.0\r\ndata= \r\n"
    rows = format_rows(REFERENCE, TARGET, 100 * REFLECTANCE, separator="  ")
    path = tmp_path / "plot1.sig"
    path.write_bytes((header + rows).encode())
    assert_reflectance(path)


def test_asd_directory_is_read_in_natural_order(tmp_path):
    for number in (10, 2, 1):
        write_asd(tmp_path / f"plot{number}.asd", TARGET / number, REFERENCE)
    table = hsgeo.extract(tmp_path).set_index("id")
    assert table.index.tolist() == ["plot1", "plot2", "plot10"]
    assert_allclose(table, REFLECTANCE / np.array([[1], [2], [10]]), atol=1e-6)
