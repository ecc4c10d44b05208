"""The limits of a content model: which predictions are valid, and whether it is worth mapping."""

import math

import numpy as np

from hsgeo.errors import DataError
from hsgeo.messages import get_logger
from hsgeo.model.types import ContentModel, Target
from hsgeo.runtime.array_types import Array, Mask

log = get_logger(__name__)

# A prediction may exceed the range of the measurements by this fraction of that range.
_RANGE_MARGIN = 0.5
# Below this, the RMSE is within 2.5% of that of predicting the mean, as with shuffled labels.
_MIN_R2 = 0.05


def find_out_of_range(target: Target, values: Array) -> Mask:
    """Return the mask of the `values` that are too far from the measurements to be valid.

    A value of a non-negative `target` may be negative by up to the model's RMSE: excluding it
    would bias a map against low contents.
    """
    rmse = target.validation.rmse if target.validation else 0
    return _exceeds_range(values, target.measured.minimum, target.measured.maximum, rmse)


def clip_negative_values(target: Target, values: Array) -> Array:
    """Return `values` with a minimum of 0, unless `target` has negative measurements."""
    return np.maximum(values, get_min_content(target.measured.minimum))


def get_min_content(min_measured: float) -> float:
    """Return the lowest value to predict, given the lowest measurement."""
    return 0.0 if min_measured >= 0 else -math.inf


def limit_held_out_values(
    predicted: Array, measured: Array, fold_ids: Array, recognized_mask: Mask
) -> tuple[Array, Mask]:
    """Return one target's `predicted` values as a map clips them, and the mask of those it omits.

    The range of each fold comes from the `measured` values of the other folds.
    """
    minimum, maximum = np.full((2, len(predicted)), np.nan)
    clipped = predicted.copy()
    for fold_id in np.unique(fold_ids[fold_ids >= 0]):
        fold_mask = fold_ids == fold_id
        if (values := measured[~fold_mask & np.isfinite(measured)]).size:
            minimum[fold_mask], maximum[fold_mask] = values.min(), values.max()
            clipped[fold_mask] = np.maximum(predicted[fold_mask], get_min_content(values.min()))
    errors = (clipped - measured)[recognized_mask & np.isfinite(clipped + measured)]
    rmse = float(np.sqrt(np.mean(errors**2))) if errors.size else 0
    return clipped, _exceeds_range(predicted, minimum, maximum, rmse)


def _exceeds_range(
    values: Array, minimum: Array | float, maximum: Array | float, rmse: float
) -> Mask:
    margin = _RANGE_MARGIN * (maximum - minimum)
    is_too_negative = (values < -rmse) & (minimum >= 0)
    return is_too_negative | (values < minimum - margin) | (values > maximum + margin)


def check_skill(model: ContentModel, is_refused: bool) -> None:
    """Refuse, or else warn of, each target that is predicted no better than by its mean."""
    for target in model.targets:
        r2 = target.validation.r2 if target.validation else None
        if r2 is None or r2 >= _MIN_R2:
            continue
        finding = (
            t'The model predicts "{target.name}" no better than the mean of its samples does '
            t"(held-out R2 {r2:.2f})."
        )
        if is_refused:
            raise DataError(
                t"{finding} Its map would show noise. Add samples, select other targets with "
                t"`target`, or set `force`."
            )
        log.warning(t"{finding} Do not report its values.")
