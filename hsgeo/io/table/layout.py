"""Find the header and the data among the rows of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.errors import FileFormatError
from hsgeo.io.numbers import (
    MIN_WAVELENGTH_NM,
    MISSING_VALUES,
    detect_decimal_marks,
    estimate_number,
    is_number,
    parse_wavelengths,
)
from hsgeo.io.table import columns
from hsgeo.io.table.axis import is_evenly_spaced, is_spectral_axis, parse_band_headings
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.summary_rows import drop_summary_rows
from hsgeo.io.table.text import normalize_text, strip_instrument_suffixes
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

# The key in `DataFrame.attrs` of the decimal marks that were detected in a table.
DECIMAL_MARKS_ATTRIBUTE = "decimal_marks"

_MAX_HEADER_ROWS = 60
_SNIFFED_ROWS = 25
_MIN_AXIS_ROWS = 10

type Row = list[str]


def is_comment(row: Row) -> bool:
    """Return whether `row` is a comment, or Excel's declaration of the separator."""
    return row[0].startswith(("# ", "sep="))


def build_table(rows: dict[int, Row], path: PathLike, has_user_bands: bool) -> pd.DataFrame:
    """Tabulate `rows`, keyed by line number, under their header."""
    import pandas as pd

    rows = rows | _find_uncommented_headings(rows)
    data_rows = {line: row for line, row in rows.items() if not is_comment(row)}
    header_line = _find_header_line(data_rows)
    if header_line is None or (header_line == max(data_rows) and len(rows) == 1):
        raise _build_empty_table_error(path)
    first_row = data_rows[header_line]
    body = {line: row for line, row in data_rows.items() if line > header_line}
    has_header = not _is_data_row(first_row, list(islice(body.values(), _SNIFFED_ROWS)))
    comment_line = _find_commented_header(rows, header_line, has_header)
    if comment_line or not has_header:
        body = {header_line: first_row} | body
        header_line = comment_line or _find_sparse_header(data_rows, header_line)
    if header_line:
        header = [normalize_text(name) for name in rows[header_line]]
        header = _complete_header(header, rows.get(header_line - 1, []))
        header[0] = re.sub(r"^# ?(?=.)", "", header[0])
        body = {line: row for line, row in body.items() if row != rows[header_line]}
    else:
        header = _create_header(body, path, has_user_bands)
    body = _remove_long_metadata_rows(body, len(header), path)
    if not body:
        raise _build_empty_table_error(path)

    padding = [""] * len(header)
    texts = np.array([(row + padding)[: len(header)] for row in body.values()], object)
    table = pd.DataFrame(texts, list(body), header, dtype=object)
    table.attrs[DECIMAL_MARKS_ATTRIBUTE] = sorted(detect_decimal_marks(texts.flat))
    skipped_lines = [line for line in rows if line not in body and line != header_line]
    record_decisions(table, header_line=header_line, skipped_lines=skipped_lines)
    return drop_summary_rows(table, str(path))


def _build_empty_table_error(path: PathLike) -> FileFormatError:
    return FileFormatError(t"{path} has no rows under a header. It needs column names, then data.")


def _find_header_line(rows: dict[int, Row]) -> int | None:
    """Return the first line with recognized headings, or else the first that fills the columns."""
    leading_rows = dict(islice(rows.items(), 2 * _MAX_HEADER_ROWS))
    if not leading_rows:
        return None
    ((width, _),) = Counter(map(len, reversed(leading_rows.values()))).most_common(1)
    counts = {line: sum(map(bool, row)) for line, row in leading_rows.items()}
    max_count = min(max(counts.values()), width)
    lines = [line for line, count in counts.items() if count > max_count / 2]
    wide_rows = [rows[line] for line in lines]
    for index, row in enumerate(wide_rows[:_MAX_HEADER_ROWS]):
        following_rows = wide_rows[index + 1 : index + _SNIFFED_ROWS]
        if following_rows and _has_known_headings(row, following_rows):
            # Band numbers may stand above the wavelengths.
            if not _has_wavelengths(row) and _is_wavelength_header(*following_rows[:2]):
                return lines[index + 1]
            return lines[index]
        if index > 0 and _is_data_row(row, following_rows):
            break
    # Without recognized headings, a row of another width is a title or metadata.
    for line, row, next_row in zip(lines, wide_rows, wide_rows[1:], strict=False):
        if len(row) == width or any(map(is_number, next_row)) or len(next_row) != width:
            return line
    return lines[0]


