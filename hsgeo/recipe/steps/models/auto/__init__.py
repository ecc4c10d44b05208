"""The step that selects and combines models automatically."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from hsgeo.recipe.steps.base import Step, StepResult, StepRole, TrainingData
from hsgeo.recipe.steps.models.auto.classes import fit_classifier
from hsgeo.recipe.steps.models.auto.contents import fit_regressor


@dataclass(frozen=True, kw_only=True)
class Auto(Step):
    """An ensemble of fast models, weighted by cross-validation within the training data.

    For classification: shrinkage linear discriminant analysis (LDA), a kernel classifier and a
    random forest, on original or denoised spectra, followed by spatial smoothing. For regression:
    ridge and kernel ridge regression, over several transforms of the spectra and of the target.
    """

    role = StepRole.MODEL

    smoothing: Annotated[
        Literal["auto"] | Annotated[float, Meta(ge=0, le=6)],
        Meta(description="Gaussian sigma for class probabilities, in pixels; 0 is no smoothing."),
    ] = "auto"

    @property
    def is_spatial(self) -> bool:
        return self.smoothing != 0

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        if data.task == "regression":
            return fit_regressor(data, rng)
        return fit_classifier(data, rng, None if self.smoothing == "auto" else self.smoothing)
