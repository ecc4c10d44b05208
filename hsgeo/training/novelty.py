"""Fit the novelty score, which detects spectra outside the training distribution.

A spectrum is reduced to the logarithms of a few broad bands, which retain brightness and shape
and suppress noise. Its novelty is the distance to the nearest prototype of the training data,
divided by a high quantile of that distance for held-out training samples.
"""

import numpy as np

from hsgeo.model.types import compute_brightness
from hsgeo.ops import Banded, Chain, Nearest, Op, Pointwise
from hsgeo.recipe.steps import TrainingData
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.library_warnings import suppress_library_warnings

_BROAD_BAND_COUNT = 16
_PROTOTYPE_COUNT = 64
_MAX_SAMPLES = 4000
# Added before the logarithm, as a fraction of the brightness, to limit noise in dark bands.
_LOG_OFFSET_FRACTION = 0.1
# Partial whitening: low-variance directions are amplified, but only by this power.
_WHITENING_POWER = 0.25
_THRESHOLD_QUANTILE = 0.99
_THRESHOLD_MARGIN = 1.4


def fit_novelty(data: TrainingData, rng: np.random.Generator) -> tuple[list[Op], Array]:
    """Return the ops that compute novelty, and each sample's novelty when it is held out."""
    log_offset = _LOG_OFFSET_FRACTION * compute_brightness(data.spectra) or 1.0
    averaging = Banded.build_averaging(len(data.bands), _BROAD_BAND_COUNT, bias=log_offset)
    ops: list[Op] = [averaging, Pointwise(averaging.n_out, "log", log_offset / 2)]
    log_spectra = Chain(ops).transform_table(data.spectra).astype(float)

    fold_ids = data.assign_inner_folds(4, rng)
    distances = np.zeros(len(log_spectra))
    inlier_mask = np.ones(len(log_spectra), bool)
    for test_mask in fold_ids == np.unique(fold_ids)[:, None]:
        distances[test_mask] = Chain(
            _fit_distance_ops(log_spectra[~test_mask], rng)
        ).transform_table(log_spectra[test_mask])[:, 0]
        if data.task == "classification":  # a class absent from the other folds is truly novel
            inlier_mask[test_mask] = np.isin(data.y[test_mask], data.y[~test_mask])
    inlier_distances = distances[inlier_mask] if inlier_mask.any() else distances
    # The quantile of few samples is uncertain, so their margin is larger.
    margin = _THRESHOLD_MARGIN + 10 / len(inlier_distances)
    threshold = np.quantile(inlier_distances, _THRESHOLD_QUANTILE, method="higher") * margin or 1.0
    return [
        *ops,
        *_fit_distance_ops(log_spectra, rng),
        Banded.from_matrix([[1 / threshold]]),
    ], distances / threshold


def _fit_distance_ops(log_spectra: Array, rng: np.random.Generator) -> list[Op]:
    from scipy.cluster.vq import kmeans2

    mean = log_spectra.mean(axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(
        (log_spectra - mean).T @ (log_spectra - mean) / len(log_spectra)
    )
    whitening = eigenvectors * (eigenvalues + 1e-5 * eigenvalues.max() + 1e-8) ** -_WHITENING_POWER
    points = np.unique((log_spectra - mean) @ whitening, axis=0)
    points = rng.permutation(points)[:_MAX_SAMPLES]
    if len(points) > _PROTOTYPE_COUNT:
        with suppress_library_warnings():  # an empty cluster keeps its starting point
            points = kmeans2(points, _PROTOTYPE_COUNT, iter=5, minit="++", rng=rng)[0]
    return [Banded.from_matrix(whitening.T, -mean @ whitening), Nearest(points.astype(np.float32))]