def _has_known_headings(row: Row, following_rows: Sequence[Row]) -> bool:
    names = [normalize_text(cell) for cell in row]
    if _is_wavelength_header(row, following_rows[0]):
        return True
    if columns.is_id_heading(names[0]) and len(parse_band_headings(names)) > _MIN_AXIS_ROWS:
        return True
    if any(map(is_number, names)) and _is_data_row(row, following_rows):
        return False
    last_row = following_rows[-1]
    if len(row) < len(last_row) and any(last_row[len(row) :]):
        return False
    is_known = columns.is_id_heading, columns.is_coordinate_heading, columns.is_axis_heading
    return _has_text_above_numbers(row, following_rows) and any(
        predicate(name) for name in names for predicate in is_known
    )


def _has_wavelengths(row: Row) -> bool:
    values = parse_band_headings([normalize_text(cell) for cell in row]).values()
    return min(values, default=0) > MIN_WAVELENGTH_NM and is_spectral_axis(np.array([*values]))


def _is_wavelength_header(row: Row, next_row: Row | None = None) -> bool:
    """Return whether `row` contains nanometers, and is not one of several spectra x 10000."""
    if next_row is None or not _has_wavelengths(row):
        return False
    values = np.array([*parse_band_headings([normalize_text(cell) for cell in row]).values()])
    next_values = _estimate_numbers([next_row], len(next_row))
    is_larger = np.sum(next_values > MIN_WAVELENGTH_NM) < len(values) / 2
    return bool(is_larger or (len(values) > _MIN_AXIS_ROWS and is_evenly_spaced(values)))


def _estimate_numbers(rows: Sequence[Row], width: int) -> Array:
    cells = [(row + [""] * width)[:width] for row in rows]
    return np.array([[estimate_number(cell) for cell in row] for row in cells]).reshape(-1, width)


def _has_text_above_numbers(row: Row, following_rows: Sequence[Row]) -> bool:
    def is_text(index: int, cell: str) -> bool:
        is_missing = cell.lower() in MISSING_VALUES and index > 0
        return not is_missing and not is_number(cell)

    return any(
        is_text(index, cell)
        and 2 * sum(is_number("".join(other[index : index + 1])) for other in following_rows)
        > len(following_rows)
        for index, cell in enumerate(row)
    )


def _is_data_row(row: Row, following_rows: Sequence[Row]) -> bool:
    """Return whether `row` contains numbers like those of the `following_rows`, not headings."""
    values = _estimate_numbers([row], len(row))[0]
    number_mask = np.isfinite(values)
    if not number_mask.any() or not following_rows:
        return False
    # A class may be named "class 1", but then the next row has a similar name.
    first_cells = row[0], following_rows[0][0]
    is_heading = [columns.is_id_heading(c) or columns.is_class_heading(c) for c in first_cells]
    if is_heading == [True, False]:
        return False
    if _has_text_above_numbers(row, following_rows):
        return False
    values = values[number_mask]
    if is_spectral_axis(values) and values.min() > MIN_WAVELENGTH_NM and values.max() < 2600:
        return False
    steps = np.diff(values).round(6)
    max_step_count = 3 if len(values) > _MIN_AXIS_ROWS else 1  # bands may be missing
    if len(steps) > 1 and steps.all() and len(np.unique(steps)) <= max_step_count:
        return False
    below = np.ma.masked_invalid(_estimate_numbers(following_rows, len(row))[:, number_mask])
    low, high = below.min(axis=0), below.max(axis=0)
    margin = np.maximum(high - low, 0.3 * np.abs(high))
    return bool(np.mean(((values >= low - margin) & (values <= high + margin)).filled(False)) > 0.5)


def _find_uncommented_headings(rows: dict[int, Row]) -> dict[int, Row]:
    """Return a leading comment that has recognized headings and stands directly above data."""
    leading_rows = list(islice(rows.items(), _MAX_HEADER_ROWS + _SNIFFED_ROWS))
    for index, (line, row) in enumerate(leading_rows[:-1]):
        following_rows = [other for _, other in leading_rows[index + 1 : index + _SNIFFED_ROWS]]
        if not row[0].startswith("# ") or len(row) != len(following_rows[0]):
            continue
        headings = [row[0][2:], *row[1:]]
        is_above_data = _is_data_row(following_rows[0], following_rows[1:])
        if is_above_data and _has_known_headings(headings, following_rows):
            return {line: headings}
    return {}


