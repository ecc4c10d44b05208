"""Read spectra from text: .sed, .sig, ENVI plots, ECOSTRESS files and columns of numbers."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsgeo.errors import CalibrationError, DataError, TruncatedFileError
from hsgeo.io.encoding import read_text
from hsgeo.io.numbers import (
    MISSING_VALUES,
    AmbiguousNumberError,
    detect_decimal_marks,
    is_number,
    parse_number,
    parse_wavelengths,
    split_number_lines,
)
from hsgeo.io.table.axis import find_axis_unit, is_spectral_axis
from hsgeo.io.table.columns import is_axis_heading
from hsgeo.io.table.text import strip_instrument_suffixes
from hsgeo.runtime.array_types import Array

_RATIO_HEADING = re.compile(r"reflect|tgt\.? ?/ ?ref|%", re.I)
# A .sig file has no headings. These are its columns, by their count.
_SIG_HEADINGS = {
    2: ["Wavelength", "Reflectance %"],
    3: ["Wavelength", "Reference", "Target"],
    4: ["Wavelength", "Reference", "Target", "Reflectance %"],
}
_MIN_AXIS_ROWS = 10


@dataclass(frozen=True, eq=False)
class Spectra:
    """The `values` of one file as ``(spectrum, band)``, on an `axis` in `axis_unit`, if known."""

    names: list[str]
    axis: Array
    values: Array
    joins_nm: tuple[float, ...] = ()
    axis_unit: str | None = None


@dataclass(frozen=True, eq=False)
class _NumberBlock:
    """The numbers of a file as ``(column, row)``, and the cells of the line above them."""

    columns: Array
    headings: list[str]


def get_spectrum_name(path: Path) -> str:
    """Return the sample name that the file name of `path` contains."""
    return strip_instrument_suffixes(path.name)


def is_envi_plot(text: str) -> bool:
    """Return whether `text` is the start of a plot that ENVI saved as ASCII."""
    return "envi ascii plot file" in text[:200].lower()


def is_ecostress_spectrum(text: str) -> bool:
    """Return whether `text` is the start of a file of the ECOSTRESS or ASTER library."""
    return bool(re.search(r"(?ims)^\W*X Units *:.*^\W*Y Units *:", text))


def has_spectral_axis(text: str) -> bool:
    """Return whether the lines of numbers in `text` begin with ordered wavelengths."""
    rows = [row for row in split_number_lines(text).values() if len(row) > 1 and is_number(row[0])]
    axis = parse_wavelengths([row[0] for row in rows[-200:-1]])
    return len(axis) >= _MIN_AXIS_ROWS and is_spectral_axis(axis)


def read_columns(path: Path) -> Spectra:
    """Read a column of wavelengths and one column for each spectrum."""
    block = _parse_number_block(read_text(path), path)
    axis, *values = block.columns
    name = get_spectrum_name(path)
    names = [strip_instrument_suffixes(heading) for heading in block.headings[1:]]
    if len(values) == 1:
        names = [name]
    elif len(set(names)) != len(values):
        names = [f"{name}_{index + 1}" for index in range(len(values))]
    elif any(map(_RATIO_HEADING.search, names)) or any(map(_is_target_heading, names)):
        values, names = [_select_reflectance(block.headings, block.columns, path)], [name]
    unit = find_axis_unit(block.headings[0]) if block.headings else None
    return Spectra(names, axis, np.array(values), axis_unit=unit)


def read_sed_or_sig(path: Path) -> Spectra:
    """Read a header, then columns of wavelength and of reflectance, or target and reference."""
    text = read_text(path)
    data_marker = re.search(r"(?im)^\W*data *[:=].*", text)
    if data_marker is None:
        raise ValueError("no data section")
    body = text[data_marker.end() :].strip()
    first_line = body.partition("\n")[0].strip()
    headings = []
    if first_line[:1].isalpha():
        headings = re.split(
            r"[\t;]+" if re.search(r"[\t;]", first_line) else r",| {2,}", first_line
        )
    axis_index = next((i for i, heading in enumerate(headings) if is_axis_heading(heading)), 0)
    columns = _parse_number_block(body, path, axis_index).columns
    headings = headings or _SIG_HEADINGS[len(columns)]
    _check_row_count(columns.shape[1], re.search(r"(?im)^Channels: *(\d+)", text), path)
    if len(headings) != len(columns):
        raise ValueError(f"{len(columns)} columns instead of {len(headings)}")
    values = _select_reflectance(headings, columns, path)
    return Spectra([get_spectrum_name(path)], columns[axis_index], values[None], axis_unit="nm")


def read_envi_plot(path: Path) -> Spectra:
    """Read lines such as ``Column 2: soil~~3``, which name the columns, then the columns."""
    text = read_text(path)
    matches = list(re.finditer(r"(?im)^\W*Column \d+ *: *(.*?)(~~.*)?[\s,;]*$", text))
    headings = [match[1] for match in matches]
    columns = _parse_number_block(text[matches[-1].end() :], path).columns
    if len(headings) != len(columns):
        raise ValueError(f"{len(columns)} columns instead of {len(headings)}")
    return Spectra(headings[1:], columns[0], columns[1:], axis_unit=find_axis_unit(headings[0]))


def read_ecostress_spectrum(path: Path) -> Spectra:
    """Read lines of ``key: value`` with the units, then wavelengths and values."""
    text = read_text(path)
    units = re.findall(r"(?im)^\W*([XY]) Units *: *(.*)", text)
    x_unit, y_unit = (unit.strip().lower() for _, unit in units[:2])
    if not y_unit.startswith("ref"):
        raise CalibrationError(t"{path} contains {y_unit}, not reflectance. Use another spectrum.")
    axis, values = _parse_number_block(text, path).columns[:2]
    _check_row_count(len(axis), re.search(r"(?im)^Number of X Values: *(\d+)", text), path)
    values = values / 100 if re.search("percent|%", y_unit) else values
    order = np.argsort(axis)
    name = get_spectrum_name(path)
    return Spectra([name], axis[order], values[None, order], axis_unit=find_axis_unit(x_unit))


def _is_target_heading(heading: str) -> bool:
    return bool(re.search(r"\b(target|tgt)\b", heading, re.I))


def _select_reflectance(headings: list[str], columns: Array, path: Path) -> Array:
    """Return the column headed as reflectance, or else the target divided by the reference."""
    named_columns = dict(zip(headings, columns, strict=True))
    for heading, values in named_columns.items():
        if _RATIO_HEADING.search(heading) and "log" not in heading.lower():
            return values / 100 if "%" in heading else values
    for heading, values in named_columns.items():
        if _is_target_heading(heading):
            reference_pattern = re.sub(
                r"(?i)target|tgt\\?\.?", r"ref(erence|\\.)?", re.escape(heading)
            )
            for other_heading, reference in named_columns.items():
                if re.fullmatch(reference_pattern, other_heading, re.I):
                    return values / reference
    heading_list = ", ".join(headings)
    raise CalibrationError(
        t"{path} has neither reflectance nor a target with its white reference. Its columns are: "
        t"{heading_list}. Export it as reflectance."
    )


def _check_row_count(row_count: int, declaration: re.Match[str] | None, path: Path) -> None:
    if declaration and row_count < (declared_count := int(declaration[1])):
        raise TruncatedFileError(
            t"{path} is truncated: it declares {declared_count} bands, and contains {row_count}. "
            t"Copy it again."
        )


def _parse_number_block(text: str, path: Path, axis_index: int = 0) -> _NumberBlock:
    """Parse the lines that begin with a number, from the first of the most frequent width."""
    lines = split_number_lines(text)
    rows = {line: row for line, row in lines.items() if is_number(row[0])}
    widths = Counter(len(row) for row in rows.values() if len(row) > max(axis_index, 1))
    if not widths:
        raise ValueError("no numeric rows")
    ((width, _),) = widths.most_common(1)
    first_line = next(
        line
        for line, row in rows.items()
        if (len(row) == width and (is_number(row[-1]) or row[-1].lower() in MISSING_VALUES))
        or line == max(rows)
    )
    rows = {line: row for line, row in rows.items() if line >= first_line}
    columns = _parse_cells(rows, width, axis_index, path).T
    columns[axis_index] = parse_wavelengths([row[axis_index] for row in rows.values()])
    headings = [row for line, row in lines.items() if line < first_line][-1:]
    return _NumberBlock(columns, headings[0] if headings and len(headings[0]) == width else [])


def _parse_cells(rows: dict[int, list[str]], width: int, axis_index: int, path: Path) -> Array:
    """Return ``(row, column)``. The caller parses the column `axis_index`."""
    with suppress(ValueError):
        return np.array(list(rows.values()), float).reshape(len(rows), width)
    marks = detect_decimal_marks(cell for row in rows.values() for cell in row)
    values = np.full((len(rows), width), np.nan)
    for index, (line, row) in enumerate(rows.items()):
        if len(row) not in (1, width):
            raise ValueError(f"{len(row)} cells instead of {width} in the line of {row[0]}")
        try:
            values[index, : len(row)] = [
                np.nan if column == axis_index else parse_number(cell, marks)
                for column, cell in enumerate(row)
            ]
        except AmbiguousNumberError as error:
            raise DataError(
                t"{path}, line {line}: a value may mean {error.decimal} or {error.integer}. Save "
                t"the file with decimal points and without thousands separators."
            ) from None
    return values
