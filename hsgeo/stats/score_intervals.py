"""95% confidence intervals of held-out scores, for samples that are correlated within clusters."""

import numpy as np

from hsgeo.runtime.array_types import Array, Indices, Mask

type Interval = tuple[float, float]

_UPPER_LEVEL = 0.975


def compute_accuracy_interval(correct_mask: Mask, cluster_ids: Indices) -> Interval | None:
    """Return Wilson's interval at the effective sample size (Korn and Graubard 1998).

    >>> lower, upper = compute_accuracy_interval(np.arange(1000) < 900, np.arange(1000))
    >>> round(lower, 2), round(upper, 2)
    (0.88, 0.92)
    """
    cluster_count = len(np.unique(cluster_ids))
    if cluster_count < 2:
        return None
    accuracy = float(correct_mask.mean())
    variance = _estimate_variance_of_mean(correct_mask, cluster_ids)
    # Without an error to show the correlation, only the clusters count as independent.
    effective_count = accuracy * (1 - accuracy) / variance if variance else cluster_count
    effective_count = min(effective_count, len(correct_mask))
    weight = _compute_t_quantile(cluster_count) ** 2 / effective_count
    center = accuracy + weight / 2
    margin = np.sqrt(weight * accuracy * (1 - accuracy) + weight**2 / 4)
    lower, upper = np.clip(np.array([center - margin, center + margin]) / (1 + weight), 0, 1)
    return min(float(lower), accuracy), max(float(upper), accuracy)


def compute_rmse_interval(errors: Array, cluster_ids: Indices) -> Interval | None:
    """Return the interval of the RMSE, from a t interval of the logarithm of the mean square."""
    cluster_count = len(np.unique(cluster_ids))
    mean_square = np.mean(errors**2)
    if cluster_count < 2 or not mean_square:
        return None
    relative_error = np.sqrt(_estimate_variance_of_mean(errors**2 / mean_square, cluster_ids))
    factor = np.exp(_compute_t_quantile(cluster_count) * relative_error / 2)
    return float(np.sqrt(mean_square) / factor), float(np.sqrt(mean_square) * factor)


def _estimate_variance_of_mean(values: Array, cluster_ids: Indices) -> float:
    """Return the leave-one-cluster-out jackknife variance, which allows for unequal clusters."""
    cluster_index = np.unique(cluster_ids, return_inverse=True)[1]
    totals = np.bincount(cluster_index, values - values.mean())
    shifts = totals / (len(values) - np.bincount(cluster_index))
    return float(np.sum(shifts**2) * (len(shifts) - 1) / len(shifts))


def _compute_t_quantile(cluster_count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(cluster_count - 1, _UPPER_LEVEL))
