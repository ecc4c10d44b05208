"""Distinguish a difference in atmosphere or calibration from a change of the surface.

A uniform loss of vegetation is also a gain and an offset in each band, so goodness of fit cannot
exclude it. Its spectrum can. Scattering follows a power law of wavelength, whereas exposed soil
adds an offset that rises into the infrared, and lost leaves give the gain a step at the red edge.
"""

import numpy as np

from hsgeo.runtime.array_types import Array, Mask

# The Ångström exponent of continental aerosol.
TYPICAL_EXPONENT = 1.3
MIN_WINDOW_COUNT = 3

# Ranges without strong gas absorption, whose residuals could have any shape.
_WINDOWS_NM = np.array(
    [
        (430, 520), (520, 610), (620, 690), (770, 900),
        (990, 1080), (1200, 1300), (1520, 1750), (2080, 2350),
    ]
)  # fmt: skip
_RED_WINDOW, _INFRARED_WINDOW = 2, 3
_EXPONENTS = np.array([0.5, 0.75, 1, 1.3, 1.6, 2, 2.5, 3, 4])
# The misfit allowed in an offset: in reflectance, plus a fraction of the offset itself.
_OFFSET_TOLERANCE = 0.003
_RELATIVE_OFFSET_TOLERANCE = 0.08
_MAX_RED_EDGE_STEP = 0.06
# Mixing with a surface in this range of reflectance would explain a gain and a constant offset.
_SURFACE_REFLECTANCE_RANGE = (0.1, 0.7)
# Soil is darker in the blue than in the shortwave infrared, by at least this ratio.
_MAX_SOIL_BLUE_RATIO = 0.6
_MAX_BARE_NDVI = 0.3
# The shape of a dryland soil, as wavelengths in nm and relative reflectance.
_SOIL_SPECTRUM = ((450, 660, 850, 1250, 1650, 2200), (0.35, 0.65, 0.78, 0.92, 1.0, 0.9))
_SOIL_SHAPE_ERROR = 0.4


def compute_haze_spectrum(wavelength_nm: Array, exponent: float = TYPICAL_EXPONENT) -> Array:
    """Return the spectrum of path reflectance, scaled to 1 at 550 nm."""
    return (wavelength_nm / 550) ** -exponent


def build_window_weights(wavelength_nm: Array) -> Array:
    """Return ``(window, band)`` weights that average each atmospheric window that has bands."""
    member_mask = _build_window_masks(wavelength_nm)
    member_mask = member_mask[member_mask.any(axis=1)]
    return member_mask / member_mask.sum(axis=1, keepdims=True)


def find_unvegetated_pixels(spectra: Array, wavelength_nm: Array) -> Mask:
    """Return the mask of ``(pixel, band)`` `spectra` with low NDVI. Without its bands, none."""
    red_mask, infrared_mask = _build_window_masks(wavelength_nm)[[_RED_WINDOW, _INFRARED_WINDOW]]
    if not (red_mask.any() and infrared_mask.any()):
        return np.zeros(len(spectra), bool)
    red, infrared = spectra[:, red_mask].mean(axis=1), spectra[:, infrared_mask].mean(axis=1)
    return infrared - red < _MAX_BARE_NDVI * (infrared + red)


def is_atmospheric(gain: Array, offset: Array, wavelength_nm: Array) -> bool:
    """Return whether air or calibration can explain ``scene = reference * gain + offset``.

    >>> wavelength_nm = np.array([480.0, 560, 660, 830, 1650, 2200])
    >>> is_atmospheric(np.full(6, 0.9), 0.03 * compute_haze_spectrum(wavelength_nm), wavelength_nm)
    True
    >>> soil = np.array([0.1, 0.15, 0.2, 0.27, 0.36, 0.3])
    >>> is_atmospheric(np.full(6, 0.9), 0.1 * soil, wavelength_nm)
    False
    """
    weights = build_window_weights(wavelength_nm)
    if len(weights) < MIN_WINDOW_COUNT:
        return False
    window_nm, window_gain = weights @ wavelength_nm, weights @ gain
    return not _has_red_edge(window_gain, window_nm) and _is_path_reflectance(
        weights @ offset, window_gain, window_nm
    )


def estimate_haze_over_soil(offset: Array, wavelength_nm: Array) -> float:
    """Return the haze at 550 nm in an `offset` that includes exposed soil, or 0 if uncertain."""
    weights = build_window_weights(wavelength_nm)
    if len(weights) < len(_WINDOWS_NM) - 2:
        return 0.0
    window_nm = weights @ wavelength_nm
    design = np.c_[compute_haze_spectrum(window_nm), np.interp(window_nm, *_SOIL_SPECTRUM)]
    amplitude, soil_offset = _compute_fit(design, weights @ offset)[0]
    # Soils differ in shape, and part of that difference is attributed to haze.
    is_certain = abs(amplitude) > _OFFSET_TOLERANCE + _SOIL_SHAPE_ERROR * abs(soil_offset)
    return float(amplitude) if is_certain else 0.0


def _build_window_masks(wavelength_nm: Array) -> Mask:
    return (wavelength_nm >= _WINDOWS_NM[:, :1]) & (wavelength_nm <= _WINDOWS_NM[:, 1:])


def _has_red_edge(gain: Array, window_nm: Array) -> bool:
    """Return whether the gain has a step at 720 nm, in addition to a trend like extinction."""
    is_infrared = window_nm > 720
    if is_infrared.all() or not is_infrared.any():
        return False
    design = np.c_[np.ones(len(gain)), compute_haze_spectrum(window_nm)]
    residuals = _compute_fit(design, np.log(gain))[1]
    infrared_index = is_infrared.argmax()
    return bool(abs(residuals[infrared_index] - residuals[infrared_index - 1]) > _MAX_RED_EDGE_STEP)


def _is_path_reflectance(offset: Array, gain: Array, window_nm: Array) -> bool:
    """Return whether `offset` is a constant, a power law, or a sum that no mixture explains."""
    tolerance = _OFFSET_TOLERANCE + _RELATIVE_OFFSET_TOLERANCE * np.abs(offset).max()
    low, high = np.sort(np.multiply(_SURFACE_REFLECTANCE_RANGE, 1 - gain[-1]))
    if low < offset[-1] < high and 0 < offset[0] / offset[-1] < _MAX_SOIL_BLUE_RATIO:
        return False
    if np.ptp(offset) <= 2 * _OFFSET_TOLERANCE:
        return True
    for exponent in _EXPONENTS:
        haze = compute_haze_spectrum(window_nm, exponent)
        if np.abs(_compute_fit(haze[:, None], offset)[1]).max() <= tolerance:
            return True
        (amplitude, constant), residuals = _compute_fit(np.c_[haze, np.ones(len(haze))], offset)
        is_mixture = low <= constant <= high or amplitude * constant < 0
        if not is_mixture and np.abs(residuals).max() <= _OFFSET_TOLERANCE:
            return True
    return False


def _compute_fit(design: Array, values: Array) -> tuple[Array, Array]:
    """Return the least-squares coefficients and residuals."""
    coefficients = np.linalg.lstsq(design, values)[0]
    return coefficients, values - design @ coefficients
