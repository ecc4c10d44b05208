"""Score recipes on samples that are held out from all of their steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hsgeo.analysis.results import Comparison
from hsgeo.messages import get_logger
from hsgeo.model.content_limits import limit_held_out_values
from hsgeo.ops import Chain
from hsgeo.options.training import TrainingOptions
from hsgeo.recipe import Recipe
from hsgeo.recipe.steps import Step, TrainingData
from hsgeo.runtime import parallel, progress
from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.stats.label_errors import compute_calibration_error
from hsgeo.stats.metrics import ConfusionMatrix, RegressionMetrics
from hsgeo.stats.score_intervals import compute_accuracy_interval, compute_rmse_interval
from hsgeo.training.model_input import ReducedPipeline
from hsgeo.training.novelty import fit_novelty
from hsgeo.training.pipeline import StepCache, fit_steps
from hsgeo.training.splits import SplitPlan

log = get_logger(__name__)

# These limit the cost of the applicability check and of the calibration scores in each fold.
_MAX_NOVELTY_SAMPLES = 8000
_MAX_CALIBRATION_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """A recipe's results on samples that it was not fitted to.

    Attributes
    ----------
    predictions, novelty
        ``(sample, class or target)`` and ``(sample,)``, NaN for samples never held out.
    calibration_indices, calibration_predictions
        Samples, and their predictions by models that were fitted to them.
    out_of_range_mask
        For contents, the `predictions` that a map would omit as outside the training range.
    """

    predictions: Array
    novelty: Array
    mean_band_count: float
    calibration_indices: Indices
    calibration_predictions: Array
    out_of_range_mask: Mask | None = None

    @property
    def held_out_mask(self) -> Mask:
        return np.isfinite(self.novelty)

    @property
    def unrecognized_mask(self) -> Mask:
        return self.novelty > 1

    def compute_confusion(self, plan: SplitPlan) -> ConfusionMatrix:
        """Score the classes as a map assigns them: an unrecognized sample is an error."""
        y, class_count = plan.data.y, len(plan.data.names)
        predicted = self.predictions.argmax(axis=1)
        scored_mask = self.held_out_mask
        classified_mask = scored_mask & ~self.unrecognized_mask
        correct_mask = classified_mask & (predicted == y)
        unrecognized_counts = np.bincount(y[self.unrecognized_mask], minlength=class_count)
        return replace(
            ConfusionMatrix.from_labels(
                y[classified_mask], predicted[classified_mask], class_count
            ),
            unrecognized_counts=tuple(unrecognized_counts.tolist()),
            accuracy_interval=compute_accuracy_interval(
                correct_mask[scored_mask], plan.cluster_ids[scored_mask]
            ),
        )

    def compute_metrics(self, plan: SplitPlan) -> dict[str, RegressionMetrics]:
        """Score each target. A map omits invalid values, but a table only flags their rows."""
        assert self.out_of_range_mask is not None
        data = plan.data
        metrics = {}
        for name, measured, predicted, out_of_range_mask in zip(
            data.names,
            data.target_matrix.T,
            self.predictions.T,
            self.out_of_range_mask.T,
            strict=True,
        ):
            valid_mask = np.isfinite(measured + predicted)
            scored_mask = valid_mask & ~self.unrecognized_mask & ~out_of_range_mask
            if data.is_laboratory or not scored_mask.any():
                scored_mask = valid_mask
            if scored_mask.any():
                errors = (predicted - measured)[scored_mask]
                metrics[name] = replace(
                    RegressionMetrics.from_predictions(
                        measured[scored_mask], predicted[scored_mask]
                    ),
                    rmse_interval=compute_rmse_interval(errors, plan.cluster_ids[scored_mask]),
                    unrecognized_count=int(np.sum(valid_mask & ~scored_mask)),
                )
        return metrics


def cross_validate(
    recipes: Sequence[Recipe], data: TrainingData, fold_ids: Array, options: TrainingOptions
) -> list[HeldOutPredictions]:
    """Predict each fold from the others. Leading steps that `recipes` share are fitted once."""
    fold_indices = range(int(fold_ids.max()) + 1)
    fold_results: dict[int, list[HeldOutPredictions]] = {}
    if options.scheduler:
        task = partial(_predict_fold, recipes, replace(data, workers=1), fold_ids, options.seed)
        parallel.stream_results(
            t"Validating", task, fold_indices, fold_results.__setitem__, None, options.scheduler
        )
    else:  # sequentially, since the steps are multithreaded
        for index in progress.track_items(t"Validating", fold_indices):
            fold_results[index] = _predict_fold(recipes, data, fold_ids, options.seed, index)
    recipe_results = zip(*(fold_results[index] for index in fold_indices), strict=True)
    merged_results = [_merge_folds(results, fold_ids) for results in recipe_results]
    if data.task == "classification":
        return merged_results
    return [_apply_content_limits(result, data, fold_ids) for result in merged_results]


def _apply_content_limits(
    result: HeldOutPredictions, data: TrainingData, fold_ids: Array
) -> HeldOutPredictions:
    columns = [
        limit_held_out_values(predicted, measured, fold_ids, ~result.unrecognized_mask)
        for predicted, measured in zip(result.predictions.T, data.target_matrix.T, strict=True)
    ]
    predictions, out_of_range_mask = map(np.column_stack, zip(*columns, strict=True))
    return replace(result, predictions=predictions, out_of_range_mask=out_of_range_mask)


def _predict_fold(
    recipes: Sequence[Recipe], data: TrainingData, fold_ids: Array, seed: int, fold_index: int
) -> list[HeldOutPredictions]:
    """Return each recipe's results for the samples of one fold."""
    train_data = data.select_samples(fold_ids != fold_index)
    test_data = data.select_samples(fold_ids == fold_index)
    unsmoothed_data = replace(data, neighborhood=None)
    train_indices = np.random.default_rng(seed).permutation(np.flatnonzero(fold_ids != fold_index))
    novelty_data = unsmoothed_data.select_samples(train_indices[:_MAX_NOVELTY_SAMPLES])
    calibration_indices = train_indices[:_MAX_CALIBRATION_SAMPLES]
    calibration_data = unsmoothed_data.select_samples(calibration_indices)
    cache: StepCache = {}
    results = []
    for recipe in progress.track_items(t"Recipes", recipes) if len(recipes) > 1 else recipes:
        pipeline = fit_steps(recipe, train_data, (seed, fold_index + 1), cache)
        reduced = ReducedPipeline.from_pipeline(recipe, pipeline)
        novelty_ops, _ = fit_novelty(
            reduced.select_input(novelty_data), np.random.default_rng(seed)
        )
        novelty = Chain(novelty_ops).transform_table(reduced.select_input(test_data).spectra)
        band_counts = [len(step.input_data.bands) for step in pipeline.final_steps]
        results.append(
            HeldOutPredictions(
                predictions=pipeline.predict(test_data),
                novelty=novelty[:, 0],
                mean_band_count=float(np.mean(band_counts)),
                calibration_indices=calibration_indices,
                calibration_predictions=pipeline.predict(calibration_data),
            )
        )
    return results


