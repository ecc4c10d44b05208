"""Steps that exclude samples or mask pixels, and leave the spectra unchanged."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from hsgeo.core.bare_soil import BareSoilLimits
from hsgeo.core.figures import Figure, SearchScore, Series
from hsgeo.language import mark_label
from hsgeo.recipe.steps.base import REGRESSION_ONLY, Step, StepResult, StepRole, TrainingData
from hsgeo.recipe.steps.selection.pls_selection import MaxComponents
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.stats import pls

_FOLD_COUNT = 10
_TRAIN_FRACTION = 0.8
_RUNS_PER_BATCH = 25
_SD_PER_MAD = 1.4826
_DEFAULT_LIMITS = BareSoilLimits()


@dataclass(frozen=True, kw_only=True)
class ScreenOutliers(Step):
    """Monte Carlo outlier detection: exclude training samples with large PLSR residuals.

    A sample is excluded if the absolute mean or the standard deviation of its residuals over
    random 80:20 splits is more than `limit` robust standard deviations above the median.
    Validation still scores it. The number of PLS components minimises the 10-fold
    cross-validated RMSE.
    """

    role = StepRole.SCREENING
    tasks = REGRESSION_ONLY

    runs: Annotated[int, Meta(ge=20, le=10_000, description="Number of random splits.")] = 200
    components: MaxComponents = 20
    limit: Annotated[
        float, Meta(gt=0, description="Outlier threshold, in robust standard deviations.")
    ] = 5.0
    most: Annotated[
        float, Meta(ge=0, le=0.5, description="Maximum fraction of samples excluded.")
    ] = 0.05

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        # The iron paper finds the component count by particle swarm; this search is exhaustive.
        fold_ids = data.assign_inner_folds(_FOLD_COUNT, rng)
        errors = pls.fit_regression(data.spectra, data.y, fold_ids, self.components).errors
        component_count = int(errors.argmin()) + 1

        residuals = self._compute_residuals(data, component_count, rng)
        abs_means = np.abs(np.ma.filled(residuals.mean(axis=0), 0))
        sds = np.ma.filled(residuals.std(axis=0), 0)
        scores = np.maximum(_compute_robust_z_scores(abs_means), _compute_robust_z_scores(sds))
        ranks = np.argsort(np.argsort(-scores))
        keep_mask: Mask = (scores <= self.limit) | (ranks >= int(self.most * len(ranks)))

        def build_figures() -> list[Figure]:
            masks = {mark_label("retained"): keep_mask, mark_label("excluded"): ~keep_mask}
            series = [
                Series.from_arrays(name, abs_means[mask], sds[mask]) for name, mask in masks.items()
            ]
            axis_labels = (
                mark_label("Absolute mean residual"),
                mark_label("Standard deviation of the residuals"),
            )
            return [Figure("Outlier screening", *axis_labels, tuple(series), "points")]

        search = SearchScore(
            "",
            "grid",
            len(errors),
            "RMSE",
            float(errors.min()),
            {"components": component_count, "samples left out": int(np.sum(~keep_mask))},
        )
        return StepResult(
            (), data.bands, figures=build_figures, searches=(search,), sample_mask=keep_mask
        )

    def _compute_residuals(
        self, data: TrainingData, component_count: int, rng: np.random.Generator
    ) -> Array:
        """Return residuals as ``(run, sample)``, masked where the run was fitted to the sample."""
        sample_count = len(data.y)
        permutations = np.array([rng.permutation(sample_count) for _ in range(self.runs)])
        train_masks = permutations < _TRAIN_FRACTION * sample_count
        predictions = [
            pls.fit_paths(data.spectra, data.y, batch, component_count).predictions[:, -1]
            for batch in np.array_split(train_masks, self.runs // _RUNS_PER_BATCH + 1)
        ]
        return np.ma.masked_array(np.concatenate(predictions) - data.y, train_masks)


@dataclass(frozen=True, kw_only=True)
class BareSoil(Step):
    """Map bare soil only. Pixels above any of these limits are masked, and their area reported."""

    role = StepRole.SCREENING
    tasks = REGRESSION_ONLY

    max_ndwi: Annotated[
        float, Meta(description="Maximum water index (NDWI), from green and near infrared.")
    ] = _DEFAULT_LIMITS.max_ndwi
    max_ndvi: Annotated[
        float, Meta(description="Maximum vegetation index (NDVI), from near infrared and red.")
    ] = _DEFAULT_LIMITS.max_ndvi
    max_cai: Annotated[
        float, Meta(description="Maximum cellulose absorption index (CAI): dry residue, 2100 nm.")
    ] = _DEFAULT_LIMITS.max_cai

    @property
    def is_supervised(self) -> bool:
        return False

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        limits = BareSoilLimits(self.max_ndwi, self.max_ndvi, self.max_cai)
        return StepResult((), data.bands, bare_soil=limits)


def _compute_robust_z_scores(values: Array) -> Array:
    """Return z-scores from the median and its absolute deviation (MAD), or 0 if the MAD is 0."""
    deviations = values - np.median(values)
    robust_sd = _SD_PER_MAD * np.median(np.abs(deviations))
    return deviations / (robust_sd or np.inf)
