"""Convert the patches of a class map to polygons, cut by zones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from rasterio import Affine
from rasterio.io import DatasetReader
from rasterio.windows import Window
from scipy import ndimage

from hsgeo.analysis.ring_tracing import Rings, trace_rings
from hsgeo.core.grid import Grid
from hsgeo.errors import LimitError
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.dataset import open_raster
from hsgeo.io.raster.warp import read_warped
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices, Mask

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Overlay

MAX_POLYGONIZED_PIXELS = 100_000_000

_BATCH_PATCHES = 20_000
_WINDOW_SIZE = 1024
_MAX_TASK_COUNT = 32
# About half of the work holds the GIL, so more threads would only take more memory.
_WORKER_COUNT = 2


@dataclass(frozen=True, eq=False)
class PatchPolygons:
    """Patches of one `zone`, or of the map. `wkb` has multipolygons in the map's CRS."""

    zone: str | None
    codes: Array
    areas_m2: Array
    wkb: Array


def build_patch_polygons(map_file: MapFile, overlay: Overlay | None) -> list[PatchPolygons]:
    """Return batches with a multipolygon for each 8-connected patch of each zone.

    The areas are those of the pixels, so they add up to the map's area table.
    """
    grid = map_file.grid
    if overlay is None:
        with open_raster(map_file.source, map_file.name) as dataset:
            return list(_polygonize_window(map_file, dataset, grid.full_window))
    shapes = [overlay.build_mapped_shape(index) for index in range(len(overlay.names))]
    zones = [_Zone(overlay, i, shape) for i, shape in enumerate(shapes) if not shape.is_empty]

    def polygonize_zones(group: Sequence[_Zone]) -> list[PatchPolygons]:
        batches: list[PatchPolygons] = []
        with open_raster(map_file.source, map_file.name) as dataset:
            for zone in group:
                if window := grid.clip_window(grid.snap_bounds(zone.shape.bounds)):
                    batches += _polygonize_window(map_file, dataset, window, zone)
        return batches

    group_size = 1 + len(zones) // _MAX_TASK_COUNT
    groups = list(batched(zones, group_size, strict=False))
    return list(chain.from_iterable(parallel.map_items(polygonize_zones, groups, _WORKER_COUNT)))


@dataclass(frozen=True, eq=False)
class _Zone:
    overlay: Overlay
    index: int
    shape: Any

    def compute_fractions(self, window: Window) -> Array:
        """Return the fraction of each pixel of `window` that the zone covers."""
        fractions = np.zeros((window.height, window.width), np.float32)
        for tile, slices in _iter_tiles(window):
            coverage = self.overlay.compute_coverage(tile, np.array([self.index]))
            fractions[slices][np.divmod(coverage.pixel_index, tile.width)] = coverage.fraction
        return fractions


def _polygonize_window(
    map_file: MapFile, dataset: DatasetReader, window: Window, zone: _Zone | None = None
) -> Iterator[PatchPolygons]:
    pixel_count = window.height * window.width
    if pixel_count > MAX_POLYGONIZED_PIXELS:
        raise LimitError(
            t"{map_file.name}: pixel count {pixel_count:,} exceeds the maximum of "
            t"{MAX_POLYGONIZED_PIXELS:,} for polygons. Set `zones` to smaller regions."
        )
    (values,), valid_mask = read_warped(dataset, map_file.grid, window)
    valid_mask &= np.isfinite(values) & ~np.isin(values, map_file.unclassified_codes)
    fractions = zone.compute_fractions(window) if zone else np.ones(values.shape, bool)
    valid_mask &= fractions > 0
    if not valid_mask.any():
        return
    grid = map_file.grid
    labels, codes = _label_regions(values, valid_mask, connectivity=8)
    areas_m2 = _sum_patch_areas(grid, window, labels, fractions)
    is_cut = np.bincount(labels[fractions != 1], minlength=len(codes) + 1)[1:] > 0
    # A ring around an 8-connected patch could touch itself, so its 4-connected parts are traced.
    part_labels, part_codes = _label_regions(values, valid_mask, connectivity=4)
    part_patches = np.zeros(len(part_codes) + 1, int)
    part_patches[part_labels] = labels - 1
    rings = trace_rings(part_labels)

    name = zone.overlay.names[zone.index] if zone else None
    outline = shapely.transform(zone.shape, partial(_to_map, grid)) if zone else None
    for patch_indices, shapes in _assemble_patches(
        rings, part_patches, grid, (window.col_off, window.row_off)
    ):
        if zone:
            cut_mask = is_cut[patch_indices]
            shapes[cut_mask] = _clip_polygons(shapes[cut_mask], outline)
        mask = ~shapely.is_missing(shapes)
        patch_indices = patch_indices[mask]
        wkb = shapely.to_wkb(shapes[mask])  # a fraction of the memory of the geometries
        yield PatchPolygons(name, codes[patch_indices], areas_m2[patch_indices], wkb)


