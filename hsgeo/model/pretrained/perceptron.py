"""A multilayer perceptron on log reflectance, which accepts spectra with missing bands."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from hsgeo.ops import Banded, Op, Pointwise
from hsgeo.runtime.array_types import Array, Mask

NETWORKS_PATH = Path(__file__).with_name("networks.npz")

# Added before the logarithm, so that noise in dark bands is not amplified.
LOG_OFFSET = 0.03
MIN_LOG_ARGUMENT = 0.01


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Dense layers with rectified linear units between them.

    Attributes
    ----------
    mean, covariance
        Of the training data's ``log(reflectance + LOG_OFFSET)``. The input is centered on `mean`.
    gap_weights
        ``(unit, band)``: what each missing band adds to the first layer's bias.
    weights, biases
        ``(out, in)`` and ``(out,)`` for each layer.
    """

    mean: Array
    covariance: Array
    gap_weights: Array
    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def build_ops(self, present_mask: Mask) -> list[Op]:
        """Return the ops whose input is the log reflectance of the bands in `present_mask`.

        Filling the other bands is linear, so it is part of the first matrix and costs nothing.
        """
        first_weights = self.weights[0] @ compute_fill_matrix(self.covariance, present_mask)
        first_bias = (
            self.biases[0]
            + self.gap_weights @ ~present_mask
            - first_weights @ self.mean[present_mask]
        )
        ops: list[Op] = [Banded.from_matrix(first_weights, first_bias)]
        for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            ops += [Pointwise(weights.shape[1], "clip", low=0), Banded.from_matrix(weights, bias)]
        return ops


def compute_fill_matrix(covariance: Array, present_mask: Mask) -> Array:
    """Return ``(band, present band)`` weights that give each band's conditional expectation.

    >>> compute_fill_matrix(np.array([[4.0, 2], [2, 4]]), np.array([True, False])).tolist()
    [[1.0], [0.5]]
    """
    present_rows = covariance[present_mask]
    return np.linalg.solve(present_rows[:, present_mask], present_rows).T


def save_networks(path: Path, networks: Mapping[str, Perceptron]) -> None:
    """Write `networks` to one .npz file, keyed by name."""
    arrays = {}
    for name, network in networks.items():
        arrays[f"{name}/mean"] = network.mean
        arrays[f"{name}/covariance"] = network.covariance
        arrays[f"{name}/gap_weights"] = network.gap_weights
        for index, weights in enumerate(network.weights):
            arrays[f"{name}/weights/{index}"] = weights.astype(np.float32)
            arrays[f"{name}/biases/{index}"] = network.biases[index]
    np.savez_compressed(path, allow_pickle=False, **arrays)


@cache
def load_network(name: str) -> Perceptron:
    """Return the shipped network called `name`."""
    with np.load(NETWORKS_PATH) as arrays:
        layer_indices = range(sum(key.startswith(f"{name}/weights/") for key in arrays))
        return Perceptron(
            mean=arrays[f"{name}/mean"],
            covariance=arrays[f"{name}/covariance"],
            gap_weights=arrays[f"{name}/gap_weights"],
            weights=tuple(arrays[f"{name}/weights/{index}"] for index in layer_indices),
            biases=tuple(arrays[f"{name}/biases/{index}"] for index in layer_indices),
        )
