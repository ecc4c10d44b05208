"""Locate the pixels of samples, and read their spectra."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rasterio import Affine, features
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import DataError, FileFormatError, GeoreferenceError, LimitError
from hsgeo.io.drop_reasons import DropReason
from hsgeo.io.raster.class_names import read_declared_classes
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.dataset import check_not_truncated, open_raster, resolve_raster_path
from hsgeo.ops.neighborhood import NODATA_INDEX, OFFSETS, UNSAMPLED_INDEX, Neighborhood
from hsgeo.ops.smoothing import RADIUS
from hsgeo.options.samples import SampleOptions
from hsgeo.options.types import PathLike
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices, Mask

MAX_SAMPLES = 2_000_000

_MAX_LABEL_PIXELS = 500_000_000
_MAX_NEIGHBORHOOD_VALUES = 60_000_000


@dataclass(frozen=True, eq=False)
class Pixels:
    """Pixel indices on a grid, each with the index of its source `feature`.

    With several scenes, `scene` is the index of the scene whose grid each pixel refers to.
    """

    row: Indices
    column: Indices
    feature: Indices
    scene: Indices | None = None

    @classmethod
    def from_positions(cls, row: Array, column: Array, feature: Indices) -> Pixels:
        """Create pixels from fractional positions. Non-finite positions fall outside any grid."""

        def floor_to_index(position: Array) -> Indices:
            return np.floor(np.nan_to_num(position, nan=-1).clip(-1, 2**31)).astype(int)

        return cls(floor_to_index(row), floor_to_index(column), feature)

    def __len__(self) -> int:
        return len(self.row)

    def select_subset(self, selection: Mask | Indices) -> Pixels:
        """Return the pixels that `selection` indexes."""
        scene = None if self.scene is None else self.scene[selection]
        return Pixels(self.row[selection], self.column[selection], self.feature[selection], scene)

    def compute_inside_mask(self, grid: Grid) -> Mask:
        """Return the mask of the pixels that are inside `grid`."""
        rows, columns = self.row, self.column
        return (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)


def locate_shape_pixels(shapes: Array, grid: Grid, name: str, dropped: Counter[str]) -> Pixels:
    """Return the pixel under each point, and the pixels whose centers are in each polygon.

    A polygon that contains no center is treated as a point. Empty shapes are counted in `dropped`.
    """
    import shapely

    dropped[DropReason.NO_GEOMETRY.value] += int(
        np.sum(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    )
    is_point = shapely.get_dimensions(shapes) == 0
    xy, point_index = shapely.get_coordinates(shapes[is_point], return_index=True)
    parts = [(*grid.to_pixel(*xy.T), np.flatnonzero(is_point)[point_index])]
    pixel_count = len(xy)
    for feature in np.flatnonzero((shapely.get_dimensions(shapes) > 0) & ~shapely.is_empty(shapes)):
        row, column = _rasterize_shape(shapes[feature], grid)
        parts.append((row, column, np.full(len(row), feature)))
        pixel_count += len(row)
        check_sample_count(pixel_count, name)
    return Pixels.from_positions(*map(np.concatenate, zip(*parts, strict=True)))


class RasterLabels(NamedTuple):
    """Labeled `pixels` on a scene's grid, and the label raster's `bounds` in the scene's CRS."""

    pixels: Pixels
    labels: Array
    bounds: tuple[float, ...]


