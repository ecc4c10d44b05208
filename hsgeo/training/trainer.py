"""Validate a recipe, fit it to all the samples, and assemble the model."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np

from hsgeo.core.figures import Figure
from hsgeo.core.grades import compute_round_breaks
from hsgeo.errors import DataError, OptionError
from hsgeo.io.raster.lattice import SpectraSample
from hsgeo.model.types import (
    ClassModel,
    ContentModel,
    Model,
    Target,
    TrainingMetadata,
    compute_brightness,
)
from hsgeo.ops import Network, Op, iterate_ops
from hsgeo.options.training import TrainingOptions
from hsgeo.recipe import Recipe
from hsgeo.recipe.steps import TrainingData
from hsgeo.runtime.array_types import Array
from hsgeo.samples.dataset import Samples
from hsgeo.stats import folds
from hsgeo.stats.intervals import PredictionIntervals
from hsgeo.stats.metrics import SummaryStatistics
from hsgeo.training.figures import (
    plot_class_means,
    plot_correlations,
    plot_embedding,
    plot_predictions,
)
from hsgeo.training.model_input import ReducedPipeline
from hsgeo.training.novelty import fit_novelty
from hsgeo.training.pipeline import FittedPipeline, fit_steps
from hsgeo.training.review import review_classes, review_contents
from hsgeo.training.splits import SplitPlan
from hsgeo.training.validation import HeldOutPredictions, cross_validate, log_workload
from hsgeo.version import __version__

_CALIBRATION_FRACTION = 0.3
_MAX_STORED_VALUES = 100_000
_MIN_STORED_SPECTRA = 100


@dataclass(frozen=True, eq=False)
class _Training:
    """The inputs and results of a training that are common to both tasks."""

    samples: Samples
    plan: SplitPlan
    recipe: Recipe
    options: TrainingOptions
    pipeline: FittedPipeline
    held_out: HeldOutPredictions | None


def train_model(
    samples: Samples, plan: SplitPlan, recipe: Recipe, options: TrainingOptions
) -> Model:
    """Return `recipe` fitted to all samples, with its validation scores on the folds of `plan`."""
    data = plan.data
    units = _resolve_units(data, options)
    log_workload([recipe], plan.fold_count + 1)
    held_out = (
        None if plan.fold_ids is None else cross_validate([recipe], data, plan.fold_ids, options)[0]
    )
    pipeline = fit_steps(recipe, data, (options.seed, 0), {})
    training = _Training(samples, plan, recipe, options, pipeline, held_out)
    if data.task == "classification":
        return _build_class_model(training)
    return _build_content_model(training, units)


def _build_class_model(training: _Training) -> ClassModel:
    plan, held_out = training.plan, training.held_out
    assert plan.legend
    fields, _ = _build_common_fields(training, _plot_class_figures(training))
    return ClassModel(
        **fields,
        legend=plan.legend,
        class_sample_counts=tuple(np.bincount(plan.data.y).tolist()),
        validation=held_out.compute_confusion(plan) if held_out else None,
        smoothing=training.pipeline.final_steps[0].result.smoothing,
        review=review_classes(training.samples, plan, held_out) if held_out else None,
    )


def _build_content_model(training: _Training, units: list[str]) -> ContentModel:
    plan, held_out, pipeline = training.plan, training.held_out, training.pipeline
    data = plan.data
    fields, novelty = _build_common_fields(training, _plot_content_figures(training))
    metrics = held_out.compute_metrics(plan) if held_out else {}
    if held_out and plan.fold_count > 1:
        predictions = held_out.predictions
    else:
        predictions = _predict_for_calibration(training.recipe, pipeline, data, training.options)
    targets = []
    for name, unit, measured, predicted in zip(
        data.names, units, data.target_matrix.T, predictions.T, strict=True
    ):
        values = measured[np.isfinite(measured)]
        valid_mask = np.isfinite(measured + predicted)
        if not valid_mask.any():
            raise DataError(t'"{name}" has too few values to hold any out. Measure more samples.')
        intervals = PredictionIntervals.from_residuals(
            measured[valid_mask], predicted[valid_mask], novelty[valid_mask]
        )
        statistics = SummaryStatistics.from_values(values)
        breaks = compute_round_breaks(values)
        targets.append(Target(name, unit, statistics, breaks, metrics.get(name), intervals))
    bare_soil_limits = (result.bare_soil for result in pipeline.step_results if result.bare_soil)
    return ContentModel(
        **fields,
        targets=tuple(targets),
        bare_soil=next(bare_soil_limits, None),
        review=review_contents(training.samples, plan, held_out, targets) if held_out else None,
    )


def _build_common_fields(
    training: _Training, figures: list[Figure]
) -> tuple[dict[str, Any], Array]:
    """Return the fields of `Model`, and each sample's novelty when it is held out."""
    samples, plan, recipe = training.samples, training.plan, training.recipe
    options = training.options
    reduced = ReducedPipeline.from_pipeline(recipe, training.pipeline)
    input_data = reduced.select_input(plan.data)
    novelty_ops, novelty = fit_novelty(input_data, np.random.default_rng(options.seed))
    if reduced.resampling:
        bands = input_data.bands
        source_band_count = int(reduced.resampling.bands.number.max())
    else:
        bands = samples.bands.select_bands(plan.source_band_indices[reduced.band_indices])
        source_band_count = len(samples.bands)
    record = TrainingMetadata(
        source=samples.name.replace("\\", "/").rpartition("/")[2],
        simulated=samples.simulated,
        laboratory=samples.laboratory,
        resampled=reduced.resampling is not None,
        values=options.values or "reflectance",
        samples=len(samples),
        dropped=dict(samples.dropped),
        recipe_name=recipe.name,
        recipe=recipe.to_toml(),
        seed=options.seed,
        versions=_collect_versions(reduced.ops),
        folds=plan.fold_count,
        split_design=plan.split,
        searches=tuple(training.pipeline.collect_searches()),
        figures=tuple({figure.title: figure for figure in figures}.values()),
    )
    fields = {
        "bands": bands,
        "source_band_count": source_band_count,
        "ops": reduced.ops,
        "novelty_ops": tuple(novelty_ops),
        "brightness": compute_brightness(input_data.spectra) or 1.0,
        "record": record,
        "training_spectra": _select_training_spectra(
            samples, input_data if reduced.resampling else plan.data
        ),
    }
    return fields, novelty


