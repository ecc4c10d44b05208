"""Put two maps on one grid, and check that their contents coincide on it.

A shift between the maps appears as change along every edge. It is measured by phase correlation
of the maps' gradients in separate tiles. Real change, such as an advancing dune front or a growing
patch, does not give most tiles one sharp peak at the same shift.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from rasterio.windows import Window

from hsgeo.analysis.zones import read_overlay
from hsgeo.core.grid import Grid
from hsgeo.errors import GeoreferenceError
from hsgeo.io.raster.boundary import read_boundary
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.warp import require_overlap
from hsgeo.options.mapping import ZoneOptions
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Overlay

# Returns both maps on a grid, each as ``(layer, y, x)`` with NaN where it has no value.
type TileReader = Callable[[Grid], tuple[Array, Array]]

_TILES_PER_AXIS = 3
_MIN_TILE_PIXELS = 20
_MAX_TILE_PIXELS = 160
_MIN_AGREEING_TILES = 3
_MIN_PEAK_SCORE = 8  # in standard deviations of the correlation surface
_MAX_SECOND_PEAK_RATIO = 0.6
_SHIFT_ERROR_PIXELS = 0.25


@dataclass(frozen=True, eq=False)
class Alignment:
    """The part of the earlier map's `grid` that both maps cover, with their boundary and zones."""

    before: MapFile
    after: MapFile
    grid: Grid
    boundary: Any
    overlay: Overlay | None

    @classmethod
    def from_maps(cls, before: MapFile, after: MapFile, options: ZoneOptions) -> Self:
        if not before.grid.is_georeferenced:
            raise GeoreferenceError(
                t"{before.name} is not georeferenced, so the area of change cannot be computed."
            )
        window = require_overlap(before.grid, before.name, after.grid, after.name)
        grid = before.grid.get_window_grid(window)
        first, second = read_boundary(before, grid), read_boundary(after, grid)
        boundary = first & second if first and second else first or second
        return cls(before, after, grid, boundary, read_overlay(grid, options, boundary))

    def check_shift(self, read_tile: TileReader, max_shift: float) -> None:
        """Raise if the maps are shifted by more than `max_shift` pixels of the coarser one."""
        pixel_m = self.grid.pixel_size_m or 1
        coarse_pixels = max(1, (self.after.grid.pixel_size_m or 1) / pixel_m)
        shift = measure_shift(self.grid, read_tile, coarse_pixels)
        if shift is None:
            return
        shift_pixels = np.abs(shift).max() / coarse_pixels
        if shift_pixels > max_shift + _SHIFT_ERROR_PIXELS:
            down_m, right_m = shift * pixel_m
            raise GeoreferenceError(
                t"{self.after.name} is shifted by {shift_pixels:.1f} pixels from "
                t"{self.before.name} ({right_m:+z.0f} m to the right, {down_m:+z.0f} m down), "
                t"which would appear as change along every edge. Register the scenes to each "
                t"other, or raise `max_shift`."
            )


def measure_shift(grid: Grid, read_tile: TileReader, resolution: float = 1) -> Array | None:
    """Return the second map's shift in rows and columns, or None if the tiles do not agree.

    `resolution` is the size of the coarser map's pixels, in those of `grid`.
    """
    tile_shifts = (
        _correlate_tiles(*read_tile(grid.get_window_grid(window)), resolution)
        for window in _iter_tiles(grid)
    )
    shifts = np.array([shift for shift in tile_shifts if shift is not None])
    if len(shifts) < _MIN_AGREEING_TILES:
        return None
    median = np.median(shifts, axis=0)
    agreeing_count = np.sum(np.abs(shifts - median).max(axis=1) <= 1.5 * resolution)
    is_consistent = agreeing_count >= _MIN_AGREEING_TILES and agreeing_count > len(shifts) / 2
    return median if is_consistent else None


def _iter_tiles(grid: Grid) -> Iterator[Window]:
    """Yield a tile at the center of each cell of a coarse division of `grid`."""

    def list_spans(length: int) -> list[tuple[int, int]]:
        count = min(_TILES_PER_AXIS, length // _MIN_TILE_PIXELS)
        cell = length // max(count, 1)
        size = min(cell, _MAX_TILE_PIXELS)
        return [(index * cell + (cell - size) // 2, size) for index in range(count)]

    for (top, height), (left, width) in product(list_spans(grid.height), list_spans(grid.width)):
        yield Window(left, top, width, height)


def _correlate_tiles(first: Array, second: Array, resolution: float) -> Array | None:
    """Return the shift of `second` from `first`, if their correlation has one distinct peak."""
    shape = tuple(2 * length for length in first.shape[1:])  # padded, so that it does not wrap
    first_spectra, second_spectra = (
        np.fft.rfft2(_compute_gradients(layers), shape) for layers in (first, second)
    )
    cross_spectrum = (second_spectra * first_spectra.conj()).sum(axis=0)
    magnitude = np.abs(cross_spectrum)
    if not magnitude.any():
        return None
    whitened = cross_spectrum / (magnitude + magnitude.mean())
    surface = np.fft.fftshift(np.fft.irfft2(whitened, shape))
    positions = np.indices(shape)
    peak = positions.reshape(2, -1)[:, surface.argmax()]
    distance = np.abs(positions - peak[:, None, None]).max(axis=0)
    second_peak = surface[distance > 2 * resolution].max(initial=0)
    is_distinct = second_peak < _MAX_SECOND_PEAK_RATIO * surface.max()
    if not is_distinct or surface.max() < _MIN_PEAK_SCORE * surface.std():
        return None
    weights = surface.clip(0) * (distance <= resolution)
    return (positions * weights).sum(axis=(1, 2)) / weights.sum() - np.array(first.shape[1:])


def _compute_gradients(layers: Array) -> Array:
    """Return the differences along both axes of each layer, which are 0 next to missing values."""
    differences = [np.diff(layers, axis=axis, append=np.float32("nan")) for axis in (1, 2)]
    return np.nan_to_num(np.concatenate(differences))
