"""The default classifier: an ensemble and a spatial smoothing, both selected in inner folds."""

from dataclasses import dataclass

import numpy as np

from hsgeo.core.figures import Figure, SearchScore, Series
from hsgeo.language import mark_label
from hsgeo.ops import Banded, Branches, Chain, Softmax
from hsgeo.recipe.steps.base import StepResult, TrainingData
from hsgeo.recipe.steps.models.auto.atmosphere import add_atmospheric_errors, select_error_strength
from hsgeo.recipe.steps.models.auto.learners import Learner, Ops, draw_balanced_sample
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices

# Each learner's op chains, one per regularization strength.
type _FittedLearners = dict[Learner, list[Ops]]

_SMOOTHING_SIGMAS = (0.0, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0)
_FOLD_COUNT = 3
_MAX_SELECTION_SAMPLES = 6000
_MAX_TRAINING_SAMPLES = 24_000
_SELECTION_CENTER_COUNT = 640
_FINAL_CENTER_COUNT = 1536
# Mapping time grows with the kernel's centres, and well separated classes need few of them.
_COMPACT_CENTER_COUNT = 192
_MAX_COMPACT_ACCURACY_LOSS = 0.002
_MIN_COMPACT_AGREEMENT = 0.99
_INVERSE_TEMPERATURES = np.geomspace(0.03, 30, 25)
_ENSEMBLE_SIZE = 5
# Denoising averages this many bands per output, and applies only if enough outputs remain.
_BANDS_PER_NODE = 4
_MIN_NODE_COUNT = 8


@dataclass(frozen=True, eq=False)
class _Candidate:
    """One op chain of a learner, its softmax calibration and its out-of-fold probabilities."""

    learner: Learner
    chain_index: int
    inverse_temperature: float
    probabilities: Array


def fit_classifier(
    data: TrainingData, rng: np.random.Generator, smoothing: float | None
) -> StepResult:
    """Fit the ensemble. A `smoothing` of None is selected too, if the samples are from a scene."""
    data = data.select_samples(draw_balanced_sample(data.y, _MAX_TRAINING_SAMPLES, rng))
    subset = data.select_samples(draw_balanced_sample(data.y, _MAX_SELECTION_SAMPLES, rng))
    fold_ids = subset.assign_inner_folds(_FOLD_COUNT, rng)
    seed = int(rng.integers(2**31))

    # Only the spectra that learners are fitted to are disturbed, never those that score them.
    strength = select_error_strength(subset, seed)
    disturbed = add_atmospheric_errors(subset, strength, seed)
    learners = _list_learners(data)
    fold_fits = _fit_folds(learners, disturbed, fold_ids, _SELECTION_CENTER_COUNT, seed)
    candidates = [
        candidate
        for learner in learners
        for candidate in _calibrate_candidates(learner, fold_fits, subset, fold_ids)
    ]
    weights = _select_ensemble(candidates, subset.y)
    probabilities = np.sum(
        [weight * member.probabilities for member, weight in weights.items()], axis=0
    )

    accuracies = [np.mean(probabilities.argmax(axis=1) == subset.y)]
    sigma = smoothing or 0.0
    if smoothing is None and subset.neighborhood:
        fold_ensembles = [_build_ensemble_ops(weights, fits) for fits in fold_fits]
        correct_mask = _evaluate_sigmas(subset, fold_ids, fold_ensembles, probabilities)
        accuracies = correct_mask.mean(axis=1).tolist()
        sigma = _select_sigma(correct_mask, subset.group_ids)

    named_weights = {member.learner.name: round(weight, 2) for member, weight in weights.items()}
    if strength:
        named_weights["atmospheric errors"] = strength
    search = SearchScore(
        "",
        "grid",
        len(candidates),
        "accuracy",
        float(max(accuracies)),
        {**named_weights, "smoothing": sigma},
    )
    selected_learners = [member.learner for member in weights]
    center_count = _FINAL_CENTER_COUNT
    has_kernel = any(learner.family == "kernel classifier" for learner in selected_learners)
    if has_kernel and len(subset.y) > _SELECTION_CENTER_COUNT:
        fold_fits = _fit_folds(selected_learners, disturbed, fold_ids, _COMPACT_CENTER_COUNT, seed)
        compact_ensembles = [_build_ensemble_ops(weights, fits) for fits in fold_fits]
        compact_classes = _predict_out_of_fold(compact_ensembles, subset, fold_ids).argmax(axis=0)
        if _is_equivalent(compact_classes, probabilities.argmax(axis=1), subset.y):
            center_count = _COMPACT_CENTER_COUNT
    final_data = add_atmospheric_errors(data, strength, seed)
    final_fits = _fit_learners(selected_learners, final_data, center_count, seed)
    return StepResult.from_model_ops(
        *_build_ensemble_ops(weights, final_fits),
        smoothing=sigma,
        searches=(search,),
        figures=lambda: _build_smoothing_figures(accuracies, sigma),
    )


