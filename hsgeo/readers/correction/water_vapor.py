"""Retrieve the water vapour column of a scene from its spectra.

Surface reflectance is smooth across the water vapour absorptions at 940 and 1135 nm. The estimate
is the amount that minimizes their residual in the corrected spectrum.
"""

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.options.scenes import MAX_WATER_VAPOUR_CM
from hsgeo.readers.correction.atmosphere import Atmosphere
from hsgeo.runtime.array_types import Array

VNIR_WINDOW_NM = (870, 1000)
SWIR_WINDOW_NM = (1060, 1240)

_CANDIDATES_CM = np.linspace(0, np.sqrt(MAX_WATER_VAPOUR_CM), 200) ** 2
_MIN_BAND_COUNT = 7
_MAX_PIXEL_COUNT = 300
# Over water and in shadow, most of the signal has not crossed the lower atmosphere.
_MIN_BRIGHTNESS = 0.04
# A linear continuum would attribute leaf water absorption, at 970 and 1200 nm, to vapour.
_CONTINUUM_DEGREE = 3


def retrieve_water_vapor(
    atmosphere: Atmosphere, bands: Bands, toa_reflectance: Array, window_nm: tuple[float, float]
) -> float | None:
    """Return the median column in cm over the brighter pixels of `toa_reflectance`.

    `toa_reflectance` is ``(pixel, band)``. Return None if `window_nm` has too few usable bands or
    no pixel is bright enough.
    """
    band_mask = bands.usable & (bands.axis >= window_nm[0]) & (bands.axis <= window_nm[1])
    if band_mask.sum() < _MIN_BAND_COUNT:
        return None
    brightness = toa_reflectance[:, band_mask].max(axis=1)
    bright_mask = brightness >= max(np.median(brightness), _MIN_BRIGHTNESS)
    spectra = toa_reflectance[bright_mask][:, band_mask]
    if not len(spectra):
        return None
    spectra = spectra[:: 1 + len(spectra) // _MAX_PIXEL_COUNT]
    terms = atmosphere.compute_terms(_CANDIDATES_CM).select_bands(band_mask)
    surface_reflectance = terms.compute_surface_reflectance(spectra[:, None])
    centered_nm = bands.axis[band_mask] - np.mean(window_nm)
    basis, _ = np.linalg.qr(np.vander(centered_nm, _CONTINUUM_DEGREE + 1))
    log_reflectance = np.log(surface_reflectance.clip(min=1e-3))
    residuals = log_reflectance - log_reflectance @ basis @ basis.T
    best_indices = np.square(residuals).sum(axis=-1).argmin(axis=1)
    return float(np.median(_CANDIDATES_CM[best_indices]))
