"""Separate bare soil from water, vegetation and dry residue by spectral indices."""

from dataclasses import dataclass

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.language import mark_label
from hsgeo.runtime.array_types import Array, Indices, PixelBatch

MASKED_COVERS = (mark_label("water"), mark_label("vegetation"), mark_label("dry residue"))

# Green, red and near infrared; then cellulose's absorption at 2100 nm between its two shoulders.
_CHANNEL_CENTERS_NM = np.array([560, 665, 840, 2030, 2100, 2210])
_CHANNEL_HALF_WIDTH_NM = 15
_MAX_BAND_DISTANCE_NM = 45
# The channels of NDWI, NDVI and CAI, in the order of `MASKED_COVERS`.
_REQUIRED_CHANNELS = ([0, 2], [1, 2], [3, 4, 5])


@dataclass(frozen=True)
class BareSoilLimits:
    """The maximum NDWI, NDVI and cellulose absorption index (CAI) of bare soil."""

    max_ndwi: float = 0.0
    max_ndvi: float = 0.3
    max_cai: float = 0.01


class BareSoilMask:
    """Applies `limits` to spectra with the given `bands`.

    Attributes
    ----------
    band_indices
        The indices in `bands` of the bands that must be read.
    untested_covers
        The entries of `MASKED_COVERS` that cannot be detected with `bands`.
    """

    def __init__(self, limits: BareSoilLimits, bands: Bands) -> None:
        distance_nm = np.abs(_CHANNEL_CENTERS_NM[:, None] - bands.axis)
        distance_nm[:, ~bands.usable | (bands.wavelength_nm is None)] = np.inf
        nearest_nm = distance_nm.min(axis=1, keepdims=True)
        member_mask = distance_nm <= np.maximum(nearest_nm, _CHANNEL_HALF_WIDTH_NM)
        member_mask &= nearest_nm <= _MAX_BAND_DISTANCE_NM
        has_channel = member_mask.any(axis=1)
        self._limits = limits
        self.band_indices = np.flatnonzero(member_mask.any(axis=0))
        self._channel_rows = [np.flatnonzero(mask) for mask in member_mask[:, self.band_indices]]
        self.untested_covers = [
            cover
            for cover, channels in zip(MASKED_COVERS, _REQUIRED_CHANNELS, strict=True)
            if not has_channel[channels].all()
        ]

    def __call__(self, batch: PixelBatch) -> Indices:
        """Return 0 for each bare pixel, or else its cover's number in `MASKED_COVERS`, from 1.

        `batch` is ``(band, pixel)``, with the bands of `band_indices`.
        """

        def average_rows(rows: Indices) -> Array:
            return sum(batch[rows], np.zeros(batch.shape[1], np.float32)) / len(rows)

        with np.errstate(invalid="ignore", divide="ignore"):  # a channel without bands is NaN
            channels = map(average_rows, self._channel_rows)
            green, red, infrared, left_shoulder, cellulose, right_shoulder = channels
            ndwi = (green - infrared) / (green + infrared)
            ndvi = (infrared - red) / (infrared + red)
            cai = (left_shoulder + right_shoulder) / 2 - cellulose
            limits = self._limits
            cover_masks = [ndwi > limits.max_ndwi, ndvi > limits.max_ndvi, cai > limits.max_cai]
        return np.select(cover_masks, range(1, len(MASKED_COVERS) + 1))
