"""Prediction intervals, by split-conformal calibration of scaled residuals."""

from dataclasses import dataclass, replace

import numpy as np

from hsgeo.runtime.array_types import Array

_MAX_QUANTILES = 401
# Below this novelty, a smaller distance to a training sample does not predict a smaller error.
_MIN_NOVELTY = 0.05
_EXPONENT_BOUNDS = ((-1.0, 2.0), (0.1, 1.5))
_PRIOR_EXPONENTS = np.array([0.3, 0.3])
_PRIOR_WEIGHT = 2.0  # in samples


@dataclass(frozen=True)
class PredictionIntervals:
    """A model of a prediction's error, which varies with its magnitude and the spectrum's novelty.

    Attributes
    ----------
    min_measured, max_measured
        The range of the measurements.
    magnitude_step
        The increase in a prediction that adds 1 to its magnitude, which is 1 at `min_measured`.
    exponents
        Of the magnitude and of the novelty, in the expected error scale.
    error_quantiles
        Evenly spaced quantiles of the held-out errors, each divided by its expected scale.
    """

    min_measured: float
    max_measured: float
    magnitude_step: float
    exponents: tuple[float, float]
    error_quantiles: tuple[float, ...]
    sample_count: int

    def __post_init__(self) -> None:
        if not (self.error_quantiles and self.sample_count > 0 and self.magnitude_step > 0):
            raise ValueError("expected error quantiles, and a positive sample count and step")

    @classmethod
    def from_residuals(
        cls, measured: Array, predicted: Array, novelty: Array
    ) -> PredictionIntervals:
        """Calibrate intervals on the predictions of held-out samples."""
        errors = np.abs(predicted - measured) + 1e-12
        magnitude_step = np.ptp(np.percentile(measured, [25, 75])) / 2 or measured.std() or 1
        intervals = cls(
            min_measured=float(measured.min()),
            max_measured=float(measured.max()),
            magnitude_step=float(magnitude_step),
            exponents=(0, 0),
            error_quantiles=(0,),
            sample_count=len(errors),
        )
        log_factors = intervals._compute_log_factors(predicted, novelty)
        intervals = replace(intervals, exponents=_fit_exponents(errors, log_factors))
        scaled_errors = errors / intervals.compute_error_scale(predicted, novelty)
        levels = np.linspace(0, 1, min(len(errors), _MAX_QUANTILES))
        quantiles = np.quantile(scaled_errors, levels)
        return replace(intervals, error_quantiles=tuple(quantiles.tolist()))

    def compute_bounds(self, predicted: Array, novelty: Array, level: float) -> tuple[Array, Array]:
        """Return the lower and upper bounds that cover a fraction `level` of the true values."""
        # The k-th smallest of n errors exceeds a new error with probability k / (n + 1).
        quantile_level = (level * (self.sample_count + 1) - 1) / max(self.sample_count - 1, 1)
        stored_levels = np.linspace(0, 1, len(self.error_quantiles))
        scaled_error = float(np.interp(quantile_level, stored_levels, self.error_quantiles))
        half_width = scaled_error * self.compute_error_scale(predicted, novelty)
        lower = predicted - half_width
        if self.min_measured >= 0:  # a target without negative measurements is non-negative
            lower = np.maximum(lower, np.minimum(predicted, 0))
        return lower, predicted + half_width

    def compute_error_scale(self, predicted: Array, novelty: Array) -> Array:
        """Return the expected size of each error, up to a constant factor."""
        log_magnitude, log_novelty = self._compute_log_factors(predicted, novelty)
        return np.exp(self.exponents[0] * log_magnitude + self.exponents[1] * log_novelty)

    def _compute_log_factors(self, predicted: Array, novelty: Array) -> Array:
        clipped = predicted.clip(self.min_measured, self.max_measured)
        magnitude = 1 + (clipped - self.min_measured) / self.magnitude_step
        return np.log([magnitude, np.maximum(novelty, _MIN_NOVELTY)])


def _fit_exponents(errors: Array, log_factors: Array) -> tuple[float, float]:
    """Return the exponents of the ``(2, sample)`` factors that best explain `errors`."""
    from scipy.optimize import minimize

    centered = log_factors - log_factors.mean(axis=1, keepdims=True)

    def compute_loss(exponents: Array) -> float:
        """Return the Laplace negative log-likelihood at its optimal scale, plus a weak prior."""
        prior = _PRIOR_WEIGHT * np.sum((exponents - _PRIOR_EXPONENTS) ** 2)
        return len(errors) * np.log(np.mean(errors * np.exp(-exponents @ centered))) + prior

    solution = minimize(compute_loss, _PRIOR_EXPONENTS, bounds=_EXPONENT_BOUNDS)
    magnitude_exponent, novelty_exponent = solution.x.tolist()
    return magnitude_exponent, novelty_exponent
