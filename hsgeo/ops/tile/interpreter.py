"""Execute a program's instructions for each tile of a batch.

An instruction reads any rows of the tile, and writes consecutive rows from `target`. Its operands
are a run of `integers` and a run of `floats`, which `ProgramBuilder` writes.
"""

from enum import IntEnum

import numpy as np

from hsgeo.ops.tile import simd
from hsgeo.ops.tile.functions import apply_pointwise, apply_radial, clip, exp
from hsgeo.ops.tile.simd import LANES, Lanes, broadcast, load_row, store_row
from hsgeo.ops.tile.trees import average_trees
from hsgeo.runtime.array_types import Array, PixelBatch
from hsgeo.runtime.jit import compile_inline, compile_kernel

_ONE, _TWO = np.uint64(1), np.uint64(2)  # an unsigned index needs no wraparound check
_MIN_SCALE = 1e-12


class Opcode(IntEnum):
    ROWS = 0
    ROW_PAIRS = 1
    POINTWISE = 2
    RADIAL_SUM = 3
    NEAREST = 4
    SOFTMAX = 5
    NORMALIZE = 6
    FOREST = 7


@compile_kernel
def run_instructions(
    batch: PixelBatch,
    out: PixelBatch,
    row_count: int,
    instructions: Array,
    all_integers: Array,
    all_floats: Array,
    output_rows: Array,
) -> None:
    """Load each tile of `batch` into the first rows, execute, and store `output_rows` in `out`."""
    tile = simd.allocate_tile(row_count)
    for start in range(0, batch.shape[1], LANES):
        load_pixels(batch, start, tile)
        integer_start = float_start = 0
        for index in range(len(instructions)):
            opcode, target = instructions[index, 0], instructions[index, 1]
            integer_stop, float_stop = instructions[index, 2], instructions[index, 3]
            integers = all_integers[integer_start:integer_stop]
            floats = all_floats[float_start:float_stop]
            integer_start, float_start = integer_stop, float_stop
            if opcode == Opcode.ROWS.value:
                _multiply_rows(tile, target, integers, floats)
            elif opcode == Opcode.ROW_PAIRS.value:
                _multiply_row_pairs(tile, target, integers, floats)
            elif opcode == Opcode.POINTWISE.value:
                _apply_pointwise(tile, target, integers[0], integers[1:], floats[0], floats[1])
            elif opcode == Opcode.RADIAL_SUM.value:
                _sum_radial_terms(tile, target, integers[0], integers[1], integers[2:], floats)
            elif opcode == Opcode.NEAREST.value:
                _find_min_distance(tile, target, integers, floats)
            elif opcode == Opcode.SOFTMAX.value:
                apply_softmax(tile, target, integers)
            elif opcode == Opcode.NORMALIZE.value:
                _normalize_rows(tile, target, integers, floats[0], floats[1:])
            else:
                average_trees(tile, target, integers, floats)
        store_pixels(tile, output_rows, start, out)


@compile_inline
def load_pixels(batch: PixelBatch, start: int, tile: PixelBatch) -> None:
    """Copy pixels of `batch` from index `start` to `tile`, padding with 0 past the end."""
    pixel_count = min(LANES, batch.shape[1] - start)
    for band in range(len(batch)):
        if pixel_count == LANES:
            store_row(tile, band, simd.load_at_index(batch, band * batch.shape[1] + start))
        else:
            for lane in range(LANES):
                tile[band, lane] = batch[band, start + lane] if lane < pixel_count else 0


@compile_inline
def store_pixels(tile: PixelBatch, rows: Array, start: int, batch: PixelBatch) -> None:
    """Copy `rows` of `tile` to the pixels of `batch` from index `start`, without the padding."""
    for band in range(len(batch)):
        row = rows[band]
        for lane in range(np.uint64(min(LANES, batch.shape[1] - start))):
            batch[band, np.uint64(start) + lane] = tile[row, lane]


@compile_inline
def _soft_threshold(values: Lanes, threshold: float) -> Lanes:
    return values - clip(values, -threshold, threshold) if threshold > 0 else values


@compile_inline
def _multiply_rows(tile: PixelBatch, target: int, integers: Array, floats: Array) -> None:
    """Each row has a count and as many source rows; and a bias, the weights and a threshold."""
    integer_index = float_index = np.uint64(0)
    while integer_index < len(integers):
        total = broadcast(floats[float_index])
        for _ in range(integers[integer_index]):
            integer_index += _ONE
            float_index += _ONE
            total += floats[float_index] * load_row(tile, integers[integer_index])
        store_row(tile, target, _soft_threshold(total, floats[float_index + _ONE]))
        integer_index += _ONE
        float_index += _TWO
        target += 1


