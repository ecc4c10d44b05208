"""Diagnostics of fitted steps, as numbers that models store and reports display."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from hsgeo.core.bands import Bands
from hsgeo.language import mark_label
from hsgeo.runtime.array_types import Array

Style = Literal["lines", "stems", "points"]


@dataclass(frozen=True)
class Series:
    """A named sequence of points. A `y` of None is a gap in the line."""

    name: str
    x: tuple[float, ...]
    y: tuple[float | None, ...]

    def __post_init__(self) -> None:
        if len(self.x) != len(self.y):
            raise ValueError("expected as many x as y values in a series")

    @classmethod
    def from_arrays(cls, name: str, x: ArrayLike, y: ArrayLike) -> Series:
        """Create a series, rounded to the five significant digits that a chart can show."""
        return cls(
            name,
            tuple(_round_value(value) for value in np.ravel(x)),
            tuple(_round_value(value) if np.isfinite(value) else None for value in np.ravel(y)),
        )


@dataclass(frozen=True)
class Figure:
    """A chart. A series that is named after a class is drawn in that class's color.

    With `diagonal`, both axes have the same range, and the 1:1 line is drawn.
    """

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    style: Style = "lines"
    note: str = ""
    diagonal: bool = False

    def prefix_title(self, target: str) -> Figure:
        """Return a copy whose title starts with the name of `target`."""
        return replace(self, title=mark_label(f"{target}: {self.title}"))


@dataclass(frozen=True)
class SearchScore:
    """The settings that a search selected, and their score, which is optimistically biased."""

    step: str
    optimiser: str
    evaluations: int
    measure: str
    score: float
    chosen: dict[str, str | int | float | bool]
    target: str = ""


def build_band_figure(
    title: str, y_label: str, bands: Bands, values: Array, note: str = ""
) -> Figure:
    """Return a stem chart of `values`, which has one entry for each of `bands`."""
    series = Series.from_arrays(y_label, bands.axis, values)
    return Figure(title, bands.axis_label, y_label, (series,), style="stems", note=note)


def build_convergence_figure(title: str, y_label: str, history: ArrayLike) -> Figure:
    """Return a chart of `history`, a search's best score after each generation."""
    series = Series.from_arrays("best so far", np.arange(np.size(history)), history)
    return Figure(f"Convergence: {title}", "Generation", y_label, (series,))


def build_spectra_figure(
    title: str, y_label: str, bands: Bands, spectra: Mapping[str, Array]
) -> Figure:
    """Return a line chart of named `spectra`, with a gap between the segments of `bands`."""
    gap_indices = [segment.start for segment in bands.get_segment_slices()[1:]]
    x = np.insert(bands.axis, gap_indices, bands.axis[gap_indices])
    series = tuple(
        Series.from_arrays(name, x, np.insert(spectrum, gap_indices, np.nan))
        for name, spectrum in spectra.items()
    )
    return Figure(title, bands.axis_label, y_label, series)


def _round_value(value: float) -> float:
    return float(f"{value:.5g}")
