"""Detect haze or a constant offset in a scene that shares no ground with the training data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsgeo.core import haze, sensors
from hsgeo.io.raster.cube import Cube
from hsgeo.model.types import Model
from hsgeo.ops import Nearest
from hsgeo.ops.band_match import (
    build_resampled_match,
    compute_conversion_matrix,
    compute_coverage_mask,
)
from hsgeo.runtime.array_types import Array

_MAX_SCENE_PIXELS = 256
_MAX_TRAINING_PIXELS = 2048
# Ångström exponents: 0 is a constant offset, and the others are coarse to fine aerosol.
_EXPONENTS = (0.0, 0.7, haze.TYPICAL_EXPONENT, 2.0, 3.0)
_MAX_AMPLITUDE = 0.15
_COARSE_STEP = 0.015
_REFINEMENT_COUNT = 4
_MIN_AMPLITUDE = 0.008
# Removing the offset must reduce the distance from the training data to this fraction.
_MAX_DISTANCE_RATIO = 0.6
_MAX_OWN_RATIO = 2.0
_GAINS = np.geomspace(0.6, 1.6, 15)
_MAX_GAIN_RATIO = 0.7
_WHITENING_POWER = 0.25


@dataclass(frozen=True)
class Haze:
    """An offset of `amplitude` at 550 nm, which decreases with wavelength by `exponent`."""

    amplitude: float
    exponent: float

    def compute_spectrum(self, wavelength_nm: Array) -> Array:
        return self.amplitude * haze.compute_haze_spectrum(wavelength_nm, self.exponent)


def estimate_haze(cube: Cube, model: Model) -> Haze | None:
    """Return the offset without which the pixels of `cube` resemble those of the training scene."""
    if not model.lattice_samples or cube.bands.wavelength_nm is None:
        return None
    sample = model.lattice_samples[0]
    if sample.bands.wavelength_nm is None:
        return None
    clean_indices = sensors.select_clean_bands(cube.bands)
    covered_mask = compute_coverage_mask(cube.bands.select_bands(clean_indices), sample.bands)
    bands = sample.bands.select_bands(np.flatnonzero(covered_mask))
    weights = haze.build_window_weights(bands.axis)
    if len(weights) < haze.MIN_WINDOW_COUNT:
        return None
    training = np.concatenate([sample.convert_to_bands(bands) for sample in model.lattice_samples])
    training = _subsample_rows(training, _MAX_TRAINING_PIXELS) @ weights.T
    eigenvalues, eigenvectors = np.linalg.eigh(np.cov(training.T))
    whitening = eigenvectors * (eigenvalues + 1e-4 * eigenvalues[-1] + 1e-12) ** -_WHITENING_POWER
    nearest = Nearest((training @ whitening).astype(np.float32))
    matrix = whitening.T @ weights @ compute_conversion_matrix(cube.bands, clean_indices, bands)
    band_indices = np.flatnonzero(matrix.any(axis=0))
    matrix = matrix[:, band_indices]
    spectra = _subsample_rows(cube.sample_spectra[:, band_indices], _MAX_SCENE_PIXELS)
    points = matrix @ spectra.T

    def compute_distances(candidate: Haze) -> Array:
        offset = matrix @ candidate.compute_spectrum(cube.bands.axis[band_indices])
        return nearest(np.ascontiguousarray(points - offset[:, None], np.float32))

    if not (len(spectra) and (estimate := _search_haze(compute_distances))):
        return None
    # Other land cover can also be brighter. The corrected scene must resemble the training scene
    # nearly as well as that resembles itself, and much better than any change of brightness does.
    distance = np.median(compute_distances(estimate))
    own_points = np.ascontiguousarray((training @ whitening).T, np.float32)
    own_distance = np.median(Nearest(own_points.T[::2].copy())(own_points[:, 1::2].copy()))
    gain_distance = min(np.median(nearest((points * gain).astype(np.float32))) for gain in _GAINS)
    is_certain = distance < min(_MAX_OWN_RATIO * own_distance, _MAX_GAIN_RATIO * gain_distance)
    return estimate if is_certain else None


def estimate_haze_by_novelty(cube: Cube, model: Model) -> Haze | None:
    """Return the offset without which `cube` is much less novel to `model`."""
    if model.bands.wavelength_nm is None or cube.bands.wavelength_nm is None:
        return None
    clean_indices = sensors.select_clean_bands(cube.bands)
    if not compute_coverage_mask(cube.bands.select_bands(clean_indices), model.bands).all():
        return None
    transform = build_resampled_match(cube.bands, clean_indices, model.bands)
    spectra = _subsample_rows(transform.transform_table(cube.sample_spectra), _MAX_SCENE_PIXELS)

    def compute_distances(candidate: Haze) -> Array:
        corrected = spectra - candidate.compute_spectrum(model.bands.axis)
        return model.compute_novelty(corrected.T.astype(np.float32))

    return _search_haze(compute_distances) if len(spectra) else None


def _subsample_rows(spectra: Array, max_count: int) -> Array:
    spectra = spectra[np.isfinite(spectra).all(axis=1)]
    return spectra[:: max(1, -(-len(spectra) // max_count))]


def _search_haze(compute_distances: Callable[[Haze], Array]) -> Haze | None:
    """Minimize the median distance on a grid that is refined around its best point."""
    distances: dict[Haze, float] = {}

    def find_best(candidates: list[Haze]) -> Haze:
        for candidate in candidates:
            if candidate not in distances:
                distances[candidate] = float(np.median(compute_distances(candidate)))
        return min(candidates, key=distances.__getitem__)

    no_haze = find_best([Haze(0.0, 0.0)])
    amplitudes = np.arange(-_MAX_AMPLITUDE, _MAX_AMPLITUDE + 1e-9, _COARSE_STEP).tolist()
    for exponent in _EXPONENTS:
        best = find_best([Haze(amplitude, exponent) for amplitude in amplitudes])
        for step in (_COARSE_STEP / 2**power for power in range(1, _REFINEMENT_COUNT + 1)):
            best = find_best([Haze(best.amplitude + sign * step, exponent) for sign in (-1, 0, 1)])
    best = find_best(list(distances))
    is_clear_improvement = distances[best] < _MAX_DISTANCE_RATIO * distances[no_haze]
    return best if is_clear_improvement and abs(best.amplitude) >= _MIN_AMPLITUDE else None
