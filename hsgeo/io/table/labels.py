"""Normalize the spelling and type of class labels."""

import re
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.core.legend import MAX_CLASS_CODE, MAX_CLASSES
from hsgeo.errors import DataError, LimitError, OptionError
from hsgeo.io.numbers import MISSING_VALUES, estimate_number
from hsgeo.io.table.columns import is_class_heading
from hsgeo.io.table.numbers import is_measurement
from hsgeo.io.table.text import normalize_name, normalize_text
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

# A column of laboratory results may contain a few text notes.
_MIN_NUMERIC_FRACTION = 0.7
_MAX_SPARSE_CODES = 20
_MIN_SAMPLES_PER_CODE = 20
_MAX_RARE_CODES = 8
_MIN_SAMPLES_PER_RARE_CODE = 3
_MISSING_CLASS_CODES = ("-999", "-9999", "-99999", "-32768")
# A heading with a unit, or the name of a soil property that is reported in integers.
_CONTENT_HEADING = re.compile(
    r".*(%|‰|\b(pct|percent|ppm|content)\b|g ?/? ?kg|s/c?m|含量).*"
    r"|clay|silt|sand|so[cm]|cec|caco3|[黏粘粉砂]粒|有机[质碳]"
)


def normalize_values(column: pd.Series) -> Array:
    """Return `column` as text, with None if missing. Variants take the most frequent spelling."""
    codes, unique_values = column.factorize()
    spellings = [_format_label(value) for value in unique_values]
    counts = Counter[str]()
    for spelling, count in zip(spellings, np.bincount(codes[codes >= 0]), strict=True):
        counts[spelling] += int(count)
    ranked = sorted(counts, key=lambda spelling: (counts[spelling], spelling))
    canonical = {
        normalize_name(spelling): spelling
        for spelling in ranked
        if spelling.lower() not in MISSING_VALUES
    }
    return np.array([*(canonical.get(normalize_name(s)) for s in spellings), None], dtype=object)[
        codes
    ]


def parse_class_labels(column: pd.Series, name: str) -> Array:
    """Return labels that are all integers or all text, with None for missing values."""
    labels = normalize_values(column)
    labels[np.isin(labels, _MISSING_CLASS_CODES)] = None
    unique_labels = set(labels) - {None}
    values = {label: _parse_number(label) for label in unique_labels}
    fractions = [label for label, value in values.items() if value is not None and value % 1]
    if fractions and None not in values.values():
        example = min(fractions)
        raise DataError(
            t'"{column.name}" in {name} contains measurements such as {example}, not classes. '
            t"Choose a column of class names or integers, or use 'hsgeo train' and 'hsgeo "
            t"predict'."
        )
    if len(unique_labels) > MAX_CLASSES:
        label_count = len(unique_labels)
        raise LimitError(
            t'"{column.name}" in {name} has {label_count:,} different values, but a map has at '
            t"most {MAX_CLASSES} classes. Check that `target` names the class column."
        )
    codes = {
        label: int(value)
        for label, value in values.items()
        if value is not None and abs(value) <= MAX_CLASS_CODE
    }
    if len(codes) < len(values):
        return labels
    return np.array([codes.get(label) for label in labels], dtype=object)


def has_measurements(column: pd.Series) -> bool:
    """Return whether `column` has contents, not classes. Refuse integers that may be either."""
    labels = [label for label in normalize_values(column) if label is not None]
    measured = {label for label in set(labels) if is_measurement(label)}
    if len(measured) <= _MIN_NUMERIC_FRACTION * len(set(labels)):
        return False
    values = [_parse_number(label) for label in measured]
    value_count = len(values)
    # A measurement that does not parse, such as "<1", is not a class code either.
    if value_count > MAX_CLASSES or any(value is None or value % 1 for value in values):
        return True
    heading = str(column.name)
    if is_class_heading(heading):
        return False
    if value_count > 2 and _CONTENT_HEADING.fullmatch(normalize_name(heading)):
        return True
    if value_count <= _MAX_SPARSE_CODES:
        is_rare = len(labels) < _MIN_SAMPLES_PER_RARE_CODE * value_count
        return value_count > _MAX_RARE_CODES and is_rare
    if len(labels) < _MIN_SAMPLES_PER_CODE * value_count:
        return True
    raise OptionError(
        t'"{heading}" contains {value_count} different integers, which may be contents or class '
        t"codes. Set `task=regression` or `task=classification`."
    )


def _format_label(value: object) -> str:
    is_integer = isinstance(value, float | np.floating) and float(value).is_integer()
    return normalize_text(f"{value:.0f}" if is_integer else str(value))


def _parse_number(label: str) -> float | None:
    value = estimate_number(label)
    return None if np.isnan(value) else value
