"""Five absolute grades of desertification, by total vegetation cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hsgeo.core.legend import Legend, MapClass
from hsgeo.errors import OptionError
from hsgeo.language import mark_label
from hsgeo.model.pretrained.inputs import HYPERSPECTRAL_BANDS
from hsgeo.model.pretrained.surface import SURFACE_CLASSES, Surface
from hsgeo.model.types import ClassModel, TrainingMetadata, TrainingOrigin
from hsgeo.ops import Chain
from hsgeo.runtime.array_types import Array
from hsgeo.version import __version__

GRADE_COLORS = ("#a6361f", "#e0823d", "#f3d478", "#a9c96a", "#2e8b3d")

_CAVEAT = mark_label(
    "Low vegetation cover means desertification only in drylands and outside cropland. Cover "
    "includes dry vegetation, and is not validated on local ground truth."
)
_FIRST_GRADE_CODE = 21
_GRADE_NAMES = (
    (mark_label("extremely severe"), "极重度"),
    (mark_label("severe"), "重度"),
    (mark_label("moderate"), "中度"),
    (mark_label("slight"), "轻度"),
    (mark_label("not desertified"), "非荒漠化"),
)
# A logistic distribution has 68.3% of its mass within this many scale units of its center.
_LOGISTIC_SCALES_PER_UNCERTAINTY = 1.669


@dataclass(frozen=True, eq=False, repr=False)
class CoverModel(ClassModel):
    """The grades of total cover at `breaks_percent`, then the other surface types.

    It has no ops of its own: each source gets the `CoverEstimator` for its bands.
    """

    breaks_percent: tuple[float, ...]

    @classmethod
    def from_breaks(cls, breaks_percent: Sequence[float]) -> CoverModel:
        """Return the model for four ascending `breaks_percent`.

        >>> CoverModel.from_breaks([10, 25, 40, 60]).legend.names[:2]
        ['extremely severe (under 10% cover)', 'severe (10-25% cover)']
        """
        # Salt crust alone is not the total of saline land, so it belongs to no group here.
        surface_classes = (replace(map_class, groups=()) for map_class in SURFACE_CLASSES.values())
        legend = Legend((*_build_grade_classes(breaks_percent), *surface_classes))
        return cls(
            bands=HYPERSPECTRAL_BANDS,
            source_band_count=len(HYPERSPECTRAL_BANDS),
            ops=(),
            novelty_ops=(),
            brightness=1.0,
            record=build_library_metadata("starter", _CAVEAT),
            legend=legend,
            class_sample_counts=(0,) * len(legend.classes),
            validation=None,
            smoothing=0.0,
            breaks_percent=tuple(map(float, breaks_percent)),
        )

    @property
    def chain(self) -> Chain:
        raise OptionError(t"`model` grades vegetation cover. Use 'hsgeo cover' for this input.")

    def build_legend(self, extrapolate: bool) -> Legend:
        """Return the legend of a map, which has no unrecognized class with `extrapolate`."""
        return replace(self.legend, has_unrecognized_class=not extrapolate)

    def assign_codes(self, total_cover: Array, surfaces: Array) -> Array:
        """Return each pixel's class code. A grade includes its lower limit."""
        surface_codes = np.zeros(len(Surface), np.uint8)
        surface_codes[list(SURFACE_CLASSES)] = [c.code for c in SURFACE_CLASSES.values()]
        surface_codes[Surface.UNRECOGNIZED] = self.legend.nodata - 1
        grade_codes = _FIRST_GRADE_CODE + self._find_grades(total_cover)
        return np.where(surfaces == Surface.LAND.value, grade_codes, surface_codes[surfaces])

    def compute_grade_probability(
        self, total_cover: Array, uncertainty: Array, codes: Array
    ) -> Array:
        """Return the probability that the true cover is in the grade of `codes`, or else NaN.

        The error is taken as logistic, since held-out errors have heavier tails than a normal.
        """
        limits = np.array([-np.inf, *self.breaks_percent, np.inf], np.float32) / 100
        grades = (codes.astype(np.int16) - _FIRST_GRADE_CODE).clip(0, len(self.breaks_percent))
        steepness = _LOGISTIC_SCALES_PER_UNCERTAINTY / 2 / uncertainty
        lower, upper = (
            np.tanh((limit - total_cover) * steepness)
            for limit in (limits[grades], limits[grades + 1])
        )
        return np.where(codes == _FIRST_GRADE_CODE + grades, (upper - lower) / 2, np.nan)

    def _find_grades(self, total_cover: Array) -> Array:
        grades = np.zeros(total_cover.shape, np.uint8)
        for break_percent in self.breaks_percent:
            grades += total_cover >= break_percent / 100
        return grades


def build_library_metadata(method_name: str, caveat: str) -> TrainingMetadata:
    """Return the metadata of a model that is made of the pretrained networks."""
    return TrainingMetadata(
        source=mark_label("spectral libraries and field sites"),
        simulated=False,
        laboratory=False,
        resampled=True,
        values="reflectance",
        samples=0,
        dropped={},
        recipe_name=method_name,
        recipe="",
        seed=0,
        versions={"hsgeo": __version__},
        folds=0,
        caveat=caveat,
        origin=TrainingOrigin.LIBRARY,
    )


def _build_grade_classes(breaks_percent: Sequence[float]) -> list[MapClass]:
    # The names state the limits, from which 'hsgeo change' detects maps with different breaks.
    cover_ranges = [
        mark_label(f"under {breaks_percent[0]:g}% cover"),
        *(mark_label(f"{lower:g}-{upper:g}% cover") for lower, upper in pairwise(breaks_percent)),
        mark_label(f"{breaks_percent[-1]:g}% cover or more"),
    ]
    return [
        MapClass(
            code=_FIRST_GRADE_CODE + index,
            name=f"{names[0]} ({cover_ranges[index]})",
            color=GRADE_COLORS[index],
            groups=("desertified",) if index < len(breaks_percent) else (),
            aliases=names,
        )
        for index, names in enumerate(_GRADE_NAMES)
    ]