def _find_commented_header(rows: dict[int, Row], first_line: int, has_header: bool) -> int | None:
    """Return the line before `first_line` if it is a header behind "# ", as NumPy writes it."""
    line = max((line for line in rows if line < first_line), default=None)
    if line is None or not rows[line][0].startswith("# "):
        return None
    comment, first_row = [rows[line][0][2:], *rows[line][1:]], rows[first_line]
    if len(comment) != len(first_row) or sum(map(bool, comment)) <= len(comment) / 2:
        return None
    following_rows = [row for other, row in islice(rows.items(), 200) if other > first_line]
    if not has_header:
        return line
    if _has_text_above_numbers(first_row, following_rows) or _has_wavelengths(first_row):
        return None
    is_known = columns.is_id_heading, columns.is_class_heading, columns.is_coordinate_heading
    comment_count, row_count = (
        sum(predicate(cell) for cell in row for predicate in is_known)
        for row in (comment, first_row)
    )
    return line if not row_count and (comment_count or _has_wavelengths(comment)) else None


def _find_sparse_header(rows: dict[int, Row], first_line: int) -> int | None:
    """Return the line before `first_line` if it has one name for each pair of columns."""
    row = rows.get(first_line - 1, [])
    has_pairs = len(row) == len(rows[first_line]) and 2 * sum(map(bool, row)) == len(row) > 2
    return first_line - 1 if has_pairs else None


def _complete_header(header: Row, previous_row: Row) -> Row:
    """Take the names that a row of wavelengths lacks from the row of band numbers above it."""
    if len(previous_row) != len(header) or not all(previous_row) or all(header):
        return header
    return [name or normalize_text(other) for name, other in zip(header, previous_row, strict=True)]


def _create_header(body: dict[int, Row], path: PathLike, has_user_bands: bool) -> Row:
    """Return headings for spectra without a header, if their wavelengths are known."""
    line, first_row = next(iter(body.items()))
    column_count = len(first_row)
    axis = parse_wavelengths([row[0] for row in body.values()])
    is_axis = len(axis) >= _MIN_AXIS_ROWS and is_spectral_axis(axis)
    is_nm = axis.min() > MIN_WAVELENGTH_NM
    if (
        is_axis
        and all(map(is_number, first_row))
        and (is_nm or column_count == 2 or is_evenly_spaced(axis))
    ):
        name = strip_instrument_suffixes(Path(path).name)
        names = [f"{name}_{number}" for number in range(1, column_count)]
        return ["wavelength", *(names if column_count > 2 else [name])]
    if not has_user_bands:
        raise FileFormatError(
            t"{path} has no header: line {line} contains data. Add a row of column names, such as "
            t"id, class, 400, 410. If all its numbers are spectra, you can set `wavelengths`."
        )
    id_headings = [] if is_number(first_row[0]) else ["id"]
    band_count = column_count - len(id_headings)
    return [*id_headings, *(f"band_{number}" for number in range(1, band_count + 1))]


def _remove_long_metadata_rows(
    body: dict[int, Row], column_count: int, path: PathLike
) -> dict[int, Row]:
    """Remove metadata with unquoted separators above spectra in columns. Refuse other long rows."""
    long_lines = [line for line, row in body.items() if any(row[column_count:])]
    if not long_lines:
        return body
    first_cells = [row[0] for line, row in body.items() if line > long_lines[-1]]
    axis = parse_wavelengths(list(filter(is_number, first_cells)))
    is_metadata = not any(is_number(body[line][0]) for line in long_lines)
    if is_metadata and len(axis) >= _MIN_AXIS_ROWS and is_spectral_axis(axis):
        return {line: row for line, row in body.items() if line not in long_lines}
    line = long_lines[0]
    cell_count = len(body[line])
    raise FileFormatError(
        t"{path}, line {line}, has {cell_count} cells but the header has {column_count}. Put "
        t"quotes around values that contain the separator, and remove any text above the header."
    )
