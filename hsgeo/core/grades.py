"""Grades of a content: the classes in which a content map's areas are counted."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from hsgeo.core.bare_soil import MASKED_COVERS
from hsgeo.core.legend import ClassRole, Legend, MapClass
from hsgeo.language import mark_label
from hsgeo.runtime.array_types import Array

COLOR_RAMP = ("#fff3c4", "#f6c462", "#e08a35", "#a8501e", "#5c2a12")

OUT_OF_RANGE_NAME = mark_label("outside the training range")

_OUT_OF_RANGE_COLOR = "#b03aa0"
_MASK_COLORS = ("#2b6cd4", "#2e8b3d", "#b9c99a")
# The range in the name of a grade of a content or of vegetation cover, after any title.
_NUMBER = r"-?\d[\d.]*(?:e[-+]\d+)?"
_GRADE_RANGE = re.compile(rf"(?:^|\()(?:(?:below|under) |{_NUMBER}(?: to |-))(?P<upper>{_NUMBER})")


def compute_round_breaks(values: Array) -> tuple[float, ...]:
    """Return evenly spaced round numbers that split most of `values` into about five grades.

    >>> compute_round_breaks(np.arange(101.0))
    (20.0, 40.0, 60.0, 80.0)
    """
    low, high = np.percentile(values, [5, 95])
    step = floor_to_round_number((high - low or np.ptp(values)) / 3.3)
    start = math.floor(low / step) + 1
    stop = max(math.ceil(high / step), start + 1)
    return tuple(float(f"{limit:.12g}") for limit in np.arange(start, stop) * step)


def build_grade_legend(
    breaks: Sequence[float],
    unit: str,
    has_masked_classes: bool,
    has_unrecognized_class: bool,
    titles: Sequence[str] = (),
) -> Legend:
    """Return a legend of grades from code 1, each of which includes its lower limit.

    With `has_masked_classes`, a class for each of `MASKED_COVERS` follows the grades. The last
    class is for predictions that are outside the training range. These classes have no content, so
    they are unobserved. Any `titles` precede the grades' ranges in their names.
    """
    names = _format_grade_names(breaks, unit)
    if titles:
        names = [
            mark_label(f"{title} ({limits})") for title, limits in zip(titles, names, strict=True)
        ]
    colors = _interpolate_ramp(len(names))
    if has_masked_classes:
        names += [f"masked: {cover}" for cover in MASKED_COVERS]
        colors += _MASK_COLORS
    names.append(OUT_OF_RANGE_NAME)
    colors.append(_OUT_OF_RANGE_COLOR)
    classes = tuple(
        MapClass(
            code,
            name,
            color,
            role=ClassRole.SURFACE if code <= len(breaks) + 1 else ClassRole.OCCLUDED,
        )
        for code, (name, color) in enumerate(zip(names, colors, strict=True), start=1)
    )
    return Legend(classes, has_unrecognized_class)


def parse_upper_limit(grade: MapClass) -> float | None:
    """Return the upper limit that the name of `grade`, or a former name, states.

    >>> parse_upper_limit(MapClass(22, "severe (10-25% cover)"))
    25.0
    """
    matches = map(_GRADE_RANGE.search, (grade.name, *grade.aliases))
    return next((float(match["upper"]) for match in matches if match), None)


def parse_breaks(classes: Iterable[MapClass]) -> list[float]:
    """Return the breaks between the grades among `classes`.

    >>> parse_breaks(build_grade_legend([-1, 2.5], "%", True, False).classes)
    [-1.0, 2.5]
    """
    return sorted(limit for limit in map(parse_upper_limit, classes) if limit is not None)


def floor_to_round_number(value: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of ten that does not exceed `value`.

    >>> floor_to_round_number(0.37), floor_to_round_number(7200)
    (0.2, 5000.0)
    """
    power = 10.0 ** math.floor(math.log10(value))
    return max((factor * power for factor in (1, 2, 5) if factor * power <= value), default=power)


def _format_grade_names(breaks: Sequence[float], unit: str) -> list[str]:
    suffix = f" {unit}".rstrip()
    return [
        mark_label(f"below {breaks[0]:g}{suffix}"),
        *(mark_label(f"{lower:g} to {upper:g}{suffix}") for lower, upper in pairwise(breaks)),
        mark_label(f"{breaks[-1]:g}{suffix} or more"),
    ]


def _interpolate_ramp(color_count: int) -> list[str]:
    """Return `color_count` evenly spaced colors of `COLOR_RAMP`."""
    stops = np.array([list(bytes.fromhex(color[1:])) for color in COLOR_RAMP])
    positions = np.linspace(0, len(stops) - 1, color_count)
    channels = np.array([np.interp(positions, range(len(stops)), channel) for channel in stops.T])
    return ["#" + bytes(rgb.round().astype(np.uint8)).hex() for rgb in channels.T]
