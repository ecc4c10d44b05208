"""Merge the predictions for several scenes, each on its own grid."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from rasterio import windows
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import GeoreferenceError, LimitError
from hsgeo.io.raster.dataset import open_raster
from hsgeo.io.raster.warp import read_warped
from hsgeo.runtime.array_types import Array

MAX_MOSAIC_PIXELS = 20_000_000_000

_MAX_WINDOW_VALUES = 2**21
_TILE_SIZE = 256
_MIN_STRIP_ROWS = 48


@dataclass(frozen=True)
class MosaicSource:
    """The file that contains the layers of the scene called `name`."""

    name: str
    path: str
    grid: Grid


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Reads windows of `grid`. Each pixel comes from the source with the highest rank."""

    sources: tuple[MosaicSource, ...]
    grid: Grid
    fill_values: Array
    rank_pixels: Callable[[Array], Array]

    def align_to_common_grid(self) -> Mosaic:
        """Use the finest grid in the most frequent CRS, extended to cover every source."""
        if len(self.sources) == 1:
            return self
        for source in self.sources:
            if not source.grid.is_georeferenced:
                raise GeoreferenceError(
                    t"{source.name} is not georeferenced, so it cannot be mosaicked. Set `output` "
                    t"to a directory, such as maps/, to map each scene separately."
                )
        ((crs, _),) = Counter(source.grid.crs for source in self.sources).most_common(1)
        grids = (source.grid for source in self.sources if source.grid.crs == crs)
        finest_grid = min(grids, key=lambda grid: abs(grid.transform.determinant))
        bounds = windows.union(
            *(finest_grid.get_covering_window(source.grid) for source in self.sources)
        )
        if bounds.height * bounds.width > MAX_MOSAIC_PIXELS:
            raise LimitError(
                t"The scenes are too far apart for one map of up to {MAX_MOSAIC_PIXELS:,} pixels. "
                t"Set `output` to a directory, such as maps/, to map each scene separately."
            )
        return replace(self, grid=finest_grid.get_window_grid(bounds))

    def list_windows(self) -> list[Window]:
        """Return windows as large as one task's memory limit allows: strips, or else tiles."""
        row_count = _MAX_WINDOW_VALUES // (len(self.fill_values) * self.grid.width)
        if len(self.sources) == 1 and row_count >= _MIN_STRIP_ROWS:  # as its file is laid out
            return self.grid.split_into_windows(row_count, self.grid.width)
        tile_count = max(1, _MAX_WINDOW_VALUES // (len(self.fill_values) * _TILE_SIZE**2))
        return self.grid.split_into_windows(_TILE_SIZE, _TILE_SIZE * tile_count)

    def __call__(self, window: Window) -> Array:
        layers = np.empty(
            (len(self.fill_values), window.height, window.width), self.fill_values.dtype
        )
        layers[:] = self.fill_values[:, None, None]
        max_rank = np.full(layers.shape[1:], -0.5, np.float32)
        for source, source_window in zip(self.sources, self._source_windows, strict=True):
            if windows.intersect(window, source_window):
                with open_raster(source.path) as dataset:
                    source_layers, inside_mask = read_warped(dataset, self.grid, window)
                if len(self.sources) == 1:
                    return source_layers
                rank = self.rank_pixels(source_layers)
                replace_mask = inside_mask & (rank > max_rank)
                np.copyto(layers, source_layers, where=replace_mask)
                np.copyto(max_rank, rank, where=replace_mask)
        return layers

    @cached_property
    def _source_windows(self) -> list[Window]:
        return [self.grid.get_covering_window(source.grid) for source in self.sources]