def read_raster_labels(path: PathLike, cube: Cube, options: SampleOptions) -> RasterLabels:
    """Read the label raster at `path`, and locate each labeled pixel's center in `cube`."""
    source = resolve_raster_path(path)
    with open_raster(source, str(path)) as dataset:
        if dataset.count != 1 or dataset.height * dataset.width > _MAX_LABEL_PIXELS:
            raise FileFormatError(
                t"{path} has {dataset.count} bands of {dataset.width} x {dataset.height} pixels. "
                t"A label raster has one band of at most {_MAX_LABEL_PIXELS:,} pixels. Pass the "
                t"samples first, and the image as `scene`."
            )
        check_not_truncated(dataset)
        grid = Grid.from_dataset(dataset)
        labels = dataset.read(1, masked=True)
        declared = read_declared_classes(dataset)
    label_mask = ~np.ma.getmaskarray(labels) & np.isfinite(labels.data)
    for code in declared.unclassified_codes:
        label_mask &= labels.data != code
    is_zero_named = any(map_class.code == 0 for map_class in declared.classes)
    if options.label_nodata is not None:
        label_mask &= labels.data != options.label_nodata
    elif label_mask.all() and not is_zero_named and np.mean(labels.data == 0) > 0.5:
        raise DataError(
            t"{path} is mostly 0 and declares no nodata value. If 0 means unlabelled, set "
            t"`label_nodata=0`. If it is a class, set `label_nodata=-1`."
        )
    values = labels.data
    if cube.swath and not grid.is_georeferenced and labels.shape == cube.swath.shape:
        grid = cube.grid  # the labels were drawn on the image before it was orthorectified
        values = cube.swath.resample_image(values, 0)
        label_mask = cube.swath.resample_image(label_mask, False)
    check_sample_count(int(label_mask.sum()), str(path))
    row, column = (index + 0.5 for index in np.nonzero(label_mask))
    bounds = grid.bounds
    if grid.is_georeferenced and cube.grid.is_georeferenced:
        row, column = cube.grid.convert_pixel_coordinates(grid, row, column)
        bounds = cube.grid.get_window_grid(cube.grid.get_covering_window(grid)).bounds
    elif labels.shape != (cube.grid.height, cube.grid.width):
        raise GeoreferenceError(
            t"{path} and {cube.name} differ in size and are not both georeferenced, so they "
            t"cannot be aligned. Georeference both, or make them the same size."
        )
    pixels = Pixels.from_positions(row, column, np.arange(len(row)))
    return RasterLabels(pixels, values[label_mask], bounds)


def read_spectra(cube: Cube, pixels: Pixels, workers: int | None) -> Array:
    """Read reflectance as ``(sample, band)``, with NaN in unusable bands."""
    usable = np.flatnonzero(cube.bands.usable)
    values = np.empty((len(pixels), len(usable)), np.float32)
    _fill_spectra(values, cube, pixels, usable, workers)
    spectra = np.full((len(pixels), len(cube.bands)), np.nan, np.float32)
    spectra[:, usable] = values
    return spectra


def read_neighborhood(
    cubes: Sequence[Cube], pixels: Pixels, bands: Indices, workers: int | None
) -> Neighborhood:
    """Read `bands` around each sample, for a random fraction of neighbors if there are too many."""
    scene = np.zeros(len(pixels), int) if pixels.scene is None else pixels.scene
    pixels_by_scene = {
        scene_index: pixels.select_subset(scene == scene_index) for scene_index in np.unique(scene)
    }
    candidates = {
        scene_index: _find_neighbor_indices(cubes[scene_index].grid, scene_pixels)
        for scene_index, scene_pixels in pixels_by_scene.items()
    }
    value_count = len(bands) * sum(map(len, candidates.values()))
    fraction = min(1.0, _MAX_NEIGHBORHOOD_VALUES / value_count)
    parts: list[Array] = []
    neighbors = np.empty((len(pixels), OFFSETS.shape[1]), np.int32)
    for scene_index, scene_pixels in pixels_by_scene.items():
        spectra, index = _read_neighbors(
            cubes[scene_index], scene_pixels, candidates[scene_index], fraction, bands, workers
        )
        neighbors[scene == scene_index] = np.where(index < 0, index, index + sum(map(len, parts)))
        parts.append(spectra)
    return Neighborhood(parts[0] if len(parts) == 1 else np.concatenate(parts), neighbors, fraction)


def _find_neighbor_indices(grid: Grid, pixels: Pixels) -> Indices:
    """Return the flat indices of all pixels within `RADIUS` rows and columns of `pixels`."""
    from scipy.ndimage import maximum_filter

    sample_mask = np.zeros((grid.height, grid.width), bool)
    sample_mask[pixels.row, pixels.column] = True
    return np.flatnonzero(maximum_filter(sample_mask, 2 * RADIUS + 1, mode="constant"))


