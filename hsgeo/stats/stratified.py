"""Estimates of area from a stratified random sample, with intervals that hold for few points.

An area is the sum, over strata, of the stratum's area times the proportion of its points that
match (Stehman 2014). A standard error gives that sum a zero-width interval when no point shows an
error. Instead, each proportion gets its mid-p binomial interval, and the distances to its limits
are added in quadrature (the method of variance estimates recovery, Zou and Donner 2008).
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from hsgeo.runtime.array_types import Array, Indices, Mask

_TAIL_PROBABILITY = 0.025
_Z_95 = 1.96


class Estimate(NamedTuple):
    """A value and the limits of its 95% confidence interval."""

    value: float
    lower: float
    upper: float

    @property
    def margin(self) -> float:
        """The distance to the farther limit."""
        return max(self.value - self.lower, self.upper - self.value)


class Selection(NamedTuple):
    """Part of the population: the points in it, and the strata in which it can occur."""

    point_mask: Mask
    stratum_mask: Mask | bool = True


@dataclass(frozen=True, eq=False)
class StratifiedSample:
    """Points in a region, each with an index into `stratum_km2`. Every stratum has a point.

    Strata may extend beyond the region. `outside_counts` are their points out there.
    """

    stratum_index: Indices
    stratum_km2: Array
    outside_counts: Array

    def estimate_area(self, selection: Selection) -> Estimate:
        """Return the area of `selection` in km2."""
        match_counts = self._count_points(selection.point_mask)
        proportions = match_counts / self._point_counts
        limits = np.array(
            list(map(compute_binomial_limits, match_counts, self._point_counts, strict=True))
        )
        weights_km2 = self.stratum_km2 * selection.stratum_mask
        distances_km2 = np.abs(limits.T - proportions) * weights_km2
        # A sum of many skewed proportions is nearly normal, which quadrature alone understates on
        # their short side. A single proportion keeps its own limits.
        variances = proportions * (1 - proportions) / np.maximum(self._point_counts - 1, 1)
        normal_km2 = np.maximum(distances_km2, _Z_95 * np.sqrt(variances) * weights_km2)
        combined_km2 = np.minimum(np.linalg.norm(normal_km2, axis=1), distances_km2.sum(axis=1))
        below_km2, above_km2 = combined_km2.tolist()
        area_km2 = float(proportions @ self.stratum_km2)
        return Estimate(area_km2, area_km2 - below_km2, area_km2 + above_km2)

    def estimate_fraction(self, part: Selection, rest: Selection) -> Estimate | None:
        """Return the fraction ``part / (part + rest)`` of two disjoint selections, if defined."""
        part_area, rest_area = self.estimate_area(part), self.estimate_area(rest)
        total_km2 = part_area.value + rest_area.value
        if not total_km2:
            return None
        correlation = self.compute_correlation(part, rest)
        lower = _compute_min_fraction(part_area, rest_area, correlation)
        upper = 1 - _compute_min_fraction(rest_area, part_area, correlation)
        return Estimate(part_area.value / total_km2, lower, upper)

    def compute_correlation(self, first: Selection, second: Selection) -> float:
        """Return the correlation of two disjoint selections' areas, or the cautious -1."""
        first_p = self._count_points(first.point_mask) / self._point_counts
        second_p = self._count_points(second.point_mask) / self._point_counts
        weights = self.stratum_km2**2 / self._point_counts
        variances = (weights @ (first_p * (1 - first_p))) * (weights @ (second_p * (1 - second_p)))
        if variances <= 0:
            return -1.0
        return max(float(-(weights @ (first_p * second_p)) / np.sqrt(variances)), -1.0)

    @cached_property
    def _point_counts(self) -> Array:
        return self._count_points(np.ones(len(self.stratum_index), bool)) + self.outside_counts

    def _count_points(self, point_mask: Mask) -> Array:
        return np.bincount(self.stratum_index[point_mask], minlength=len(self.stratum_km2))


def subtract_estimates(first: Estimate, second: Estimate, correlation: float) -> Estimate:
    """Return ``first - second``."""

    def combine_distances(a: float, b: float) -> float:
        return float(np.sqrt(a**2 + b**2 - 2 * correlation * a * b))

    value = first.value - second.value
    below = combine_distances(first.value - first.lower, second.upper - second.value)
    above = combine_distances(first.upper - first.value, second.value - second.lower)
    return Estimate(value, value - below, value + above)


@lru_cache(maxsize=4096)
def compute_binomial_limits(match_count: float, point_count: float) -> tuple[float, float]:
    """Return the mid-p 95% limits of a proportion.

    >>> [round(limit, 3) for limit in compute_binomial_limits(0, 20)]
    [0.0, 0.139]
    """
    other_count = point_count - match_count
    return (
        _compute_lower_limit(match_count, other_count),
        1 - _compute_lower_limit(other_count, match_count),
    )


def _compute_lower_limit(match_count: float, other_count: float) -> float:
    from scipy.optimize import brentq
    from scipy.special import betainc

    def compute_excess_probability(proportion: float) -> float:
        at_least = betainc(match_count, other_count + 1, proportion)
        more = betainc(match_count + 1, other_count, proportion) if other_count else 0
        return float((at_least + more) / 2 - _TAIL_PROBABILITY)

    return float(brentq(compute_excess_probability, 0, 1)) if match_count else 0.0


def _compute_min_fraction(part: Estimate, rest: Estimate, correlation: float) -> float:
    """Return the fraction f at which ``(1 - f) * part - f * rest`` has a lower limit of 0."""
    # Fieller's quadratic in the odds f / (1 - f), solved in the form that allows rest to be 0.
    part_distance, rest_distance = part.value - part.lower, rest.upper - rest.value
    quadratic = rest.value**2 - rest_distance**2
    linear = part.value * rest.value - correlation * part_distance * rest_distance
    constant = part.value**2 - part_distance**2
    if constant <= 0:
        return 0.0
    root = np.sqrt(max(linear**2 - quadratic * constant, 0))
    return float(constant / (constant + linear + root))
