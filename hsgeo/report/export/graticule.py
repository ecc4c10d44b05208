"""Meridians and parallels on a map's grid."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pyproj import Transformer

from hsgeo.core.grid import Grid
from hsgeo.runtime.array_types import Array

_INTERVALS_ARCSEC = (
    *(1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * degrees for degrees in (1, 2, 5, 10, 15, 30, 60)),
)
_VERTEX_COUNT = 65


@dataclass(frozen=True, eq=False)
class GraticuleLine:
    """A meridian or a parallel, with ``(vertex, 2)`` columns and rows."""

    label: str
    is_meridian: bool
    xy: Array


class Graticule:
    """The geographic coordinates of a georeferenced grid."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._transformer = Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True)
        x, y = grid.to_map(np.array(grid.height / 2), np.array(grid.width / 2))
        self._center = self._transformer.transform(float(x), float(y))

    def compute_north_direction(self) -> Array:
        """Return a step toward true north at the grid's center, in columns and rows."""
        longitude, latitude = self._center
        start, end = self._to_pixels(np.full(2, longitude), latitude + np.array([-1e-4, 0]))
        return end - start

    def iter_lines(self, max_meridians: int, max_parallels: int) -> Iterator[GraticuleLine]:
        """Yield lines at round intervals. They extend beyond the grid."""
        grid = self._grid
        nodes = np.meshgrid(np.linspace(0, grid.height, 17), np.linspace(0, grid.width, 17))
        degrees = np.reshape(self._transformer.transform(*grid.to_map(*nodes)), (2, -1))
        longitude, latitude = degrees[:, np.isfinite(degrees).all(axis=0)]
        if not (grid.crs and grid.crs.is_geographic):  # continuous across 180 degrees
            longitude = (longitude - self._center[0] + 180) % 360 + self._center[0] - 180
        longitudes, latitudes = _sample_range(longitude), _sample_range(latitude).clip(-90, 90)
        for arcsec in _list_round_values(longitude, max_meridians):
            xy = self._to_pixels(np.full(_VERTEX_COUNT, arcsec / 3600), latitudes)
            wrapped_arcsec = 180 * 3600 - (180 * 3600 - arcsec) % (360 * 3600)
            yield GraticuleLine(format_angle(wrapped_arcsec, "EW"), True, xy)
        for arcsec in _list_round_values(latitude, max_parallels):
            xy = self._to_pixels(longitudes, np.full(_VERTEX_COUNT, arcsec / 3600))
            yield GraticuleLine(format_angle(arcsec, "NS"), False, xy)

    def _to_pixels(self, longitude: Array, latitude: Array) -> Array:
        x, y = self._transformer.transform(longitude, latitude, direction="INVERSE")
        mask = np.isfinite(x) & np.isfinite(y)
        return np.c_[self._grid.to_pixel(x[mask], y[mask])[::-1]]


def format_angle(arcsec: int, hemispheres: str) -> str:
    """Format an angle. `hemispheres` has the letters of positive and negative values.

    >>> format_angle(119 * 3600 + 300, "EW"), format_angle(-30, "NS")
    ("119°05'E", '0°00\\'30"S')
    """
    minutes, seconds = divmod(abs(arcsec), 60)
    degrees, minutes = divmod(minutes, 60)
    seconds_text = f'{seconds:02}"' if seconds else ""
    return f"{degrees}°{minutes:02}'{seconds_text}{hemispheres[arcsec < 0]}"


def _sample_range(degrees: Array) -> Array:
    margin = np.ptp(degrees) / 20
    return np.linspace(degrees.min() - margin, degrees.max() + margin, _VERTEX_COUNT)


def _list_round_values(degrees: Array, max_count: int) -> range:
    low, high = 3600 * degrees.min(), 3600 * degrees.max()
    intervals = (value for value in _INTERVALS_ARCSEC if (high - low) / value <= max_count)
    interval = next(intervals, _INTERVALS_ARCSEC[-1])
    return range(int(np.ceil(low / interval)) * interval, int(np.floor(high)) + 1, interval)
