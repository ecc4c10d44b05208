"""The reasons for which samples are excluded."""

from collections.abc import Mapping
from enum import StrEnum

from hsgeo.messages import Message, Text


class DropReason(StrEnum):
    """Why a sample was excluded. The values are public keys in JSON results and model files."""

    NO_GEOMETRY = "no geometry"
    NO_LABEL = "without a label"
    NO_VALUE = "without a value"
    INCOMPLETE_SPECTRUM = "with gaps in the spectrum"
    NODATA = "on nodata"
    OUTSIDE_SCENE = "outside the scene"
    OUTSIDE_ALL_SCENES = "outside the scenes or on nodata"
    OUTSIDE_MAP = "off the map"
    CONFLICTING_LABELS = "on a pixel with another label"
    DUPLICATE_PIXEL = "on a pixel already used"


def format_drop_counts(counts: Mapping[str, int]) -> Message:
    """Return a message that lists `counts`, whose keys are `DropReason` values.

    >>> print(format_drop_counts({"on nodata": 1200, DropReason.NO_LABEL: 3}))
    1,200 on nodata, 3 without a label
    """
    return Message.join(_format_drop_count(reason, count) for reason, count in counts.items())


def _format_drop_count(reason: str, count: int) -> Text:
    """Return one template for each reason, so that it is translatable independently of its key."""
    texts: dict[str, Text] = {
        DropReason.NO_GEOMETRY: t"{count:,} without a geometry",
        DropReason.NO_LABEL: t"{count:,} without a label",
        DropReason.NO_VALUE: t"{count:,} without a value",
        DropReason.INCOMPLETE_SPECTRUM: t"{count:,} with gaps in the spectrum",
        DropReason.NODATA: t"{count:,} on nodata",
        DropReason.OUTSIDE_SCENE: t"{count:,} outside the scene",
        DropReason.OUTSIDE_ALL_SCENES: t"{count:,} outside the scenes or on nodata",
        DropReason.OUTSIDE_MAP: t"{count:,} outside the map",
        DropReason.CONFLICTING_LABELS: t"{count:,} on a pixel with another label",
        DropReason.DUPLICATE_PIXEL: t"{count:,} on a pixel already used",
    }
    return texts.get(reason, t"{count:,} {reason}")
