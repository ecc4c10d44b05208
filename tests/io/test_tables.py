import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.io.table.missing_codes import find_missing_codes
from hsgeo.io.table.numbers import parse_measurements, parse_numbers
from hsgeo.io.table.reader import read_table
from hsgeo.io.table.spectrometers import read_instruments
from hsgeo.io.table.writer import write_table
from hsgeo.samples.targets import load_samples
from tests.support.files import make_soil_table

REFERENCE_TABLE = make_soil_table(12)
SPECTRA = REFERENCE_TABLE.iloc[:, 3:]


def load_table_samples(path, target="iron", **options):
    return load_samples(path, [], [target], hsgeo.Options(**options))


def rename_band_columns(format_name):
    return REFERENCE_TABLE.rename(
        columns=lambda name: format_name(name) if name.isdigit() else name
    )


def format_csv(table=REFERENCE_TABLE, **csv_options):
    return table.to_csv(index=False, **csv_options)


def write_workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["土壤光谱 2024"]]).to_excel(book, header=False, index=False)
        REFERENCE_TABLE.to_excel(book, index=False, startrow=2, startcol=1)
        pd.DataFrame().to_excel(book, sheet_name="Sheet2")


TABLE_VARIANTS = {
    "tabs.tsv": format_csv(sep="\t").encode(),
    "spaces.txt": format_csv(sep=" ").encode(),
    "semicolons.csv": format_csv(sep=";", decimal=",").encode(),
    "bom.csv": format_csv().encode("utf-8-sig"),
    "utf16.txt": format_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "gbk.csv": format_csv(
        REFERENCE_TABLE.assign(备注="沙质土壤，表层").rename(columns={"id": "编号"})
    ).encode("gbk"),
    "title.csv": f"Survey of 2024,,\n\n{format_csv()},,,\n\n".encode(),
    "case.csv": format_csv(REFERENCE_TABLE.rename(columns={"iron": " IRON "})).encode(),
    "r.csv": rename_band_columns("X{}".format).to_csv().encode(),
    "nm.csv": format_csv(rename_band_columns("{}nm".format)).encode(),
    "micrometres.csv": format_csv(
        rename_band_columns(lambda wavelength_nm: f"{int(wavelength_nm) / 1000:g}")
    ).encode(),
    "percent.csv": format_csv(
        pd.concat([REFERENCE_TABLE.iloc[:, :3], 100 * SPECTRA], axis=1)
    ).encode(),
    "columns.csv": REFERENCE_TABLE.set_index("id").T.to_csv(index_label="Wavelength").encode(),
    "year.csv": format_csv(REFERENCE_TABLE.assign(site="a", **{"2023": 5, "x1": 7})).encode(),
    "semicolons and points.csv": format_csv(sep=";").encode(),
    "thousands.csv": format_csv(
        rename_band_columns(lambda wavelength_nm: f"{int(wavelength_nm):,}")
    ).encode(),
    "exponents.csv": format_csv(
        rename_band_columns(lambda wavelength_nm: f"{int(wavelength_nm):.2E}")
    ).encode(),
    "totals.csv": (
        format_csv() + "Total," + ",".join(map(str, REFERENCE_TABLE.iloc[:, 1:].sum()))
    ).encode(),
    "book.xlsx": write_workbook,
}


@pytest.mark.parametrize("name", TABLE_VARIANTS)
def test_samples_are_independent_of_table_format(name, tmp_path):
    path = tmp_path / f"样品 {name}"
    content = TABLE_VARIANTS[name]
    if callable(content):
        content(path)
    else:
        path.write_bytes(content)
    samples = load_table_samples(path)
    assert_allclose(samples.spectra, SPECTRA, rtol=1e-6)
    assert_allclose(samples.bands.axis, SPECTRA.columns.astype(float))
    assert_allclose(samples.labels[:, 0], REFERENCE_TABLE["iron"])


def test_numeric_target_name_is_not_parsed_as_wavelength():
    assert (
        len(
            load_table_samples(
                REFERENCE_TABLE.assign(**{"2420": REFERENCE_TABLE["iron"]}), "2420"
            ).bands
        )
        == SPECTRA.shape[1]
    )


