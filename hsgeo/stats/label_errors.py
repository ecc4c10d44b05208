"""Find probable label errors, and measure class separability, from held-out predictions."""

import numpy as np

from hsgeo.runtime.array_types import Array, Indices

# A label is suspect if its probability is below this fraction of both references.
_MAX_PROBABILITY_RATIO = 0.15
_MAX_ROBUST_Z_SCORE = 4.0
_MEDIAN_ABSOLUTE_Z_SCORE = 0.6745
_CONFIDENCE_BIN_COUNT = 10


def compute_label_suspicion(probabilities: Array, y: Indices) -> Array:
    """Return a score for each sample, which exceeds 1 if its class `y` is probably wrong.

    A label is compared with the most probable class and, as in confident learning (Northcutt et
    al. 2021), with the other samples of its class. A class that the model cannot learn is
    therefore not suspect as a whole.

    >>> probabilities = np.array([[0.9, 0.1], [0.8, 0.2], [0.4, 0.6], [0.02, 0.98]])
    >>> (compute_label_suspicion(probabilities, np.zeros(4, int)) > 1).tolist()
    [False, False, False, True]
    """
    label_probability = probabilities[np.arange(len(y)), y]
    reference = probabilities.max(axis=1)
    for class_mask in y == np.unique(y)[:, None]:
        reference[class_mask] = reference[class_mask].clip(
            max=np.median(label_probability[class_mask])
        )
    return _MAX_PROBABILITY_RATIO * reference / (label_probability + 1e-3)


def compute_value_suspicion(scaled_residuals: Array) -> Array:
    """Return a score for each residual, which exceeds 1 if it is an outlier among them."""
    magnitudes = np.abs(scaled_residuals)
    robust_sd = np.median(magnitudes) / _MEDIAN_ABSOLUTE_Z_SCORE
    return magnitudes / (_MAX_ROBUST_Z_SCORE * (robust_sd or magnitudes.mean() or 1))


def compute_separability(probabilities: Array, y: Indices) -> Array:
    """Return the area under the ROC curve of each pair of classes, NaN where it is undefined.

    It is the probability that a sample of one class is ranked above a sample of the other.

    >>> probabilities = np.array([[0.9, 0.1], [0.3, 0.7], [0.4, 0.6], [0.2, 0.8]])
    >>> float(compute_separability(probabilities, np.array([0, 0, 1, 1]))[0, 1])
    0.75
    """
    class_count = probabilities.shape[1]
    log_probabilities = [np.log(probabilities[y == index] + 1e-9) for index in range(class_count)]
    areas = np.full((class_count, class_count), np.nan)
    for first, second in zip(*np.triu_indices(class_count, 1), strict=True):
        positive, negative = (
            np.sort(log_probabilities[index][:, first] - log_probabilities[index][:, second])
            for index in (first, second)
        )
        if len(positive) and len(negative):
            ranks = negative.searchsorted(positive) + negative.searchsorted(positive, "right")
            areas[first, second] = areas[second, first] = ranks.mean() / 2 / len(negative)
    return areas


def compute_calibration_error(probabilities: Array, y: Indices) -> float:
    """Return the mean gap between the top probability and the accuracy, over bins of the former.

    >>> round(compute_calibration_error(np.array([[0.9, 0.1]] * 4), np.array([0, 0, 0, 1])), 2)
    0.15
    """
    confidence = probabilities.max(axis=1)
    gaps = confidence - (probabilities.argmax(axis=1) == y)
    bins = (confidence * _CONFIDENCE_BIN_COUNT).astype(int)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(y))