def _select_training_spectra(samples: Samples, data: TrainingData) -> tuple[SpectraSample, ...]:
    """Return the scenes' lattices or, for a table, some of its spectra in random order."""
    if samples.lattices:  # a sample's own spectrum would identify its pixel in the scene
        return tuple(lattice for lattice in samples.lattices if len(lattice.spectra) > 1)
    count = max(_MAX_STORED_VALUES // len(data.bands), _MIN_STORED_SPECTRA)
    indices = np.random.default_rng(0).permutation(len(data.spectra))[:count]
    return (SpectraSample(data.bands, data.spectra[indices].astype(np.float32)),)


def _predict_for_calibration(
    recipe: Recipe, pipeline: FittedPipeline, data: TrainingData, options: TrainingOptions
) -> Array:
    """Return held-out predictions to calibrate intervals on, when there is no cross-validation."""
    step_predictions = [step.result.held_out for step in pipeline.final_steps]
    has_one_supervised_step = sum(step.is_supervised for step in recipe.steps.values()) == 1
    if has_one_supervised_step and all(values is not None for values in step_predictions):
        predictions = np.full(data.target_matrix.shape, np.nan)
        predictions.T[np.isfinite(data.target_matrix.T)] = np.concatenate(step_predictions)  # type: ignore[arg-type]
        return predictions
    rng = np.random.default_rng(options.seed)
    test_mask = folds.split_holdout(data.strata, data.group_ids, _CALIBRATION_FRACTION, rng)
    return cross_validate([recipe], data, test_mask - 1, options)[0].predictions


def _plot_class_figures(training: _Training) -> list[Figure]:
    pipeline, options = training.pipeline, training.options
    model_input = pipeline.final_steps[0].input_data
    embedding = plot_embedding(model_input, options.seed) if options.report else []
    return [plot_class_means(training.plan.data), *pipeline.build_figures(), *embedding]


def _plot_content_figures(training: _Training) -> list[Figure]:
    data, pipeline, held_out = training.plan.data, training.pipeline, training.held_out
    scatters = plot_predictions(data, held_out.predictions) if held_out else []
    preprocessed = [step.output_data for step in pipeline.steps.values() if step.result.quantity]
    correlations = map(plot_correlations, [data, *preprocessed[-1:]])
    return [*scatters, *correlations, *pipeline.build_figures()]


def _resolve_units(data: TrainingData, options: TrainingOptions) -> list[str]:
    units = [options.unit] if isinstance(options.unit, str) else list(options.unit) or [""]
    if len(units) not in (1, len(data.names)):
        raise OptionError(t"Set one `unit` for all targets, or one for each `target`.")
    return units * (len(data.names) // len(units))


def _collect_versions(ops: Sequence[Op]) -> dict[str, str]:
    libraries = ["numpy", "scipy", "scikit-learn", "PyWavelets", "numba", "rasterio"]
    if any(isinstance(op, Network) for op in iterate_ops(ops)):
        libraries.append("torch")
    versions = {"hsgeo": __version__, "Python": platform.python_version()}
    return versions | {library: metadata.version(library) for library in libraries}