@compile_inline
def _multiply_row_pairs(tile: PixelBatch, target: int, integers: Array, floats: Array) -> None:
    """As `_multiply_rows`, for two rows that share their source rows. Their floats alternate."""
    integer_index = float_index = np.uint64(0)
    while integer_index < len(integers):
        first, second = broadcast(floats[float_index]), broadcast(floats[float_index + _ONE])
        for _ in range(integers[integer_index]):
            integer_index += _ONE
            float_index += _TWO
            values = load_row(tile, integers[integer_index])
            first += floats[float_index] * values
            second += floats[float_index + _ONE] * values
        float_index += _TWO
        store_row(tile, target, _soft_threshold(first, floats[float_index]))
        store_row(tile, target + 1, _soft_threshold(second, floats[float_index + _ONE]))
        integer_index += _ONE
        float_index += _TWO
        target += 2


@compile_inline
def _apply_pointwise(
    tile: PixelBatch, target: int, function: int, rows: Array, low: float, high: float
) -> None:
    for index in range(len(rows)):
        values = clip(load_row(tile, rows[index]), low, high)
        store_row(tile, target + index, apply_pointwise(function, values))


@compile_inline
def _sum_radial_terms(
    tile: PixelBatch, target: int, function: int, output_count: int, rows: Array, floats: Array
) -> None:
    """Each center c has -2 c, its squared norm and its weights. The floats of two alternate."""
    squared_norms = broadcast(0)
    for row in rows:
        squared_norms += load_row(tile, row) * load_row(tile, row)
    for output in range(output_count):
        store_row(tile, target + output, broadcast(0))
    index = np.uint64(0)
    while index < len(floats):
        first = second = broadcast(0)
        for row in rows:
            values = load_row(tile, row)
            first += floats[index] * values
            second += floats[index + _ONE] * values
            index += _TWO
        first = apply_radial(function, first + floats[index] + squared_norms)
        second = apply_radial(function, second + floats[index + _ONE] + squared_norms)
        for row in range(target, target + output_count):
            index += _TWO
            total = load_row(tile, row) + floats[index] * first + floats[index + _ONE] * second
            store_row(tile, row, total)
        index += _TWO


@compile_inline
def _find_min_distance(tile: PixelBatch, target: int, rows: Array, centers: Array) -> None:
    """The coordinates of two centers alternate."""
    store_row(tile, target, broadcast(np.inf))
    index = np.uint64(0)
    while index < len(centers):
        first = second = broadcast(0)
        for row in rows:
            values = load_row(tile, row)
            first += (values - centers[index]) * (values - centers[index])
            second += (values - centers[index + _ONE]) * (values - centers[index + _ONE])
            index += _TWO
        store_row(tile, target, simd.minimum(load_row(tile, target), simd.minimum(first, second)))
    store_row(tile, target, simd.sqrt(load_row(tile, target)))


@compile_inline
def apply_softmax(tile: PixelBatch, target: int, rows: Array) -> None:
    max_scores, total = broadcast(-np.inf), broadcast(0)
    for row in rows:
        max_scores = simd.maximum(max_scores, load_row(tile, row))
    for index in range(len(rows)):
        exponentials = exp(load_row(tile, rows[index]) - max_scores)
        store_row(tile, target + index, exponentials)
        total += exponentials
    for row in range(target, target + len(rows)):
        store_row(tile, row, load_row(tile, row) / total)


@compile_inline
def _normalize_rows(
    tile: PixelBatch, target: int, rows: Array, offset: float, slope: Array
) -> None:
    """Center each pixel, divide it by a scale, and add `offset`.

    The scale is the dot product with `slope`, or the standard deviation if `slope` is empty.
    """
    origin, total, scale = load_row(tile, rows[0]), broadcast(0), broadcast(0)
    for row in rows:
        total += load_row(tile, row) - origin  # small terms lose fewer digits
    mean = origin + total / len(rows)
    for index in range(len(rows)):
        centered = load_row(tile, rows[index]) - mean
        scale += centered * (broadcast(slope[index]) if len(slope) else centered)
    if not len(slope):
        scale = simd.sqrt(scale / max(len(rows) - 1, 1))
    gain = simd.select_less(broadcast(_MIN_SCALE), simd.absolute(scale), 1 / scale, broadcast(0))
    for index in range(len(rows)):
        store_row(tile, target + index, (load_row(tile, rows[index]) - mean) * gain + offset)