def test_utf8_is_not_decoded_as_gbk(tmp_path):
    (tmp_path / "t.csv").write_text("code,class\n1,Neë Rînî-Tiçsôdö\n", "utf-8")
    assert read_table(tmp_path / "t.csv").iloc[0, 1] == "Neë Rînî-Tiçsôdö"


def test_workbook_with_multiple_sheets_requires_layer(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        REFERENCE_TABLE[:9].to_excel(book, sheet_name="2023", index=False)
        REFERENCE_TABLE.to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(hsgeo.HsgeoError, match="2 sheets with data"):
        load_table_samples(path)
    assert (
        len(load_table_samples(path, layer="2023"))
        == len(load_table_samples(f"{path}|layername=2023"))
        == 9
    )


def test_detection_limit_notes_are_parsed_and_logged(caplog):
    values = ["<0.02", "< 0,5", "n.d.", "ND", "未检出", "", "1.5", "2", "3%", "4", "5", "6"]
    samples = load_table_samples(REFERENCE_TABLE.assign(iron=values))
    assert samples.labels[:, 0].tolist() == [0.01, 0.25, 1.5, 2, 3, 4, 5, 6]
    assert samples.dropped == {"without a value": 4}
    assert "2 values below a detection limit" in caplog.text
    assert '3 values such as "n.d."' in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000", "0.5"], [1234.5, 2000, 0.5]),
        (["1.234,5", "1,234", "1 234,5"], [1234.5, 1.234, 1234.5]),
        (["−0.5", "１２", "1,234,567"], [-0.5, 12, 1_234_567]),  # noqa: RUF001
        (["1,234", "999"], "may mean 1.234 or 1234"),
        (["1.234", "0,5"], "may mean 1.234 or 1234"),
        (["7", "seven"], 'line 1, column "0": "seven" is not a number'),
    ],
)
def test_numbers_are_parsed_or_rejected_as_ambiguous(cells, expected):
    if isinstance(expected, str):
        with pytest.raises(hsgeo.HsgeoError, match=expected):
            parse_numbers(pd.DataFrame(cells), "file")
    else:
        assert parse_numbers(pd.DataFrame(cells), "file").ravel().tolist() == expected


def test_join_matches_ids_and_logs_unmatched_rows(tmp_path, caplog):
    results = pd.DataFrame(
        {"样品编号": [f" s{index}" for index in range(1, 14)], "铁": np.arange(13) + 1.5}
    )
    results[::-1].to_excel(tmp_path / "lab.xlsx", index=False)
    samples = load_table_samples(REFERENCE_TABLE, "铁", join=tmp_path / "lab.xlsx")
    assert samples.labels[:, 0].tolist() == (np.arange(11) + 1.5).tolist()
    assert re.findall(r"have no match in .*: (.*)\.", caplog.text) == ["S0", "s13, s12"]
    with pytest.raises(hsgeo.HsgeoError, match="several rows for s1"):
        load_table_samples(REFERENCE_TABLE, "铁", join=pd.concat([results, results[:1]]))


def test_replicates_are_averaged_or_grouped_in_one_fold():
    replicates = REFERENCE_TABLE.drop(columns="iron").assign(
        id=[f"P{index // 3}_{index % 3:02}" for index in range(12)]
    )
    results = pd.DataFrame({"id": ["P0", "P1", "P2", "P3"], "iron": [1.5, 2, 3, 4]})
    pairs = replicates.assign(id=[f"P{index // 2}_{index % 2}" for index in range(12)])
    pair_results = pd.DataFrame({"id": [f"P{index}" for index in range(6)], "iron": range(6)})
    group_ids = load_table_samples(pairs, join=pair_results, task="regression").group_ids
    assert group_ids.tolist() == np.repeat(range(6), 2).tolist()
    for average in ("names", 3):
        samples = load_table_samples(replicates, join=results, average=average)
        assert_allclose(samples.spectra, SPECTRA.to_numpy().reshape(4, 3, -1).mean(1), rtol=1e-6)
        assert samples.labels[:, 0].tolist() == [1.5, 2, 3, 4]


