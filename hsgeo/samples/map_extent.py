"""Sample the locations that a map of the scenes will cover."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.pixels import Pixels, read_spectra
from hsgeo.io.vector.region import Region
from hsgeo.runtime.array_types import Indices, Mask

_GRID_SIZE = 32


def sample_map_pixels(cubes: Sequence[Cube], region: Region | None, workers: int | None) -> Pixels:
    """Return the pixels of a sparse grid over each of `cubes` that have data, within `region`."""
    parts = [np.empty((4, 0), int)]
    for scene_index, cube in enumerate(cubes):
        region_mask = region.project_to_grid(cube.grid) if region else None
        if region and region_mask is None:
            continue
        window = region_mask.bounding_window if region_mask else cube.grid.full_window
        axes = np.meshgrid(_space_evenly(window.height), _space_evenly(window.width))
        row, column = (axis.ravel() for axis in axes)
        if region_mask:
            inside_mask = region_mask.compute_mask(window)[row, column]
            row, column = row[inside_mask], column[inside_mask]
        pixels = Pixels(row + window.row_off, column + window.col_off, row)
        indices = np.array([pixels.row, pixels.column, row, np.full(len(row), scene_index)])
        parts.append(indices[:, _read_valid_mask(cube, pixels, workers)])
    return Pixels(*np.hstack(parts))


def _read_valid_mask(cube: Cube, pixels: Pixels, workers: int | None) -> Mask:
    usable_indices = np.flatnonzero(cube.bands.usable)
    band_index = usable_indices[len(usable_indices) // 4]
    bands = cube.bands.mark_unusable(np.arange(len(cube.bands)) != band_index)
    return np.isfinite(read_spectra(replace(cube, bands=bands), pixels, workers)[:, band_index])


def _space_evenly(length: int) -> Indices:
    return np.unique(((np.arange(_GRID_SIZE) + 0.5) * length / _GRID_SIZE).astype(int))
