"""The physical quantity of a scene's values."""

from enum import StrEnum

from hsgeo.language import mark_label

RADIANCE_UNIT = "W m-2 sr-1 um-1"


class Quantity(StrEnum):
    """The values are stored in the tags of an ingested scene."""

    RADIANCE = mark_label("radiance")
    TOA_REFLECTANCE = mark_label("top-of-atmosphere reflectance")
    SURFACE_REFLECTANCE = mark_label("surface reflectance")
