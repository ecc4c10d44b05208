"""Epsilon-insensitive and least-squares support vector regression."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from hsgeo.messages import get_logger
from hsgeo.ops import Banded, Chain, Kernel
from hsgeo.recipe.steps.base import StepResult, TrainingData
from hsgeo.recipe.steps.models.linear import RegressionStep
from hsgeo.runtime.array_types import Array

log = get_logger(__name__)

# Both methods compute the full (sample, sample) kernel matrix.
_MAX_SAMPLES = 5000


@dataclass(frozen=True, kw_only=True)
class _RbfRegressionStep(RegressionStep):
    c: Annotated[float, Meta(gt=0, le=1e8, description="Penalty C on the errors.")] = 10.0
    gamma: Annotated[
        float, Meta(gt=0, le=1e3, description="RBF kernel coefficient times the number of bands.")
    ] = 0.3

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        from sklearn.metrics.pairwise import rbf_kernel

        if len(data.y) > _MAX_SAMPLES:
            log.info(t"Fitting support vector regression to {_MAX_SAMPLES:,} random samples.")
            data = data.select_samples(rng.permutation(len(data.y)) < _MAX_SAMPLES)
        band_scales = np.full(len(data.bands), np.sqrt(self.gamma / len(data.bands)))
        input_ops = Banded.fit_standardization(data.spectra), Banded.from_scale(band_scales)
        x = Chain(input_ops).transform_table(data.spectra)
        target_mean = data.y.mean()
        target_sd = data.y.std() or 1

        kernel_matrix = rbf_kernel(x.astype(float), gamma=1)
        weights, bias = self._solve_dual(kernel_matrix, (data.y - target_mean) / target_sd)
        support_indices = np.flatnonzero(weights) if weights.any() else np.arange(1)
        support_weights = weights[None, support_indices].astype(np.float32)
        kernel = Kernel(x[support_indices], support_weights, "gaussian")
        output_op = Banded.from_matrix([[target_sd]], target_mean + target_sd * bias)
        return StepResult.from_model_ops(*input_ops, kernel, output_op)

    def _solve_dual(self, kernel_matrix: Array, y: Array) -> tuple[Array, float]:
        """Return each sample's dual coefficient, and the bias."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Svr(_RbfRegressionStep):
    """Support vector regression (SVR) with an RBF kernel, on standardised bands and targets."""

    epsilon: Annotated[
        float, Meta(ge=0, le=10, description="Errors smaller than this are not penalised.")
    ] = 0.1

    def _solve_dual(self, kernel_matrix: Array, y: Array) -> tuple[Array, float]:
        from sklearn.svm import SVR

        estimator = SVR(kernel="precomputed", C=self.c, epsilon=self.epsilon).fit(kernel_matrix, y)
        weights = np.zeros(len(y))
        weights[estimator.support_] = estimator.dual_coef_[0]
        return weights, float(estimator.intercept_[0])


@dataclass(frozen=True, kw_only=True)
class Lssvr(_RbfRegressionStep):
    """Least-squares SVR (LSSVR) with an RBF kernel, on standardised bands and targets."""

    def _solve_dual(self, kernel_matrix: Array, y: Array) -> tuple[Array, float]:
        regularized = kernel_matrix + np.eye(len(y)) / self.c
        y_solution, ones_solution = np.linalg.solve(regularized, np.c_[y, np.ones(len(y))]).T
        bias = y_solution.sum() / ones_solution.sum()
        return y_solution - bias * ones_solution, float(bias)
