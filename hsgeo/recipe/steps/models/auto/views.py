"""Feature transforms that provide the inputs of the `auto` models."""

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.ops import Banded, Chain
from hsgeo.runtime.array_types import Array


def build_local_polynomial_filter(
    bands: Bands, node_count: int, derivative_order: int = 0
) -> Banded:
    """Return the op that evaluates a Gaussian-weighted local polynomial fit, or its derivative.

    It has about `node_count` evenly spaced outputs, and never more outputs than `bands`.
    """
    rows = []
    for segment in bands.get_segment_slices():
        axis = bands.axis[segment]
        band_spacing = np.median(np.diff(axis)) if len(axis) > 1 else 1
        node_spacing = max(np.ptp(bands.axis) / node_count, band_spacing)
        bandwidth = node_spacing * (0.6 + 0.4 * derivative_order)
        for center in np.arange(axis[0], axis[-1] + 1e-6, node_spacing):
            offsets = (axis - center) / bandwidth
            window = np.flatnonzero(np.abs(offsets) <= max(3.5, np.abs(offsets).min()))
            sqrt_weights = np.exp(-0.25 * offsets[window] ** 2)
            powers = np.vander(offsets[window], derivative_order + 1, increasing=True)
            pseudoinverse = np.linalg.pinv(powers * sqrt_weights[:, None])
            row = np.zeros(len(bands))
            row[segment.start + window] = pseudoinverse[derivative_order] * sqrt_weights
            rows.append(row)
    return Banded.from_matrix(rows)


def fit_principal_components(features: Array, max_components: int, whitening: float) -> Banded:
    """Return the op from `features` to their standardized principal components.

    The outputs have unit total variance. A `whitening` of 0 preserves their relative variances,
    and 1 makes them equal.
    """
    standardization = Banded.fit_standardization(features)
    standardized = Chain([standardization]).transform_table(features).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(standardized.T @ standardized / len(standardized))
    rank = np.sum(eigenvalues > 1e-9 * eigenvalues[-1])
    component_count = max(1, min(max_components, len(features) - 2, rank))
    eigenvalues = eigenvalues[::-1][:component_count].clip(1e-12)
    eigenvectors = eigenvectors[:, ::-1][:, :component_count]
    scales = eigenvalues ** (-whitening / 2) / np.sqrt(np.sum(eigenvalues ** (1 - whitening)))
    return standardization.compose_with(Banded.from_matrix((eigenvectors * scales).T))
