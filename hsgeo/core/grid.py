"""Raster geometry: pixel coordinates, windows and pixel areas."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from rasterio import Affine, warp, windows
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.windows import Window

from hsgeo.runtime.array_types import Array

_WGS84_RADIUS_M = 6378137.0
_WGS84_ECCENTRICITY_SQUARED = 6.69437999014e-3

# Pixel area varies slowly, so it is computed at this many nodes per axis and interpolated.
_AREA_NODE_COUNT = 49


@dataclass(frozen=True)
class Grid:
    """A raster's size, affine transform and coordinate system."""

    height: int
    width: int
    transform: Affine
    crs: CRS | None

    @classmethod
    def from_dataset(cls, dataset: DatasetReader) -> Grid:
        """Return the grid of an open raster."""
        return cls(dataset.height, dataset.width, dataset.transform, dataset.crs or None)

    @property
    def is_georeferenced(self) -> bool:
        """Whether the grid has a transform and a projected or geographic coordinate system."""
        has_crs = self.crs is not None and (self.crs.is_projected or self.crs.is_geographic)
        return has_crs and not self.transform.is_identity

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """The minimum x, minimum y, maximum x and maximum y, in the grid's coordinate system."""
        x, y = self.to_map(np.array([0, 0, 1, 1]) * self.height, np.array([0, 1] * 2) * self.width)
        return x.min(), y.min(), x.max(), y.max()

    @property
    def pixel_size_m(self) -> float | None:
        """The square root of the median pixel area."""
        return float(np.sqrt(np.median(self._node_areas_m2))) if self.is_georeferenced else None

    @property
    def pixel_width_m(self) -> float | None:
        """The distance from the center pixel to the next in its row."""
        if not self.is_georeferenced:
            return None
        center, neighbor = self._compute_geocentric_m(
            np.full(2, self.height / 2), np.arange(2) + self.width / 2
        )
        return float(np.linalg.norm(neighbor - center))

    def to_map(self, row: Array, column: Array) -> tuple[Array, Array]:
        """Return the map x and y of pixel coordinates, measured from the top left corner."""
        x, y = self.transform @ (column, row)
        return x, y

    def to_pixel(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the fractional row and column of map coordinates."""
        column, row = ~self.transform @ (x, y)
        return row, column

    def convert_pixel_coordinates(
        self, other: Grid, row: Array, column: Array
    ) -> tuple[Array, Array]:
        """Convert pixel coordinates on `other` to fractional rows and columns on this grid."""
        x, y = other.to_map(row, column)
        if other.crs != self.crs:
            x, y = np.array(warp.transform(other.crs, self.crs, x, y))
        row, column = np.nan_to_num(self.to_pixel(x, y), nan=-1).clip(-(2**30), 2**30)
        return row, column

    def split_into_windows(self, height: int, width: int) -> list[Window]:
        """Return windows of at most `height` by `width` that tile the grid, row by row."""
        return [
            Window(left, top, min(width, self.width - left), min(height, self.height - top))
            for top in range(0, self.height, height)
            for left in range(0, self.width, width)
        ]

    @property
    def full_window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def get_window_grid(self, window: Window) -> Grid:
        """Return the grid of `window`, which may extend beyond this grid."""
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return Grid(window.height, window.width, transform, self.crs)

    def clip_window(self, window: Window) -> Window | None:
        """Return the intersection of `window` with the grid, or None if it is empty."""
        overlaps = min(window.height, window.width) > 0 and windows.intersect(
            window, self.full_window
        )
        return window.intersection(self.full_window) if overlaps else None

    def pad_window(self, window: Window, margin: int) -> tuple[Window, tuple[slice, slice]]:
        """Pad `window` by `margin` pixels, clipped to the grid.

        Returns the padded window and the slices that select `window` from it.
        """
        (top, bottom), (left, right) = window.toranges()
        padded = self.snap_bounds((left - margin, top - margin, right + margin, bottom + margin))
        padded = padded.intersection(self.full_window)
        top, left = top - padded.row_off, left - padded.col_off
        return padded, np.s_[top : top + window.height, left : left + window.width]

    def get_covering_window(self, other: Grid) -> Window:
        """Return the smallest window, in this grid's pixels, that covers `other`."""
        row, column = np.meshgrid(*(np.linspace(0, n, 17) for n in (other.height, other.width)))
        row, column = self.convert_pixel_coordinates(other, row.ravel(), column.ravel())
        return self.snap_bounds((column.min(), row.min(), column.max(), row.max()))

    @staticmethod
    def snap_bounds(bounds: tuple[float, float, float, float]) -> Window:
        """Return the smallest window that covers `bounds`: left, top, right, bottom in pixels.

        An excess of up to 0.0001 pixel is treated as rounding error.
        """
        left, top = (math.floor(coordinate + 1e-4) for coordinate in bounds[:2])
        right, bottom = (math.ceil(coordinate - 1e-4) for coordinate in bounds[2:])
        return Window(left, top, right - left, bottom - top)

    def compute_pixel_areas_m2(self, window: Window) -> Array:
        """Return the area on the WGS 84 ellipsoid of each pixel in `window`, as ``(y, x)``.

        >>> grid = Grid(1, 1, Affine(100, 0, 0, 0, -100, 5311972), CRS.from_epsg(3857))
        >>> round(grid.compute_pixel_areas_m2(Window(0, 0, 1, 1)).item())  # Web Mercator, 43 N
        5346
        """
        rows, columns = window.toranges()
        row_weights, column_weights = (
            _compute_interpolation_weights(self.height, *rows),
            _compute_interpolation_weights(self.width, *columns),
        )
        return row_weights @ self._node_areas_m2 @ column_weights.T

    @cached_property
    def _node_areas_m2(self) -> Array:
        row, column = np.meshgrid(
            _compute_nodes(self.height), _compute_nodes(self.width), indexing="ij"
        )
        top_left, top_right, bottom_right, bottom_left = (
            self._compute_geocentric_m(row + row_offset, column + column_offset)
            for row_offset, column_offset in ((0, 0), (0, 1), (1, 1), (1, 0))
        )
        return (
            np.linalg.norm(np.cross(bottom_right - top_left, bottom_left - top_right), axis=-1) / 2
        )

    def _compute_geocentric_m(self, row: Array, column: Array) -> Array:
        """Return the WGS 84 geocentric x, y and z of pixel coordinates, along a last axis."""
        x, y = self.to_map(row.ravel(), column.ravel())
        longitude, latitude = np.radians(warp.transform(self.crs, "EPSG:4326", x, y))
        prime_vertical_radius = _WGS84_RADIUS_M / np.sqrt(
            1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
        )
        axis_distance = prime_vertical_radius * np.cos(latitude)
        z = prime_vertical_radius * (1 - _WGS84_ECCENTRICITY_SQUARED) * np.sin(latitude)
        points = np.stack(
            [axis_distance * np.cos(longitude), axis_distance * np.sin(longitude), z], -1
        )
        return points.reshape(*row.shape, 3)


def _compute_nodes(length: int) -> Array:
    return np.linspace(0, length - 1, min(length, _AREA_NODE_COUNT))


@lru_cache(maxsize=16)  # slabs share their columns
def _compute_interpolation_weights(length: int, start: int, stop: int) -> Array:
    """Return the interpolation matrix from one axis's nodes to pixels `start` to `stop`."""
    nodes = _compute_nodes(length)
    positions = np.interp(np.arange(start, stop), nodes, np.arange(len(nodes)))
    return np.maximum(1 - np.abs(positions[:, None] - np.arange(len(nodes))), 0)
