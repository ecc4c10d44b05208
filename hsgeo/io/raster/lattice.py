"""A regular sample of a scene's pixels, and the same ground in another scene."""

import hashlib
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.io.raster.cube import Cube
from hsgeo.ops.band_match import compute_conversion_matrix
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices, Mask

# Fewer rows than columns, since most files are read by rows.
_LATTICE_SHAPE = (40, 80)
# Comparing scenes decodes at most this fraction of one, or else the minimum of pixels and blocks.
_MAX_READ_FRACTION = 0.08
_MIN_READ_PIXELS = 2**18
_MIN_READ_BLOCKS = 4
_MAX_PIXEL_SIZE_RATIO = 2.1


@dataclass(frozen=True, eq=False)
class SpectraSample:
    """Finite reflectance `spectra` as ``(sample, band)``."""

    bands: Bands
    spectra: Array

    def convert_to_bands(self, bands: Bands) -> Array:
        """Return the spectra resampled to `bands`. Beyond the last band, its value is repeated."""
        clean_indices = sensors.select_clean_bands(self.bands)
        matrix = compute_conversion_matrix(self.bands, clean_indices, bands)
        return self.spectra.astype(float) @ matrix.T


@dataclass(frozen=True, eq=False)
class LatticeSample(SpectraSample):
    """The spectra of a lattice of pixels, which depends only on the scene's grid and nodata.

    Attributes
    ----------
    pixels
        ``(pixel, 2)``: each row and column in `grid`.
    digest
        `compute_scene_digest` of the scene, by which it is recognized without reading it.
    """

    grid: Grid
    pixels: Indices
    digest: str


def compute_scene_digest(cube: Cube) -> str:
    """Return a hash of the reflectance that was sampled when `cube` was opened."""
    return hashlib.sha256(np.nan_to_num(cube.sample_spectra).tobytes()).hexdigest()


def sample_lattice(
    cube: Cube, window: Window, workers: int | None, limit_reads: bool = False
) -> LatticeSample:
    """Read a lattice of pixels within `window`: with `limit_reads`, in only some blocks."""
    rows, columns = (
        np.unique(start + (np.arange(count) + 0.5) * (stop - start) // count).astype(np.int32)
        for (start, stop), count in zip(window.toranges(), _LATTICE_SHAPE, strict=True)
    )
    pixels = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2)
    groups = _group_by_block(cube, pixels)
    groups = _limit_blocks(cube, groups) if limit_reads else groups
    band_indices = cube.bands.get_usable_indices()
    spectra = _read_pixels(cube, pixels, groups, band_indices, workers)
    finite_mask = np.abs(spectra) <= np.finfo(np.float16).max
    is_clean = np.isin(band_indices, sensors.select_clean_bands(cube.bands))
    pixel_mask = finite_mask[:, is_clean].all(axis=1)
    band_mask = finite_mask[pixel_mask].all(axis=0)
    return LatticeSample(
        bands=cube.bands.select_bands(band_indices[band_mask]),
        spectra=spectra[np.ix_(pixel_mask, band_mask)].astype(np.float16),
        grid=cube.grid,
        pixels=pixels[pixel_mask],
        digest=compute_scene_digest(cube),
    )


def find_overlap(grid: Grid, other: Grid) -> Window | None:
    """Return the window of `grid` that `other` covers, if their pixels are comparable in size.

    Two grids without georeferencing are assumed to coincide if their shapes are equal.
    """
    if not (grid.is_georeferenced or other.is_georeferenced):
        is_equal = (grid.height, grid.width) == (other.height, other.width)
        return grid.full_window if is_equal else None
    if not (grid.pixel_size_m and other.pixel_size_m):
        return None
    if abs(np.log(grid.pixel_size_m / other.pixel_size_m)) > np.log(_MAX_PIXEL_SIZE_RATIO):
        return None
    return grid.clip_window(grid.get_covering_window(other))


def read_common_pixels(
    cube: Cube, sample: LatticeSample, band_indices: Indices, workers: int | None
) -> tuple[Array, Mask]:
    """Return the spectra of `cube` at pixels of `sample`, and the mask of those pixels."""
    positions = sample.pixels + 0.5
    if cube.grid.is_georeferenced:
        positions = np.transpose(cube.grid.convert_pixel_coordinates(sample.grid, *positions.T))
    common_mask = np.all((positions >= 0) & (positions < (cube.grid.height, cube.grid.width)), 1)
    pixels = positions[common_mask].astype(int)
    groups = _limit_blocks(cube, _group_by_block(cube, pixels))
    spectra = _read_pixels(cube, pixels, groups, band_indices, workers)
    valid_mask = np.isfinite(spectra).all(axis=1)
    common_mask[common_mask] = valid_mask
    return spectra[valid_mask], common_mask


def _get_block_shape(cube: Cube) -> tuple[int, int]:
    return min(cube.block_shape[0], cube.compute_chunk_shape()[0]), cube.block_shape[1]


def _group_by_block(cube: Cube, pixels: Indices) -> list[Indices]:
    """Return the indices of the `pixels` in each storage block that has any."""
    block_ids = (pixels // _get_block_shape(cube)) @ (cube.grid.width, 1)
    return [np.flatnonzero(block_ids == block_id) for block_id in np.unique(block_ids)]


def _limit_blocks(cube: Cube, groups: list[Indices]) -> list[Indices]:
    max_pixels = max(_MAX_READ_FRACTION * cube.grid.height * cube.grid.width, _MIN_READ_PIXELS)
    block_count = max(int(max_pixels / np.prod(_get_block_shape(cube))), _MIN_READ_BLOCKS)
    # Steps of the golden ratio spread any number of blocks evenly. Fuller blocks are preferred.
    priorities = (1 + 0.618034 * np.arange(len(groups)) % 1) * [len(group) for group in groups]
    return [groups[index] for index in np.argsort(-priorities)[:block_count]]


def _read_pixels(
    cube: Cube, pixels: Indices, groups: list[Indices], band_indices: Indices, workers: int | None
) -> Array:
    """Return ``(pixel, band)`` reflectance, with NaN for the `pixels` that are in no group."""
    spectra = np.full((len(pixels), len(band_indices)), np.nan, np.float32)
    if len(groups) > 1:
        cube = cube.preload_if_small()

    def read_group(group: Indices) -> None:
        top, left = pixels[group].min(axis=0).tolist()
        rows, columns = (pixels[group] - (top, left)).T
        window = Window(left, top, int(columns.max()) + 1, int(rows.max()) + 1)
        block = cube.read_block(window, band_indices)
        spectra[group] = block.compute_spectra(band_indices, rows * window.width + columns).T

    parallel.map_items(read_group, groups, workers)
    return spectra
