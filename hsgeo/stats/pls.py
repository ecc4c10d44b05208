"""Single-target partial least squares, fitted to many subsets of the samples at once.

Band selectors need thousands of cross-validations. All folds share two matrix products per
component, and held-out samples are predicted from the scores computed during the fit, so no
loadings are formed.
"""

from dataclasses import dataclass

import numpy as np

from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.runtime.jit import compile_kernel


@dataclass(frozen=True, eq=False)
class Paths:
    """Each subset's fit after 1, 2, ... components.

    `predictions` is ``(subset, component, sample)``, including samples outside the subset.
    """

    predictions: Array
    _centered: Array
    _duals: Array

    def compute_coefficients(self, subset: int, component_count: int) -> Array:
        """Return one coefficient per band for `subset`, using `component_count` components."""
        return self._duals[subset, :component_count].sum(axis=0) @ self._centered

    def get_held_out_predictions(self, fold_index: Indices) -> Array:
        """Return ``(component, sample)`` predictions, given that subset i excludes fold i."""
        return self.predictions[fold_index, :, np.arange(len(fold_index))].T


def fit_paths(spectra: Array, y: Array, subsets: Mask, component_count: int) -> Paths:
    """Fit to each row of `subsets`. Bands are centred and not scaled.

    >>> x = np.random.default_rng(0).random((9, 2))
    >>> paths = fit_paths(x, x @ [3, -1], np.ones((1, 9), bool), 2)
    >>> paths.compute_coefficients(0, 2).round(6).tolist()
    [3.0, -1.0]
    """
    centered = spectra - spectra.mean(axis=0, dtype=float)
    membership = subsets.astype(float)
    sample_count, band_count = centered.shape
    component_count = max(
        1, min(component_count, band_count, int(membership.sum(axis=1).min()) - 1)
    )
    residuals = y - (membership @ y / membership.sum(axis=1))[:, None]
    scores, duals, predictions = np.zeros((3, len(subsets), component_count, sample_count))
    gram = (
        centered @ centered.T
        if sample_count < min(band_count, 2 * len(subsets) * component_count)
        else None
    )
    score_weights = np.zeros((len(subsets), component_count))
    for component in range(component_count):
        dual = residuals * membership
        score = (dual @ centered) @ centered.T if gram is None else dual @ gram
        _add_component(component, score, dual, membership, scores, duals, score_weights, residuals)
        predictions[:, component] = y - residuals
    return Paths(predictions, centered, duals * score_weights[:, :, None])


def build_training_masks(fold_index: Indices) -> Mask:
    """Return ``(fold, sample)`` masks, each of which excludes one fold."""
    return fold_index != np.arange(fold_index.max() + 1)[:, None]


def compute_rmse_by_components(paths: Paths, y: Array, fold_index: Indices) -> Array:
    """Return the cross-validated RMSE for each component count."""
    return np.sqrt(np.mean((paths.get_held_out_predictions(fold_index) - y) ** 2, axis=1))


def compute_min_rmse(spectra: Array, y: Array, fold_index: Indices, max_components: int) -> float:
    """Return the minimum cross-validated RMSE over 1 to `max_components` components."""
    paths = fit_paths(spectra, y, build_training_masks(fold_index), max_components)
    return float(compute_rmse_by_components(paths, y, fold_index).min())


@dataclass(frozen=True, eq=False)
class Regression:
    """A fit to all samples, with the cross-validated `errors` that selected `components`."""

    coefficients: Array
    intercept: float
    components: int
    errors: Array
    held_out_predictions: Array


def fit_regression(
    spectra: Array, y: Array, fold_index: Indices, max_components: int, choose: bool = True
) -> Regression:
    """Fit PLSR with the component count that minimizes the cross-validated RMSE.

    If `choose` is false, use as many components as `max_components` and the data allow.
    """
    subsets = np.r_[build_training_masks(fold_index), np.ones((1, len(y)), bool)]
    paths = fit_paths(spectra, y, subsets, max_components)
    errors = compute_rmse_by_components(paths, y, fold_index)
    components = int(errors.argmin()) + 1 if choose else len(errors)
    coefficients = paths.compute_coefficients(-1, components)
    intercept = y.mean() - spectra.mean(axis=0, dtype=float) @ coefficients
    held_out = paths.get_held_out_predictions(fold_index)[components - 1]
    return Regression(coefficients, float(intercept), components, errors, held_out)


@compile_kernel
def _add_component(
    component: int,
    new_scores: Array,
    new_duals: Array,
    memberships: Array,
    scores: Array,
    duals: Array,
    score_weights: Array,
    residuals: Array,
) -> None:
    """Make each subset's new score orthogonal to its earlier ones, and regress on it.

    A score is the samples' Gram matrix times its dual, so both get the same update.
    """
    for subset in range(len(memberships)):
        score, dual, membership = new_scores[subset], new_duals[subset], memberships[subset]
        score -= score @ membership / membership.sum()
        initial_energy = (score * membership) @ score
        if component:
            projections = scores[subset, :component] @ (score * membership)
            score -= projections @ scores[subset, :component]
            dual -= projections @ duals[subset, :component]
        energy = (score * membership) @ score
        if energy > 1e-20 * initial_energy:  # otherwise the rank is exhausted
            scores[subset, component], duals[subset, component] = (
                score / energy**0.5,
                dual / energy**0.5,
            )
            score_weights[subset, component] = (scores[subset, component] * membership) @ residuals[
                subset
            ]
            residuals[subset] -= score_weights[subset, component] * scores[subset, component]
