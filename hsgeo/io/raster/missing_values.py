"""Find undeclared fill values and empty bands in a sample of a scene."""

from dataclasses import replace

import numpy as np

from hsgeo.io.raster.calibration import Calibration
from hsgeo.runtime.array_types import Array, Mask

# Negative noise and sun glint stay within this range. Fill values of -9999 and 32767 do not.
POSSIBLE_REFLECTANCE = (-0.9, 3.0)

# Atmospheric correction leaves dark surfaces no more negative than this.
_MIN_DARK_REFLECTANCE = -0.05
_MIN_LAND_REFLECTANCE = 0.15
_MIN_FILL_FRACTION = 0.002
_MAX_FILL_VALUE_COUNT = 20
_MIN_CONSTANT_BAND_COUNT = 3
_MAX_MISSING_FRACTION = 0.5
_MIN_CONSTANT_PIXEL_COUNT = 50
_MAX_INCOMPLETE_FRACTION = 0.05
_MAX_INCOMPLETE_BAND_FRACTION = 0.1


def detect_fill(calibration: Calibration, stored: Array) -> Calibration:
    """Add the fill values of `stored`, as ``(pixel, band)`` with NaN for known missing values.

    Fill is a value that pixels have in every band, outside the range of the other pixels.
    """
    # An empty band is zero in the fill too.
    nonzero_band_mask = np.nan_to_num(stored).any(axis=0)
    stored = stored[:, nonzero_band_mask] if nonzero_band_mask.any() else stored
    if not stored.size:
        return calibration
    low, high = np.fmin.reduce(stored, axis=1), np.fmax.reduce(stored, axis=1)
    min_count = _MIN_FILL_FRACTION * len(stored)
    # If nodata is declared, a few all-zero pixels are observations, but many are fill.
    if not calibration.zero_is_fill and np.sum((low == 0) & (high == 0)) > min_count:
        return replace(calibration, zero_is_fill=True)
    constant_mask = (low == high) & (low != 0)
    if stored.shape[1] < _MIN_CONSTANT_BAND_COUNT or not constant_mask.any():
        return calibration
    values, counts = np.unique(low[constant_mask], return_counts=True)
    value = float(values[counts.argmax()])
    observations = stored[low < high]
    if observations.size:
        is_fill = value < 0 or value >= np.nanpercentile(observations, 99.9)
    else:  # the sample may have missed the swath
        is_fill = value < 0 or value in (255, 9999)
    return replace(calibration, fill_value=value) if is_fill else calibration


def exclude_impossible_values(calibration: Calibration, stored: Array) -> Calibration:
    """Return a copy whose valid range is that of reflectance, if the sample `stored` fits it."""
    scale, offset = calibration.scale, calibration.offset
    if not np.all(scale > 0):
        return calibration
    low, high = ((limit - offset) / scale for limit in POSSIBLE_REFLECTANCE)
    # Fill has few distinct values. Many are a transformed spectrum, or the noise of vapor bands.
    outliers = stored[(stored <= low) | (stored >= high)]
    if len(np.unique(outliers)) > _MAX_FILL_VALUE_COUNT:
        return calibration
    min_value = max(calibration.min_stored_value, float(low.min()))
    # With Sentinel-2's or Landsat's offset, a stored zero is no observation.
    if offset.max() < _MIN_DARK_REFLECTANCE and calibration.zero_is_fill:
        min_value = max(min_value, 0)
    max_value = min(calibration.max_stored_value, float(high.max()))
    return replace(calibration, min_stored_value=min_value, max_stored_value=max_value)


def find_empty_bands(stored: Array) -> Mask:
    """Return the mask of bands without information, from ``(pixel, band)`` with NaN for missing."""
    empty_mask = np.isnan(stored).mean(axis=0) > _MAX_MISSING_FRACTION
    empty_mask |= ~np.nan_to_num(stored).any(axis=0)
    constant_mask = np.fmin.reduce(stored, axis=0) == np.fmax.reduce(stored, axis=0)
    if len(stored) >= _MIN_CONSTANT_PIXEL_COUNT and constant_mask.mean() < 0.5:
        empty_mask |= constant_mask
    return np.asarray(empty_mask)


def find_zero_filled_bands(stored: Array, spectra: Array) -> Mask:
    """Return the mask of bands that store 0 in most pixels too bright to be water or shadow."""
    zero_mask = stored[np.fmax.reduce(spectra, axis=1) > _MIN_LAND_REFLECTANCE] == 0
    min_count = max(_MAX_MISSING_FRACTION * len(zero_mask), _MIN_CONSTANT_PIXEL_COUNT)
    return np.asarray(zero_mask.sum(axis=0) > min_count)


def find_incomplete_bands(stored: Array, usable_mask: Mask) -> Mask:
    """Return the mask of partly missing bands, if they are few enough to do without.

    A pixel needs all usable bands, so keeping such a band would remove its missing pixels.
    """
    incomplete_mask = usable_mask & (np.isnan(stored).mean(axis=0) > _MAX_INCOMPLETE_FRACTION)
    is_few = incomplete_mask.sum() <= _MAX_INCOMPLETE_BAND_FRACTION * len(usable_mask)
    return np.asarray(incomplete_mask & is_few)
