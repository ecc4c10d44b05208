"""Fill the bands that a source lacks by regression on those it has, and measure the cost."""

from dataclasses import dataclass

import numpy as np

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.io.raster.lattice import SpectraSample
from hsgeo.model.types import ClassModel, ContentModel, Model
from hsgeo.ops import Banded
from hsgeo.ops.band_match import (
    compute_conversion_matrix,
    compute_coverage_mask,
    find_nearest_bands,
)
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices, Mask

# The ridge penalty is that of noise of this fraction of the brightness in each band. It keeps the
# regression from relying on detail that differs between scenes.
_NOISE_FRACTION = 0.01
_FOLD_COUNT = 3
_MAX_TEST_SPECTRA = 1000
_MIN_TEST_SPECTRA = 50
# For format 1: the variation of simulated spectra, and the assumed relative error of a filled
# band, which grows with the square root of its distance from the source's bands.
_SIMULATED_COUNT = 600
_SIMULATED_VARIATION = 0.1
_CORRELATION_LENGTH_NM = 150
_REGRESSION_ERROR_AT_100_NM = 0.05
_INTERPOLATION_ERROR_AT_100_NM = 0.25


@dataclass(frozen=True, eq=False)
class BandFill:
    """A transform that fills the model's bands in `filled_mask`.

    Attributes
    ----------
    cost
        For classes, the fraction of spectra whose class changes. For contents, the root mean square
        change of the worst target, divided by that target's validation error.
    test_count
        The number of training spectra on which `cost` was measured, each held out of the
        regression. It is 0 for a model of format 1, whose cost is estimated.
    """

    transform: SceneTransform
    filled_mask: Mask
    cost: float
    test_count: int


def should_fill_bands(model: Model, bands: Bands, clean_indices: Indices) -> bool:
    """Return whether `bands` lack some of the model's that resampling cannot replace as well."""
    if bands.wavelength_nm is None or model.bands.wavelength_nm is None:
        return False
    identical_mask = find_nearest_bands(bands, model.bands)[1]
    covered_mask = compute_coverage_mask(bands.select_bands(clean_indices), model.bands)
    if not covered_mask.any():
        return False
    is_same_sensor = 0.5 < identical_mask.mean() < 1 and bool(model.training_spectra)
    return is_same_sensor or not np.all(identical_mask | covered_mask)


def fit_band_fill(model: Model, bands: Bands, clean_indices: Indices, spectra: Array) -> BandFill:
    """Fit the fill for a source with `bands`, of which `spectra` are ``(sample, band)``."""
    filled_mask = ~find_nearest_bands(bands, model.bands)[1]
    resampling = compute_conversion_matrix(bands, clean_indices, model.bands)
    matrix, bias = resampling, np.zeros(len(resampling))
    with parallel.limit_library_threads():
        if training := _combine_training_spectra(model) or _simulate_training_spectra(model):
            regression = _FillRegression(model, training, bands, clean_indices, filled_mask)
            matrix, bias = regression.fit_matrix(resampling, np.ones(len(training.spectra), bool))
        band_indices = np.flatnonzero(matrix.any(axis=0))
        transform = SceneTransform(
            band_indices, (Banded.from_matrix(matrix[:, band_indices], bias),)
        )
        if model.training_spectra:
            expected, actual = regression.predict_held_out(resampling)
        else:
            expected = transform.transform_table(spectra)
            expected = expected[np.isfinite(expected).all(axis=1)]
            error = _REGRESSION_ERROR_AT_100_NM if training else _INTERPOLATION_ERROR_AT_100_NM
            distance_nm = np.abs(model.bands.axis[:, None] - bands.axis[clean_indices]).min(axis=1)
            noise = _draw_smooth_noise(model.bands, len(expected), np.random.default_rng(0))
            actual = expected * (1 + error * np.sqrt(filled_mask * distance_nm / 100) * noise)
        cost, test_count = _measure_cost(model, expected, actual)
    return BandFill(transform, filled_mask, cost, test_count if model.training_spectra else 0)


