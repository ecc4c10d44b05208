"""Wrapper band selection: an optimizer searches for a small subset with a low prediction error."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from hsgeo.core.figures import Figure, SearchScore, build_convergence_figure
from hsgeo.errors import RecipeError
from hsgeo.messages import Message
from hsgeo.recipe.steps.base import Step, StepResult, StepRole, TrainingData
from hsgeo.recipe.steps.models.forest import RandomForest, TreeCount, TreeDepth
from hsgeo.recipe.steps.selection.pls_selection import MaxComponents, build_selection_figure
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.search.minimization import Problem, minimize_cost
from hsgeo.search.optimizers import Genetic, Optimizer
from hsgeo.stats import pls
from hsgeo.stats.correlation import compute_spearman

_PLS_FOLD_COUNT = 5
# SO-SMA's initial selection probabilities for the least and the most correlated band.
_INITIAL_PROBABILITY_RANGE = (0.2, 0.8)


@dataclass(frozen=True, kw_only=True)
class SelectBands(Step):
    """Search for the band subset of minimum cost: 0.8 x error + 0.2 x fraction of bands selected.

    For classification, the error is that of a random forest fitted to 70% of the training samples
    and tested on the rest. For regression, it is the 5-fold cross-validated RMSE of PLSR, in
    standard deviations of the target.
    """

    role = StepRole.SELECTION

    search: Annotated[Optimizer, Meta(description="The optimiser and its settings.")] = field(
        default_factory=Genetic
    )
    start: Annotated[
        Literal["uniform", "spearman"],
        Meta(description="Initial population: uniform, or weighted by rank correlation."),
    ] = "uniform"
    error_weight: Annotated[
        float,
        Meta(ge=0, le=1, description="Weight of the error; the band fraction has the remainder."),
    ] = 0.8
    trees: TreeCount = 28
    depth: TreeDepth = 10
    components: MaxComponents = 10

    def describe_workload(self) -> Message:
        max_evaluations = self.search.budget
        return Message.from_text(t"Each fit evaluates up to {max_evaluations:,} band subsets.")

    def build_problem(self, data: TrainingData, rng: np.random.Generator) -> Problem[bytes]:
        """Build the search problem. A candidate is a band mask, packed as one bit per band."""
        band_count = len(data.bands)
        compute_error = self._build_error_function(data, rng)

        def decode_point(point: Array) -> bytes:
            band_mask = point > 0.5
            band_mask[point.argmax()] = True  # a model needs at least one band
            return np.packbits(band_mask).tobytes()

        def compute_cost(candidate: bytes) -> float:
            band_indices = unpack_band_indices(candidate)
            size_penalty = (1 - self.error_weight) * len(band_indices) / band_count
            return self.error_weight * compute_error(band_indices) + size_penalty

        probabilities = self._compute_initial_probabilities(data)
        return Problem(t"Selecting bands", band_count, decode_point, compute_cost, probabilities)

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        outcome = minimize_cost(self.build_problem(data, rng), self.search, rng, data.workers)
        band_indices = unpack_band_indices(outcome.best)

        def build_figures() -> list[Figure]:
            convergence = build_convergence_figure("band selection", "Cost", outcome.history)
            if data.task == "regression":
                return [convergence, build_selection_figure(data, band_indices)]
            selected_data = data.apply_step(StepResult.from_band_indices(band_indices, data.bands))
            forest = RandomForest(trees=self.trees, depth=self.depth).fit(selected_data, rng)
            return [convergence, *forest.figures()]

        min_cost = outcome.history[-1]
        selection = {"bands": len(band_indices)}
        search = SearchScore(
            "", self.search.name, outcome.evaluation_count, "cost", min_cost, {**selection}
        )
        return StepResult.from_band_indices(
            band_indices, data.bands, figures=build_figures, searches=(search,)
        )

    def _build_error_function(
        self, data: TrainingData, rng: np.random.Generator
    ) -> Callable[[Indices], float]:
        """Return a function from band indices to the validation error of those bands."""
        if data.task == "regression":
            fold_ids = data.assign_inner_folds(_PLS_FOLD_COUNT, rng)
            y = data.y / (data.y.std() or 1)
            spectra = np.asfortranarray(data.spectra)
            return lambda bands: pls.compute_min_rmse(
                spectra[:, bands], y, fold_ids, self.components
            )
        split = data.split_holdout(rng)
        forest = split.histogram_forest
        return lambda bands: split.compute_error(
            forest.predict_with_forest(bands, self.trees, self.depth)
        )

    def _compute_initial_probabilities(self, data: TrainingData) -> Array | float:
        if self.start == "uniform":
            return 0.5
        if data.task == "classification":
            raise RecipeError(t'Rank correlation is undefined for classes. Set start = "uniform".')
        magnitudes = np.abs(compute_spearman(data.spectra, data.y))
        magnitude_range = magnitudes.min(), magnitudes.max()
        return np.interp(magnitudes, magnitude_range, _INITIAL_PROBABILITY_RANGE)


def unpack_band_indices(candidate: bytes) -> Indices:
    """Return the band indices of a packed `candidate`."""
    return np.flatnonzero(np.unpackbits(np.frombuffer(candidate, np.uint8)))
