"""Built-in grades of soil salinity.

The limits of electrical conductivity are those of the saturated paste extract (ECe), as in Table 5
of https://doi.org/10.1186/s42269-019-0082-1. The limits of total salt content are the Chinese
grades in Table 8 of https://doi.org/10.1155/2021/6634919.
"""

import re
import unicodedata
from dataclasses import dataclass

from hsgeo.errors import OptionError
from hsgeo.language import mark_label
from hsgeo.messages import Text


@dataclass(frozen=True)
class SalinityScale:
    """The `breaks` between `SALINITY_GRADES`. `unit_factors` convert them to each unit."""

    breaks: tuple[float, ...]
    unit_factors: dict[str, float]
    caveat: Text

    def convert_breaks(self, unit: str) -> list[float]:
        factor = self.unit_factors[_normalize_unit(unit)]
        return [round(limit * factor, 9) for limit in self.breaks]


SALINITY_GRADES = (
    mark_label("non-saline"),
    mark_label("slightly saline"),
    mark_label("moderately saline"),
    mark_label("strongly saline"),
    mark_label("extremely saline"),
)
_SCALES = (
    SalinityScale(
        breaks=(2, 4, 8, 16),
        unit_factors={
            **dict.fromkeys(("ds/m", "ms/cm", "mmho/cm", "mmhos/cm"), 1),
            **dict.fromkeys(("μs/cm", "us/cm"), 1000),
            "ms/m": 100,
            "s/m": 0.1,
        },
        caveat=t"The salinity grades are for the conductivity of a saturated paste extract (ECe). "
        t"A 1:5 extract reads several times lower: for that, set `breaks` to your own numbers.",
    ),
    SalinityScale(
        breaks=(1, 2, 4, 6),
        unit_factors={"g/kg": 1, "‰": 1, "%": 0.1, "mg/kg": 1000},
        caveat=t"The salinity grades are for total salt content, with breaks of 1, 2, 4 and 6 "
        t"g/kg. Regional standards differ: for another, set `breaks` to its numbers.",
    ),
)


def get_salinity_scale(target: str, unit: str) -> SalinityScale:
    """Return the scale for the `unit` of `target`, or raise `OptionError`."""
    for scale in _SCALES:
        if _normalize_unit(unit) in scale.unit_factors:
            return scale
    if not unit:
        raise OptionError(
            t"`breaks=salinity` requires a unit, and {target} has none. Set `unit` in "
            t"'hsgeo train', or set `breaks` to numbers."
        )
    raise OptionError(
        t"`breaks=salinity` requires a conductivity, as in dS/m, or a salt content, as in g/kg. "
        t"The unit of {target} is {unit}. Set `breaks` to numbers."
    )


def _normalize_unit(unit: str) -> str:
    """Return `unit` in lower case, with a slash for a negative power.

    >>> _normalize_unit("dS m⁻¹"), _normalize_unit("g·kg-1"), _normalize_unit("µS / cm")
    ('ds/m', 'g/kg', 'μs/cm')
    """
    text = unicodedata.normalize("NFKC", unit).casefold().replace("−", "-").strip()
    if match := re.fullmatch(r"(\w+)[\s·.*]+(\w+)\^?-1", text):
        return f"{match[1]}/{match[2]}"
    return text.replace(" ", "")
