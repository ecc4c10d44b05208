"""Hyperparameter tuning for the settings of any step."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsgeo.core.figures import Figure, SearchScore, build_convergence_figure
from hsgeo.errors import RecipeError
from hsgeo.messages import Message
from hsgeo.recipe.steps.base import (
    ClassificationMetric,
    HoldoutSplit,
    Step,
    StepResult,
    StepRole,
    TrainingData,
)
from hsgeo.runtime.array_types import Array
from hsgeo.search.minimization import Problem, minimize_cost
from hsgeo.search.optimizers import Optimizer


@dataclass(frozen=True)
class Range:
    """The search interval from `min` to `max`. It contains only integers if both are integers."""

    min: float
    max: float
    log: bool = False

    def __post_init__(self) -> None:
        if self.min > self.max:
            raise RecipeError(t"A range requires min <= max, but is {self.min} to {self.max}.")
        if self.log and self.min <= 0:
            raise RecipeError(t"A logarithmic range requires min > 0, but min is {self.min}.")

    def get_value(self, fraction: float) -> float:
        """Return the value at `fraction`, from 0 to 1, of the interval.

        >>> Range(1, 5).get_value(0.5), Range(0.0, 2.0).get_value(0.25)
        (3, 0.5)
        >>> Range(0.001, 0.1, log=True).get_value(0.5)
        0.01
        """
        is_integer = isinstance(self.min, int) and isinstance(self.max, int)
        low = self.min
        high = self.max + 1 if is_integer else self.max
        value = low * (high / low) ** fraction if self.log else low + (high - low) * fraction
        # Rounding makes nearly equal candidates equal, so that they are scored once.
        rounded = int(value // 1) if is_integer else float(f"{value:.3g}")
        return min(max(rounded, self.min), self.max)


@dataclass(frozen=True)
class Choice:
    """A categorical search space."""

    choose: tuple[Any, ...]

    def get_value(self, fraction: float) -> Any:
        """Return the value at `fraction`, from 0 to 1, of the list."""
        return self.choose[int(Range(0, len(self.choose) - 1).get_value(fraction))]


type SearchSpace = Range | Choice


@dataclass(frozen=True, kw_only=True)
class TunedStep(Step):
    """A `step` whose settings in `search_spaces` are tuned on a holdout set before it is fitted."""

    step: Step
    search_spaces: tuple[tuple[str, SearchSpace], ...]
    search: Optimizer
    metric: ClassificationMetric

    @property
    def role(self) -> StepRole:  # type: ignore[override]
        return self.step.role

    @property
    def tasks(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.step.tasks

    @property
    def is_multi_target(self) -> bool:  # type: ignore[override]
        return self.step.is_multi_target

    @property
    def is_supervised(self) -> bool:
        return True

    @property
    def is_spatial(self) -> bool:
        return self.step.is_spatial

    def check_environment(self, device: str) -> None:
        self.step.check_environment(device)

    def describe_workload(self) -> Message:
        max_evaluations = self.search.budget
        tuning = Message.from_text(t"Tuning fits up to {max_evaluations:,} candidate settings.")
        step_workload = self.step.describe_workload()
        return Message.join([tuning, step_workload], " ") if step_workload else tuning

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        outcome = minimize_cost(self._build_problem(data, rng), self.search, rng, data.workers)
        result = outcome.best.fit(data, rng)
        if data.task == "regression":
            metric = axis_label = "RMSE / SD"
            history = np.array(outcome.history)
        else:
            metric, axis_label = self.metric, self.metric.capitalize()
            history = 1 - np.array(outcome.history)
        best_settings = {name: getattr(outcome.best, name) for name, _ in self.search_spaces}

        def build_figures() -> list[Figure]:
            convergence = build_convergence_figure(", ".join(best_settings), axis_label, history)
            return [convergence, *result.figures()]

        search = SearchScore(
            "",
            self.search.name,
            outcome.evaluation_count,
            metric,
            float(history[-1]),
            best_settings,
        )
        searches = (search, *result.searches)
        return replace(result, figures=build_figures, searches=searches, held_out=None)

    def _build_problem(self, data: TrainingData, rng: np.random.Generator) -> Problem[Step]:
        split = data.split_holdout(rng)
        # Candidates are already scored in parallel, so each uses one thread.
        split = HoldoutSplit(replace(split.train, workers=1), split.test, split.seed)
        names = [name for name, _ in self.search_spaces]

        def decode_point(point: Array) -> Step:
            dimensions = zip(self.search_spaces, point.tolist(), strict=True)
            settings = {name: space.get_value(fraction) for (name, space), fraction in dimensions}
            return replace(self.step, **settings)

        def compute_cost(step: Step) -> float:
            return split.compute_error(step.predict_holdout(split), self.metric)

        name_list = ", ".join(names)
        return Problem(t"Tuning {name_list}", len(names), decode_point, compute_cost)
