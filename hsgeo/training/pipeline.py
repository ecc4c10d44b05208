"""Fit a recipe's steps in sequence to training data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hsgeo.core.figures import Figure, SearchScore
from hsgeo.errors import HsgeoError, RecipeError
from hsgeo.ops import Branches, Chain, Op, simplify_ops
from hsgeo.recipe import Recipe
from hsgeo.recipe.steps import Step, StepResult, TrainingData
from hsgeo.runtime.array_types import Array


@dataclass(frozen=True, eq=False)
class FittedStep:
    """The result of fitting a step, and the step's input data."""

    result: StepResult
    input_data: TrainingData

    @cached_property
    def output_data(self) -> TrainingData:
        return self.input_data.apply_step(self.result)


# Steps fitted to one set of training data, keyed by the preceding steps, the target and the step.
type StepCache = dict[tuple[Any, ...], FittedStep]


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    """Fitted steps by name, followed by one branch for each target that is fitted separately."""

    steps: dict[str, FittedStep]
    branches: dict[str, FittedPipeline] = field(default_factory=dict)

    @property
    def ops(self) -> list[Op]:
        ops = [op for step in self.steps.values() for op in step.result.ops]
        branch_ops = tuple(tuple(branch.ops) for branch in self.branches.values())
        return [*ops, Branches(branch_ops)] if branch_ops else ops

    @property
    def final_steps(self) -> list[FittedStep]:
        """The last step of each branch, or the last step if there are no branches."""
        branch_steps = [step for branch in self.branches.values() for step in branch.final_steps]
        return branch_steps or list(self.steps.values())[-1:]

    @property
    def step_results(self) -> list[StepResult]:
        results = [step.result for step in self.steps.values()]
        for branch in self.branches.values():
            results += branch.step_results
        return results

    def collect_searches(self) -> list[SearchScore]:
        scores: list[SearchScore] = []
        for name, step in self.steps.items():
            scores += [replace(score, step=name) for score in step.result.searches]
        for target, branch in self.branches.items():
            scores += [replace(score, target=target) for score in branch.collect_searches()]
        return scores

    def build_figures(self) -> list[Figure]:
        figures = [figure for step in self.steps.values() for figure in step.result.figures()]
        for target, branch in self.branches.items():
            figures += [figure.prefix_title(target) for figure in branch.build_figures()]
        return figures

    def predict(self, data: TrainingData) -> Array:
        """Return class probabilities or contents for `data`, smoothed as in a map."""
        band_indices, ops = simplify_ops(self.ops)
        predictions = Chain(ops).transform_table(data.spectra[:, band_indices], data.workers)
        final_step = self.final_steps[0]
        smoothing = final_step.result.smoothing
        if smoothing and data.neighborhood and final_step.input_data.neighborhood:
            neighbor_probabilities = data.neighborhood.classify_pixels(tuple(self.ops))
            # Exclude training pixels, whose labels would leak into the score.
            neighbor_probabilities[final_step.input_data.neighborhood.center_indices] = 0
            return data.neighborhood.smooth_probabilities(
                predictions, neighbor_probabilities, smoothing
            )
        return predictions


def fit_steps(
    recipe: Recipe, data: TrainingData, seed: Sequence[int], cache: StepCache
) -> FittedPipeline:
    """Fit each step of `recipe` to the output of the previous one.

    Each step has a separate random generator, so a result from `cache` equals a new fit.
    """
    supervised_steps = [step for step in recipe.steps.values() if step.is_supervised]
    is_multi_target = all(
        step.is_multi_target or step.role == "selection" for step in supervised_steps
    )

    def fit_branch(start_index: int, data: TrainingData, key: tuple[Any, ...]) -> FittedPipeline:
        fitted_steps: dict[str, FittedStep] = {}
        for index, (step_name, step) in list(enumerate(recipe.steps.items()))[start_index:]:
            data = cache[key].output_data if fitted_steps else data
            if data.y.ndim > 1 and step.is_supervised and not is_multi_target:
                branches = {
                    subset.names[0]: fit_branch(index, subset, (*key, subset.names[0]))
                    for subset in data.split_by_target()
                }
                return FittedPipeline(fitted_steps, branches)
            key = (*key, step)
            if key not in cache:
                try:
                    cache[key] = FittedStep(_fit_step(step, data, [*seed, index + 1]), data)
                except HsgeoError as error:
                    raise RecipeError(
                        t'In the recipe {recipe.name}, step "{step_name}": {error.message}'
                    ) from error
            fitted_steps[step_name] = cache[key]
        return FittedPipeline(fitted_steps)

    return fit_branch(0, data, ())


def _fit_step(step: Step, data: TrainingData, seed: list[int]) -> StepResult:
    if data.y.ndim == 1 or step.is_multi_target or not step.is_supervised:
        return step.fit(data, np.random.default_rng(seed))
    # Targets that will share a model use the union of their selected bands.
    results = {
        subset.names[0]: step.fit(subset, np.random.default_rng(seed))
        for subset in data.split_by_target()
    }
    return StepResult.from_band_indices(
        np.unique(np.concatenate([simplify_ops(result.ops)[0] for result in results.values()])),
        data.bands,
        figures=lambda: [
            figure.prefix_title(target)
            for target, result in results.items()
            for figure in result.figures()
        ],
        searches=tuple(
            replace(score, target=target)
            for target, result in results.items()
            for score in result.searches
        ),
    )
