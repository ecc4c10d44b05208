"""Lay out a figure as SVG coordinates.

Writing SVG directly takes milliseconds, and leaves text to the browser, which has the fonts for
Chinese labels.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from hsgeo.core.figures import Figure, Series, Style
from hsgeo.core.grades import floor_to_round_number

WIDTH, HEIGHT = 520, 300
LEFT, RIGHT, TOP, BOTTOM = 66, 506, 10, 256

_DEFAULT_COLORS = ("#8a94a3", "#1f6fb2", "#c8553d")


@dataclass(frozen=True)
class Axis:
    """A range of values with round limits, and the SVG coordinates of those limits."""

    min_value: float
    max_value: float
    tick_step: float
    start_coordinate: int
    stop_coordinate: int

    @classmethod
    def from_values(cls, values: list[float], start_coordinate: int, stop_coordinate: int) -> Axis:
        """Return an axis that covers `values`."""
        low, high = min(values, default=0), max(values, default=1)
        tick_step = floor_to_round_number(((high - low) or abs(high) or 1) / 4)
        min_value = math.floor(low / tick_step) * tick_step
        max_value = max(math.ceil(high / tick_step) * tick_step, min_value + tick_step)
        return cls(min_value, max_value, tick_step, start_coordinate, stop_coordinate)

    def to_coordinate(self, value: float) -> float:
        fraction = (value - self.min_value) / (self.max_value - self.min_value)
        length = self.stop_coordinate - self.start_coordinate
        return round(self.start_coordinate + fraction * length, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The coordinate and label of each tick."""
        first = round(self.min_value / self.tick_step)
        last = round(self.max_value / self.tick_step)
        values = np.arange(first, last + 1) * self.tick_step
        return [(self.to_coordinate(value), f"{value:g}") for value in values]


@dataclass(frozen=True)
class SeriesPath:
    """A series as SVG path `data`."""

    name: str
    color: str
    data: str


@dataclass(frozen=True)
class Chart:
    """A figure with its axes and SVG paths."""

    figure: Figure
    x_axis: Axis
    y_axis: Axis
    paths: list[SeriesPath]


def build_chart(figure: Figure, class_colors: Mapping[str, str]) -> Chart:
    """Lay out `figure` in a view box of `WIDTH` by `HEIGHT`."""
    x_values = [x for series in figure.series for x in series.x]
    y_values = [y for series in figure.series for y in series.y if y is not None]
    if figure.diagonal:
        x_values = y_values = x_values + y_values
    if figure.style == "stems":
        y_values = [*y_values, 0.0]
    x_axis = Axis.from_values(x_values, LEFT, RIGHT)
    y_axis = Axis.from_values(y_values, BOTTOM, TOP)
    # A single series skips the first color, which is gray.
    default_colors = cycle(_DEFAULT_COLORS[1:] if len(figure.series) == 1 else _DEFAULT_COLORS)
    paths = [
        SeriesPath(
            name=series.name,
            color=class_colors.get(series.name) or next(default_colors),
            data=_format_path_data(series, figure.style, x_axis, y_axis),
        )
        for series in figure.series
    ]
    return Chart(figure, x_axis, y_axis, paths)


def _format_path_data(series: Series, style: Style, x_axis: Axis, y_axis: Axis) -> str:
    commands = []
    has_previous_point = False
    for x, y in zip(series.x, series.y, strict=True):
        if y is not None:
            point = f"{x_axis.to_coordinate(x)} {y_axis.to_coordinate(y)}"
            if style == "lines" and has_previous_point:
                commands.append(f"L{point}")
            elif style == "stems":
                commands.append(f"M{point}V{y_axis.to_coordinate(0)}")
            else:  # a zero-length line with round caps is a dot
                commands.append(f"M{point}h0")
        has_previous_point = y is not None
    return "".join(commands)
