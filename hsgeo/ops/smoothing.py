"""Smooth layers spatially, without crossing nodata pixels."""

from dataclasses import dataclass

import numpy as np

from hsgeo.runtime.array_types import Array, Mask
from hsgeo.runtime.jit import compile_kernel

# The radius of the kernel in pixels, for any sigma.
RADIUS = 6


@dataclass(frozen=True)
class GaussianSmoothing:
    """A spatial op on ``(layer, y, x)``, for maps and validation. A `sigma` of 0 disables it."""

    sigma: float

    @property
    def halo(self) -> int:
        """The margin in pixels on which a window's result depends."""
        return RADIUS if self.sigma else 0

    def __call__(self, layers: Array, valid_mask: Mask) -> Array:
        """Return each pixel's weighted sum of `layers`, in which its own weight is 1."""
        distances = np.arange(RADIUS + 1)
        weights = np.exp(-0.5 * (distances / max(self.sigma, 1e-3)) ** 2).astype(np.float32)
        valid_values = np.where(valid_mask, layers, 0).astype(np.float32)
        vertical_sums = _convolve_axis(valid_values, valid_mask, weights, 1, 0)
        return _convolve_axis(vertical_sums, valid_mask, weights, 0, 1)

    def compute_center_weights(self, valid_masks: Mask) -> Array:
        """Return each pixel's weight in the sum at the center of its patch, ``(patch, y, x)``."""
        # The passes are symmetric, so the weights are the response to an impulse when they run in
        # reverse order, as they do on transposed patches. One nodata column separates the patches.
        patch_count, size, _ = valid_masks.shape
        image_mask = np.zeros((size, patch_count, size + 1), bool)
        image_mask[..., :size] = valid_masks.transpose(2, 0, 1)
        impulses = np.zeros(image_mask.shape, np.float32)
        impulses[size // 2, :, size // 2] = 1
        response = self(impulses.reshape(1, size, -1), image_mask.reshape(size, -1))
        return response.reshape(image_mask.shape)[..., :size].transpose(1, 2, 0)


@compile_kernel
def _convolve_axis(
    values: Array, valid_mask: Mask, weights: Array, row_step: int, column_step: int
) -> Array:
    """Add each pixel's weighted neighbors along one axis, up to the first nodata on each side."""
    class_count, height, width = values.shape
    sums = values.copy()
    for y in range(height):
        for direction in (-1, 1):
            row_connectivity = valid_mask[y].astype(np.float32)
            for distance in range(1, len(weights)):
                row, shift = y + direction * distance * row_step, direction * distance * column_step
                if not 0 <= row < height or abs(shift) >= width:
                    break
                target_slice = slice(max(-shift, 0), width - max(shift, 0))
                source_slice = slice(max(shift, 0), width - max(-shift, 0))
                connectivity = row_connectivity[target_slice]
                neighbor_mask = valid_mask[row][source_slice]
                weight = weights[distance]
                for x in range(len(connectivity)):
                    connectivity[x] *= neighbor_mask[x]
                for class_index in range(class_count):
                    target, source = (
                        sums[class_index, y][target_slice],
                        values[class_index, row][source_slice],
                    )
                    for x in range(len(connectivity)):
                        target[x] += weight * connectivity[x] * source[x]
    return sums