def _list_learners(data: TrainingData) -> list[Learner]:
    node_count = len(data.bands) // _BANDS_PER_NODE
    can_denoise = node_count >= _MIN_NODE_COUNT and data.bands.wavelength_nm is not None
    node_counts = (0, node_count) if can_denoise else (0,)
    return [
        Learner(family, count)
        for family in ("kernel classifier", "random forest", "LDA")
        for count in node_counts
    ]


def _fit_learners(
    learners: list[Learner], data: TrainingData, center_count: int, seed: int
) -> _FittedLearners:
    def fit_learner(learner: Learner) -> list[Ops]:
        return learner.fit(data, center_count, np.random.default_rng(seed))

    with parallel.limit_library_threads():
        chains = parallel.map_items(fit_learner, learners, data.workers)
    return dict(zip(learners, chains, strict=True))


def _fit_folds(
    learners: list[Learner], data: TrainingData, fold_ids: Indices, center_count: int, seed: int
) -> list[_FittedLearners]:
    return [
        _fit_learners(learners, data.select_samples(fold_ids != fold), center_count, seed)
        for fold in range(fold_ids.max() + 1)
    ]


def _predict_out_of_fold(fold_chains: list[Ops], data: TrainingData, fold_ids: Indices) -> Array:
    """Return each sample's scores from its fold's chain, as ``(class, sample)``."""
    scores = np.empty((len(data.names), len(data.y)), np.float32)
    for fold, ops in enumerate(fold_chains):
        test_mask = fold_ids == fold
        scores[:, test_mask] = Chain(ops).transform_table(data.spectra[test_mask]).T
    return scores


def _is_equivalent(compact_classes: Indices, full_classes: Indices, y: Indices) -> bool:
    accuracy_loss = np.mean(full_classes == y) - np.mean(compact_classes == y)
    agreement = np.mean(compact_classes == full_classes)
    return bool(accuracy_loss <= _MAX_COMPACT_ACCURACY_LOSS and agreement >= _MIN_COMPACT_AGREEMENT)


def _calibrate_candidates(
    learner: Learner, fold_fits: list[_FittedLearners], data: TrainingData, fold_ids: Indices
) -> list[_Candidate]:
    """Apply temperature scaling to the out-of-fold scores of each of `learner`'s op chains."""
    softmax = Softmax(len(data.names))
    candidates = []
    for chain_index in range(len(fold_fits[0][learner])):
        fold_chains = [fits[learner][chain_index] for fits in fold_fits]
        scores = _predict_out_of_fold(fold_chains, data, fold_ids)
        calibrations = [softmax(scores * np.float32(factor)).T for factor in _INVERSE_TEMPERATURES]
        best_index = _find_min_brier_index(calibrations, data.y)
        factor = _INVERSE_TEMPERATURES[best_index]
        candidates.append(_Candidate(learner, chain_index, factor, calibrations[best_index]))
    return candidates


