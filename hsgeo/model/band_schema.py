"""The stored form of a model's bands."""

from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from hsgeo.core.bands import MAX_BANDS, Bands
from hsgeo.ops.base import require_condition

_PositiveFloat = Annotated[float, Meta(gt=0)]
_BandNumber = Annotated[int, Meta(ge=1, le=MAX_BANDS)]


class StoredBands(Struct, forbid_unknown_fields=True):
    source_count: _BandNumber
    number: list[_BandNumber]
    segment: list[Annotated[int, Meta(ge=0, le=MAX_BANDS)]]
    wavelength_nm: list[_PositiveFloat] | None
    fwhm_nm: list[_PositiveFloat] | None

    @classmethod
    def from_bands(cls, bands: Bands, source_band_count: int) -> Self:
        return cls(
            source_count=source_band_count,
            number=bands.number.tolist(),
            segment=bands.segment.tolist(),
            wavelength_nm=None if bands.wavelength_nm is None else bands.wavelength_nm.tolist(),
            fwhm_nm=None if bands.fwhm_nm is None else bands.fwhm_nm.tolist(),
        )

    def to_bands(self) -> Bands:
        band_count = len(self.number)
        for column in (self.segment, self.wavelength_nm, self.fwhm_nm):
            require_condition(
                column is None or len(column) == band_count, "one entry for each band"
            )
        require_condition(max(self.number) <= self.source_count, "band numbers within the source")
        wavelength_nm = None if self.wavelength_nm is None else np.array(self.wavelength_nm)
        fwhm_nm = None if self.fwhm_nm is None else np.array(self.fwhm_nm)
        usable_mask = np.ones(band_count, bool)
        return Bands(
            np.array(self.number), wavelength_nm, fwhm_nm, usable_mask, np.array(self.segment)
        )
