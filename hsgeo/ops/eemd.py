"""Ensemble empirical mode decomposition (Wu and Huang 2009).

All trials of a spectrum are sifted together, one trial per vector lane. Their extrema are at
different bands, so the splines are solved by a sweep over all bands in which each lane updates its
state only at its knots.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hsgeo.ops.base import require_array, require_condition, require_row_count
from hsgeo.runtime.array_types import Array, PixelBatch
from hsgeo.runtime.jit import compile_kernel

_SIFT_ITERATIONS = 10
_LANES = 112  # the usual 100 trials, rounded up to a multiple of the vector width
# State of the forward sweep at each band: the latest knot, the eliminated row of the
# tridiagonal system for the knot before that, and the interval between the two. Fixed offsets
# into one row let the compiler see that they do not overlap.
_X, _Y, _UPPER, _RHS, _WIDTH, _SLOPE, _END = range(0, 7 * _LANES, _LANES)
# State of the backward sweep: the knot to the right, and the curvature at both knots.
_RIGHT_X, _RIGHT_Y, _RIGHT_CURVATURE, _LEFT_CURVATURE = _X, _Y, _UPPER, _RHS
_ONE, _TWO, _SIX = np.float32(1), np.float32(2), np.float32(6)


@dataclass(frozen=True, eq=False)
class Eemd:
    """Returns the first `modes` intrinsic mode functions of a spectrum, concatenated.

    Attributes
    ----------
    noise
        ``(band, trial)``, in standard deviations of the spectrum. It is the same for every
        pixel, so a result does not depend on the batch.
    edges
        The start index of each segment, followed by the stop index of the last.
    """

    noise: Array
    edges: Array
    modes: int

    def __post_init__(self) -> None:
        require_array(self.noise, np.float32, None, None)
        require_array(self.edges, np.int64, None)
        spans_bands = len(self.edges) > 1 and (self.edges[0], self.edges[-1]) == (0, self.n_in)
        require_condition(
            spans_bands and np.all(np.diff(self.edges) > 0), "segments that cover the bands"
        )
        require_condition(
            0 < self.modes <= 16 and self.noise.size, "1 to 16 modes, and at least one trial"
        )

    @property
    def n_in(self) -> int:
        return len(self.noise)

    @property
    def n_out(self) -> int:
        return self.modes * self.n_in

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        require_row_count(batch, self.n_in)
        spectra = np.ascontiguousarray(batch.T)
        spectrum_std = spectra.std(axis=1, dtype=float).astype(np.float32)
        out = np.zeros((self.modes, *batch.shape), np.float32)
        for start, stop in pairwise(self.edges.tolist()):
            if stop - start > 2:
                segment = slice(start, stop)
                out[:, segment] = _decompose_spectra(
                    spectra[:, segment].copy(), spectrum_std, self.noise[segment], self.modes
                )
        return out.reshape(self.n_out, -1)


@compile_kernel
def _decompose_spectra(spectra: Array, spectrum_std: Array, noise: Array, mode_count: int) -> Array:
    """Return the modes of `spectra`, averaged over the trials, as ``(mode, band, pixel)``."""
    band_count, trial_count = noise.shape
    out = np.zeros((mode_count, band_count, len(spectra)), np.float32)
    residual = np.zeros((band_count, _LANES), np.float32)
    sweep = np.zeros((2, band_count, _WIDTH), np.float32)
    for pixel in range(len(spectra)):
        for first_trial in range(0, trial_count, _LANES):
            lane_count = min(_LANES, trial_count - first_trial)
            for band in range(band_count):
                scaled_noise = (
                    spectrum_std[pixel] * noise[band, first_trial : first_trial + lane_count]
                )
                residual[band, :lane_count] = spectra[pixel, band] + scaled_noise
            for mode_index in range(mode_count):
                mode = _sift_mode(residual, sweep)
                residual -= mode
                for band in range(band_count):
                    out[mode_index, band, pixel] += mode[band, :lane_count].sum() / trial_count
    return out


@compile_kernel
def _sift_mode(values: Array, sweep: Array) -> Array:
    """Return the highest-frequency mode, by repeatedly subtracting the mean envelope."""
    mode = values.copy()
    for _ in range(_SIFT_ITERATIONS):
        _eliminate_forward(mode, _ONE, sweep[0])
        _eliminate_forward(mode, -_ONE, sweep[1])
        _subtract_half_spline(sweep[0], mode)
        _subtract_half_spline(sweep[1], mode)
    return mode


@compile_kernel
def _eliminate_forward(values: Array, sign: np.float32, sweep: Array) -> None:
    """Set up the natural cubic spline through both ends and the maxima of ``sign * values``."""
    last = len(values) - 1
    state = np.zeros(_END, np.float32)
    for i in range(_LANES):
        state[_Y + i] = sweep[0, _Y + i] = values[0, i]
    for band in range(1, last + 1):
        x = np.float32(band)
        is_end = band == last
        saved = sweep[band]
        left, middle, right = values[band - 1], values[band], values[min(band + 1, last)]
        for i in range(_LANES):
            y = middle[i]
            is_knot = is_end | ((sign * (y - left[i]) > 0) & (sign * (y - right[i]) >= 0))
            knot_x, knot_y, upper = state[_X + i], state[_Y + i], state[_UPPER + i]
            rhs, width, slope = state[_RHS + i], state[_WIDTH + i], state[_SLOPE + i]
            new_width = x - knot_x
            new_slope = (y - knot_y) / new_width
            pivot = min(width, _ONE) / (_TWO * (width + new_width) - width * upper)  # 0 at an end
            new_upper = new_width * pivot
            new_rhs = (_SIX * (new_slope - slope) - width * rhs) * pivot
            state[_X + i] = saved[_X + i] = x if is_knot else knot_x
            state[_Y + i] = saved[_Y + i] = y if is_knot else knot_y
            state[_UPPER + i], saved[_UPPER + i] = new_upper if is_knot else upper, new_upper
            state[_RHS + i], saved[_RHS + i] = new_rhs if is_knot else rhs, new_rhs
            state[_WIDTH + i] = new_width if is_knot else width
            state[_SLOPE + i] = new_slope if is_knot else slope


@compile_kernel
def _subtract_half_spline(sweep: Array, values: Array) -> None:
    """Solve the spline by back substitution, and subtract half of it from `values`."""
    last = len(values) - 1
    state = np.zeros(_WIDTH, np.float32)
    for i in range(_LANES):
        values[last, i] -= sweep[last, _Y + i] / _TWO
    for band in np.arange(last - 1, -1, -1):  # LLVM does not vectorize a descending range
        x = np.float32(band)
        current, following = sweep[band], sweep[band + 1]
        target = values[band]
        for i in range(_LANES):
            knot_x, knot_y = following[_X + i], following[_Y + i]
            right_x, right_y = state[_RIGHT_X + i], state[_RIGHT_Y + i]
            right_curvature, left_curvature = (
                state[_RIGHT_CURVATURE + i],
                state[_LEFT_CURVATURE + i],
            )
            next_curvature = following[_RHS + i] - following[_UPPER + i] * left_curvature
            # Blend with weights of 0 and 1, since conditionals would compile to gathers.
            new_weight = np.float32(knot_x > x)
            old_weight = _ONE - new_weight
            right_x, right_y = (
                new_weight * knot_x + old_weight * right_x,
                new_weight * knot_y + old_weight * right_y,
            )
            right_curvature = new_weight * left_curvature + old_weight * right_curvature
            left_curvature = new_weight * next_curvature + old_weight * left_curvature
            state[_RIGHT_X + i], state[_RIGHT_Y + i] = right_x, right_y
            state[_RIGHT_CURVATURE + i], state[_LEFT_CURVATURE + i] = (
                right_curvature,
                left_curvature,
            )
            left_distance, right_distance = x - current[_X + i], right_x - x
            fraction = left_distance / (left_distance + right_distance)
            curvature = left_curvature * (_TWO - fraction) + right_curvature * (_ONE + fraction)
            linear = current[_Y + i] + fraction * (right_y - current[_Y + i])
            target[i] -= (
                linear - left_distance * right_distance * curvature * (_ONE / _SIX)
            ) / _TWO
