"""Parse the cells of a table as numbers or laboratory results."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.errors import DataError
from hsgeo.io.numbers import (
    MISSING_VALUES,
    AmbiguousNumberError,
    detect_decimal_marks,
    parse_number,
)
from hsgeo.io.table.decisions import get_decisions
from hsgeo.io.table.layout import DECIMAL_MARKS_ATTRIBUTE
from hsgeo.io.table.missing_codes import find_missing_codes, format_codes
from hsgeo.io.table.text import normalize_text
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

# The key in `DataFrame.attrs` of the decimal marks of columns that came from another file.
JOINED_MARKS_ATTRIBUTE = "joined_decimal_marks"

_BELOW_LIMIT = re.compile(r"(?:<=?|≤) ?(\d.*|[.,]\d.*)")
# "n.d." is "not detected" in some laboratories and "not determined" in others.
_UNQUANTIFIED = re.compile(
    r"n\.? ?d\.?|b\.?d\.?l\.?|<? ?lo[dq]|[>≥].*|trace|tr\.?|未检出|未测|[-–—/]+"
)


def parse_numbers(cells: pd.DataFrame, name: str) -> Array:
    """Parse `cells` as floats, with NaN for empty cells."""
    if "," not in _get_file_marks(cells):
        with suppress(ValueError, TypeError):
            return cells.to_numpy().astype(float)
    return _parse_cells(cells, _normalize_cells(cells), name)


def parse_measurements(cells: pd.DataFrame, name: str) -> Array:
    """Parse laboratory results. A value such as "<0.01" becomes half of that limit."""
    texts = _normalize_cells(cells)
    censored_mask = np.zeros(cells.shape, bool)
    unquantified = list[str]()
    for index, text in np.ndenumerate(texts):
        if limit := _BELOW_LIMIT.fullmatch(text):
            texts[index] = limit[1]
            censored_mask[index] = True
        elif text.lower() not in MISSING_VALUES and _UNQUANTIFIED.fullmatch(text.lower()):
            texts[index] = ""
            unquantified.append(text)
    if censored_mask.any():
        count = int(censored_mask.sum())
        log.warning(
            t"{name}: {count} values below a detection limit are set to half of that limit."
        )
    if unquantified:
        count = len(unquantified)
        example = unquantified[0]
        log.warning(
            t'{name}: {count} values such as "{example}" are not numbers, and are excluded. If '
            t'they mean "below the detection limit", write that limit, as in <0.01.'
        )
    values = _parse_cells(cells, texts, name) / (1 + censored_mask)
    values[np.isinf(values)] = np.nan
    for heading, column in zip(cells.columns, values.T, strict=True):
        if codes := find_missing_codes(column):
            code_mask = np.isin(column, codes)
            column[code_mask] = np.nan
            count, code_list = int(code_mask.sum()), format_codes(codes)
            log.warning(
                t'{name}: {count} values of {code_list} in "{heading}" are read as missing.'
            )
    return values


def is_measurement(text: str) -> bool:
    """Return whether `parse_measurements` accepts `text` as a value or as unquantified."""
    number_text = _BELOW_LIMIT.sub(r"\1", text).removesuffix("%").strip()
    is_number = re.fullmatch(r"[-+−]?[\d.,' ]*\d(e[-+]?\d+)?", number_text, re.I)
    return bool(is_number or _UNQUANTIFIED.fullmatch(text.lower()))


def _get_file_marks(cells: pd.DataFrame) -> set[str]:
    """Return the decimal marks of the files from which `cells` were read."""
    marks = cells.attrs.get(DECIMAL_MARKS_ATTRIBUTE, ())
    joined_marks = cells.attrs.get(JOINED_MARKS_ATTRIBUTE, {})
    return {mark for column in cells.columns for mark in joined_marks.get(column, marks)}


def _normalize_cells(cells: pd.DataFrame) -> Array:
    def normalize_cell(cell: object) -> str:
        text = "" if cell is None else str(cell)
        return (
            text
            if text.isascii() and text[:1].isdigit()
            else normalize_text(text).replace("−", "-")
        )

    return np.vectorize(normalize_cell, otypes=[object])(cells.to_numpy())


def _parse_cells(cells: pd.DataFrame, texts: Array, name: str) -> Array:
    values = np.empty(texts.shape)
    marks = detect_decimal_marks(texts.flat) or _get_file_marks(cells)
    for (row, column), text in np.ndenumerate(texts):
        try:
            values[row, column] = parse_number(text.removesuffix("%").strip(), marks)
        except ValueError as error:
            line, heading = cells.index[row], cells.columns[column]
            if isinstance(error, AmbiguousNumberError):
                cause = t'"{text}" may mean {error.decimal} or {error.integer}.'
            else:
                cause = t'"{text}" is not a number.'
            location = t'line {line}, column "{heading}"'
            if get_decisions(cells).get("spectra_in") == "columns":
                number = line + 1
                location = t'spectrum {number}, row "{heading}"'
            raise DataError(
                t"{name}, {location}: {cause} Correct it or leave the cell empty."
            ) from None
    return values
