"""A clean table in any form gives the same spectra, or a message that names the cause."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.io.table.labels import has_measurements
from hsgeo.io.table.numbers import parse_measurements
from hsgeo.io.table.reader import read_table
from tests.support.files import make_soil_table

pytestmark = pytest.mark.filterwarnings("error")

TABLE = make_soil_table(12)
SPECTRA = TABLE.iloc[:, 3:].to_numpy()
WAVELENGTH_NM = TABLE.columns[3:].astype(int).to_numpy()

HEADING_FORMATS = (
    *("{}", "X{}", "nir_{}", "{}波段", "scan_visnir.{}_ref", "R({} nm)", "{:,}", "{:.1f}"),
    *("{space}", "Band {number} ({} nm)", "{um}", "refl_{um}um"),
)
PREAMBLES = (
    [],
    [["Survey of 2024"], []],
    [["Instrument", "ASD", "Operator", "Li", "Year", "2024"]],
    [["# exported spectra"], ["Site", *["A"] * 110]],
)
SUMMARY_NAMES = ("Mean", "Std. Dev.", "MIN", "max", "平均值", "标准差", "CV (%)", "Total:", "SD")


@dataclass(frozen=True)
class Form:
    seed: int
    separator: str
    heading_format: str
    preamble: list
    summary_names: list
    layout: str
    factor: int
    percent_row_count: int
    missing_code: str | None


FORMS = st.builds(
    Form,
    seed=st.integers(0, 99),
    separator=st.sampled_from(",;\t"),
    heading_format=st.sampled_from(HEADING_FORMATS),
    preamble=st.sampled_from(PREAMBLES),
    summary_names=st.lists(st.sampled_from(SUMMARY_NAMES), max_size=2, unique=True),
    layout=st.sampled_from(["rows", "commented header", "columns", "pairs"]),
    factor=st.sampled_from([1, 100, 1000, 10_000]),
    percent_row_count=st.integers(0, 2),
    missing_code=st.sampled_from([None, "", "NA", "-9999", "-999", "65535", "-5555", "-1.23e34"]),
)


def format_heading(heading_format, number, wavelength_nm):
    spaced = f"{wavelength_nm:,}".replace(",", " ")
    return heading_format.format(
        wavelength_nm, number=number, space=spaced, um=wavelength_nm / 1000
    )


def write_form(path, table, form):
    def format_value(value):
        return f"{value:.5f}".replace(".", "," if form.separator == ";" else ".")

    values = table.iloc[:, 3:].to_numpy() * form.factor
    if form.factor == 1:
        values[1 : 1 + form.percent_row_count] *= 100
    rows = [[name, *map(format_value, row)] for name, row in zip(table["id"], values, strict=True)]
    if form.missing_code is not None:
        rows[5][30] = form.missing_code
    rows += [[name, *map(format_value, values.std(axis=0))] for name in form.summary_names]
    headings = [
        format_heading(form.heading_format, *band) for band in enumerate(WAVELENGTH_NM.tolist(), 1)
    ]
    if form.layout in ("columns", "pairs"):
        axis = ["Wavelength", *headings]
        pairs = [column for row in rows for column in (axis, row)]
        rows = list(zip(*(pairs if form.layout == "pairs" else [axis, *rows]), strict=True))
    else:
        rows = [["id" if form.layout == "rows" else "# id", *headings], *rows]
    lines = (
        form.separator.join(f'"{cell}"' if form.separator in cell else cell for cell in row)
        for row in [*form.preamble, *rows]
    )
    path.write_text("\n".join(lines), "utf-8")


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(FORMS)
def test_spectra_are_independent_of_table_form(tmp_path_factory, form):
    table = make_soil_table(8, form.seed)
    path = tmp_path_factory.getbasetemp() / "form.csv"
    write_form(path, table, form)
    actual = hsgeo.extract(path).set_index("id")
    assert actual.index.tolist() == table["id"].tolist()
    assert_allclose(actual.columns.astype(float), WAVELENGTH_NM)
    errors = np.abs(actual.to_numpy() - table.iloc[:, 3:].to_numpy())
    assert errors.max() < 0.01
    assert np.sum(errors > 1e-6) <= (form.missing_code is not None)


@pytest.fixture
def write_text(tmp_path):
    def write_file(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write_file


@pytest.mark.parametrize("factor", [1, 10_000])
@pytest.mark.parametrize("has_ids", [False, True])
def test_matrix_without_header_requires_wavelengths(factor, has_ids, write_text):
    matrix = pd.DataFrame(SPECTRA * factor, TABLE["id"])
    path = write_text(matrix.to_csv(header=False, index=has_ids))
    with pytest.raises(hsgeo.HsgeoError, match="no header: line 1"):
        hsgeo.extract(path)
    actual = hsgeo.extract(path, wavelengths=WAVELENGTH_NM)
    assert_allclose(actual.iloc[:, int(has_ids) :], SPECTRA, rtol=1e-5)


def test_two_columns_without_header_are_one_spectrum(write_text):
    text = pd.Series(SPECTRA[0], WAVELENGTH_NM).to_csv(header=False, sep=" ")
    actual = hsgeo.extract(write_text(text, "plot7.txt")).set_index("id")
    assert_allclose(actual.loc["plot7"], SPECTRA[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "expected_columns", "row_count"),
    [
        (
            "Project,Dunes,By,Li\nid,lon,lat,som\na,110.1,40.2,3\nb,110.2,40.3,4",
            "id lon lat som",
            2,
        ),
        ("# plot som\na 1.5\nb 2.5\nc 2", "plot som", 3),
        ("# my, notes\nplot,som\na,1.5\nb,2.5", "plot som", 2),
        ("plot,2022,2023\na,1.5,2\nb,2.5,3", "plot 2022 2023", 2),
        ("plot,1,2,3\na,0,9,30\nb,25,4,1", "plot 1 2 3", 2),
        ("class,0.45,0.56,0.66\na,0.1,0.2,0.3\nb,0.4,0.5,0.6", "class 0.45 0.56 0.66", 2),
        ("treatment,som\nN,1\nN1,2\nN,3\nN1,4", "treatment som", 4),
        (",id,som\n0,a1,1\n1,a2,2\n2,Mean of all,1.5", "- id som", 2),
        ("id,som\na1,1\nid,som\na2,2", "id som", 2),
        ("site,som\nNE,1\nNW,2\nSE,3", "site som", 3),
        ("class,code\ngood,1\naverage,2\npoor,3", "class code", 3),
        ("id,som\nA1,1\nA2,2\nmean,1.5\nB1,3\nSubtotal,3", "id som", 3),
        ("id,som\nnorth,1\nsouth,2\nmin,1\nmax,2", "id som", 2),
    ],
)
def test_header_and_data_rows_are_found(text, expected_columns, row_count, write_text):
    table = read_table(write_text(text))
    assert ([name or "-" for name in table], len(table)) == (expected_columns.split(), row_count)


def test_long_metadata_row_above_spectra_in_columns_is_skipped(write_text):
    rows = pd.DataFrame(SPECTRA[:2].T, WAVELENGTH_NM).to_csv(header=False)
    path = write_text(f"File Name,a,b\nAltitude,170,170\nSource,Doe, J.,Doe, J.\n{rows}")
    assert hsgeo.extract(path)["id"].tolist() == ["a", "b"]
    assert hsgeo.info(path)["skipped_lines"] == [3]


@pytest.mark.parametrize("first_column", [np.arange(1001, 1031), np.linspace(0.5, 3, 30) ** 2])
def test_ordered_first_column_is_not_a_spectral_axis(first_column, write_text):
    table = pd.DataFrame(np.random.default_rng(0).random((30, 3)), first_column, [*"abc"])
    assert hsgeo.info(write_text(table.to_csv(index_label="plot")))["samples"] == 30


@pytest.mark.parametrize("heading_format", ["{}", "{}cm-1", "wavenumber_{}"])
def test_wavenumbers_are_converted_once(heading_format, tmp_path):
    wavenumbers = np.arange(4000, 970, -30)
    table = pd.DataFrame(SPECTRA, columns=[heading_format.format(value) for value in wavenumbers])
    hsgeo.extract(table, output=tmp_path / "nm.csv")
    actual = hsgeo.extract(tmp_path / "nm.csv")
    assert_allclose(actual.columns.astype(float), 1e7 / wavenumbers, rtol=1e-7)


def test_spectra_in_numbered_columns_are_transposed(write_text):
    actual = hsgeo.extract(write_text(pd.DataFrame(SPECTRA.T, WAVELENGTH_NM).to_csv()))
    assert_allclose(actual.drop(columns="id"), SPECTRA, rtol=1e-6)


def test_two_quantities_at_each_wavelength_are_refused():
    spectra = TABLE.iloc[:, 3:]
    with pytest.raises(hsgeo.HsgeoError, match='"dn_400" and "refl_400"'):
        hsgeo.extract(pd.concat([spectra.add_prefix("dn_"), spectra.add_prefix("refl_")], axis=1))


def test_detector_prefixes_form_one_spectrum_without_adjacent_year():
    headings = [f"{'vnir' if nm < 1000 else 'swir'}_{nm}" for nm in WAVELENGTH_NM]
    assert_allclose(hsgeo.extract(pd.DataFrame(SPECTRA, columns=headings)), SPECTRA, rtol=1e-6)
    table = TABLE.rename(columns={"clay": "2023"})
    assert_allclose(hsgeo.extract(table).iloc[:, 3:], SPECTRA, rtol=1e-6)


def test_dark_water_in_percent_is_not_rescaled():
    values = SPECTRA.copy()
    values[0] = np.interp(WAVELENGTH_NM, [400, 550, 750, 2400], [0.02, 0.04, 0.004, 0.002])
    actual = hsgeo.extract(pd.DataFrame(100 * values, columns=WAVELENGTH_NM))
    assert_allclose(actual, values, rtol=1e-6)


def test_offset_is_applied_to_stored_values():
    table = pd.DataFrame(SPECTRA * 10_000 + 1000, columns=WAVELENGTH_NM)
    assert_allclose(hsgeo.extract(table, scale=10_000, offset=-1000), SPECTRA, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "nm;fwhm\n450,5;8,25\n1.200,5;9\n1.650;9,25",
        'nm,fwhm\n450.5,8.25\n"1,200.5",9\n"1,650",9.25',
        "B1 450.5 nm 8.25\nB2 1200.5 nm 9\nB3 1650 nm 9.25",
        "450,5;1 200,5;1 650",
    ],
)
def test_wavelength_file_allows_thousands_separators(text, write_text):
    table = pd.DataFrame([[0.1, 0.2, 0.3]], columns=["b1", "b2", "b3"])
    actual = hsgeo.extract(table, wavelengths=write_text(text))
    assert actual.columns.tolist() == ["450.5", "1200.5", "1650"]


def test_info_shows_decisions(write_text):
    table = TABLE.copy()
    table.iloc[0, 10] = -999
    table.iloc[1, 3:] *= 100
    table.iloc[2, 20:40] = np.nan
    table.iloc[2:, -1] = np.nan
    table.loc[3, "iron"] = -9999
    path = write_text("Survey\n" + table.to_csv(index=False) + "Mean,3")
    results = write_text("No.,Lab code,ph\n1,S1,7\n2,S0,8", "results.csv")
    expected = {
        "header_line": 2,
        "summary_rows": ["mean"],
        "id_column": "id",
        "join_columns": ["id", "Lab code"],
        "scale": 1,
        "missing_codes": {"iron": [-9999]},
        "spectrum_missing_codes": [-999],
        "rescaled_spectra": ["S1"],
        "interpolated_values": 1,
        "bad_bands": [101],
        "dropped": {"with gaps in the spectrum": 1},
    }
    summary = hsgeo.info(path, join=results)
    assert {key: summary[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("values", "missing_count"),
    [
        ([0.5, 3.2, -9999, -99], 2),
        ([0.5, 3.2, 9999], 1),
        ([0.5, 3.2, -1], 1),
        ([640, 999, 85], 0),
        ([-25.1, -9, -12.4, -999], 1),
        ([-1, 0, 1, 2], 0),
    ],
)
def test_codes_outside_the_range_of_a_content_are_missing(values, missing_count):
    assert np.isnan(parse_measurements(pd.DataFrame(values), "file")).sum() == missing_count


def test_integers_are_contents_or_classes_by_heading_or_are_refused():
    values = np.repeat(np.arange(1, 41), 25)
    assert has_measurements(pd.Series(values, name="clay"))
    assert has_measurements(pd.Series(values % 12, name="P (mg/kg)"))
    assert not has_measurements(pd.Series(values, name="class_id"))
    with pytest.raises(hsgeo.HsgeoError, match="task=regression"):
        has_measurements(pd.Series(values, name="value"))


def make_spectra(**columns):
    row_count = len(next(iter(columns.values())))
    return pd.concat([pd.DataFrame(columns), TABLE.iloc[:row_count, 3:]], axis=1)


@pytest.mark.parametrize("ids", [["S1", "S1-1", "S2"], ["S2", "S1-1", "S2-1"]])
def test_join_does_not_lend_a_value_to_a_similar_id(ids):
    results = pd.DataFrame({"id": ["S1", "S2", "S2-1"], "carbon": [1.5, 2.5, 9.5]})
    actual = hsgeo.extract(make_spectra(id=ids), join=results)
    assert actual["carbon"].isna().tolist() == [False, True, False]


def test_join_prefers_sample_names_to_row_counters():
    spectra = make_spectra(id=[1, 2, 3], plot=["a", "b", "c"])
    results = pd.DataFrame({"id": [1, 2, 3], "field code": ["c", "a", "b"], "ph": [9, 7, 8]})
    assert hsgeo.extract(spectra, join=results)["ph"].tolist() == [7, 8, 9]


def test_join_refuses_columns_that_pair_different_rows():
    spectra = make_spectra(id=["x", "y", "z"], plot=["a", "b", "c"])
    results = pd.DataFrame({"id": ["x", "y", "z"], "plot": ["c", "a", "b"], "ph": [9, 7, 8]})
    with pytest.raises(hsgeo.HsgeoError, match="join_on=plot=plot"):
        hsgeo.extract(spectra, join=results)


@pytest.mark.parametrize("average", ["names", 2])
def test_average_refuses_different_laboratory_values(average):
    ids = ["A-1", "A-2", "B-1", "B-2"]
    actual = hsgeo.extract(make_spectra(id=ids, som=[None, 1, 2, 2]), average=average)
    assert actual["som"].tolist() == [1, 2]
    results = pd.DataFrame({"id": ids, "som": [1, 1, 2, 3]})
    with pytest.raises(hsgeo.HsgeoError, match='spectra 3 and 4 differ in "som"'):
        hsgeo.extract(make_spectra(id=ids), join=results, average=average)
