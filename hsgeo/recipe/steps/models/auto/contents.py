"""The default regressor: an ensemble of ridge models, weighted by their cross-validated errors.

Members differ in their preprocessing, in being linear or kernel models, and in whether they fit
the target, its square root or its logarithm. Each member's penalty and kernel width minimize the
exact leave-one-group-out error.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hsgeo.core.figures import SearchScore
from hsgeo.language import mark_label
from hsgeo.ops import Banded, Branches, Chain, Kernel, Op, Pointwise, Snv
from hsgeo.recipe.steps.base import SpectralQuantity, StepResult, TrainingData
from hsgeo.recipe.steps.models.auto.views import (
    build_local_polynomial_filter,
    fit_principal_components,
)
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.stats.ridge import KernelRidge, Ridge

_FILTER_NODE_COUNT = 250
_MAX_SAMPLES = 20_000
_KERNEL_WIDTHS = (2**0.5, 4.0)
_KERNEL_PENALTIES = np.geomspace(1e-5, 3, 12)
_LINEAR_PENALTIES_PER_FEATURE = np.geomspace(1e-7, 30, 18)
# A member's weight is its relative squared error to the negative of this power.
_WEIGHT_EXPONENT = 4
_MIN_RELATIVE_WEIGHT = 0.08


@dataclass(frozen=True)
class _MemberSpec:
    """A member's preprocessing. A `whitening` of None makes the member linear."""

    name: str
    uses_log: bool = True
    derivative_order: int | None = 0
    uses_snv: bool = False
    whitening: float | None = None


@dataclass(frozen=True)
class _EnsembleSpec:
    members: tuple[_MemberSpec, ...]
    max_components: int
    max_centers: int


_MEMBER_SPECS = (
    _MemberSpec(mark_label("ridge"), derivative_order=None),
    _MemberSpec(mark_label("ridge on first derivative"), derivative_order=1),
    _MemberSpec(mark_label("kernel ridge"), whitening=0.8),
    _MemberSpec(mark_label("kernel ridge on reflectance"), uses_log=False, whitening=0.5),
    _MemberSpec(
        mark_label("kernel ridge on SNV of first derivative"),
        derivative_order=1,
        uses_snv=True,
        whitening=0.8,
    ),
    _MemberSpec(mark_label("kernel ridge on second derivative"), derivative_order=2, whitening=0.0),
    _MemberSpec(mark_label("kernel ridge on first derivative"), derivative_order=1, whitening=0.5),
    _MemberSpec(mark_label("kernel ridge on SNV"), uses_snv=True, whitening=0.8),
)
# An image model is applied to millions of pixels, a laboratory model only to a table.
_IMAGE_ENSEMBLE = _EnsembleSpec(_MEMBER_SPECS[:5], max_components=32, max_centers=384)
_LABORATORY_ENSEMBLE = _EnsembleSpec(_MEMBER_SPECS, max_components=48, max_centers=1024)


@dataclass(frozen=True, eq=False)
class _Member:
    """Ops that predict each transform of the target, and their cross-validated predictions."""

    spec: _MemberSpec
    ops: tuple[Op, ...]
    predictions: Array


@dataclass(frozen=True, eq=False)
class _RidgeSolution:
    """Coefficients and cross-validated predictions, with the mean log MSE over the targets."""

    weights: Array
    intercepts: Array
    predictions: Array
    error: float


class _TargetTransforms:
    """A target, its square root and its logarithm, measured from 0 or its minimum if negative."""

    def __init__(self, y: Array) -> None:
        self._origin = min(float(y.min()), 0.0)
        self._scale = float(np.ptp(np.r_[y, self._origin])) or 1.0
        scaled = (y - self._origin) / self._scale
        self._log_offset = 0.1 * float(np.median(scaled)) + 1e-3
        self.values = np.c_[scaled, np.sqrt(scaled), np.log(scaled + self._log_offset)]

    def build_inverse_ops(self) -> tuple[Op, ...]:
        """Return ops that invert the three transforms. The exponential is capped near the data."""
        selections = [Banded.from_selection(np.array([index]), 3) for index in range(3)]
        inverses = (
            Pointwise(1, "clip"),
            Pointwise(1, "square", low=0),
            Pointwise(1, "exp", high=0.5),
        )
        offsets = self._origin - self._scale * np.array([0, 0, self._log_offset])
        rescaling = Banded.from_scale(np.full(3, self._scale), offsets)
        return Branches(tuple(zip(selections, inverses, strict=True))), rescaling


