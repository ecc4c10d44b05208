"""Recognize the Gauss-Krüger coordinates of Chinese surveys."""

from typing import TYPE_CHECKING

import numpy as np

from hsgeo.core.grid import Grid
from hsgeo.errors import NoOverlapError

if TYPE_CHECKING:
    import geopandas as gpd

# The EPSG codes of CGCS2000 are consecutive within each series. Each entry has the first code, the
# first central meridian, the zone width in degrees, and the number of zones.
_SERIES = ((4513, 75, 3, 21), (4534, 75, 3, 21), (4491, 75, 6, 11))
_MAX_NORTHING_M = 6_100_000


def is_gauss_krueger(grid: Grid) -> bool:
    """Return whether `grid` is in a transverse Mercator projection with a scale factor of 1."""
    parameters = grid.crs.to_dict() if grid.crs else {}
    return parameters.get("proj") == "tmerc" and parameters.get("k", 1) == 1


def refuse_undeclared(points: gpd.GeoSeries, grid: Grid, name: str) -> None:
    """If `points` without a CRS are near `grid` in a Gauss-Krüger zone, ask for their CRS.

    It is not assumed: Xian 1980 and Beijing 1954 give coordinates within 200 m of CGCS2000, and
    UTM within 3 km.
    """
    from pyproj import Transformer

    coordinates = points.get_coordinates().to_numpy()
    if not len(coordinates):
        return
    x, y = np.median(coordinates, axis=0)
    west, south, east, north = grid.bounds
    center = (west + east) / 2, (south + north) / 2
    longitude, _ = Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(*center)
    for first_code, first_meridian, zone_width, zone_count in _SERIES:
        nearest_zone = round((longitude - first_meridian) / zone_width)
        for zone in (nearest_zone, nearest_zone - 1, nearest_zone + 1):
            if not 0 <= zone < zone_count:
                continue
            code = first_code + zone
            transformer = Transformer.from_crs(code, grid.crs, always_xy=True)
            for easting, northing in ((x, y), (y, x)):
                scene_x, scene_y = transformer.transform(easting, northing)
                is_near = np.allclose(
                    (scene_x, scene_y), center, 0, max(east - west, north - south)
                )
                if is_near and northing < _MAX_NORTHING_M:
                    raise NoOverlapError(
                        t"{name} does not declare its coordinate system, and seems to be in "
                        t"Gauss-Krüger coordinates. For CGCS2000, set `samples_crs=EPSG:{code}`. "
                        t"Xian 1980, Beijing 1954 and UTM have other codes. X may be the northing."
                    )
