"""The range, mean and standard deviation of a mapped content: overall, and in each zone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.runtime.array_types import Array, Indices

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Coverage

_MIN_PIXEL_FRACTION = 1e-6


@dataclass(frozen=True)
class ContentStatistics:
    """Statistics of the pixels that have a value. Without such pixels, they are None."""

    pixels: float = 0
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    sd: float | None = None

    def compute_display_range(self, sd_count: float) -> tuple[float, float]:
        """Return the range of the values within `sd_count` standard deviations of the mean."""
        if self.minimum is None or self.maximum is None or self.mean is None or not self.sd:
            return 0.0, self.maximum or 1.0
        half_width = sd_count * self.sd
        return max(self.minimum, self.mean - half_width), min(self.maximum, self.mean + half_width)


class StatisticsAccumulator:
    """Accumulates the statistics of a map and of its zones, one window at a time.

    Values are summed relative to `offset`, a typical value, to limit cancellation error.
    """

    def __init__(self, offset: float, zone_count: int) -> None:
        # Each array has a column for each zone, and a last column for the entire map.
        self._offset = offset
        self._power_sums = np.zeros((3, zone_count + 1))
        self._minima = np.full(zone_count + 1, np.inf)
        self._maxima = np.full(zone_count + 1, -np.inf)

    def add_window(self, values: Array, coverage: "Coverage | None") -> None:
        """Add a window's `values`, in which NaN is nodata, and its zone `coverage`."""
        centered = values[~np.isnan(values)] - np.float64(self._offset)
        self._power_sums[:, -1] += np.array([len(centered), centered.sum(), centered @ centered])
        self._minima[-1] = centered.min(initial=self._minima[-1])
        self._maxima[-1] = centered.max(initial=self._maxima[-1])
        if coverage:
            centered = values.ravel()[coverage.pixel_index] - np.float64(self._offset)
            valid_mask = ~np.isnan(centered) & (coverage.fraction > _MIN_PIXEL_FRACTION)
            zone_indices = coverage.zones[coverage.zone_index[valid_mask]]
            self._add_zone_values(zone_indices, centered[valid_mask], coverage.fraction[valid_mask])

    def compute_statistics(self) -> list[ContentStatistics]:
        """Return the statistics of each zone, followed by those of the entire map."""
        return [self._compute_column_statistics(column) for column in range(len(self._minima))]

    def _add_zone_values(self, zone_indices: Indices, values: Array, weights: Array) -> None:
        for power, sums in enumerate(self._power_sums):
            sums += np.bincount(zone_indices, weights * values**power, len(sums))
        np.minimum.at(self._minima, zone_indices, values)
        np.maximum.at(self._maxima, zone_indices, values)

    def _compute_column_statistics(self, column: int) -> ContentStatistics:
        weight_sum, value_sum, square_sum = self._power_sums[:, column]
        if not weight_sum:
            return ContentStatistics()
        centered_mean = value_sum / weight_sum
        pixel_count = round(float(weight_sum), 2)
        return ContentStatistics(
            pixels=pixel_count if pixel_count % 1 else int(pixel_count),
            minimum=_round_value(self._minima[column] + self._offset),
            maximum=_round_value(self._maxima[column] + self._offset),
            mean=_round_value(centered_mean + self._offset),
            sd=_round_value(np.sqrt(max(square_sum / weight_sum - centered_mean**2, 0))),
        )


def _round_value(value: float) -> float:
    """Round to the seven significant digits of a float32 map."""
    return float(f"{value:.7g}")
