"""Correlation between each band and a target."""

import numpy as np

from hsgeo.runtime.array_types import Array


def compute_pearson(spectra: Array, y: Array) -> Array:
    """Return the Pearson coefficient of each band with `y`, or 0 if either is constant.

    >>> spectra = np.array([[1, 9, 5], [2, 7, 5], [3, 5, 5]])
    >>> compute_pearson(spectra, np.array([1, 2, 3])).round(6).tolist()
    [1.0, -1.0, 0.0]
    """
    x, y = spectra - spectra.mean(axis=0, dtype=float), y - y.mean()
    norms = np.linalg.norm(x, axis=0) * np.linalg.norm(y)
    return np.clip(y @ x / np.where(norms > 0, norms, 1), -1, 1)


def compute_spearman(spectra: Array, y: Array) -> Array:
    """Return the Spearman rank coefficient of each band with `y`."""
    from scipy.stats import rankdata

    return compute_pearson(rankdata(spectra, axis=0), rankdata(y))


def compute_p_values(correlation: Array, sample_count: int) -> Array:
    """Return the two-sided p-value of each `correlation` over `sample_count` samples."""
    from scipy.special import betainc

    return betainc(max(sample_count - 2, 1) / 2, 0.5, 1 - correlation**2)
