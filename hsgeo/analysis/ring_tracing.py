"""Trace the outlines of labelled regions.

`rasterio.features.shapes` creates a Python tuple for each vertex, which on a noisy map takes longer
than writing the polygons.
"""

from typing import NamedTuple

import numpy as np

from hsgeo.runtime.array_types import Array, Indices
from hsgeo.runtime.jit import compile_kernel


class Rings(NamedTuple):
    """Closed rings. Ring ``i`` has the columns and rows ``xy[offsets[i]:offsets[i + 1]]``."""

    xy: Array
    offsets: Indices
    labels: Array


def trace_rings(labels: Array) -> Rings:
    """Return the rings of each 4-connected region of int32 `labels`, in which 0 is no region.

    A region's exterior precedes its holes. No ring touches itself, so the polygons are valid.

    >>> trace_rings(np.int32([[0, 7, 7]])).xy.tolist()
    [[3, 0], [3, 1], [1, 1], [1, 0], [3, 0]]
    """
    coordinates, offsets, ring_labels = _trace_padded_rings(np.pad(labels, 1))
    return Rings(coordinates.reshape(-1, 2), offsets, ring_labels)


@compile_kernel
def _trace_padded_rings(labels: Array) -> tuple[Array, Indices, Array]:
    coordinates = [np.int32(0) for _ in range(0)]
    ring_labels = [np.int32(0) for _ in range(0)]
    offsets = [0]
    is_top_traced = np.zeros(labels.shape, np.bool_)
    for start_row in range(1, labels.shape[0] - 1):
        for start_column in range(1, labels.shape[1] - 1):
            label = labels[start_row, start_column]
            is_top_edge = label != 0 and labels[start_row - 1, start_column] != label
            if not is_top_edge or is_top_traced[start_row, start_column]:
                continue
            # Follow the edge of the pixel at (row, column), with the region on the right.
            row, column, row_step, column_step = start_row, start_column, 0, 1
            while not (column_step == 1 and is_top_traced[row, column]):
                is_top_traced[row, column] |= column_step == 1
                diagonal_row, diagonal_column = row_step - column_step, column_step + row_step
                turns_left = labels[row + diagonal_row, column + diagonal_column] == label
                if not turns_left and labels[row + row_step, column + column_step] == label:
                    row, column = row + row_step, column + column_step
                    continue
                coordinates.append(np.int32(column - (diagonal_column < 0)))
                coordinates.append(np.int32(row - (diagonal_row < 0)))
                if turns_left:
                    row, column = row + diagonal_row, column + diagonal_column
                    row_step, column_step = -column_step, row_step
                else:
                    row_step, column_step = column_step, -row_step
            for index in range(2 * offsets[-1], 2 * offsets[-1] + 2):
                coordinates.append(coordinates[index])
            offsets.append(len(coordinates) // 2)
            ring_labels.append(label)
    return np.array(coordinates), np.array(offsets), np.array(ring_labels)
