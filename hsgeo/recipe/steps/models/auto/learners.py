"""The base classifiers of the `auto` ensemble. Each outputs class scores for a softmax."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hsgeo.language import mark_label
from hsgeo.ops import Banded, Chain, Kernel, Op, Pointwise
from hsgeo.recipe.steps.base import StepResult, TrainingData
from hsgeo.recipe.steps.models.auto.views import (
    build_local_polynomial_filter,
    fit_principal_components,
)
from hsgeo.recipe.steps.models.forest import RandomForest
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.stats.ridge import KernelRidge

Ops = tuple[Op, ...]

_KERNEL_FEATURE_COUNT = 32
_KERNEL_WHITENING = 0.4
_DISCRIMINANT_SCALE = 0.7  # relative to the principal components
_KERNEL_PENALTIES = (0.003, 0.05, 0.5)
_LDA_SHRINKAGES = (0.0003, 0.01, 0.1)
_FOREST = RandomForest(trees=32, depth=14)
_FOREST_FEATURES_PER_TYPE = 16  # broad bands, and principal components


@dataclass(frozen=True)
class Learner:
    """A model `family` on spectra smoothed to about `node_count` values, or on all bands if 0."""

    family: Literal["LDA", "kernel classifier", "random forest"]
    node_count: int

    @property
    def name(self) -> str:
        return mark_label(f"{self.family} on denoised spectra") if self.node_count else self.family

    def fit(self, data: TrainingData, center_count: int, rng: np.random.Generator) -> list[Ops]:
        """Return one op chain per regularization strength. `center_count` applies to kernels."""
        denoising: Ops = ()
        if self.node_count:
            denoising = (build_local_polynomial_filter(data.bands, self.node_count),)
        data = replace(data, spectra=Chain(denoising).transform_table(data.spectra), workers=1)
        match self.family:
            case "kernel classifier":
                center_indices = draw_balanced_sample(data.y, center_count, rng)
                chains = _fit_kernel_classifiers(data, center_indices)
            case "random forest":
                chains = [_fit_forest(data, rng)]
            case "LDA":
                chains = _fit_linear_discriminants(data)
        return [(*denoising, *ops) for ops in chains]


@dataclass(frozen=True, eq=False)
class _ClassStatistics:
    """The class means and pooled within-class covariance of the standardized bands."""

    standardization: Banded
    means: Array
    covariance: Array

    @classmethod
    def from_data(cls, data: TrainingData) -> _ClassStatistics:
        standardization = Banded.fit_standardization(data.spectra)
        x = Chain([standardization]).transform_table(data.spectra).astype(float)
        class_masks = data.y == np.arange(len(data.names))[:, None]
        means = class_masks @ x / np.maximum(class_masks.sum(axis=1, keepdims=True), 1)
        x -= means[data.y]
        return cls(standardization, means, x.T @ x / len(x))

    def shrink_covariance(self, shrinkage: float) -> Array:
        """Return the covariance with `shrinkage` times the mean variance added to its diagonal."""
        mean_variance = max(self.covariance.diagonal().mean(), 1e-6)
        return self.covariance + shrinkage * (np.eye(len(self.covariance)) * mean_variance)


def draw_balanced_sample(y: Indices, max_count: int, rng: np.random.Generator) -> Indices:
    """Draw up to `max_count` sample indices, over-representing small classes and omitting none."""
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    class_sizes = np.bincount(y)
    class_starts = np.cumsum(class_sizes) - class_sizes
    ranks_in_class = np.arange(len(y)) - class_starts[y[order]]
    sort_keys = ranks_in_class / np.sqrt(class_sizes[y[order]])
    return np.sort(order[np.argsort(sort_keys, kind="stable")[:max_count]])


def _fit_linear_discriminants(data: TrainingData) -> list[Ops]:
    statistics = _ClassStatistics.from_data(data)
    log_priors = np.log(np.bincount(data.y, minlength=len(statistics.means)) + 1e-30)
    chains: list[Ops] = []
    for shrinkage in _LDA_SHRINKAGES:
        weights = np.linalg.solve(statistics.shrink_covariance(shrinkage), statistics.means.T).T
        intercepts = log_priors - np.sum(weights * statistics.means, axis=1) / 2
        chains.append((statistics.standardization, Banded.from_matrix(weights, intercepts)))
    return chains


def _fit_kernel_features(data: TrainingData) -> Banded:
    """Return the op that outputs principal components and Fisher discriminant scores."""
    statistics = _ClassStatistics.from_data(data)
    eigenvalues, eigenvectors = np.linalg.eigh(statistics.shrink_covariance(_LDA_SHRINKAGES[1]))
    whitening = eigenvectors / np.sqrt(eigenvalues)
    direction_count = max(1, min(len(statistics.means) - 1, _KERNEL_FEATURE_COUNT // 2))
    _, _, directions = np.linalg.svd(statistics.means @ whitening, full_matrices=False)
    fisher = statistics.standardization.compose_with(
        Banded.from_matrix(directions[:direction_count] @ whitening.T)
    )
    total_sd = np.sqrt(Chain([fisher]).transform_table(data.spectra).var(axis=0).sum()) or 1
    fisher = fisher.compose_with(
        Banded.from_scale(np.full(fisher.n_out, _DISCRIMINANT_SCALE / total_sd))
    )
    pca = fit_principal_components(
        data.spectra, _KERNEL_FEATURE_COUNT - direction_count, _KERNEL_WHITENING
    )
    return _stack_outputs(pca, fisher)


def _stack_outputs(first: Banded, second: Banded) -> Banded:
    matrix = np.r_[first.matrix.toarray(), second.matrix.toarray()]
    return Banded.from_matrix(matrix, np.r_[first.bias, second.bias])


def _fit_kernel_classifiers(data: TrainingData, center_indices: Indices) -> list[Ops]:
    projection = _fit_kernel_features(data)
    features = Chain([projection]).transform_table(data.spectra)
    centers = features[center_indices]
    ridge = KernelRidge(features, centers)
    one_hot = np.eye(len(data.names), dtype=bool)[data.y]
    chains: list[Ops] = []
    for penalty in _KERNEL_PENALTIES:
        weights, intercepts = ridge.fit_coefficients(
            ridge.compute_hinge_targets(one_hot, penalty), penalty
        )
        kernel = Kernel(centers, weights.astype(np.float32), "multiquadric")
        chains.append((projection, kernel, Banded.from_scale(np.ones(len(intercepts)), intercepts)))
    return chains


def _fit_forest(data: TrainingData, rng: np.random.Generator) -> Ops:
    broad_bands = Banded.build_averaging(data.spectra.shape[1], _FOREST_FEATURES_PER_TYPE)
    input_op = _stack_outputs(
        broad_bands, fit_principal_components(data.spectra, _FOREST_FEATURES_PER_TYPE, 0)
    )
    forest = _FOREST.fit(data.apply_step(StepResult.from_model_ops(input_op)), rng)
    return (input_op, *forest.ops, Pointwise(len(data.names), "log", 1e-3))
