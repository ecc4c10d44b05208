"""How a model's samples were held out for validation."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from hsgeo.language import mark_label

DistanceUnit = Literal["m", "pixels", "map units"]


class SplitMethod(StrEnum):
    """The values are public keys in JSON results and model files."""

    NONE = "none"
    RANDOM_SAMPLES = "random-samples"
    RANDOM_POLYGONS = "random-polygons"
    RANDOM_REPEATS = "random-repeats"
    USER_GROUPS = "user-groups"
    MATCHED_CLUSTERS = "matched-clusters"
    SPATIAL_BLOCKS = "spatial-blocks"
    KENNARD_STONE = "kennard-stone"
    SPXY = "spxy"


@dataclass(frozen=True)
class ValidationSplit:
    """A split method and its parameters, none of which locates a sample.

    Attributes
    ----------
    group_column
        The column of `USER_GROUPS`.
    distance, unit
        The side of `SPATIAL_BLOCKS`. For matched folds, the median distance from a held-out
        sample to the nearest training sample.
    map_distance
        For matched folds, the median distance from a mapped location to the nearest sample.
    """

    method: SplitMethod = SplitMethod.NONE
    group_column: str = ""
    distance: float = 0.0
    map_distance: float = 0.0
    unit: DistanceUnit = "m"

    def __str__(self) -> str:
        """Return a label for the samples that are held out together."""
        column = self.group_column
        distance = self.format_distance(self.distance)
        texts = {
            SplitMethod.NONE: "",
            SplitMethod.RANDOM_SAMPLES: mark_label("random samples"),
            SplitMethod.RANDOM_POLYGONS: mark_label("random polygons"),
            SplitMethod.RANDOM_REPEATS: mark_label("random samples, each with its repeats"),
            SplitMethod.USER_GROUPS: mark_label(f'groups of "{column}"'),
            SplitMethod.MATCHED_CLUSTERS: mark_label(
                f"spatial clusters, {distance} from training samples"
            ),
            SplitMethod.SPATIAL_BLOCKS: mark_label(f"spatial blocks of {distance}"),
            SplitMethod.KENNARD_STONE: mark_label("a Kennard-Stone third"),
            SplitMethod.SPXY: mark_label("an SPXY third"),
        }
        return texts[self.method]

    def format_distance(self, distance: float) -> str:
        """Return `distance` with its unit."""
        length = float(f"{distance:.3g}")
        texts = {
            "m": mark_label(f"{length:,.10g} m"),
            "pixels": mark_label(f"{length:,.10g} pixels"),
            "map units": mark_label(f"{length:,.10g} map units"),
        }
        return texts[self.unit]
