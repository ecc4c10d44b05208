"""Validation results as dictionaries. Users' scripts read the keys, so each is written out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hsgeo.analysis.results import Comparison
from hsgeo.core.validation_split import ValidationSplit
from hsgeo.language import translate_label
from hsgeo.messages import format_text
from hsgeo.model.review import SampleReview
from hsgeo.stats.metrics import ConfusionMatrix, RegressionMetrics

type Summary = dict[str, Any]

# Scores just under 1 are common, and need no attention.
_MAX_CONFUSED_SEPARABILITY = 0.9


def summarize_split(split: ValidationSplit, fold_count: int) -> Summary:
    """Summarize how samples were held out. Only `description` is translated."""
    method = translate_label(str(split))
    return {
        "method": str(split),
        "folds": fold_count,
        "split": split.method.value,
        "description": format_text(t"{fold_count} folds of {method}") if fold_count > 1 else method,
    }


def summarize_scores(scores: ConfusionMatrix | RegressionMetrics) -> Summary:
    """Summarize held-out scores. The lower and upper bounds are of a 95% interval."""
    if isinstance(scores, ConfusionMatrix):
        lower, upper = scores.accuracy_interval or (None, None)
        return {
            "overall_accuracy": scores.overall_accuracy,
            "kappa": scores.kappa,
            "accuracy_lower": lower,
            "accuracy_upper": upper,
            "unrecognised": sum(scores.unrecognized_counts),
        }
    lower, upper = scores.rmse_interval or (None, None)
    return {
        "samples": scores.samples,
        "r2": scores.r2,
        "rmse": scores.rmse,
        "nrmse": scores.nrmse,
        "mae": scores.mae,
        "bias": scores.bias,
        "rpd": scores.rpd,
        "rpiq": scores.rpiq,
        "rpd_rating": scores.rpd_rating,
        "rpiq_rating": scores.rpiq_rating,
        "rmse_lower": lower,
        "rmse_upper": upper,
        "unrecognised": scores.unrecognized_count,
    }


def summarize_comparison(results: Sequence[Comparison]) -> Summary:
    """Summarize a comparison, with a row for each recipe and, in regression, each target."""
    rows = [row for result in results for row in _build_comparison_rows(result)]
    return summarize_split(results[0].split_design, results[0].folds) | {"recipes": rows}


def summarize_separability(review: SampleReview, class_names: Sequence[str]) -> Summary | None:
    """Return the matrix of class separability, and the poorly separable pairs, worst first."""
    if (matrix := review.separability) is None:
        return None
    pairs = np.argwhere(np.triu(matrix < _MAX_CONFUSED_SEPARABILITY))
    return {
        "matrix": [
            [None if np.isnan(value) else value for value in row] for row in matrix.tolist()
        ],
        "confused_pairs": [
            (class_names[first], class_names[second])
            for first, second in sorted(pairs.tolist(), key=lambda pair: matrix[*pair])
        ],
    }


def _build_comparison_rows(result: Comparison) -> list[Summary]:
    validation, calibration = result.validation, result.calibration
    if isinstance(validation, ConfusionMatrix):
        assert isinstance(calibration, ConfusionMatrix)
        row = summarize_scores(validation) | {
            "calibration_accuracy": calibration.overall_accuracy,
            "calibration_kappa": calibration.kappa,
            "probability_error": result.calibration_error,
        }
        return [_add_recipe_columns(row, result, "accuracy_lower")]
    assert isinstance(calibration, dict)
    rows = []
    for target, metrics in validation.items():
        fitted = calibration.get(target)
        row = {
            "target": target,
            **summarize_scores(metrics),
            "calibration_r2": fitted.r2 if fitted else None,
            "calibration_rmse": fitted.rmse if fitted else None,
        }
        rows.append(_add_recipe_columns(row, result, "rmse_lower"))
    return rows


def _add_recipe_columns(row: Summary, result: Comparison, next_key: str) -> Summary:
    """Insert `bands` before `next_key`, where scripts that read columns by position expect it."""
    items = list(row.items())
    items.insert(list(row).index(next_key), ("bands", round(result.bands)))
    return {"recipe": result.recipe} | dict(items)