def _read_neighbors(
    cube: Cube,
    pixels: Pixels,
    candidates: Indices,
    fraction: float,
    bands: Indices,
    workers: int | None,
) -> tuple[Array, Indices]:
    """Return the sampled neighbors' spectra, and each pixel's neighbor indices."""
    grid = cube.grid
    random_mask = np.random.default_rng(0).random(len(candidates)) < fraction
    candidates = candidates[
        random_mask | np.isin(candidates, pixels.row * grid.width + pixels.column)
    ]
    spectra = np.empty((len(candidates), len(bands)), np.float16)
    _fill_spectra(
        spectra, cube, Pixels(*np.divmod(candidates, grid.width), candidates), bands, workers
    )

    valid_mask = np.logical_and.reduce(np.isfinite(spectra), axis=1)
    neighbors = np.empty((len(pixels), OFFSETS.shape[1]), np.int32)
    for offset, (row_offset, column_offset) in enumerate(OFFSETS.T):
        shifted = Pixels(pixels.row + row_offset, pixels.column + column_offset, pixels.feature)
        flat_index = shifted.row * grid.width + shifted.column
        index = np.searchsorted(candidates, flat_index).clip(max=len(candidates) - 1)
        is_sampled = candidates[index] == flat_index
        is_nodata = ~shifted.compute_inside_mask(grid) | (is_sampled & ~valid_mask[index])
        neighbors[:, offset] = np.select(
            [is_nodata, is_sampled], [NODATA_INDEX, index], UNSAMPLED_INDEX
        )
    return spectra, neighbors


def _fill_spectra(
    spectra: Array, cube: Cube, pixels: Pixels, bands: Indices, workers: int | None
) -> None:
    """Fill `spectra` as ``(pixel, band)``, reading each chunk that contains `pixels` once."""
    if not len(pixels):
        return
    height, width = cube.compute_chunk_shape()
    chunk = pixels.row // height * cube.grid.width + pixels.column // width
    order = np.argsort(chunk, kind="stable")
    indices_by_chunk = np.split(order, np.flatnonzero(np.diff(chunk[order])) + 1)

    def read_chunk(selection: Indices) -> Array:
        row, column = pixels.row[selection], pixels.column[selection]
        top, left = int(row.min()), int(column.min())
        window = Window(left, top, int(column.max()) + 1 - left, int(row.max()) + 1 - top)
        batch = cube.read_block(window, bands).compute_spectra(
            bands, (row - top) * window.width + column - left
        )
        return batch.T.astype(spectra.dtype, order="C")

    parallel.stream_results(
        t"Reading samples", read_chunk, indices_by_chunk, spectra.__setitem__, workers
    )


def check_sample_count(sample_count: int, name: str) -> None:
    """Raise `LimitError` if `sample_count` is more than a laptop's memory allows."""
    if sample_count > MAX_SAMPLES:
        raise LimitError(
            t"{name}: sample count {sample_count:,} exceeds the maximum of {MAX_SAMPLES:,}. "
            t"Subset the input."
        )


def _rasterize_shape(shape: Any, grid: Grid) -> tuple[Array, Array]:
    """Return the rows and columns that `shape` covers, or else a representative point."""
    import shapely

    def to_pixels(xy: Array) -> Array:
        return np.stack(grid.to_pixel(*xy.T)[::-1], axis=1)

    shape = shapely.transform(shape, to_pixels)
    if not np.isfinite(shape.bounds).all():
        return np.array([-1.0]), np.array([-1.0])
    left, top = np.maximum(np.floor(shape.bounds[:2]), 0).astype(int)
    right, bottom = np.minimum(np.ceil(shape.bounds[2:]), (grid.width, grid.height)).astype(int)
    if right > left and bottom > top:
        size = bottom - top, right - left
        transform = Affine.translation(left, top)
        row, column = np.nonzero(
            features.rasterize([shape], size, transform=transform, dtype="uint8")
        )
        if len(row):
            return row + top, column + left
    point = shapely.make_valid(shape).representative_point()
    return np.array([point.y]), np.array([point.x])
