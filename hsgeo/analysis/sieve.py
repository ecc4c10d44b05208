"""Merge the patches of a class raster that are smaller than a minimum area.

A patch is a set of 8-connected pixels of one class. From the smallest up, each small patch takes
the class with which it has the longest border. Patches only grow, so one that is large enough
stays so, and a raster of any size can be processed in place, one tile at a time.

GDAL's sieve is not used: it keeps adjacent small patches that have no large neighbor, counts pixels
instead of area, and holds a record of every patch in memory.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.core.legend import Legend
from hsgeo.io.raster.dataset import GDAL_SETTINGS
from hsgeo.runtime import progress
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.runtime.jit import compile_kernel

_TILE_SIZE = 1024
_INITIAL_MARGIN = 64

# Class indices of pixels that are no neighbor: nodata, and the rest of the raster around a window.
_NODATA, _OUTSIDE = -1, -2
_LARGE_PATCH = np.iinfo(np.int32).max
# Keeps a patch of exactly the minimum area, despite rounding.
_AREA_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Sieve:
    """A minimum mapping unit for the rasters of `legend` on `grid`, which is georeferenced."""

    grid: Grid
    legend: Legend
    min_area_m2: float

    def clean_file(self, path: Path, tile_size: int = _TILE_SIZE) -> None:
        """Merge the small patches of the GeoTIFF at `path`, in place."""
        tiles = self.grid.split_into_windows(tile_size, tile_size)
        with rasterio.Env(**GDAL_SETTINGS), rasterio.open(path, "r+") as dataset:
            for tile in progress.track_items(t"Merging small patches", tiles):
                margin = min(_INITIAL_MARGIN, tile_size)
                is_complete = (dataset.read(1, window=tile) == self.legend.nodata).all()
                while not is_complete:
                    window, tile_slices = self.grid.pad_window(tile, margin)
                    codes, undecided_mask = self._clean_window(
                        dataset.read(1, window=window), window
                    )
                    dataset.write(codes, 1, window=window)
                    is_complete = not undecided_mask[tile_slices].any()
                    margin *= 2

    def _clean_window(self, codes: Array, window: Window) -> tuple[Array, Mask]:
        """Return the new `codes`, and the small patches that may continue outside `window`."""
        classes = sorted(self.legend.display_classes, key=lambda map_class: map_class.code)
        class_codes = np.array(
            [*(entry.code for entry in classes), self.legend.nodata], codes.dtype
        )
        is_observed = np.array([not entry.is_unobserved for entry in classes])

        # A border of one pixel spares the kernel all bounds checks.
        indices = np.full((window.height + 2, window.width + 2), _OUTSIDE, np.int16)
        for edge, is_raster_edge in (
            (np.s_[0, :], window.row_off == 0),
            (np.s_[-1, :], window.row_off + window.height == self.grid.height),
            (np.s_[:, 0], window.col_off == 0),
            (np.s_[:, -1], window.col_off + window.width == self.grid.width),
        ):
            if is_raster_edge:
                indices[edge] = _NODATA
        inner = np.s_[1:-1, 1:-1]
        indices[inner] = np.where(
            codes == self.legend.nodata, _NODATA, np.searchsorted(class_codes, codes)
        )
        areas_m2 = np.pad(self.grid.compute_pixel_areas_m2(window), 1)
        min_area_m2 = self.min_area_m2 * (1 - _AREA_TOLERANCE)
        undecided_mask = _merge_patches(
            indices.ravel(), areas_m2.ravel(), indices.shape[1], min_area_m2, is_observed
        )
        return class_codes[indices[inner]], undecided_mask.reshape(indices.shape)[inner]


@compile_kernel
def _merge_patches(
    indices: Array, areas_m2: Array, width: int, min_area_m2: float, is_observed: Mask
) -> Mask:
    """Merge small patches in the flat class `indices`. Return those that touch `_OUTSIDE`.

    Each pass merges patches up to twice the area of the previous one.
    """
    offsets = np.array([-width - 1, -width, 1 - width, -1, 1, width - 1, width, width + 1])
    patch_ids = np.zeros(len(indices), np.int32)
    patch = np.empty(len(indices), np.int32)
    undecided_mask = np.zeros(len(indices), np.bool_)
    contacts = np.zeros(len(is_observed), np.int64)
    patch_id = 0
    area_limit_m2 = 1.5 * areas_m2.max()
    while True:
        first_id, has_merged = patch_id + 1, False
        undecided_mask[:] = False
        for seed in range(len(indices)):
            class_index = indices[seed]
            if class_index < 0 or patch_ids[seed] >= first_id:
                continue

            # Flood the patch, until it is complete or known to be large.
            patch_id += 1
            patch_ids[seed], patch[0] = patch_id, seed
            visited_count, pixel_count, area_m2 = 0, 1, areas_m2[seed]
            touches_outside = False
            contacts[:] = 0
            while visited_count < pixel_count and area_m2 < min_area_m2:
                for offset in offsets:
                    neighbor = patch[visited_count] + offset
                    if indices[neighbor] < 0:
                        touches_outside |= indices[neighbor] == _OUTSIDE
                    elif indices[neighbor] != class_index:
                        contacts[indices[neighbor]] += 1
                    elif patch_ids[neighbor] == _LARGE_PATCH:
                        area_m2 = min_area_m2
                    elif patch_ids[neighbor] != patch_id:
                        patch_ids[neighbor], patch[pixel_count] = patch_id, neighbor
                        pixel_count += 1
                        area_m2 += areas_m2[neighbor]
                visited_count += 1

            if area_m2 >= min_area_m2:
                for pixel in patch[:pixel_count]:
                    patch_ids[pixel] = _LARGE_PATCH
            elif touches_outside:
                for pixel in patch[:pixel_count]:
                    undecided_mask[pixel] = True
            elif area_m2 <= area_limit_m2 and contacts.any():
                new_index = _select_class(contacts, is_observed)
                for pixel in patch[:pixel_count]:
                    indices[pixel] = new_index
                has_merged = True
        if area_limit_m2 >= min_area_m2 and not has_merged:
            return undecided_mask
        area_limit_m2 *= 2


@compile_kernel
def _select_class(contacts: Array, is_observed: Mask) -> int:
    """Return the index of the class with the most `contacts`.

    An observed class is preferred, so that land is not lost to an adjacent cloud.
    """
    best_index, best_rank = 0, 0
    for index in range(len(contacts)):
        rank = contacts[index] << 32 if is_observed[index] else contacts[index]
        if rank > best_rank:
            best_index, best_rank = index, rank
    return best_index
