"""Areas adjusted for a map's errors, from reference points (Olofsson et al. 2014).

The strata are the map's classes, or those of the map from which the points were drawn (Stehman
2014). `hsgeo.stats.stratified` has the estimator and its intervals.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsgeo.messages import Message
from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.stats.stratified import Estimate, Selection, StratifiedSample, subtract_estimates

PROBABILITY_SAMPLE_CAVEAT = Message.from_text(
    t"These estimates are valid only for a probability sample, such as `suggest_samples` creates. "
    t"They are not valid for points selected by eye or along roads, or used to train the model."
)

# Two measurements of one region differ by this fraction, through rounding and resampling.
_AREA_TOLERANCE = 0.002


@dataclass(frozen=True)
class AdjustedArea:
    """The estimates for a class or a group. Accuracies are area-weighted, except `counted_*`.

    Each margin is the distance to the farther limit of a 95% confidence interval. A ratio whose
    denominator is zero is None.
    """

    name: str
    mapped_km2: float
    adjusted_km2: float
    lower_km2: float
    upper_km2: float
    users_accuracy: float | None
    users_margin: float | None
    producers_accuracy: float | None
    producers_margin: float | None
    counted_producers_accuracy: float | None
    points: int


@dataclass(frozen=True)
class AreaAdjustment:
    """The estimates for a map. `counts` has map classes in rows, reference classes in columns."""

    classes: tuple[AdjustedArea, ...]
    groups: tuple[AdjustedArea, ...]
    overall_accuracy: float
    overall_margin: float
    counted_overall_accuracy: float
    counts: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class MapSample:
    """Reference points in a region whose classes have the areas `mapped_km2`.

    Attributes
    ----------
    map_index, reference_index
        Each point's mapped and true class.
    stratum_classes
        The class of each stratum, if the strata are this map's classes.
    """

    mapped_km2: Array
    map_index: Indices
    reference_index: Indices
    strata: StratifiedSample
    stratum_classes: Indices | None = None

    @classmethod
    def from_map_strata(
        cls, mapped_km2: Array, map_index: Indices, reference_index: Indices
    ) -> MapSample:
        """Return a sample that is stratified by the map's classes, or is simple random."""
        classes, stratum_index = np.unique(map_index, return_inverse=True)
        strata = StratifiedSample(stratum_index, mapped_km2[classes], np.zeros(len(classes)))
        return cls(mapped_km2, map_index, reference_index, strata, classes)

    @classmethod
    def from_counts(cls, mapped_km2: Array, counts: Array) -> MapSample:
        """Return the sample with these ``(map class, reference class)`` point `counts`."""
        map_index, reference_index = np.indices(counts.shape).reshape(2, -1)
        return cls.from_map_strata(
            mapped_km2, map_index.repeat(counts.ravel()), reference_index.repeat(counts.ravel())
        )

    @cached_property
    def unsampled_km2(self) -> Array:
        """The mapped area of each class that the strata do not represent."""
        if self.stratum_classes is not None:
            is_sampled = np.isin(np.arange(len(self.mapped_km2)), self.stratum_classes)
            return np.where(is_sampled, 0, self.mapped_km2)
        frame = self.strata.estimate_area(Selection(np.ones(len(self.map_index), bool)))
        total_km2 = self.mapped_km2.sum()
        if total_km2 <= frame.upper * (1 + _AREA_TOLERANCE):
            return np.zeros(len(self.mapped_km2))
        return self.mapped_km2 * (1 - frame.value / total_km2)

    def estimate_area(self, class_mask: Mask) -> Estimate:
        """Return the true area in km2 of the classes in `class_mask`.

        An unsampled area counts as it is mapped, and the interval allows it to be any class.
        """
        point_mask = class_mask[self.reference_index]
        fraction = self.strata.estimate_fraction(Selection(point_mask), Selection(~point_mask))
        assert fraction is not None
        unsampled_km2 = float(self.unsampled_km2.sum())
        sampled_km2 = float(self.mapped_km2.sum()) - unsampled_km2
        return Estimate(
            value=fraction.value * sampled_km2 + float(self.unsampled_km2[class_mask].sum()),
            lower=fraction.lower * sampled_km2,
            upper=fraction.upper * sampled_km2 + unsampled_km2,
        )

    def estimate_difference(self, first_mask: Mask, second_mask: Mask) -> Estimate:
        """Return the true area of the classes in `first_mask` minus that of other classes."""
        correlation = self.strata.compute_correlation(
            Selection(first_mask[self.reference_index]),
            Selection(second_mask[self.reference_index]),
        )
        first, second = self.estimate_area(first_mask), self.estimate_area(second_mask)
        return subtract_estimates(first, second, correlation)

    def estimate_overall_accuracy(self) -> Estimate:
        """Return the fraction of the sampled area that is mapped correctly."""
        correct_mask = self.map_index == self.reference_index
        accuracy = self.strata.estimate_fraction(Selection(correct_mask), Selection(~correct_mask))
        assert accuracy is not None
        return accuracy

    def assess_classes(self, name: str, class_mask: Mask) -> AdjustedArea:
        """Return the area and accuracies of the union of the classes in `class_mask`."""
        is_mapped, is_true = class_mask[self.map_index], class_mask[self.reference_index]
        correct = Selection(is_mapped & is_true, self._find_strata(class_mask))
        commission = Selection(is_mapped & ~is_true, correct.stratum_mask)
        omission = Selection(~is_mapped & is_true, self._find_strata(~class_mask))
        users = self.strata.estimate_fraction(correct, commission)
        producers = self.strata.estimate_fraction(correct, omission)
        area = self.estimate_area(class_mask)
        return AdjustedArea(
            name=name,
            mapped_km2=round(float(self.mapped_km2[class_mask].sum()), 6),
            adjusted_km2=round(area.value, 6),
            lower_km2=round(area.lower, 6),
            upper_km2=round(area.upper, 6),
            users_accuracy=round(users.value, 4) if users else None,
            users_margin=round(users.margin, 4) if users else None,
            producers_accuracy=round(producers.value, 4) if producers else None,
            producers_margin=round(producers.margin, 4) if producers else None,
            counted_producers_accuracy=(
                round(float(is_mapped[is_true].mean()), 4) if producers else None
            ),
            points=int(is_mapped.sum()),
        )

    def _find_strata(self, class_mask: Mask) -> Mask | bool:
        """Return the strata that can contain pixels mapped as the classes in `class_mask`."""
        return True if self.stratum_classes is None else class_mask[self.stratum_classes]


