"""Reduce a fitted pipeline to the bands and ops that its model needs."""

from dataclasses import dataclass

from hsgeo.ops import Op, simplify_ops
from hsgeo.recipe import Recipe
from hsgeo.recipe.steps import StepResult, TrainingData
from hsgeo.recipe.steps.preprocessing.band_lists import Resample
from hsgeo.runtime.array_types import Indices
from hsgeo.training.pipeline import FittedPipeline


@dataclass(frozen=True, eq=False)
class ReducedPipeline:
    """`ops` read the bands at `band_indices`, counted after any initial `resampling`.

    A model starts at the resampled bands, so that its scenes need no resampling.
    """

    ops: tuple[Op, ...]
    band_indices: Indices
    resampling: StepResult | None

    @classmethod
    def from_pipeline(cls, recipe: Recipe, pipeline: FittedPipeline) -> ReducedPipeline:
        is_resampled = isinstance(next(iter(recipe.steps.values())), Resample)
        resampling = pipeline.step_results[0] if is_resampled else None
        band_indices, ops = simplify_ops(pipeline.ops[len(resampling.ops) if resampling else 0 :])
        return cls(tuple(ops), band_indices, resampling)

    def select_input(self, data: TrainingData) -> TrainingData:
        """Return `data` as `ops` receive it."""
        if self.resampling:
            data = data.apply_step(self.resampling)
        return data.apply_step(StepResult.from_band_indices(self.band_indices, data.bands))
