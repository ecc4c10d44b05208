"""Execute a folded network's layers for each tile of a batch.

Features are consecutive rows of the tile, in the order ``(position, channel)``. A convolution's
window is then consecutive rows too.
"""

from enum import IntEnum

import numpy as np

from hsgeo.ops.folded.parameters import NORM_EPSILON
from hsgeo.ops.tile import simd
from hsgeo.ops.tile.interpreter import apply_softmax, load_pixels, store_pixels
from hsgeo.ops.tile.simd import LANES, Lanes, broadcast, load_row, store_row
from hsgeo.runtime.array_types import Array, PixelBatch
from hsgeo.runtime.jit import compile_inline, compile_kernel

_ONE, _TWO = np.uint64(1), np.uint64(2)  # an unsigned index needs no wraparound check


class LayerKind(IntEnum):
    CONVOLUTION = 0
    MAX_POOL = 1
    STANDARDIZATION = 2
    ATTENTION = 3


# `source`, `target` and `queries` are row indices. `length` counts the source's positions.
LAYER_DTYPE = np.dtype(
    [
        *((name, np.intp) for name in ("kind", "source", "target", "length", "channel_count")),
        *((name, np.intp) for name in ("window_size", "output_count", "weight_start", "queries")),
        ("accumulates", np.bool_),
        ("floor", np.float32),
    ],
    align=True,
)


@compile_kernel
def run_layers(
    batch: PixelBatch,
    out: PixelBatch,
    tile: PixelBatch,
    layers: Array,
    weights: Array,
    input_row: int,
    output_rows: Array,
) -> None:
    """Load each tile of `batch` at `input_row`, run `layers`, and store `output_rows` in `out`."""
    row_indices = np.arange(len(tile))
    for start in range(0, batch.shape[1], LANES):
        load_pixels(batch, start, tile[input_row:])
        for layer in layers:
            if layer["kind"] == LayerKind.CONVOLUTION.value:
                _convolve_positions(tile, layer, weights)
            elif layer["kind"] == LayerKind.MAX_POOL.value:
                _pool_positions(tile, layer)
            elif layer["kind"] == LayerKind.STANDARDIZATION.value:
                _standardize_positions(tile, layer)
            else:
                _attend_to_tokens(tile, layer, row_indices)
        store_pixels(tile, output_rows, start, out)


@compile_inline
def _convolve_positions(tile: PixelBatch, layer: Array, weights: Array) -> None:
    """Each output has a bias and a window's weights. Those of two outputs alternate."""
    channel_count, output_count = layer["channel_count"], layer["output_count"]
    tap_count = layer["window_size"] * channel_count
    accumulates, floor = layer["accumulates"], layer["floor"]
    for position in range(layer["length"]):
        source = layer["source"] + position * channel_count
        target = layer["target"] + position * output_count
        index = np.uint64(layer["weight_start"])
        for row in range(target, target + output_count, 2):
            # With an odd `output_count`, the last output is paired with a copy of itself.
            paired_row = min(row + 1, target + output_count - 1)
            first, second = broadcast(weights[index]), broadcast(weights[index + _ONE])
            if accumulates:
                first += load_row(tile, row)
                second += load_row(tile, paired_row)
            for tap in range(tap_count):
                index += _TWO
                values = load_row(tile, source + tap)
                first += weights[index] * values
                second += weights[index + _ONE] * values
            index += _TWO
            store_row(tile, row, simd.maximum(broadcast(floor), first))
            store_row(tile, paired_row, simd.maximum(broadcast(floor), second))


@compile_inline
def _pool_positions(tile: PixelBatch, layer: Array) -> None:
    """The last window may be shorter than `window_size`."""
    channel_count, target = layer["channel_count"], layer["target"]
    for start in range(0, layer["length"], layer["window_size"]):
        stop = min(start + layer["window_size"], layer["length"])
        for row in range(layer["source"], layer["source"] + channel_count):
            maxima = load_row(tile, row + start * channel_count)
            for position in range(start + 1, stop):
                maxima = simd.maximum(maxima, load_row(tile, row + position * channel_count))
            store_row(tile, target, maxima)
            target += 1


@compile_inline
def _standardize_positions(tile: PixelBatch, layer: Array) -> None:
    """Give each position's channels a mean of 0 and a variance of 1."""
    channel_count, offset = layer["channel_count"], layer["target"] - layer["source"]
    for position in range(layer["length"]):
        start = layer["source"] + position * channel_count
        total = square_total = broadcast(0)
        for row in range(start, start + channel_count):
            total += load_row(tile, row)
        mean = total / channel_count
        for row in range(start, start + channel_count):
            centered = load_row(tile, row) - mean
            square_total += centered * centered
        gain = 1 / simd.sqrt(square_total / channel_count + NORM_EPSILON)
        for row in range(start, start + channel_count):
            store_row(tile, row + offset, (load_row(tile, row) - mean) * gain)


@compile_inline
def _attend_to_tokens(tile: PixelBatch, layer: Array, row_indices: Array) -> None:
    """The source is both keys and values. Each query is replaced by its weighted sum of values.

    The target holds the weights, as ``(query, key)``.
    """
    source, length = layer["source"], int(layer["length"])
    channel_count = int(layer["channel_count"])
    for position in range(length):
        query = layer["queries"] + position * channel_count
        scores = layer["target"] + position * length
        for key in range(length):
            total = _sum_products(tile, query, source + key * channel_count, 1, channel_count)
            store_row(tile, scores + key, total)
        apply_softmax(tile, scores, row_indices[scores : scores + length])
        for channel in range(channel_count):
            total = _sum_products(tile, scores, source + channel, channel_count, length)
            store_row(tile, query + channel, total)


@compile_inline
def _sum_products(tile: PixelBatch, first: int, second: int, stride: int, count: int) -> Lanes:
    """Return the dot product of `count` rows from `first` with every `stride`-th from `second`."""
    total = broadcast(0)
    for index in range(count):
        total += load_row(tile, first + index) * load_row(tile, second + index * stride)
    return total
