"""Regression models that are linear in the bands, or simple curves of one band."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from hsgeo.core.figures import Figure, SearchScore, Series, build_band_figure
from hsgeo.errors import RecipeError
from hsgeo.ops import Banded, Branches, Chain, Op, Pointwise
from hsgeo.recipe.steps.base import REGRESSION_ONLY, Step, StepResult, StepRole, TrainingData
from hsgeo.runtime.array_types import Array
from hsgeo.stats import pls
from hsgeo.stats.correlation import compute_p_values, compute_pearson

CurveForm = Literal["best", "linear", "parabolic", "exponential", "logarithmic"]

_MIN_SAMPLES_PER_BAND = 5
_CURVE_FORMS: tuple[CurveForm, ...] = ("linear", "parabolic", "exponential", "logarithmic")

MaxComponents = Annotated[int, Meta(ge=1, le=100, description="Maximum number of PLS components.")]
FoldCount = Annotated[int, Meta(ge=2, le=100, description="Number of cross-validation folds.")]


@dataclass(frozen=True, kw_only=True)
class RegressionStep(Step):
    """A model of a continuous target."""

    role = StepRole.MODEL
    tasks = REGRESSION_ONLY


@dataclass(frozen=True, kw_only=True)
class Plsr(RegressionStep):
    """Partial least squares regression (PLSR) on mean-centred bands."""

    components: MaxComponents = 25
    choose: Annotated[
        bool, Meta(description="Select the number of components by cross-validation, or use all.")
    ] = True
    folds: FoldCount = 10

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        fold_ids = data.assign_inner_folds(self.folds, rng)
        model = pls.fit_regression(data.spectra, data.y, fold_ids, self.components, self.choose)
        max_components = len(model.errors)

        def build_figures() -> list[Figure]:
            series = (Series.from_arrays("error", np.arange(1, max_components + 1), model.errors),)
            curve = Figure("PLSR components", "Components", "Cross-validated RMSE", series)
            return [curve, _build_coefficient_figure(data, model.coefficients)]

        rmse = float(model.errors[model.components - 1])
        search = SearchScore(
            "", "grid", max_components, "RMSE", rmse, {"components": model.components}
        )
        return StepResult.from_model_ops(
            Banded.from_matrix([model.coefficients], model.intercept),
            figures=build_figures,
            searches=(search,),
            held_out=model.held_out_predictions,
        )


@dataclass(frozen=True, kw_only=True)
class Stepwise(RegressionStep):
    """Stepwise multiple linear regression, which adds and removes bands by partial F tests.

    The model has at least one band, and at most one band per five samples.
    """

    p_enter: Annotated[
        float, Meta(gt=0, le=1, description="A band is added below this p-value.")
    ] = 0.05
    p_remove: Annotated[
        float, Meta(gt=0, le=1, description="A band is removed above this p-value.")
    ] = 0.1
    most: Annotated[int, Meta(ge=1, le=200, description="Maximum number of bands.")] = 30

    def __post_init__(self) -> None:
        if self.p_enter > self.p_remove:
            raise RecipeError(
                t"p_enter ({self.p_enter:g}) must not exceed p_remove ({self.p_remove:g})."
            )

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        x = data.spectra - data.spectra.mean(axis=0, dtype=float)
        y = data.y - data.y.mean()
        band_indices = self._select_bands(x, y)
        coefficients = np.zeros(len(data.bands))
        coefficients[band_indices] = np.linalg.lstsq(x[:, band_indices], y)[0]
        op = Banded.from_matrix([coefficients], np.mean(data.y - data.spectra @ coefficients))
        return StepResult.from_model_ops(
            op, figures=lambda: [_build_coefficient_figure(data, coefficients)]
        )

    def _select_bands(self, x: Array, y: Array) -> list[int]:
        """Return the indices of the selected columns of `x`. Both `x` and `y` are centered."""
        max_bands = min(self.most, len(y) // _MIN_SAMPLES_PER_BAND)
        selected: list[int] = []
        for _ in range(4 * self.most):
            correlations = _compute_partial_correlations(x, y, selected, x)
            best_index = int(correlations.argmax())
            entry_p_value = compute_p_values(correlations[best_index], len(y) - len(selected))
            if selected and not (entry_p_value < self.p_enter and len(selected) < max_bands):
                break
            selected.append(best_index)
            if len(selected) == 1:
                continue
            contributions = [
                _compute_partial_correlations(x, y, list(set(selected) - {band}), x[:, [band]])[0]
                for band in selected
            ]
            if compute_p_values(min(contributions), len(y) - len(selected) + 1) > self.p_remove:
                del selected[int(np.argmin(contributions))]
        return selected


@dataclass(frozen=True, kw_only=True)
class SingleBand(RegressionStep):
    """Univariate regression on the band that is most correlated with the target."""

    form: Annotated[
        CurveForm, Meta(description="Functional form; best selects the lowest training RMSE.")
    ] = "best"

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        band_index = int(np.abs(compute_pearson(data.spectra, data.y)).argmax())
        x = data.spectra[:, [band_index]]
        forms = _CURVE_FORMS if self.form == "best" else (self.form,)
        curves = {
            form: _fit_curve(form, x, data.y) for form in forms if _can_fit_curve(form, x, data.y)
        }
        if not curves:
            raise RecipeError(t'form = "{self.form}" requires values above 0. Choose another form.')
        errors = {
            form: float(np.sqrt(np.mean((Chain(ops).transform_table(x)[:, 0] - data.y) ** 2)))
            for form, ops in curves.items()
        }
        best_form = min(errors, key=errors.__getitem__)
        search = SearchScore(
            "",
            "grid",
            len(curves),
            "RMSE",
            errors[best_form],
            {"form": best_form, "band at": float(data.bands.axis[band_index])},
        )
        selection = Banded.from_selection(np.array([band_index]), len(data.bands))
        return StepResult.from_model_ops(selection, *curves[best_form], searches=(search,))


def _can_fit_curve(form: CurveForm, x: Array, y: Array) -> bool:
    """Return whether the values whose logarithm `form` takes are positive."""
    return not (
        (form == "logarithmic" and x.min() <= 0) or (form == "exponential" and y.min() <= 0)
    )


def _fit_curve(form: CurveForm, x: Array, y: Array) -> list[Op]:
    """Return the ops of the least-squares curve of `y` on the single column of `x`."""
    ops: list[Op] = []
    if form == "logarithmic":
        ops.append(Pointwise(1, "log", float(x.min()) / 100))
    ops.append(Banded.fit_standardization(Chain(ops).transform_table(x)))
    if form == "parabolic":
        ops.append(Branches(((Pointwise(1, "clip"),), (Pointwise(1, "square"),))))
    design_matrix = np.c_[Chain(ops).transform_table(x), np.ones(len(y))]
    response = np.log(y) if form == "exponential" else y
    *coefficients, intercept = np.linalg.lstsq(design_matrix, response)[0]
    ops.append(Banded.from_matrix([coefficients], intercept))
    if form == "exponential":
        ops.append(Pointwise(1, "exp", high=80))
    return ops


def _compute_partial_correlations(
    x: Array, y: Array, control_indices: list[int], candidates: Array
) -> Array:
    """Return the absolute correlation of `candidates` with `y`, controlling for columns of `x`."""
    basis = np.linalg.qr(x[:, control_indices])[0]
    residuals = candidates - basis @ (basis.T @ candidates)
    independent_mask = np.linalg.norm(residuals, axis=0) > 1e-6 * np.linalg.norm(candidates, axis=0)
    return np.abs(compute_pearson(residuals, y - basis @ (basis.T @ y))) * independent_mask


def _build_coefficient_figure(data: TrainingData, coefficients: Array) -> Figure:
    nonzero = np.flatnonzero(coefficients)
    return build_band_figure(
        "Regression coefficients",
        "Coefficient",
        data.bands.select_bands(nonzero),
        coefficients[nonzero],
    )
