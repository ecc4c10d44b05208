"""List each sample's held-out prediction, and flag the samples that are probably wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsgeo.core.legend import UNRECOGNIZED_NAME
from hsgeo.model.review import SampleReview, Suspect
from hsgeo.model.types import Target
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.samples.dataset import Samples
from hsgeo.stats import label_errors
from hsgeo.training.splits import SplitPlan
from hsgeo.training.validation import HeldOutPredictions

_MAX_LISTED_SUSPECTS = 20


def review_classes(samples: Samples, plan: SplitPlan, held_out: HeldOutPredictions) -> SampleReview:
    """Review class labels. Predicted classes are written as the user wrote the labels."""
    y, scored_mask = plan.data.y, held_out.held_out_mask
    probabilities = held_out.predictions
    class_labels = samples.labels[np.unique(y, return_index=True)[1]].astype(object)
    predicted = class_labels[probabilities.argmax(axis=1)]
    predicted[~scored_mask] = None
    predicted[held_out.unrecognized_mask] = UNRECOGNIZED_NAME
    label_probability = probabilities[np.arange(len(y)), y]

    # A model cannot judge the label of a class that its training folds lack.
    judged_mask = scored_mask & (pd.Series(plan.fold_ids).groupby(y).transform("nunique") > 1)
    suspicion = np.zeros(len(y))
    suspicion[judged_mask] = label_errors.compute_label_suspicion(
        probabilities[judged_mask], y[judged_mask]
    )
    suspects = [
        Suspect(
            sample_id=_format_id(samples, index),
            target=samples.targets[0],
            observed=plan.data.names[y[index]],
            predicted=plan.data.names[probabilities[index].argmax()],
            probability=float(probabilities[index].max()),
        )
        for index in _rank_suspects(suspicion, samples.feature_ids)
    ]
    results = {
        "predicted": predicted,
        "probability": probabilities.max(axis=1).round(4),
        "label_probability": label_probability.round(4),
    }
    table = _build_table(samples, plan, held_out, results, suspicion)
    separability = label_errors.compute_separability(probabilities[judged_mask], y[judged_mask])
    return _build_review(samples, table, suspects, separability)


def review_contents(
    samples: Samples, plan: SplitPlan, held_out: HeldOutPredictions, targets: Sequence[Target]
) -> SampleReview:
    """Review measurements, by residuals relative to the error that is typical of their level."""
    measured, predicted = plan.data.target_matrix, held_out.predictions
    residuals = measured - predicted
    suspicion = np.zeros(residuals.shape)
    results: dict[str, Array] = {}
    for index, target in enumerate(targets):
        valid_mask = np.isfinite(residuals[:, index])
        if valid_mask.any():
            scale = target.intervals.compute_error_scale(predicted[:, index], held_out.novelty)
            scaled_residuals = (residuals[:, index] / scale)[valid_mask]
            suspicion[valid_mask, index] = label_errors.compute_value_suspicion(scaled_residuals)
        prefix = f"{target.name}_" if len(targets) > 1 else ""
        results[f"{prefix}predicted"] = predicted[:, index].astype(np.float32)
        results[f"{prefix}residual"] = residuals[:, index].astype(np.float32)
        if prefix:
            results[f"{prefix}suspect"] = suspicion[:, index] > 1
    worst_targets = suspicion.argmax(axis=1)
    suspects = [
        Suspect(
            sample_id=_format_id(samples, index),
            target=targets[worst_targets[index]].name,
            observed=f"{measured[index, worst_targets[index]]:.4g}",
            predicted=f"{predicted[index, worst_targets[index]]:.4g}",
        )
        for index in _rank_suspects(suspicion.max(axis=1), samples.feature_ids)
    ]
    table = _build_table(samples, plan, held_out, results, suspicion.max(axis=1))
    return _build_review(samples, table, suspects, None)


def _rank_suspects(suspicion: Array, feature_ids: Indices) -> Indices:
    """Return the most suspect pixel of each feature, ordered by the feature's mean suspicion."""
    by_feature = pd.Series(np.log1p(suspicion)).groupby(feature_ids)
    indices = by_feature.idxmax().to_numpy()[np.argsort(-by_feature.mean().to_numpy())]
    return indices[suspicion[indices] > 1][:_MAX_LISTED_SUSPECTS]


def _format_id(samples: Samples, index: int) -> str:
    sample_id = samples.ids.iloc[index]
    return "" if pd.isna(sample_id) else str(sample_id)


def _build_table(
    samples: Samples,
    plan: SplitPlan,
    held_out: HeldOutPredictions,
    results: dict[str, Any],
    suspicion: Array,
) -> pd.DataFrame:
    assert plan.fold_ids is not None
    results = results | {
        "fold": pd.Series(plan.fold_ids + 1, dtype="Int64").where(held_out.held_out_mask),
        "suspect": suspicion > 1,
        UNRECOGNIZED_NAME: held_out.unrecognized_mask,
    }
    label_columns = zip(samples.targets, samples.labels.reshape(len(samples), -1).T, strict=True)
    # GeoPackage field names ignore case.
    reserved_names = {name.casefold() for name in results} | {"geometry", "geom"}
    inputs = {
        f"sample_{name}" if name.casefold() in reserved_names else name: values
        for name, values in [(str(samples.ids.name), samples.ids), *label_columns]
    }
    return pd.DataFrame(inputs | results)


def _build_review(
    samples: Samples, table: pd.DataFrame, suspects: list[Suspect], separability: Array | None
) -> SampleReview:
    locations = samples.locations
    return SampleReview(
        table=table,
        suspects=tuple(suspects),
        separability=separability,
        coordinates=locations.coordinates if locations else None,
        crs=locations.crs if locations else None,
    )
