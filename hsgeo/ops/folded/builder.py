"""Lay out a folded network's features in a tile, and list the layers that compute them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hsgeo.ops.folded.kernels import LAYER_DTYPE, LayerKind, run_layers
from hsgeo.ops.folded.parameters import Affine
from hsgeo.ops.tile.program import interleave_pairs, to_kernel_input
from hsgeo.ops.tile.simd import allocate_tile
from hsgeo.runtime.array_types import Array, PixelBatch

# Zeros on both sides of all features, in positions: half of the longest convolution.
_PADDING = 4


class Features(NamedTuple):
    """Consecutive rows of the tile from `start`, in the order ``(position, channel)``."""

    start: int
    length: int
    channel_count: int

    def flatten(self) -> Features:
        """Return the same rows as one position."""
        return Features(self.start, 1, self.length * self.channel_count)

    def select_position(self, position: int) -> Features:
        return Features(self.start + position * self.channel_count, 1, self.channel_count)


@dataclass(frozen=True, eq=False)
class FoldedNetwork:
    """Maps ``(input, pixel)`` to ``(output, pixel)``. A pixel has `row_count` features in all."""

    layers: Array
    weights: Array
    input_row: int
    output_rows: Array
    row_count: int

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        batch = to_kernel_input(batch)
        out = np.empty((len(self.output_rows), batch.shape[1]), np.float32)
        tile = allocate_tile(self.row_count)
        tile.fill(0)  # no layer writes to the padding
        run_layers(batch, out, tile, self.layers, self.weights, self.input_row, self.output_rows)
        return out


class NetworkBuilder:
    """Collects layers in the order of their execution."""

    def __init__(self) -> None:
        self._layers: list[Array] = []
        self._weights: list[Array] = []
        self._weight_count = 0
        self._row_count = 0

    def allocate_features(self, length: int, channel_count: int) -> Features:
        start = self._row_count + _PADDING * channel_count
        self._row_count = start + (length + _PADDING) * channel_count
        return Features(start, length, channel_count)

    def add_convolution(
        self,
        affine: Affine,
        source: Features,
        target: Features | None = None,
        *,
        accumulates: bool = False,
        rectifies: bool = False,
    ) -> Features:
        """Apply `affine` to the zero-padded window around each position, and return the target.

        The window is as long as `affine` has inputs. A layer that `accumulates` adds the target's
        previous values before it `rectifies`.
        """
        output_count, input_count = affine.weight.shape
        window_size = input_count // source.channel_count
        target = target or self.allocate_features(source.length, output_count)
        first_window = source.start - (window_size - 1) // 2 * source.channel_count
        self._add_layer(
            LayerKind.CONVOLUTION,
            source._replace(start=first_window),
            target,
            window_size=window_size,
            output_count=output_count,
            weight_start=self._weight_count,
            accumulates=accumulates,
            floor=0 if rectifies else -np.inf,
        )
        table = np.column_stack([affine.bias, affine.weight]).astype(np.float32)
        table = np.pad(table, ((0, output_count % 2), (0, 0)), "edge")
        self._weights.append(interleave_pairs(table))
        self._weight_count += table.size
        return target

    def add_max_pool(self, source: Features, pool_size: int) -> Features:
        target = self.allocate_features(-(-source.length // pool_size), source.channel_count)
        self._add_layer(LayerKind.MAX_POOL, source, target, window_size=pool_size)
        return target

    def add_standardization(self, source: Features, target: Features) -> None:
        """Add a layer norm without its scale and shift."""
        self._add_layer(LayerKind.STANDARDIZATION, source, target)

    def add_attention(self, queries: Features, tokens: Features, scores: Features) -> None:
        """Replace `queries` by their attention to `tokens`. `scores` is overwritten."""
        self._add_layer(LayerKind.ATTENTION, tokens, scores, queries=queries.start)

    def build_network(self, inputs: Features, outputs: Features) -> FoldedNetwork:
        output_rows = outputs.start + np.arange(outputs.channel_count, dtype=np.uint32)
        layers, weights = np.stack(self._layers), np.concatenate(self._weights)
        return FoldedNetwork(layers, weights, inputs.start, output_rows, self._row_count)

    def _add_layer(
        self, kind: LayerKind, source: Features, target: Features, **fields: float
    ) -> None:
        layer = np.zeros((), LAYER_DTYPE)
        layer[["kind", "target", "source", "length", "channel_count"]] = kind, target.start, *source
        for name, value in fields.items():
            layer[name] = value
        self._layers.append(layer)