def _merge_folds(results: Sequence[HeldOutPredictions], fold_ids: Array) -> HeldOutPredictions:
    predictions = np.full((len(fold_ids), results[0].predictions.shape[1]), np.nan)
    novelty = np.full(len(fold_ids), np.nan)
    for fold_index, result in enumerate(results):
        predictions[fold_ids == fold_index] = result.predictions
        novelty[fold_ids == fold_index] = result.novelty
    return HeldOutPredictions(
        predictions=predictions,
        novelty=novelty,
        mean_band_count=float(np.mean([result.mean_band_count for result in results])),
        calibration_indices=np.concatenate([result.calibration_indices for result in results]),
        calibration_predictions=np.vstack([result.calibration_predictions for result in results]),
    )


def compare_recipes(
    recipes: Sequence[Recipe], plan: SplitPlan, options: TrainingOptions
) -> list[Comparison]:
    """Score every recipe on the same folds."""
    assert plan.fold_ids is not None
    log_workload(recipes, plan.fold_count)
    results = cross_validate(recipes, plan.data, plan.fold_ids, options)
    return [
        _build_comparison(recipe, result, plan)
        for recipe, result in zip(recipes, results, strict=True)
    ]


def _build_comparison(recipe: Recipe, result: HeldOutPredictions, plan: SplitPlan) -> Comparison:
    data = plan.data
    build_comparison = partial(
        Comparison,
        recipe=recipe.name,
        bands=result.mean_band_count,
        folds=plan.fold_count,
        split_design=plan.split,
    )
    fitted = result.calibration_predictions
    if data.task == "classification":
        y, scored_mask = data.y[result.calibration_indices], result.held_out_mask
        return build_comparison(
            validation=result.compute_confusion(plan),
            calibration=ConfusionMatrix.from_labels(y, fitted.argmax(axis=1), len(data.names)),
            calibration_error=compute_calibration_error(
                result.predictions[scored_mask], data.y[scored_mask]
            ),
        )
    measured = data.target_matrix[result.calibration_indices]
    calibration = {
        name: RegressionMetrics.from_predictions(measured[mask, index], fitted[mask, index])
        for index, name in enumerate(data.names)
        if (mask := np.isfinite(measured[:, index])).any()
    }
    return build_comparison(validation=result.compute_metrics(plan), calibration=calibration)


def log_workload(recipes: Sequence[Recipe], fit_count: int) -> None:
    """Log the workload of each slow step, counting a step that `recipes` share once."""
    # Steps with the same name and workload are logged together. Messages are not hashable.
    workloads = {}
    prefixes: dict[tuple[str, str], set[tuple[Step, ...]]] = {}
    for recipe in recipes:
        steps = tuple(recipe.steps.values())
        for length, (step_name, step) in enumerate(recipe.steps.items(), start=1):
            if workload := step.describe_workload():
                key = step_name, str(workload)
                workloads[key] = workload
                prefixes.setdefault(key, set()).add(steps[:length])
    for key, workload in workloads.items():
        step_name = key[0]
        run_count = len(prefixes[key]) * fit_count
        if run_count > 1:
            log.info(
                t'Step "{step_name}" runs {run_count} times, as each fold is fitted separately. '
                t"{workload}"
            )
        else:
            log.info(t'Step "{step_name}": {workload}')