def _select_ensemble(candidates: list[_Candidate], y: Indices) -> dict[_Candidate, float]:
    """Weight each family's best candidate by Caruana's greedy selection with replacement."""
    worst_first = sorted(
        candidates, key=lambda candidate: -_compute_brier_loss(candidate.probabilities, y)
    )
    best_by_family = {candidate.learner.family: candidate for candidate in worst_first}
    pool = list(best_by_family.values())
    members: list[_Candidate] = []
    for _ in range(_ENSEMBLE_SIZE):
        extended_ensembles = [
            np.mean([member.probabilities for member in (*members, candidate)], axis=0)
            for candidate in pool
        ]
        members.append(pool[_find_min_brier_index(extended_ensembles, y)])
    return {member: members.count(member) / _ENSEMBLE_SIZE for member in members}


def _build_ensemble_ops(weights: dict[_Candidate, float], fits: _FittedLearners) -> Ops:
    class_count = next(iter(weights)).probabilities.shape[1]
    branches = tuple(
        (
            *fits[member.learner][member.chain_index],
            Banded.from_scale(np.full(class_count, member.inverse_temperature)),
            Softmax(class_count),
        )
        for member in weights
    )
    weighted_sum = Banded.from_matrix(np.kron([list(weights.values())], np.eye(class_count)))
    return Branches(branches), weighted_sum


def _evaluate_sigmas(
    data: TrainingData, fold_ids: Indices, fold_ensembles: list[Ops], probabilities: Array
) -> Array:
    """Return whether each out-of-fold class is correct after smoothing, as ``(sigma, sample)``."""
    neighborhood = data.neighborhood
    assert neighborhood
    correct_mask = np.empty((len(_SMOOTHING_SIGMAS), len(data.y)), bool)

    def evaluate_fold(fold: int) -> None:
        test_mask = fold_ids == fold
        test_neighborhood = neighborhood.select_samples(test_mask)
        pixel_probabilities = test_neighborhood.classify_pixels(fold_ensembles[fold])
        # A fold's model is overconfident at its training pixels, so use out-of-fold values there.
        pixel_probabilities[neighborhood.center_indices] = probabilities
        for index, sigma in enumerate(_SMOOTHING_SIGMAS):
            smoothed = test_neighborhood.smooth_probabilities(
                probabilities[test_mask], pixel_probabilities, sigma
            )
            correct_mask[index, test_mask] = smoothed.argmax(axis=1) == data.y[test_mask]

    parallel.map_items(evaluate_fold, range(len(fold_ensembles)), data.workers)
    return correct_mask


def _select_sigma(correct_mask: Array, group_ids: Indices) -> float:
    """Return the largest sigma within one standard error of the most accurate one.

    The folds' models are weaker than the final one, so they understate the gain of smoothing. If
    the most accurate sigma does not beat 0 by over two standard errors, return 0.
    """
    best_index = int(correct_mask.sum(axis=1).argmax())
    losses = correct_mask[best_index].astype(int) - correct_mask
    deficits = losses.sum(axis=1)
    if deficits[0] <= 2 * np.linalg.norm(losses[0]):  # McNemar's test
        return 0.0
    # The pixels of a group change class together. Identical results have an error of 0, so that
    # they add no smoothing.
    standard_errors = [np.linalg.norm(np.bincount(group_ids, row)) for row in losses]
    return _SMOOTHING_SIGMAS[max([best_index, *np.flatnonzero(deficits < standard_errors)])]


def _build_smoothing_figures(accuracies: list[float], sigma: float) -> list[Figure]:
    """Chart the accuracy of each sigma, if more than one was evaluated."""
    if len(accuracies) == 1:
        return []
    series = (Series.from_arrays("accuracy", _SMOOTHING_SIGMAS, accuracies),)
    note = mark_label(f"The selected sigma is {sigma:g}.")
    return [Figure("Smoothing", "Sigma (pixels)", "Accuracy in inner folds", series, note=note)]


def _find_min_brier_index(alternatives: list[Array], y: Indices) -> int:
    losses = [_compute_brier_loss(probabilities, y) for probabilities in alternatives]
    return int(np.argmin(losses))


def _compute_brier_loss(probabilities: Array, y: Indices) -> float:
    """Return the Brier score summed over samples, without its constant term."""
    return float(np.square(probabilities).sum() - 2 * probabilities[np.arange(len(y)), y].sum())
