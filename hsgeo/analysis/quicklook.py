"""Thumbnails of a scene and its map, collected while mapping so that nothing is read twice."""

from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.core.legend import Legend
from hsgeo.runtime.array_types import Array, Indices, PixelBatch

_MAX_SIDE_PIXELS = 720
_RED_GREEN_BLUE_NM = np.array([640, 550, 470])
# Colors are stored with a model's prediction layers, and so must fit 16 bits.
_COLOR_SCALE = 10_000
_MAX_COLOR_VALUE = 60_000
_GAMMA_CURVE = (255 * np.linspace(0, 1, 4096) ** 0.7).astype(np.uint8)


def select_rgb_bands(bands: Bands) -> tuple[Indices, bool]:
    """Return the band indices for red, green and blue, and whether they are true color."""
    usable_indices = np.flatnonzero(bands.usable)
    distance_nm = np.abs(_RED_GREEN_BLUE_NM[:, None] - bands.axis[usable_indices])
    if bands.wavelength_nm is not None and distance_nm.min(axis=1).max() < 40:
        return usable_indices[distance_nm.argmin(axis=1)], True
    return usable_indices[np.array([3, 2, 1]) * len(usable_indices) // 4], False


def encode_colors(reflectance: PixelBatch, fill_value: float) -> Array:
    """Scale `reflectance` for `Quicklook.add_window`, with `fill_value` at nodata."""
    scaled = (reflectance * _COLOR_SCALE).clip(0, _MAX_COLOR_VALUE)
    return np.where(np.isnan(reflectance), fill_value, scaled)


class Quicklook:
    """Every `step`-th pixel of a grid, in color and in the classes of each legend."""

    def __init__(self, grid: Grid, legends: Sequence[Legend]) -> None:
        self.grid = grid
        self._legends = legends
        self.step = -(-max(grid.height, grid.width) // _MAX_SIDE_PIXELS)
        shape = -(-grid.height // self.step), -(-grid.width // self.step)
        self._colors = np.full((3, *shape), np.nan, np.float32)
        self._codes = np.full((len(legends), *shape), legends[0].nodata)

    def add_window(self, window: Window, codes: Array, colors: Array) -> None:
        """Subsample a window's `codes`, ``(legend, y, x)``, and its `colors`, if any."""
        step = self.step
        top, left = -(-window.row_off // step), -(-window.col_off // step)
        for image, layers in ((self._codes, codes), (self._colors, colors)):
            subsampled = layers[:, -window.row_off % step :: step, -window.col_off % step :: step]
            image[
                : len(subsampled),
                top : top + subsampled.shape[1],
                left : left + subsampled.shape[2],
            ] = subsampled

    def render_scene_rgba(self) -> Array:
        """Return the scene as ``(4, y, x)`` bytes. One stretch for all bands preserves hues."""
        valid_mask = self._colors.max(axis=0) <= _MAX_COLOR_VALUE
        sample = self._colors.reshape(3, -1)[:, np.flatnonzero(valid_mask)[:: self.step]]
        low, high = np.percentile(sample, [0.5, 99]).tolist() if sample.size else (0, 1)
        # NaN, which is nodata, becomes 0.
        levels = np.fmin(np.fmax((self._colors - low) / max(high - low, 1e-6), 0), 1)
        rgb = _GAMMA_CURVE[(levels * (len(_GAMMA_CURVE) - 1)).astype(np.intp)]
        return np.concatenate([rgb, np.uint8(255) * valid_mask[None]])

    def render_classes_rgba(self, legend_index: int) -> Array:
        """Return the map of legend `legend_index` as ``(4, y, x)`` bytes."""
        codes = self._codes[legend_index]
        present_codes = np.unique(codes)
        classes = {entry.code: entry for entry in self._legends[legend_index].display_classes}
        palette = np.zeros((4, len(present_codes)), np.uint8)
        for index, code in enumerate(present_codes.tolist()):
            if code in classes:
                palette[:, index] = (*classes[code].rgb, 255)
        return palette.take(np.searchsorted(present_codes, codes), axis=1)
