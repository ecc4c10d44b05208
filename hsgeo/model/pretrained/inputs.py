"""Convert any sensor's bands to the input of the hyperspectral or the multispectral networks."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.sensors import select_clean_bands
from hsgeo.model.pretrained.perceptron import LOG_OFFSET, MIN_LOG_ARGUMENT
from hsgeo.ops import Banded, Op, Pointwise
from hsgeo.ops.band_match import compute_coverage_mask, compute_resampling_matrix
from hsgeo.runtime.array_types import Array, Indices, Mask

# These avoid the absorptions of oxygen and water vapor, and are densest where cellulose and clay
# absorb.
_CENTERS_NM = np.r_[
    460:671:30, 700, 730, 785, 850, 885, 1000, 1045, 1080, 1190, 1240, 1290, 1510:1751:40,
    2035:2336:20,
]  # fmt: skip
HYPERSPECTRAL_BANDS = Bands.from_wavelengths(_CENTERS_NM, np.where(_CENTERS_NM > 2000, 22, 30))

# Blue, green, red, NIR, SWIR 1 and SWIR 2: the preferred center, and the largest distance from it.
# Sentinel-2's band 8A is preferred to its band 8, as it is closer to Landsat's NIR.
_MULTISPECTRAL_CENTERS_NM = np.array([485, 560, 660, 860, 1630, 2205])
_MULTISPECTRAL_TOLERANCES_NM = np.array([20, 20, 20, 40, 50, 30])
_MAX_MULTISPECTRAL_BAND_COUNT = 24

# Each requirement is (low_nm, high_nm, the minimum count of HYPERSPECTRAL_BANDS in that range).
_SURFACE_REQUIREMENTS = ((450, 690, 4), (780, 1100, 2))
_COVER_REQUIREMENTS = (
    (450, 2340, 21), (600, 710, 1), (780, 1300, 2), (2030, 2240, 4), (2250, 2340, 1),
)  # fmt: skip


class SensorFamily(StrEnum):
    """Selects a pair of networks."""

    HYPERSPECTRAL = "hyperspectral"
    MULTISPECTRAL = "multispectral"


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """How a source's bands become the input of the networks of `family`.

    Attributes
    ----------
    band_indices
        The source's bands to read.
    present_mask
        The networks' bands that the source covers.
    resampling
        ``(present band, band to read)`` weights.
    """

    family: SensorFamily
    band_indices: Indices
    present_mask: Mask
    resampling: Array

    @classmethod
    def from_bands(cls, bands: Bands) -> NetworkInput | None:
        """Return the conversion of `bands`, or None if they cover none of the networks' bands."""
        clean_indices = select_clean_bands(bands)
        if bands.wavelength_nm is None or not len(clean_indices):
            return None
        clean_bands = bands.select_bands(clean_indices)
        if len(clean_indices) <= _MAX_MULTISPECTRAL_BAND_COUNT:
            distance_nm = np.abs(_MULTISPECTRAL_CENTERS_NM[:, None] - clean_bands.axis)
            if np.any(distance_nm.min(axis=1) > _MULTISPECTRAL_TOLERANCES_NM):
                return None
            band_indices = clean_indices[distance_nm.argmin(axis=1)]
            return cls(SensorFamily.MULTISPECTRAL, band_indices, np.ones(6, bool), np.eye(6))

        present_mask = compute_coverage_mask(clean_bands, HYPERSPECTRAL_BANDS)
        if not present_mask.any():
            return None
        resampling = compute_resampling_matrix(clean_bands, HYPERSPECTRAL_BANDS)[present_mask]
        used_mask = resampling.any(axis=0)
        family = SensorFamily.HYPERSPECTRAL
        return cls(family, clean_indices[used_mask], present_mask, resampling[:, used_mask])

    @property
    def supports_surface_types(self) -> bool:
        """Whether the source has enough of the visible and near infrared to detect clouds."""
        return self._satisfies(_SURFACE_REQUIREMENTS)

    @property
    def supports_cover(self) -> bool:
        """Whether the source has the bands that separate green, dry and bare."""
        return self._satisfies(_COVER_REQUIREMENTS)

    def build_ops(self) -> list[Op]:
        """Return the ops that convert reflectance at `band_indices` to the networks' input."""
        logarithm = Pointwise(len(self.resampling), "log", MIN_LOG_ARGUMENT)
        return [Banded.from_matrix(self.resampling, LOG_OFFSET), logarithm]

    def _satisfies(self, requirements: tuple[tuple[int, int, int], ...]) -> bool:
        if self.family is SensorFamily.MULTISPECTRAL:
            return True
        present_nm = _CENTERS_NM[self.present_mask]
        return all(
            np.count_nonzero((present_nm >= low_nm) & (present_nm <= high_nm)) >= min_count
            for low_nm, high_nm, min_count in requirements
        )