def _to_map(grid: Grid, xy: Array) -> Array:
    return np.c_[grid.to_map(*xy.T[::-1])]


def _iter_tiles(window: Window) -> Iterator[tuple[Window, tuple[slice, slice]]]:
    """Yield the tiles of `window`, each with the slices that select it from the window's array."""
    local_grid = Grid(window.height, window.width, Affine.identity(), None)
    for tile in local_grid.split_into_windows(_WINDOW_SIZE, _WINDOW_SIZE):
        left, top = window.col_off + tile.col_off, window.row_off + tile.row_off
        yield Window(left, top, tile.width, tile.height), tile.toslices()


def _label_regions(values: Array, valid_mask: Mask, connectivity: int) -> tuple[Array, Array]:
    """Number the connected regions of equal values from 1. Also return each region's code."""
    structure = ndimage.generate_binary_structure(2, connectivity // 4)
    labels = np.zeros(values.shape, np.int32)
    codes = np.unique(values[valid_mask])
    region_counts: list[int] = []
    for code in codes:
        class_mask = valid_mask & (values == code)
        class_labels, region_count = ndimage.label(class_mask, structure)
        np.add(class_labels, sum(region_counts), out=labels, where=class_mask)
        region_counts.append(region_count)
    return labels, codes.astype(np.int64).repeat(np.array(region_counts, int))


def _sum_patch_areas(grid: Grid, window: Window, labels: Array, fractions: Array) -> Array:
    areas_m2 = np.zeros(labels.max() + 1)
    for tile, slices in _iter_tiles(window):
        weights = grid.compute_pixel_areas_m2(tile) * fractions[slices]
        areas_m2 += np.bincount(labels[slices].ravel(), weights.ravel(), len(areas_m2))
    return areas_m2[1:]


def _assemble_patches(
    rings: Rings, part_patches: Indices, grid: Grid, origin: tuple[int, int]
) -> Iterator[tuple[Indices, Array]]:
    """Yield batches of patch indices and their multipolygons. `rings` are labelled by part."""
    ring_patches = part_patches[rings.labels]
    order = np.lexsort((rings.labels, ring_patches))  # stable, so exteriors remain first
    batch_starts = np.arange(_BATCH_PATCHES, ring_patches.max() + 1, _BATCH_PATCHES)
    for ring_indices in np.split(order, np.searchsorted(ring_patches[order], batch_starts)):
        vertex_indices, vertex_offsets = _gather_ranges(rings.offsets, ring_indices)
        ring_offsets = _find_run_offsets(rings.labels[ring_indices])
        patch_indices = ring_patches[ring_indices[ring_offsets[:-1]]]
        part_offsets = _find_run_offsets(patch_indices)
        shapes = shapely.from_ragged_array(
            shapely.GeometryType.MULTIPOLYGON,
            _to_map(grid, rings.xy[vertex_indices] + origin),
            (vertex_offsets, ring_offsets, part_offsets),
        )
        yield patch_indices[part_offsets[:-1]], shapes


def _find_run_offsets(values: Array) -> Indices:
    """Return the start of each run of equal non-negative `values`, and then their length."""
    return np.flatnonzero(np.diff(values, prepend=-1, append=-1))


def _gather_ranges(offsets: Indices, selection: Indices) -> tuple[Indices, Indices]:
    """Concatenate the index ranges in `selection`, and return them with their new offsets.

    >>> _gather_ranges(np.array([0, 2, 3, 6]), np.array([2, 0]))
    (array([3, 4, 5, 0, 1]), array([0, 3, 5]))
    """
    sizes = offsets[selection + 1] - offsets[selection]
    new_offsets = np.append(0, np.cumsum(sizes))
    shifts = np.repeat(offsets[selection] - new_offsets[:-1], sizes)
    return np.arange(new_offsets[-1]) + shifts, new_offsets


def _clip_polygons(shapes: Array, outline: Any) -> Array:
    """Return the multipolygon of each of `shapes` inside `outline`, or None if it has no area."""
    parts, indices = shapely.get_parts(shapes, return_index=True)
    shapely.prepare(outline)
    crossing_mask = ~shapely.contains_properly(outline, parts)
    parts[crossing_mask] = shapely.intersection(parts[crossing_mask], outline)
    parts, part_indices = shapely.get_parts(parts, return_index=True)
    mask = shapely.area(parts) > 0
    clipped = np.full(len(shapes), None)
    if mask.any():
        shapely.multipolygons(parts[mask], indices=indices[part_indices][mask], out=clipped)
    return clipped