def test_splice_correction_removes_detector_offsets():
    wavelength_nm = np.arange(350, 2501)
    line = 0.1 + wavelength_nm / 10_000
    stepped = pd.DataFrame(
        [line + 0.02 * (wavelength_nm <= 1000) - 0.01 * (wavelength_nm > 1800)],
        columns=wavelength_nm,
    )
    assert_allclose(hsgeo.extract(stepped, splice=[1000, 1800]).iloc[0], line, atol=1e-6)


def test_spectrometer_readers_equal_reference_readers(real_data):
    directory = real_data / "instruments"
    expected = pd.read_csv(directory / "expected.csv", index_col="file")
    expected.loc["ribb00001.asd.txt"] = expected.loc["ribb00001.asd"]
    for name, row in expected.iterrows():
        spectrum = read_instruments([directory / name]).drop(columns="id").iloc[0].rename(float)
        assert (len(spectrum), spectrum.index[0]) == (row["bands"], pytest.approx(row["first_nm"]))
        actual = np.interp([500, 800, 1650, 2200], spectrum.index, spectrum)
        assert_allclose(actual, row.filter(like="at_").astype(float), rtol=2e-5, err_msg=name)


def test_asd_directory_is_extracted_to_table(run_cli, real_data):
    Path("光谱").mkdir()
    for name, source in (("a00001", 3), ("a00002", 5), ("b00001", 5)):
        data = (real_data / "instruments" / f"v7sample0000{source}.asd").read_bytes()
        Path("光谱", f"{name}.asd").write_bytes(data)
    assert run_cli("info", "光谱")["samples"] == 3
    run_cli("extract", "光谱", "--average", "names", "--splice", "auto", "-o", "spectra.csv")
    table = pd.read_csv("spectra.csv", index_col="id")
    assert table["1650"].to_dict() == pytest.approx({"a": 0.762866, "b": 0.756923}, abs=1e-6)
    assert (table["1001"] - table["1000"]).abs().max() < 0.001

    Path("光谱/b00001.asd").write_bytes(data[:20_000])
    assert "b00001.asd is truncated" in run_cli("info", "光谱")["message"]


deterministic_settings = settings(derandomize=True, deadline=None, database=None, max_examples=120)
WORDS = st.text(st.characters(categories=["L", "N", "P"], max_codepoint=0x9FFF), min_size=1)


@deterministic_settings
@given(st.lists(st.lists(WORDS, min_size=3, max_size=3), min_size=1, max_size=5))
def test_written_table_round_trips_without_formulas(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_table(path, ["a", "b", "c"], rows)
    actual = read_table(path, "utf-8").to_numpy().ravel()
    assert [cell.lstrip("'") for cell in actual] == [
        cell.lstrip("'") for row in rows for cell in row
    ]
    assert not any(re.match(r"[=+@]|-[^\d.]", cell) for cell in actual)


@deterministic_settings
@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.sampled_from(["{:.2f}", "{:,.2f}", "{:.6e}"]))
def test_numbers_are_independent_of_decimal_separator(values, number_format):
    decimal_point_cells = [number_format.format(value) for value in values]
    rounded_values = np.array([float(cell.replace(",", "")) for cell in decimal_point_cells])
    assume(not find_missing_codes(rounded_values))
    decimal_comma_cells = [
        cell.translate(str.maketrans(",.", ".,")) for cell in decimal_point_cells
    ]
    for cells in (decimal_point_cells, decimal_comma_cells):
        actual = parse_measurements(pd.DataFrame(cells), "file").ravel()
        assert_allclose(actual, values, rtol=1e-6, atol=0.0051)


@deterministic_settings
@given(
    st.sampled_from([".csv", ".xlsx", ".asd", ".sed", ".sig", ".asd.txt"]),
    st.lists(st.sampled_from([*b'as7 data= Data: 350 1,5 ; , % " \xff \0'.split(), b"\n", b" "])),
)
def test_malformed_file_raises_hsgeo_error(tmp_path_factory, suffix, tokens):
    path = tmp_path_factory.getbasetemp() / f"malformed{suffix}"
    path.write_bytes(b"".join(tokens))
    logging.disable()
    try:
        assert len(hsgeo.extract(path))
    except hsgeo.HsgeoError as error:
        assert "malformed" in str(error)
    finally:
        logging.disable(logging.NOTSET)
