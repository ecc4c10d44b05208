"""Read a network's flattened parameters as affine maps, and combine those."""

import math
from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_condition
from hsgeo.runtime.array_types import Array

NORM_EPSILON = 1e-5  # torch's default, for both batch and layer norms


@dataclass(frozen=True, eq=False)
class Affine:
    """``weight @ x + bias``, with `weight` as ``(output, input)``."""

    weight: Array
    bias: Array

    def __matmul__(self, first: Affine) -> Affine:
        """Return the map that applies `first`, and then this one."""
        return Affine(self.weight @ first.weight, self.weight @ first.bias + self.bias)

    def scale_inputs(self, scale: Array, shift: Array) -> Affine:
        """Return the map that applies this one to ``scale * x + shift``."""
        return Affine(self.weight * scale, self.weight @ shift + self.bias)

    def scale_outputs(self, scale: Array, shift: Array) -> Affine:
        """Return the map that multiplies this one's result by `scale`, and adds `shift`."""
        return Affine(scale[:, None] * self.weight, scale * self.bias + shift)


class ParameterReader:
    """Reads layers in the order of their module's `state_dict`, as float64."""

    def __init__(self, parameters: Array) -> None:
        self._remaining = parameters

    def read_array(self, *shape: int) -> Array:
        size = math.prod(shape)
        require_condition(0 < size <= len(self._remaining), f"parameters of the shape {shape}")
        values, self._remaining = self._remaining[:size], self._remaining[size:]
        return values.reshape(shape).astype(float)

    def read_linear(self, input_size: int, output_size: int) -> Affine:
        return Affine(self.read_array(output_size, input_size), self.read_array(output_size))

    def read_convolution(self, input_channels: int, output_channels: int, length: int) -> Affine:
        """Read a convolution over `length` positions. Its input is ``(position, channel)``.

        A linear layer after `Flatten` is stored as a convolution over all positions.
        """
        weight = self.read_array(output_channels, input_channels, length)
        return Affine(weight.mT.reshape(output_channels, -1), self.read_array(output_channels))

    def read_batch_norm(self, size: int) -> tuple[Array, Array]:
        """Return the scale and shift of a batch norm in evaluation mode."""
        weight, bias, mean, variance = self.read_array(4, size)
        require_condition(np.all(variance >= 0), "variances of at least 0")
        scale = weight / np.sqrt(variance + NORM_EPSILON)
        return scale, bias - scale * mean

    def read_layer_norm(self, size: int) -> Array:
        """Return the scale and shift that follow the standardization, as two rows."""
        return self.read_array(2, size)

    def require_end(self) -> None:
        require_condition(not len(self._remaining), f"{len(self._remaining)} fewer parameters")
