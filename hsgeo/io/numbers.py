"""Parse numbers in text, with decimal commas and thousands separators."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

import numpy as np

from hsgeo.runtime.array_types import Array

# Texts that mark a missing value, in lower case. The last five are errors of spreadsheet formulas.
MISSING_VALUES = (
    *("", "na", "n/a", "nan", "null", "<na>", "-"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!"),
)
# One mark before three digits may be a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
# Values above this are in nanometers. Micrometers, band numbers and band widths are below it.
MIN_WAVELENGTH_NM = 250

_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([ '\u2019,.])\d{3}(\1\d{3})*(?!\1)([.,]\d+)?")
_DECIMAL_NUMBER = re.compile(r"[-+< \d.,']*\d([.,])\d+([eE][-+]?\d+| ?%)?")
_MACHINE_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# The evidence for each separator in a line of numbers, in order of precedence, and its pattern.
_SEPARATORS = {
    r'\d"? *[;|]': r"[;|]",
    r'\d"? *\t': r"\t+",
    r'\d +"?[-+.\d]+(?![^\n]*\.\d+,)': r"\s+",
}
_MAX_SNIFFED_TEXTS = 20_000


class AmbiguousNumberError(ValueError):
    """A number whose separator may be a decimal mark or a thousands separator."""

    def __init__(self, text: str) -> None:
        self.decimal = text.replace(",", ".")
        self.integer = re.sub("[.,]", "", text)
        super().__init__(f"{text} may mean {self.decimal} or {self.integer}")


def parse_number(text: str, decimal_marks: Collection[str] = ()) -> float:
    """Parse `text`, with NaN for a missing value. `decimal_marks` are those that its file uses.

    Raise `AmbiguousNumberError` if they do not decide its value, and `ValueError` for other text.

    >>> parse_number("1.200,5"), parse_number("1,200", "."), parse_number("1,200", ",")
    (1200.5, 1200.0, 1.2)
    """
    if text.lower() in MISSING_VALUES:
        return np.nan
    if "_" in text:  # float() would read the ID 1_2 as 12
        raise ValueError(f"{text} is not a number")
    if ambiguous := AMBIGUOUS_NUMBER.fullmatch(text):
        marks = set(decimal_marks)
        if marks == {ambiguous[1]} or (ambiguous[1] == "." and not marks):
            return float(text.replace(",", "."))
        if marks != {"."}:
            raise AmbiguousNumberError(text)
        return float(text.replace(",", ""))
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(grouped[1], "")
    return float(text.replace(",", "."))


def estimate_number(text: str) -> float:
    """Return the value of `text`, or NaN if it is not a finite number. 1,200 is read as 1.2."""
    mark = "," if "," in text else "."
    try:
        is_unsigned_decimal = text.replace(".", "", 1).isdecimal()
        value = float(text) if is_unsigned_decimal else parse_number(text, mark)
    except ValueError:
        return np.nan
    return value if abs(value) < np.inf else np.nan


def is_number(text: str) -> bool:
    """Return whether `text` is a finite number, with any decimal mark."""
    return not math.isnan(estimate_number(text))


def detect_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return those of "." and "," that are unambiguously a decimal mark in some of `texts`."""
    marks = set()
    for text in islice(texts, _MAX_SNIFFED_TEXTS):
        match = _DECIMAL_NUMBER.fullmatch(text)
        if match and text.count(match[1]) == 1 and not AMBIGUOUS_NUMBER.fullmatch(text):
            marks.add(match[1])
    return marks


def parse_wavelengths(texts: Sequence[str]) -> Array:
    """Parse a spectral axis, on which the other values decide what 1,200 means.

    >>> parse_wavelengths(["950", "1,200"]).tolist(), parse_wavelengths(["0,95", "1,200"]).tolist()
    ([950.0, 1200.0], [0.95, 1.2])
    """
    values = np.array([estimate_number(text) for text in texts])
    if np.any(values > MIN_WAVELENGTH_NM):
        ambiguous_mask = np.array([bool(AMBIGUOUS_NUMBER.fullmatch(text)) for text in texts])
        grouped_mask = ambiguous_mask & (values < 100)
        values[grouped_mask] = np.round(values[grouped_mask] * 1000)
    return values


def extract_numbers(text: str) -> Array:
    """Return the numbers in metadata such as ``{450.5, 460.5}``, where commas are separators."""
    return np.array(_MACHINE_NUMBER.findall(text), dtype=float)


def split_number_lines(text: str) -> dict[int, list[str]]:
    """Split the non-empty lines of a file of numbers into cells, by line number.

    Commas are separators only if the lines of numbers contain no other separator.

    >>> split_number_lines("450,5  8,25"), split_number_lines("450, 8")
    ({1: ['450,5', '8,25']}, {1: ['450', '8']})
    """
    lines = unicodedata.normalize("NFKC", text).replace("−", "-").splitlines()
    number_lines = [line for line in lines if line.rstrip(' \t",;')[-1:].isdigit()][-20:]
    sample = "\n".join(line.strip() for line in number_lines)
    pattern = next(
        (
            pattern
            for evidence, pattern in _SEPARATORS.items()
            if len(re.findall(f"(?m)^.*?{evidence}", sample)) > len(number_lines) / 2
        ),
        None,
    )
    lines = [line.strip().rstrip(",;") for line in lines]
    rows = (re.split(pattern, line) if pattern else _split_at_commas(line) for line in lines)
    return {
        line_number: [cell.strip(" \t\"'") for cell in row]
        for line_number, row in enumerate(rows, 1)
        if any(row)
    }


def _split_at_commas(line: str) -> list[str]:
    """Split `line` at the commas outside quotes, and at spaces between numbers."""
    return re.split(
        r',(?=(?:[^"]*"[^"]*")*[^"]*$)' if '"' in line else r",|(?<=\d)\s+(?=[-+.\d])", line
    )


def parse_number_rows(text: str) -> dict[int, list[float] | None]:
    """Parse the non-empty lines of a file of numbers, by line number. A line of text is None.

    Raise `AmbiguousNumberError` if the file does not show which decimal mark it uses.
    """
    rows = split_number_lines(text)
    number_rows = {
        line_number: row
        for line_number, row in rows.items()
        if is_number(row[0]) and all(is_number(c) or c.lower() in MISSING_VALUES for c in row)
    }
    marks = detect_decimal_marks(cell for row in number_rows.values() for cell in row)
    return dict.fromkeys(rows) | {
        line_number: [parse_number(cell, marks) for cell in row]
        for line_number, row in number_rows.items()
    }