def fit_regressor(data: TrainingData, rng: np.random.Generator) -> StepResult:
    """Fit the ensemble for one target."""
    sample_mask = rng.permutation(len(data.y)) < _MAX_SAMPLES
    data = data.select_samples(sample_mask)
    spec = _LABORATORY_ENSEMBLE if data.is_laboratory else _IMAGE_ENSEMBLE
    center_indices = rng.permutation(len(data.y))[: spec.max_centers]
    transforms = _TargetTransforms(data.y)
    log_ops = _build_log_ops(data)
    fit_member = partial(
        _fit_member, data, log_ops, transforms.values, center_indices, spec.max_components
    )
    with parallel.limit_library_threads():
        members = parallel.map_items(fit_member, spec.members, data.workers)

    inverse_ops = transforms.build_inverse_ops()
    # (member, transform, sample), in the target's unit
    predictions = np.array(
        [Chain(inverse_ops).transform_table(member.predictions).T for member in members]
    )
    weights = _compute_weights(predictions, data.y)
    weights_by_member = {
        member: row for member, row in zip(members, weights, strict=True) if row.any()
    }
    branches = _build_branches(weights_by_member, log_ops, inverse_ops)
    clipping = Pointwise(1, "clip", low=0) if data.y.min() >= 0 else Pointwise(1, "clip")

    ensemble_predictions = np.tensordot(weights, predictions, 2).clip(clipping.low)
    rmse = float(np.sqrt(np.mean((ensemble_predictions - data.y) ** 2)))
    named_weights = {
        member.spec.name: round(float(row.sum()), 2) for member, row in weights_by_member.items()
    }
    return StepResult.from_model_ops(
        branches,
        Banded.from_matrix(np.ones((1, branches.n_out))),
        clipping,
        searches=(SearchScore("", "grid", weights.size, "RMSE", rmse, {**named_weights}),),
        held_out=ensemble_predictions if sample_mask.all() else None,
    )


def _compute_weights(predictions: Array, y: Array) -> Array:
    """Return ``(member, transform)`` weights that sum to 1, with small ones set to 0."""
    errors = np.mean((predictions - y) ** 2, axis=2) + 1e-30
    weights = (errors / errors.min()) ** -_WEIGHT_EXPONENT
    weights[weights < _MIN_RELATIVE_WEIGHT] = 0
    return weights / weights.sum()


def _build_branches(
    weights_by_member: dict[_Member, Array], log_ops: tuple[Op, ...], inverse_ops: tuple[Op, ...]
) -> Branches:
    """Return the op that outputs each member's weighted prediction. `log_ops` run only once."""
    log_branches: list[tuple[Op, ...]] = []
    branches: list[tuple[Op, ...]] = []
    for member, weights in weights_by_member.items():
        destination = log_branches if member.spec.uses_log else branches
        destination.append((*member.ops, *inverse_ops, Banded.from_matrix([weights])))
    if log_branches:
        branches.insert(0, (*log_ops, Branches(tuple(log_branches))))
    return Branches(tuple(branches))


def _build_log_ops(data: TrainingData) -> tuple[Op, ...]:
    """Return the log transform, for reflectance only: concentrations are linear in absorbance."""
    if data.quantity is not SpectralQuantity.REFLECTANCE or np.mean(data.spectra <= 0) > 0.1:
        return ()
    min_reflectance = (2e-4 if data.is_laboratory else 0.02) * float(data.spectra.mean())
    return (Pointwise(len(data.bands), "log", max(min_reflectance, 1e-12)),)


def _fit_member(
    data: TrainingData,
    log_ops: tuple[Op, ...],
    targets: Array,
    center_indices: Indices,
    max_components: int,
    spec: _MemberSpec,
) -> _Member:
    ops: list[Op] = []
    if spec.derivative_order is not None:
        ops.append(
            build_local_polynomial_filter(data.bands, _FILTER_NODE_COUNT, spec.derivative_order)
        )
    if spec.uses_snv:
        ops.append(Snv(ops[-1].n_out))
    spectra = Chain([*log_ops, *ops] if spec.uses_log else ops).transform_table(data.spectra)
    if spec.whitening is None:
        projection = Banded.fit_standardization(spectra)
    else:
        projection = fit_principal_components(spectra, max_components, spec.whitening)
    ops.append(projection)
    features = Chain([projection]).transform_table(spectra)
    feature_count = features.shape[1]

    if spec.whitening is None:
        penalties = _LINEAR_PENALTIES_PER_FEATURE * feature_count
        solution = _tune_penalty(Ridge(features), targets, data.group_ids, penalties)
        ops.append(Banded.from_matrix(solution.weights, solution.intercepts))
        return _Member(spec, tuple(ops), solution.predictions)

    centers = features[center_indices]
    solutions = {}
    for width in _KERNEL_WIDTHS:
        ridge = KernelRidge(features / width, centers / width)
        solutions[width] = _tune_penalty(ridge, targets, data.group_ids, _KERNEL_PENALTIES)
    width, solution = min(solutions.items(), key=lambda item: item[1].error)
    ops += [
        Banded.from_scale(np.full(feature_count, 1 / width)),
        Kernel(centers / np.float32(width), solution.weights.astype(np.float32), "multiquadric"),
        Banded.from_scale(np.ones(3), solution.intercepts),
    ]
    return _Member(spec, tuple(ops), solution.predictions)


def _tune_penalty(
    ridge: Ridge | KernelRidge, targets: Array, group_ids: Indices, penalties: Array
) -> _RidgeSolution:
    """Solve `ridge` for each column of `targets`, at its best leave-one-group-out penalty."""
    residuals = ridge.compute_held_out_residuals(targets, group_ids, penalties)
    best_indices = np.mean(residuals**2, axis=1).argmin(axis=0)
    residuals = residuals[best_indices, :, np.arange(len(best_indices))].T
    error = float(np.mean(np.log(np.mean(residuals**2, axis=0) + 1e-30)))
    weights, intercepts = ridge.fit_coefficients(targets, penalties[best_indices])
    return _RidgeSolution(weights, intercepts, predictions=targets - residuals, error=error)