def estimate_adjusted_areas(
    names: Sequence[str], sample: MapSample, groups: Mapping[str, Sequence[int]]
) -> AreaAdjustment:
    """Estimate true areas and accuracies. `groups` contains the class indices of each group.

    The example of Olofsson et al., whose symmetric interval is from 150 to 273:

    >>> counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    >>> sample = MapSample.from_counts(np.array([180.0, 135, 2880, 5805]), counts)
    >>> adjustment = estimate_adjusted_areas("abcd", sample, {})
    >>> first = adjustment.classes[0]
    >>> round(first.adjusted_km2, 2), round(first.lower_km2), round(first.upper_km2)
    (211.58, 149, 318)
    >>> round(first.producers_accuracy, 2), round(adjustment.overall_accuracy, 2)
    (0.75, 0.95)
    """
    class_indices = np.arange(len(names))
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (sample.map_index, sample.reference_index), 1)
    accuracy = sample.estimate_overall_accuracy()
    return AreaAdjustment(
        classes=tuple(
            sample.assess_classes(name, class_indices == index) for index, name in enumerate(names)
        ),
        groups=tuple(
            sample.assess_classes(name, np.isin(class_indices, indices))
            for name, indices in groups.items()
        ),
        overall_accuracy=round(accuracy.value, 4),
        overall_margin=round(accuracy.margin, 4),
        counted_overall_accuracy=round(float(counts.trace() / counts.sum()), 4),
        counts=tuple(map(tuple, counts.tolist())),
    )
