"""Find and parse the coordinate columns of a table."""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hsgeo.errors import GeoreferenceError
from hsgeo.io.numbers import estimate_number
from hsgeo.io.table.columns import COORDINATE_HEADINGS, strip_unit
from hsgeo.io.table.missing_codes import find_missing_codes
from hsgeo.io.table.numbers import parse_numbers
from hsgeo.io.table.reader import list_attribute_columns
from hsgeo.io.table.text import normalize_name, normalize_text
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = r"\d+(?:[.,]\d+)?"
# Unicode normalization turns the ordinal indicator into "o", and a double prime into two primes.
_MARKS = "°o度d:分'\"秒\u2032\u2018\u2019\u201c\u201d\u030a\u0301 "
_HEMISPHERE = "[NSEW]|[东西]经|[南北]纬"
_ANGLE = re.compile(
    rf"(?P<before>{_HEMISPHERE})? ?(?P<sign>[-+−])?(?P<degrees>{_NUMBER})"
    rf"(?:[{_MARKS}]+(?P<minutes>{_NUMBER}))?(?:[{_MARKS}]+(?P<seconds>{_NUMBER}))?"
    rf"[{_MARKS}]*(?P<after>{_HEMISPHERE})?",
    re.I,
)
_DEGREE_MARK = re.compile(rf"[°º度]|^\s*({_HEMISPHERE})|({_HEMISPHERE})\s*$")
_NEGATIVE_HEADING = re.compile(r"[(\[]\W*(w|s|west|south)[)\]]")
_PACKED_HEADING = re.compile(r"度分|dms|dd\W?mm")
_UNIT_HEADINGS = (r"度|°|deg(rees?)?", "分|'|\u2032|min(utes?)?", '秒|"|\u2032\u2032|sec(onds?)?')


class CoordinateColumns(NamedTuple):
    """The names of a table's coordinate columns, and whether they are longitude and latitude."""

    x: str
    y: str
    is_geographic: bool


def find_coordinate_columns(table: pd.DataFrame) -> CoordinateColumns | None:
    """Find the coordinate columns of `table` by name, ignoring any unit in brackets."""
    columns = {strip_unit(name): name for name in reversed(list_attribute_columns(table))}

    def match_column(pattern: str) -> str | None:
        return next((name for key, name in columns.items() if re.fullmatch(pattern, key)), None)

    for x_pattern, y_pattern, is_geographic in COORDINATE_HEADINGS:
        x, y = match_column(x_pattern), match_column(y_pattern)
        if x and y:
            has_degree_marks = bool(_DEGREE_MARK.search(str(table[[x]].iloc[0, 0])))
            return CoordinateColumns(x, y, is_geographic or has_degree_marks)
    return None


def parse_coordinates(table: pd.DataFrame, columns: CoordinateColumns, name: str) -> Array:
    """Return ``(sample, 2)``. Angles may be in degrees, minutes and seconds."""
    if (table.columns == columns.x).sum() > 1 or (table.columns == columns.y).sum() > 1:
        raise GeoreferenceError(
            t'{name} has several columns named "{columns.x}" or "{columns.y}". Keep one of each.'
        )
    if columns.is_geographic:
        values = np.column_stack([_parse_angles(table, heading, name) for heading in columns[:2]])
    else:
        values = parse_numbers(table[[columns.x, columns.y]], name)
    for column in values.T:
        codes = [code for code in find_missing_codes(column) if abs(code) > 360]
        column[np.isin(column, codes)] = np.nan
    return values


def _parse_angles(table: pd.DataFrame, heading: str, name: str) -> Array:
    """Parse the column `heading`, and add any further columns of its minutes and seconds."""
    texts = [normalize_text(str(cell)) for cell in table[heading]]
    matches = [_ANGLE.fullmatch(text) for text in texts]
    angles = np.array([_convert_angle(match) if match else np.nan for match in matches])
    # The others are decimal degrees, missing or invalid.
    has_marks = np.array(
        [bool(match and not re.fullmatch(r"[-+−\d.,]+", match[0])) for match in matches]
    )
    decimal_mask = ~has_marks | np.isnan(angles)
    if decimal_mask.any():
        cells = table.loc[decimal_mask, [heading]]
        if any("," in text for text in texts):  # 110,125 degrees has no thousands separator
            cells = cells.map(lambda cell: str(cell).replace(",", "."))
        cells.attrs = {}
        angles[decimal_mask] = parse_numbers(cells, name)[:, 0]
        if _PACKED_HEADING.search(normalize_name(heading)) and np.any(angles[decimal_mask] > 0):
            raise GeoreferenceError(
                t'{name}: "{heading}" has degrees, minutes and seconds without separators. Write '
                t"them as 110:15:30, or convert them to decimal degrees."
            )
    for other in list_attribute_columns(table):
        unit = re.sub(r".*[(\[] ?| ?[)\]].*", "", normalize_name(other))
        for power in (1, 2):
            if strip_unit(other) == strip_unit(heading) and re.fullmatch(
                _UNIT_HEADINGS[power], unit
            ):
                angles += np.copysign(parse_numbers(table[[other]], name)[:, 0] / 60**power, angles)
    return -np.abs(angles) if _NEGATIVE_HEADING.search(normalize_name(heading)) else angles


def _convert_angle(match: re.Match[str]) -> float:
    """Return the degrees in a match of `_ANGLE`, or NaN if its minutes or seconds are invalid."""
    texts = [match[part] for part in ("degrees", "minutes", "seconds") if match[part]]
    parts = [estimate_number(text) for text in texts]
    if any(part >= 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        return np.nan
    hemisphere = (match["before"] or match["after"] or "").upper()
    is_negative = match["sign"] in ("-", "−") or hemisphere in ("S", "W", "西经", "南纬")
    degrees = sum(part / 60**power for power, part in enumerate(parts))
    return -degrees if is_negative else degrees
