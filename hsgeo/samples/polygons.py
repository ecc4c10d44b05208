"""Select the pixels that represent each part of the samples' geometries."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from hsgeo.core.grid import Grid
from hsgeo.io.drop_reasons import DropReason
from hsgeo.io.raster.pixels import Pixels, locate_shape_pixels
from hsgeo.runtime.array_types import Array, Indices

# Just under half, so that rounding does not decide about a pixel that an edge bisects.
_MIN_COVERAGE = 0.5 - 1e-6


def locate_sample_pixels(
    shapes: Array, grid: Grid, name: str, dropped: Counter[str]
) -> tuple[Pixels, Indices]:
    """Return the pixels of `shapes`, and the number of each pixel's part, or 0 for a single part.

    A polygon's pixels are those with their center and at least half of their area inside it or,
    without any, the one with the most area inside it.
    """
    import shapely

    parts, features = shapely.get_parts(shapes, return_index=True)
    dropped[DropReason.NO_GEOMETRY.value] += len(shapes) - len(np.unique(features))
    pixels = locate_shape_pixels(parts, grid, name, dropped)
    pixels = _exclude_edge_pixels(pixels, parts, grid)
    part_numbers = pd.Series(features).groupby(features).cumcount().to_numpy() + 1
    part_numbers[np.bincount(features)[features] == 1] = 0
    return replace(pixels, feature=features[pixels.feature]), part_numbers[pixels.feature]


def _exclude_edge_pixels(pixels: Pixels, parts: Array, grid: Grid) -> Pixels:
    import shapely

    is_polygon = shapely.get_dimensions(parts)[pixels.feature] == 2
    indices = np.flatnonzero(is_polygon & pixels.compute_inside_mask(grid))
    if not len(indices):
        return pixels
    part_indices, polygon_index = np.unique(pixels.feature[indices], return_inverse=True)
    polygons = shapely.make_valid(
        shapely.transform(parts[part_indices], lambda xy: np.c_[grid.to_pixel(*xy.T)]),
        method="structure",
    )
    coverage = _compute_coverage(
        polygons, polygon_index, pixels.row[indices], pixels.column[indices]
    )
    keep_mask = np.ones(len(pixels), bool)
    keep_mask[indices] = coverage >= _MIN_COVERAGE
    keep_mask[indices[pd.Series(coverage).groupby(polygon_index).idxmax()]] = True
    return pixels.select_subset(keep_mask)


def _compute_coverage(
    polygons: Array, polygon_index: Indices, row: Indices, column: Indices
) -> Array:
    """Return the fraction of each pixel that is inside its polygon, whose x is the row."""
    import shapely

    shapely.prepare(polygons)
    shapes = polygons[polygon_index]
    cells = shapely.box(row, column, row + 1, column + 1)
    edge_mask = ~shapely.covers(shapes, cells)
    coverage = np.ones(len(row))
    coverage[edge_mask] = shapely.area(shapely.intersection(shapes[edge_mask], cells[edge_mask]))
    return coverage
