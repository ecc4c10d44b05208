"""Read an image in sensor geometry on a map grid, through a lookup table."""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.runtime.jit import compile_kernel

INVALID_INDEX = np.iinfo(np.uint16).max

# Bands per read of a band-sequential source, and pixels per gather: both fit the CPU cache.
_MIN_BANDS_PER_READ = 4
_PIXELS_PER_GATHER = 128
# Each read may open the file, so a small window is read with more bands.
_MIN_VALUES_PER_READ = 2**18


@dataclass(frozen=True, eq=False)
class Swath:
    """For each pixel of a grid, its source `row` and `column` in an image of this `shape`.

    Both are `INVALID_INDEX` where the image has no data. Nearest-neighbor lookup keeps every
    spectrum as it was measured.
    """

    shape: tuple[int, int]
    row: Array
    column: Array

    def compute_coverage_mask(self, window: Window) -> Mask:
        """Return the mask of the pixels of `window` that the image covers, in row-major order."""
        return (self.row[window.toslices()] != INVALID_INDEX).ravel()

    def resample_image(self, image: Array, fill: object) -> Array:
        """Resample a ``(y, x)`` `image` to the grid, with `fill` where it has no data."""
        resampled = np.full(self.row.shape, fill, image.dtype)
        valid_mask = self.row != INVALID_INDEX
        resampled[valid_mask] = image[self.row[valid_mask], self.column[valid_mask]]
        return resampled

    def exclude_pixels(self, exclude_mask: Mask) -> Swath:
        """Return a swath that excludes the image pixels in `exclude_mask`."""
        if not exclude_mask.any():
            return self
        invalid_mask = self.resample_image(exclude_mask, True)
        row = np.where(invalid_mask, INVALID_INDEX, self.row)
        column = np.where(invalid_mask, INVALID_INDEX, self.column)
        return Swath(self.shape, row, column)


@dataclass(frozen=True, eq=False)
class SwathReader:
    """Reads windows of the grid from `source`, which reads windows of the image."""

    source: WindowReader
    swath: Swath
    dtype: str
    fill: float
    is_band_sequential: bool

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        unique_bands, band_rows = np.unique(bands, return_inverse=True)
        row = self.swath.row[window.toslices()].ravel()
        column = self.swath.column[window.toslices()].ravel()
        top, bottom = _compute_index_range(row)
        left, right = _compute_index_range(column)
        if top >= bottom:
            return np.full((len(unique_bands), len(row)), self.fill, self.dtype), band_rows
        source_window = Window(left, top, right - left, bottom - top)
        resampled = np.empty((len(unique_bands), len(row)), self.dtype)
        step = len(unique_bands)
        if self.is_band_sequential:
            pixel_count = source_window.width * source_window.height
            step = max(_MIN_BANDS_PER_READ, _MIN_VALUES_PER_READ // pixel_count)
        fill = resampled.dtype.type(self.fill)
        for first in range(0, len(unique_bands), step):
            stored, rows = self.source(source_window, unique_bands[first : first + step])
            target = resampled[first : first + step]
            _gather_pixels(
                stored, rows.astype(np.uint32), row, column, top, left, right, fill, target
            )
        return resampled, band_rows


def _compute_index_range(positions: Array) -> tuple[int, int]:
    """Return the minimum and one past the maximum. `INVALID_INDEX` + 1 overflows to zero."""
    return int(positions.min()), int((positions + np.uint16(1)).max())


@compile_kernel
def _gather_pixels(
    stored: Array,
    rows: Array,
    row: Array,
    column: Array,
    top: int,
    left: int,
    right: int,
    fill: np.number,
    resampled: Array,
) -> None:
    source = np.empty(_PIXELS_PER_GATHER, np.uint32)
    for start in range(0, len(row), _PIXELS_PER_GATHER):
        first = np.uint64(start)
        count = np.uint64(min(_PIXELS_PER_GATHER, len(row) - start))
        missing_count = 0
        for pixel in range(count):
            is_valid = row[first + pixel] != INVALID_INDEX
            source_index = (
                (row[first + pixel] - top) * (right - left) + column[first + pixel] - left
            )
            source[pixel] = source_index if is_valid else 0
            missing_count += not is_valid
        for band in range(len(rows)):
            if missing_count < count:
                for pixel in range(count):
                    resampled[band, first + pixel] = stored[rows[band], source[pixel]]
            if missing_count:
                for pixel in range(count):
                    is_valid = row[first + pixel] != INVALID_INDEX
                    resampled[band, first + pixel] = (
                        resampled[band, first + pixel] if is_valid else fill
                    )
