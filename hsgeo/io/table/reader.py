"""Read CSV files and spreadsheets."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from hsgeo.errors import DataError, FileFormatError, OptionError, suggest_choices
from hsgeo.io.encoding import read_text
from hsgeo.io.paths import check_file_size, require_path
from hsgeo.io.table.layout import build_table, is_comment
from hsgeo.io.table.text import normalize_name
from hsgeo.options.types import PathLike

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOK_SUFFIXES)

_SNIFF_CHARACTERS = 400_000


def read_table(
    path: PathLike,
    encoding: str | None = None,
    sheet: str | None = None,
    *,
    has_user_bands: bool = False,
) -> pd.DataFrame:
    """Read a text file or a workbook `sheet` as trimmed strings, indexed by line number.

    The separator may be a comma, semicolon, tab, bar or spaces. Titles, comments, empty rows
    and summary rows are skipped. With `has_user_bands`, spectra need no header.
    """
    if Path(path).suffix.lower() in _WORKBOOK_SUFFIXES:
        rows = _read_sheet_rows(require_path(path), sheet)
    else:
        text = read_text(path, encoding)
        try:
            rows = _parse_rows(text, _detect_separator(text[:_SNIFF_CHARACTERS]))
        except csv.Error as error:
            cause = str(error)
            raise FileFormatError(
                t"{path} is not a readable table: {cause}. Save it as CSV."
            ) from error
    return build_table(rows, path, has_user_bands)


def find_column(table: pd.DataFrame, name: str, table_name: str) -> str:
    """Return the column of `table` that matches `name`, ignoring case and spacing."""
    columns = [str(column) for column in table.columns]
    matches = [c for c in columns if c == name] or [
        c for c in columns if normalize_name(c) == normalize_name(name)
    ]
    if len(matches) > 1:
        match_count = len(matches)
        raise DataError(
            t'{table_name} has {match_count} columns named "{name}". Rename all but one.'
        )
    if not matches:
        hint = suggest_choices(name, list_attribute_columns(table))
        raise DataError(t'{table_name} has no column "{name}". {hint}')
    return matches[0]


def list_attribute_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of the columns that are neither geometry nor part of a spectrum."""
    names = map(str, table.columns)
    return [
        name for name in names if name and name != "geometry" and not re.fullmatch(r"[\d.]+", name)
    ]


def _parse_rows(text: str, separator: str) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows = {}
    for cells in reader:
        row = [cell.strip() for cell in cells]
        if separator == " " and row[:1] == ["#"]:
            row[:2] = [" ".join(row[:2])]
        if any(row):
            rows[reader.line_num] = row
    return rows


def _read_sheet_rows(path: Path, sheet_name: str | None) -> dict[int, list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    check_file_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=False)
                for name in workbook.sheet_names
            }
    except CalamineError as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} is not a readable workbook ({cause}). Save it again."
        ) from error
    nonempty_names = [name for name, sheet in sheets.items() if sheet.height]
    name = sheet_name or (nonempty_names[0] if len(nonempty_names) == 1 else "")
    if name not in nonempty_names:
        sheet_count = len(nonempty_names)
        hint = suggest_choices(name, nonempty_names)
        raise OptionError(
            t"{path} has {sheet_count} sheets with data. Select one as {path.name}|layername=NAME "
            t"or, for samples, with `layer`. {hint}"
        )
    cells = sheets[name].to_python(skip_empty_area=False)
    first_column = (sheets[name].start or (0, 0))[1]
    rows = {
        line: [_format_cell(cell) for cell in row[first_column:]]
        for line, row in enumerate(cells, 1)
    }
    return {line: row for line, row in rows.items() if any(row)}


def _format_cell(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _detect_separator(text: str) -> str:
    def score_separator(separator: str) -> tuple[int, int]:
        """Return the row count of the most frequent width above 1, and that width for ties."""
        rows = _parse_rows(text, separator).values()
        widths = Counter(len(row) for row in rows if len(row) > 1 and not is_comment(row))
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    scores = {separator: score_separator(separator) for separator in ";\t|,"}
    separator = max(scores, key=scores.__getitem__)
    lines = [line for line in text.splitlines() if line.strip() and not is_comment([line])]
    # Commas may occur in a title, or be decimal marks, in a table that spaces separate.
    if scores[separator][0] > len(lines) / 2:
        is_spaced = all(re.fullmatch(r" *\d+(,\d+)?( +-?\d+,\d+)+ *", line) for line in lines[1:])
        return " " if is_spaced and len(lines) > 1 else separator
    is_spaced = score_separator(" ")[0] > max(scores[separator][0], len(lines) / 2)
    return " " if is_spaced and separator not in "".join(lines[-2:]) else separator
