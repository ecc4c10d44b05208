"""Fit a line for each band between two observations of the same pixels, some of which changed.

The invariant pixels are found by least trimmed squares (Rousseeuw and Van Driessen 2006) on a few
broad bands. Unlike IR-MAD, which accepts any linear map between the dates, this accepts only a gain
and an offset for each band, and it tolerates change in more than half of the pixels.
"""

from dataclasses import dataclass

import numpy as np

from hsgeo.runtime.array_types import Array, Mask

MIN_INVARIANT_PIXELS = 40

_BROAD_BAND_COUNT = 8
_TRIMMED_FRACTION = 0.3
_START_COUNT = 200
_START_SIZE = 4
_MAX_SEARCH_PIXELS = 600
_ITERATION_COUNT = 6
_MAX_GAIN = 2.0
# A pixel is invariant if its residual is within this multiple of the largest trimmed residual.
_RESIDUAL_RATIO = 3.0
_MIN_RESIDUAL = 1e-4
_MIN_CORRELATION = 0.9
_MIN_BAND_CORRELATION = 0.7
_INSTRUMENT_COMPONENTS = 6


@dataclass(frozen=True, eq=False)
class InvariantLines:
    """For each band, ``source * gain + offset`` estimates the reference at invariant pixels.

    Attributes
    ----------
    correlation
        Between the two observations of the invariant pixels: the median over the bands.
    shift, standard_error
        The root mean square of the correction at those pixels, and its sampling error.
    """

    gain: Array
    offset: Array
    invariant_mask: Mask
    correlation: float
    shift: float
    standard_error: float


def fit_invariant_lines(source: Array, reference: Array) -> InvariantLines | None:
    """Fit lines between ``(pixel, band)`` tables, or return None if too few pixels agree.

    >>> reference = np.random.default_rng(0).random((200, 3))
    >>> source = 0.8 * reference + 0.04
    >>> source[:100] = source[:100][::-1]
    >>> lines = fit_invariant_lines(source, reference)
    >>> lines.gain.round(3).tolist(), int(lines.invariant_mask.sum())
    ([1.25, 1.25, 1.25], 100)
    """
    if len(source) < MIN_INVARIANT_PIXELS:
        return None
    invariant_mask = _find_invariant_pixels(_average_bands(source), _average_bands(reference))
    pixel_count = int(invariant_mask.sum())
    if pixel_count < MIN_INVARIANT_PIXELS:
        return None
    x, y = (table[invariant_mask].astype(np.float32, copy=False) for table in (source, reference))
    x_mean, y_mean = x.mean(axis=0, dtype=float), y.mean(axis=0, dtype=float)
    x -= x_mean.astype(np.float32)
    y -= y_mean.astype(np.float32)
    x_variance = _compute_covariances(x, x)
    sd_product = np.maximum(np.sqrt(x_variance * _compute_covariances(y, y)), 1e-12)
    correlations = _compute_covariances(x, y) / sd_product
    correlation = float(np.median(correlations))
    if correlation < _MIN_CORRELATION:
        return None
    gain = _compute_gains(x, y, correlations >= _MIN_BAND_CORRELATION)
    if not 1 / _MAX_GAIN < np.median(gain) < _MAX_GAIN:  # a wrong scale, not an atmosphere
        return None
    offset = y_mean - gain * x_mean
    residuals = x * gain.astype(np.float32) - y
    return InvariantLines(
        gain=gain,
        offset=offset,
        invariant_mask=invariant_mask,
        correlation=correlation,
        shift=float(np.sqrt(np.mean((gain - 1) ** 2 * x_variance + (y_mean - x_mean) ** 2))),
        standard_error=float(
            np.sqrt(2 * _compute_covariances(residuals, residuals).mean() / pixel_count)
        ),
    )


def _compute_covariances(x: Array, y: Array) -> Array:
    """Return each band's covariance between centered ``(pixel, band)`` tables."""
    return np.einsum("pb,pb->b", x, y, dtype=float) / len(x)


def _average_bands(spectra: Array) -> Array:
    groups = np.array_split(spectra, min(_BROAD_BAND_COUNT, spectra.shape[1]), axis=1)
    return np.stack([group.mean(axis=1, dtype=float) for group in groups], axis=1)


def _find_invariant_pixels(x: Array, y: Array) -> Mask:
    starts = np.random.default_rng(0).integers(len(x), size=(_START_COUNT, _START_SIZE))
    gains, offsets = _fit_major_axes(x[starts], y[starts])
    step = -(-len(x) // _MAX_SEARCH_PIXELS)
    search_residuals = _compute_residuals(x[::step], y[::step], gains, offsets)
    best_start = np.quantile(search_residuals, _TRIMMED_FRACTION, axis=1).argmin()
    gain, offset = gains[best_start], offsets[best_start]
    for _ in range(_ITERATION_COUNT):
        residuals = _compute_residuals(x, y, gain, offset)
        trimmed_residual = max(np.quantile(residuals, _TRIMMED_FRACTION), _MIN_RESIDUAL)
        invariant_mask = residuals <= _RESIDUAL_RATIO * trimmed_residual
        gain, offset = _fit_major_axes(x[invariant_mask], y[invariant_mask])
    return invariant_mask


def _fit_major_axes(x: Array, y: Array) -> tuple[Array, Array]:
    """Return the gain and offset of reduced major axis regression on ``(..., pixel, band)``."""
    sd_ratio = (y.std(axis=-2, keepdims=True) + 1e-9) / (x.std(axis=-2, keepdims=True) + 1e-9)
    gain = sd_ratio.clip(1 / _MAX_GAIN, _MAX_GAIN)
    return gain, y.mean(axis=-2, keepdims=True) - gain * x.mean(axis=-2, keepdims=True)


def _compute_residuals(x: Array, y: Array, gain: Array, offset: Array) -> Array:
    # Dividing by the gain treats both observations alike. Otherwise low gains would be favored.
    errors = x * gain
    errors += offset
    errors -= y
    return np.sqrt(np.einsum("...b,...b,...b->...", errors, errors, 1 / gain) / x.shape[-1])


def _compute_gains(x: Array, y: Array, reliable_mask: Mask) -> Array:
    """Return the gains between centered tables, interpolated outside `reliable_mask`.

    Both tables have noise, which biases least squares towards 0. Their denoised sum serves as an
    instrumental variable, which also gives equal weight to each one's misregistration.
    """
    total = x + y
    components = np.linalg.eigh(total.T @ total)[1][:, -_INSTRUMENT_COMPONENTS:]
    instrument = total @ components @ components.T
    gain = _compute_covariances(instrument, y) / np.maximum(
        _compute_covariances(instrument, x), 1e-15
    )
    band_indices = np.arange(len(gain))
    gain = np.interp(band_indices, band_indices[reliable_mask], gain[reliable_mask])
    return gain.clip(1 / _MAX_GAIN, _MAX_GAIN)
