"""Divide each spectrum by its upper convex hull."""

from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_array, require_condition, require_row_count
from hsgeo.runtime.array_types import Array, PixelBatch
from hsgeo.runtime.jit import compile_kernel


@dataclass(frozen=True, eq=False)
class Continuum:
    """Continuum removal for bands centered at `axis`. Returns 1 where the hull is not positive.

    >>> spectrum = np.array([[0.2], [0.15], [0.4]], dtype="float32")
    >>> Continuum(np.array([400.0, 500.0, 600.0]))(spectrum).ravel().tolist()
    [1.0, 0.5, 1.0]
    """

    axis: Array

    def __post_init__(self) -> None:
        require_array(self.axis, np.float64, None)
        require_condition(
            len(self.axis) and np.all(np.diff(self.axis) > 0), "ascending wavelengths"
        )

    @property
    def n_in(self) -> int:
        return len(self.axis)

    @property
    def n_out(self) -> int:
        return len(self.axis)

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        require_row_count(batch, self.n_in)
        out = np.ones_like(batch)
        _remove_continuum(
            self.axis, batch, out, np.empty(len(batch)), np.empty(len(batch), np.int64)
        )
        return out


@compile_kernel
def _remove_continuum(x: Array, batch: PixelBatch, out: PixelBatch, y: Array, hull: Array) -> None:
    """Write each pixel's ratio to its hull to `out`. `y` and `hull` are scratch buffers."""
    for pixel in range(batch.shape[1]):
        vertex_count = 0
        for band in range(len(x)):  # Andrew's monotone chain
            y[band] = batch[band, pixel]
            while vertex_count > 1:
                left, right = hull[vertex_count - 2], hull[vertex_count - 1]
                if (y[right] - y[left]) * (x[band] - x[left]) > (y[band] - y[left]) * (
                    x[right] - x[left]
                ):
                    break
                vertex_count -= 1
            hull[vertex_count] = band
            vertex_count += 1
        for vertex in range(vertex_count - 1):
            left, right = hull[vertex], hull[vertex + 1]
            slope = (y[right] - y[left]) / (x[right] - x[left])
            for band in range(left + 1, right):
                continuum = y[left] + slope * (x[band] - x[left])
                if continuum > 0:
                    out[band, pixel] = y[band] / continuum
