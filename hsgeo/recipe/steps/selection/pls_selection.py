"""Band selection for regression by correlation, PLS coefficients or successive projections."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from hsgeo.core.figures import Figure, SearchScore, Series, build_band_figure
from hsgeo.recipe.steps.base import REGRESSION_ONLY, Step, StepResult, StepRole, TrainingData
from hsgeo.recipe.steps.models.linear import FoldCount, MaxComponents
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.stats import pls
from hsgeo.stats.correlation import compute_p_values, compute_pearson, compute_spearman

_CARS_SAMPLE_FRACTION = 0.8
_SPA_START_COUNT = 24


@dataclass(frozen=True, kw_only=True)
class _SelectionStep(Step):
    role = StepRole.SELECTION
    tasks = REGRESSION_ONLY


@dataclass(frozen=True, kw_only=True)
class Correlation(_SelectionStep):
    """Select the bands that correlate significantly with the target, or their local extrema.

    If no band is significant, the most correlated band is selected.
    """

    method: Annotated[
        Literal["pearson", "spearman"], Meta(description="Correlation coefficient.")
    ] = "pearson"
    keep: Annotated[
        Literal["significant", "extremes"],
        Meta(description="All significant bands, or only the local extrema among them."),
    ] = "significant"
    p: Annotated[float, Meta(gt=0, le=1, description="Significance level.")] = 0.05
    most: Annotated[
        int, Meta(ge=0, description="Maximum number of bands, strongest first; 0 is unlimited.")
    ] = 0

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        correlate = compute_pearson if self.method == "pearson" else compute_spearman
        correlations = correlate(data.spectra, data.y)
        magnitudes = np.abs(correlations)
        keep_mask = compute_p_values(correlations, len(data.y)) <= self.p
        if self.keep == "extremes":
            for segment in data.bands.get_segment_slices():
                values = magnitudes[segment]
                padded = np.pad(values, 1)
                keep_mask[segment] &= (values > padded[:-2]) & (values >= padded[2:])
        keep_mask[magnitudes.argmax()] = True
        ranking = np.argsort(-magnitudes, kind="stable")
        band_indices = np.sort(ranking[keep_mask[ranking]][: self.most or None])
        return StepResult.from_band_indices(
            band_indices, data.bands, figures=lambda: [build_selection_figure(data, band_indices)]
        )


@dataclass(frozen=True, eq=False)
class _SelectionPath:
    """The band subset of each iteration of a selection method, and its cross-validated RMSE."""

    subsets: list[Indices] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    tolerance: float = 0.0

    @property
    def best_subset(self) -> Indices:
        """The smallest subset whose error is within the relative `tolerance` of the minimum."""
        max_error = min(self.errors) * (1 + self.tolerance)
        iterations = zip(self.subsets, self.errors, strict=True)
        return min((subset for subset, error in iterations if error <= max_error), key=len)

    def add_subset(self, band_indices: Indices, error: float) -> None:
        self.subsets.append(band_indices)
        self.errors.append(float(error))

    def build_result(
        self, method: str, data: TrainingData, band_indices: Indices, *extra_figures: Figure
    ) -> StepResult:
        sizes = [len(subset) for subset in self.subsets]
        best_size = len(self.best_subset)
        path_figure = Figure(
            f"{method} selection path",
            "Iteration",
            "Cross-validated RMSE",
            (Series.from_arrays("error", np.arange(1, len(sizes) + 1), self.errors),),
            note=f"From {sizes[0]} to {sizes[-1]} bands; the best iteration has {best_size}.",
        )

        def build_figures() -> list[Figure]:
            return [path_figure, *extra_figures, build_selection_figure(data, band_indices)]

        search = SearchScore(
            "", method.lower(), len(sizes), "RMSE", min(self.errors), {"bands": len(band_indices)}
        )
        return StepResult.from_band_indices(
            band_indices, data.bands, figures=build_figures, searches=(search,)
        )


@dataclass(frozen=True, kw_only=True)
class Cars(_SelectionStep):
    """Competitive adaptive reweighted sampling (CARS; Li et al. 2009).

    Each round fits PLSR to 80% of the samples, removes the bands with the smallest absolute
    coefficients on an exponential schedule, and resamples the rest weighted by coefficient. The
    smallest subset whose error is within `tolerance` of the minimum is selected, because so small
    a difference is sampling noise. With several runs, the result is the bands that are selected
    in at least `min_frequency` of them.
    """

    rounds: Annotated[
        int, Meta(ge=2, le=1000, description="Number of iterations, from all bands down to two.")
    ] = 50
    folds: FoldCount = 10
    components: MaxComponents = 10
    tolerance: Annotated[
        float, Meta(ge=0, le=1, description="Relative RMSE tolerance; 0 selects the minimum.")
    ] = 0.05
    runs: Annotated[int, Meta(ge=1, le=1000, description="Number of independent runs.")] = 1
    min_frequency: Annotated[
        float, Meta(gt=0, le=1, description="Minimum fraction of runs that select a band.")
    ] = 0.5

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        fold_ids = data.assign_inner_folds(self.folds, rng)
        spectra = np.asfortranarray(data.spectra)
        with parallel.limit_library_threads():
            paths = parallel.map_items(
                lambda run_rng: self._compute_path(spectra, data.y, fold_ids, run_rng),
                rng.spawn(self.runs),
                data.workers,
            )
        best_path = min(paths, key=lambda path: min(path.errors))
        if self.runs == 1:
            return best_path.build_result("CARS", data, best_path.best_subset)

        selections = np.concatenate([path.best_subset for path in paths])
        run_counts = np.bincount(selections, minlength=len(data.bands))
        band_indices: Indices = np.flatnonzero(run_counts >= self.min_frequency * self.runs)
        if len(band_indices) < 2:
            band_indices = best_path.best_subset
        nonzero = np.flatnonzero(run_counts)
        frequency_figure = build_band_figure(
            "CARS selection frequency",
            "Runs",
            data.bands.select_bands(nonzero),
            run_counts[nonzero],
        )
        return best_path.build_result("CARS", data, band_indices, frequency_figure)

    def _compute_path(
        self, spectra: Array, y: Array, fold_ids: Indices, rng: np.random.Generator
    ) -> _SelectionPath:
        band_count = spectra.shape[1]
        train_masks = pls.build_training_masks(fold_ids)
        schedule = np.geomspace(band_count, min(2, band_count), self.rounds).round().astype(int)
        path = _SelectionPath(tolerance=self.tolerance)
        band_indices: Indices = np.arange(band_count)
        for next_band_count in [*schedule[1:], schedule[-1]]:
            sample_mask = rng.permutation(len(y)) < _CARS_SAMPLE_FRACTION * len(y)
            masks = np.r_[train_masks, [sample_mask]]
            fits = pls.fit_paths(spectra[:, band_indices], y, masks, self.components)
            path.add_subset(band_indices, pls.compute_rmse_by_components(fits, y, fold_ids).min())
            weights = np.abs(fits.compute_coefficients(-1, self.components)) + 1e-300
            top_indices = np.argsort(-weights)[:next_band_count]
            probabilities = weights[top_indices] / weights[top_indices].sum()
            draws = rng.choice(band_indices[top_indices], band_count, p=probabilities)
            band_indices = np.unique(draws)
        return path


@dataclass(frozen=True, kw_only=True)
class RecursiveElimination(_SelectionStep):
    """Recursive feature elimination (RFE) by the magnitude of standardised PLSR coefficients."""

    count: Annotated[
        int, Meta(ge=0, description="Number of bands to select; 0 uses the minimum RMSE.")
    ] = 0
    share: Annotated[
        float, Meta(gt=0, lt=1, description="Fraction of the bands removed per iteration.")
    ] = 0.15
    folds: FoldCount = 5
    components: MaxComponents = 10

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        fold_ids = data.assign_inner_folds(self.folds, rng)
        scaled = data.spectra / data.spectra.std(axis=0, dtype=float).clip(1e-30)
        path = _SelectionPath()
        band_indices: Indices = np.arange(len(data.bands))
        while True:
            model = pls.fit_regression(scaled[:, band_indices], data.y, fold_ids, self.components)
            path.add_subset(band_indices, model.errors.min())
            next_band_count = max(int(len(band_indices) * (1 - self.share)), self.count, 1)
            if next_band_count >= len(band_indices):
                break
            ranking = np.argsort(-np.abs(model.coefficients))
            band_indices = np.sort(band_indices[ranking[:next_band_count]])
        return path.build_result("RFE", data, band_indices if self.count else path.best_subset)


@dataclass(frozen=True, kw_only=True)
class SuccessiveProjections(_SelectionStep):
    """Successive projections algorithm (SPA): forward selection of the least collinear bands.

    Selection starts from each of 24 evenly spaced bands. The subset with the lowest leave-one-out
    RMSE of least-squares regression is selected.
    """

    most: Annotated[int, Meta(ge=1, le=200, description="Maximum number of bands.")] = 30

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        centered = data.spectra - data.spectra.mean(axis=0, dtype=float)
        max_bands = max(1, min(self.most, len(data.y) // 3, len(data.bands)))
        starts = np.unique(np.linspace(0, len(data.bands) - 1, _SPA_START_COUNT).astype(int))
        paths = [_compute_projection_path(centered, data.y, start, max_bands) for start in starts]
        best_path = min(paths, key=lambda path: min(path.errors))
        return best_path.build_result("SPA", data, best_path.best_subset)


def build_selection_figure(data: TrainingData, band_indices: Indices) -> Figure:
    """Chart the bands at `band_indices` with their correlations with the target."""
    correlations = compute_pearson(data.spectra[:, band_indices], data.y)
    return build_band_figure(
        "Selected bands", "Correlation", data.bands.select_bands(band_indices), correlations
    )


def _compute_projection_path(
    centered: Array, y: Array, start_index: int, max_bands: int
) -> _SelectionPath:
    """Run SPA from `start_index`, scoring each subset by its leave-one-out RMSE."""
    path = _SelectionPath()
    band_indices = [start_index]
    basis = np.empty((0, len(y)))
    # The squared norm of each band's component orthogonal to the selected bands.
    orthogonal_norms = np.square(centered).sum(axis=0)
    min_norm = 1e-12 * orthogonal_norms.max()
    residuals = y - y.mean()
    leverages = np.full(len(y), 1 / len(y))
    for _ in range(max_bands):
        column = centered[:, band_indices[-1]]
        direction = column - (basis @ column) @ basis
        direction /= np.linalg.norm(direction) or 1
        basis = np.r_[basis, [direction]]
        residuals = residuals - direction * (direction @ residuals)
        leverages = leverages + direction**2
        leave_one_out_residuals = residuals / np.maximum(1 - leverages, 1e-9)
        path.add_subset(np.sort(band_indices), np.sqrt(np.mean(leave_one_out_residuals**2)))
        orthogonal_norms -= (direction @ centered) ** 2
        if orthogonal_norms.max() <= min_norm:
            break
        band_indices.append(int(orthogonal_norms.argmax()))
    return path
