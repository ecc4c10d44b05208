"""Read a small sample of a scene's stored values."""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from hsgeo.io.raster.calibration import Calibration, Converter
from hsgeo.io.raster.tile_reader import MAX_TILE_BYTES
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array

_MAX_WINDOW_COUNT = 12
_SAMPLE_BYTES = 24 * 2**20
_SAMPLE_PIXELS = 2000
_LINE_COUNT_RANGE = (12, 48)
_LINE_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class SceneSample:
    """Stored values from across a scene.

    Attributes
    ----------
    stored
        Pixels that have data, as ``(pixel, band)``.
    lines
        Image rows, as one ``(row, band, column)`` array for each sampled range of columns.
    """

    stored: Array
    lines: list[Array]

    def mask_missing(self, calibration: Calibration) -> Array:
        """Return the stored values of the pixels that have data, with NaN for missing values."""
        stored = self.stored[~calibration.compute_fill_mask(self.stored, axis=1)]
        return np.where(calibration.compute_missing_mask(stored), np.nan, stored).astype(np.float32)

    def compute_spectra(self, calibration: Calibration) -> Array:
        """Return reflectance as ``(pixel, band)``."""
        bands = np.arange(self.stored.shape[1])
        stored = np.ascontiguousarray(self.stored.T)
        return Converter(calibration, bands, bands)(stored, 0, len(self.stored))[0].T


def read_scene_sample(
    reader: WindowReader,
    calibration: Calibration,
    shape: tuple[int, int],
    block_shape: tuple[int, int],
    dtype: str,
    workers: int | None,
) -> SceneSample:
    """Read windows across an image of `shape`, until enough of their pixels have data."""
    all_bands = np.arange(len(calibration.scale))
    row_bytes = min(block_shape[1], shape[1]) * len(all_bands) * np.dtype(dtype).itemsize
    windows = _list_windows(shape, block_shape, max(1, MAX_TILE_BYTES // row_bytes))
    window_bytes = windows[0].height * row_bytes
    window_count = int(np.clip(_SAMPLE_BYTES // window_bytes, 2, _MAX_WINDOW_COUNT))
    # Steps of the golden ratio spread every prefix of the order evenly over the scene.
    order = np.argsort(np.argsort((0.5 + 0.618034 * np.arange(len(windows))) % 1)).tolist()
    is_tiled = block_shape[1] < shape[1]
    strip_count = 1 if is_tiled else min(window_count, len(windows))
    line_count = int(np.clip(_LINE_VALUES // (len(all_bands) * block_shape[1]), *_LINE_COUNT_RANGE))
    lines_per_window = -(-line_count // strip_count)

    def sample_window(index: int) -> tuple[Array, Array]:
        window = windows[index]
        stored, rows = reader(window, all_bands)
        for step in (1 + stored.shape[1] * window_count // _SAMPLE_PIXELS, 1):
            pixels = stored[:, ::step][rows].T
            valid_mask = ~calibration.compute_fill_mask(pixels, axis=1)
            if valid_mask.any():
                break
        image = stored.reshape(len(stored), window.height, window.width)
        lines = image[:, :: -(-window.height // lines_per_window)][rows].swapaxes(0, 1)
        return pixels[valid_mask][:_SAMPLE_PIXELS], lines

    parts: list[Array] = []
    lines_by_column: dict[int, list[Array]] = {}
    for start in range(0, len(order), window_count):
        indices = order[start : start + window_count]
        results = parallel.map_items(sample_window, indices, workers)
        for index, (pixels, lines) in zip(indices, results, strict=True):
            parts.append(pixels)
            if len(pixels):
                lines_by_column.setdefault(windows[index].col_off, []).append(lines)
        if sum(map(len, parts)) >= _SAMPLE_PIXELS // 8:
            break
    return SceneSample(np.concatenate(parts), list(map(np.concatenate, lines_by_column.values())))


def _list_windows(
    shape: tuple[int, int], block_shape: tuple[int, int], max_rows: int
) -> list[Window]:
    """Return the tiles or strips of an image, divided if they have over `max_rows`."""
    height, width = shape
    rows, columns = min(block_shape[0], max_rows), block_shape[1]
    return [
        Window(left, top, min(columns, width - left), min(rows, height - top))
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