class _FillRegression:
    """Regresses the error of resampling on the source's bands, as simulated from `training`."""

    def __init__(
        self,
        model: Model,
        training: SpectraSample,
        bands: Bands,
        clean_indices: Indices,
        filled_mask: Mask,
    ) -> None:
        self._filled_mask = filled_mask
        self._noise_variance = (_NOISE_FRACTION * model.brightness) ** 2
        self._source = training.convert_to_bands(bands)
        self._expected = training.convert_to_bands(model.bands)
        # The predictors are the training bands that the source covers, however many it has itself.
        shared_indices = sensors.select_clean_bands(training.bands)
        covered_mask = compute_coverage_mask(
            bands.select_bands(clean_indices), training.bands.select_bands(shared_indices)
        )
        shared_bands = training.bands.select_bands(shared_indices[covered_mask])
        self._projection = compute_conversion_matrix(bands, clean_indices, shared_bands)

    def fit_matrix(self, resampling: Array, train_mask: Mask) -> tuple[Array, Array]:
        """Return `resampling`, ``(model band, source band)``, plus the fill; and its bias."""
        source = self._source[train_mask]
        x = source @ self._projection.T
        y = (self._expected[train_mask] - source @ resampling.T) * self._filled_mask
        x_mean = x.mean(axis=0)
        x -= x_mean
        covariance = x.T @ x / len(x) + self._noise_variance * np.eye(x.shape[1])
        weights = np.linalg.solve(covariance, x.T @ y / len(x)).T
        return resampling + weights @ self._projection, y.mean(axis=0) - weights @ x_mean

    def predict_held_out(self, resampling: Array) -> tuple[Array, Array]:
        """Return the true spectra in the model's bands, and their cross-validated fills."""
        filled = np.empty_like(self._expected)
        for test_indices in np.array_split(np.arange(len(filled)), _FOLD_COUNT):
            train_mask = ~np.isin(np.arange(len(filled)), test_indices)
            matrix, bias = self.fit_matrix(resampling, train_mask)
            filled[test_indices] = self._source[test_indices] @ matrix.T + bias
        return self._expected, filled


def _combine_training_spectra(model: Model) -> SpectraSample | None:
    if not model.training_spectra:
        return None
    bands = model.training_spectra[0].bands
    spectra = [sample.convert_to_bands(bands) for sample in model.training_spectra]
    return SpectraSample(bands, np.concatenate(spectra))


def _simulate_training_spectra(model: Model) -> SpectraSample | None:
    """Return smoothly varied mixtures of the class means, the only spectra that format 1 stores."""
    if not (isinstance(model, ClassModel) and (means := model.class_means)):
        return None
    rng = np.random.default_rng(0)
    fractions = rng.dirichlet(np.full(len(means.spectra), 0.3), _SIMULATED_COUNT)
    gains = 1 + _SIMULATED_VARIATION * _draw_smooth_noise(means.bands, _SIMULATED_COUNT, rng)
    return SpectraSample(means.bands, fractions @ means.spectra * gains)


def _draw_smooth_noise(bands: Bands, count: int, rng: np.random.Generator) -> Array:
    """Return ``(count, band)`` noise of unit variance that varies slowly with wavelength."""
    nodes_nm = np.linspace(bands.axis.min(), bands.axis.max(), 50)
    basis = np.exp(-(((nodes_nm[:, None] - bands.axis) / _CORRELATION_LENGTH_NM) ** 2))
    return rng.normal(size=(count, len(nodes_nm))) @ (basis / np.linalg.norm(basis, axis=0))


def _measure_cost(model: Model, expected: Array, actual: Array) -> tuple[float, int]:
    """Return `BandFill.cost` between two ``(sample, band)`` tables, and the sample count."""
    if not len(expected):
        return 0.0, 0
    indices = np.flatnonzero(model.compute_novelty(expected.T.astype(np.float32)) <= 1)
    if len(indices) < _MIN_TEST_SPECTRA:
        indices = np.arange(len(expected))
    indices = indices[:: -(-len(indices) // _MAX_TEST_SPECTRA)]
    before, after = (model.chain.transform_table(table[indices]) for table in (expected, actual))
    if isinstance(model, ClassModel):
        return float(np.mean(before.argmax(axis=1) != after.argmax(axis=1))), len(indices)
    assert isinstance(model, ContentModel)
    errors = [
        target.validation.rmse if target.validation else target.measured.sd / 2
        for target in model.targets
    ]
    changes = np.sqrt(np.mean((after - before) ** 2, axis=0))
    return float(np.max(changes / np.maximum(errors, 1e-12))), len(indices)
