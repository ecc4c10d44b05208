"""Read spectral libraries and text spectra whose reflectance is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hsgeo

WAVELENGTH_NM = np.arange(400, 1000, 20)
SPECTRA = np.array([np.linspace(0.11, 0.69, 30), np.linspace(0.5, 0.21, 30)])


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_columns(path, header, *columns, separator="\t"):
    np.savetxt(path, np.transpose(columns), "%.6f", separator, header=header, comments="")


def assert_spectra(path, names):
    table = hsgeo.extract(path).set_index("id")
    assert table.index.tolist() == names
    assert_allclose(table.columns.astype(float), WAVELENGTH_NM)
    assert_allclose(table, SPECTRA[: len(names)], atol=1e-6)


@pytest.mark.parametrize(
    ("data_name", "argument"),
    [("lib.sli", "lib.sli"), ("lib.sli", "lib.hdr"), ("lib", "lib"), ("lib", "lib.hdr")],
)
def test_envi_library_opens_by_either_file(data_name, argument, tmp_path):
    (SPECTRA * 10_000).round().astype(">i2").tofile(data_name)
    (tmp_path / "lib.hdr").write_text(
        "ENVI\nsamples = 30\nlines = 2\nbands = 1\nfile type = ENVI Spectral Library\n"
        "data type = 2\nbyte order = 1\nreflectance scale factor = 10000\n"
        "spectra names = {\n dune, salt crust}\n"
        f"wavelength = {{{str(WAVELENGTH_NM.tolist())[1:-1]}}}"
    )
    assert_spectra(argument, ["dune", "salt crust"])


def test_envi_plot_keeps_names():
    header = "ENVI ASCII Plot File [Mon]\nColumn 1: Wavelength\nColumn 2: a b~~2\nColumn 3: c~~3"
    write_columns("plot.txt", header, WAVELENGTH_NM, *SPECTRA, separator="   ")
    assert_spectra("plot.txt", ["a b", "c"])


def test_ecostress_units_and_length_are_read_from_header():
    header = "X Units: Wavelength (micrometers)\nY Units:Reflectance (percent)\n"
    columns = WAVELENGTH_NM[::-1] / 1000, 100 * SPECTRA[0, ::-1]
    write_columns("soil.spectrum.txt", f"{header}Number of X Values: 30", *columns)
    assert_spectra("soil.spectrum.txt", ["soil"])
    write_columns("soil.spectrum.txt", f"{header}Number of X Values: 40", *columns)
    with pytest.raises(hsgeo.HsgeoError, match="declares 40 bands"):
        hsgeo.extract("soil.spectrum.txt")


def test_directory_of_text_spectra_allows_other_scale_and_missing_band(tmp_path, caplog):
    write_columns("a.txt", "Wavelength\tReflectance", WAVELENGTH_NM, SPECTRA[0])
    write_columns("b.csv", "", *np.delete([WAVELENGTH_NM, 100 * SPECTRA[1]], 7, 1), separator=",")
    (tmp_path / "notes.txt").write_text("Measured at noon")
    assert_spectra(tmp_path, ["a", "b"])
    assert "notes.txt" in caplog.text


def test_export_of_several_spectra_keeps_names():
    write_columns("all.asd.txt", "Wavelength\tp1.asd\tp2.asd", WAVELENGTH_NM, *SPECTRA)
    assert_spectra("all.asd.txt", ["p1", "p2"])


@pytest.mark.parametrize(
    "headings",
    [
        ["Wvl", "Reflect. %", "-log Reflect."],
        ["Chan.#", "Wvl", "-log Reflect.", "Reflect. %", "Rad. (Ref.)"],
        ["Wvl", "Rad. (Target)", "Rad. (Ref.)"],
    ],
)
def test_sed_columns_are_found_by_heading(headings):
    columns = {
        "Chan.#": np.arange(30),
        "Wvl": WAVELENGTH_NM,
        "Reflect. %": 100 * SPECTRA[0],
        "-log Reflect.": -np.log10(SPECTRA[0]),
        "Rad. (Target)": 7 * SPECTRA[0],
        "Rad. (Ref.)": np.full(30, 7),
    }
    write_columns("a.sed", "Data:\n" + "\t".join(headings), *map(columns.get, headings))
    assert_spectra("a.sed", ["a"])


def test_real_libraries_equal_independent_readings(real_data):
    (path,) = (real_data / "user_files").glob("*.spectrum.txt")
    wavelength_um, percent = np.loadtxt(path, skiprows=21)[::-1].T
    actual = hsgeo.extract(path).drop(columns="id")
    assert_allclose(actual.columns.astype(float), 1000 * wavelength_um)
    assert_allclose(actual.iloc[0], percent / 100, rtol=1e-6)

    path = real_data / "user_files" / "vegSpec.sli"
    expected = pd.DataFrame(np.fromfile(path, "<f8").reshape(2, -1), columns=range(350, 2501))
    actual = hsgeo.extract(f"{path}.hdr").set_index("id")
    assert actual.index.tolist() == ["veg_stressed", "veg_vital"]
    assert_allclose(actual, expected.dropna(axis=1), rtol=1e-6)
