"""The fraction of each pixel that each zone covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from exactextract import Feature, FeatureSource, exact_extract
from exactextract.raster import NumPyRasterSource
from rasterio import Affine
from rasterio.features import geometry_mask
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class Coverage:
    """The intersections of zones with the pixels of a window.

    For each intersection, ``zones[zone_index]`` covers `fraction` of the pixel at the flat
    `pixel_index`, with an area of `area_m2`.
    """

    zones: Indices
    zone_index: Indices
    pixel_index: Indices
    fraction: Array
    area_m2: Array


class Overlay:
    """Zones on a map's grid. Without a georeference, a pixel counts as one square meter.

    A map that is clipped to a `boundary` has the pixels whose centers are inside it. The zones
    share each of those pixels entirely, and no other, so that they add up to the map's area.
    """

    def __init__(
        self,
        names: tuple[str, ...],
        zone_index: Indices,
        shapes: Array,
        grid: Grid,
        boundary: Any = None,
    ) -> None:
        self.names = names
        self._grid = grid
        self.shapes = np.empty(len(names), object)
        shapes = shapely.make_valid(shapes, method="structure")
        for zone, rows in pd.Series(zone_index).groupby(zone_index).indices.items():
            self.shapes[zone] = (
                shapely.union_all(shapes[rows]) if len(rows) > 1 else shapes[rows[0]]
            )
        self._boundary = boundary
        self._outline = shapely.box(0, 0, grid.width, grid.height).segmentize(64)
        if boundary is not None:
            self._outline &= boundary
        shapely.prepare(self._outline)
        self._crossing = np.flatnonzero(~shapely.covers(self._outline, self.shapes))
        self._inner_shapes = self.shapes.copy()
        if boundary is not None:
            inner_shapes = shapely.intersection(self.shapes[self._crossing], boundary)
            self._inner_shapes[self._crossing] = shapely.buffer(inner_shapes, 0)  # drops lines
        self._tree = shapely.STRtree(self._inner_shapes)

    def find_zones(self, xy: Array) -> Indices:
        """Return the ``(2, pair)`` indices of points at the pixel coordinates `xy` and zones."""
        return self._tree.query(shapely.points(xy), "intersects")

    def build_mapped_shape(self, zone: int) -> Any:
        """Return the region that `compute_coverage` counts for `zone`, in pixel coordinates."""
        shape = self._inner_shapes[zone]
        if self._boundary is None or shape.is_empty:
            return shape
        window = self._grid.snap_bounds(shape.bounds)
        coverage = self.compute_coverage(window, np.array([zone]))
        edge_mask = geometry_mask(
            [self._boundary.boundary],
            (window.height, window.width),
            Affine.translation(window.col_off, window.row_off),
            all_touched=True,
            invert=True,
        )
        is_whole = edge_mask.ravel()[coverage.pixel_index] & np.isclose(coverage.fraction, 1)
        row, column = np.divmod(coverage.pixel_index[is_whole], window.width)
        left, top = column + window.col_off, row + window.row_off
        return shapely.union_all([shape, *shapely.box(left, top, left + 1, top + 1)])

    def compute_coverage(self, window: Window, zones: Indices | None = None) -> Coverage:
        """Return the coverage of `window` by `zones` (default: all), in row-major pixel order."""
        if zones is None:
            (top, bottom), (left, right) = window.toranges()
            zones = self._tree.query(shapely.box(left, top, right, bottom))
        zone_index, pixel_index, fraction = _intersect_pixels(self._inner_shapes[zones], window)
        if self._boundary is not None and len(fraction):
            fraction *= _compute_boundary_weights(self._boundary, window)[pixel_index]
        pixel_areas_m2 = (
            self._grid.compute_pixel_areas_m2(window).ravel()[pixel_index]
            if self._grid.is_georeferenced
            else 1
        )
        return Coverage(zones, zone_index, pixel_index, fraction, fraction * pixel_areas_m2)

    def compute_areas_outside_grid(self) -> Array:
        """Return the ``(2, zone)`` area outside the grid or boundary, in pixels and in m2."""
        from pyproj import Geod, Transformer

        grid = self._grid
        crossing = self._crossing
        outside = shapely.difference(self.shapes[crossing], self._outline)
        areas = np.zeros((2, len(self.names)))
        areas[:, crossing] = shapely.area(outside)
        if grid.is_georeferenced:
            to_degrees = Transformer.from_crs(grid.crs, "EPSG:4326", always_xy=True).transform
            # Oriented in pixels, since the order of longitudes is reversed across 180 degrees.
            outside = shapely.transform(
                shapely.orient_polygons(outside),
                lambda xy: np.c_[to_degrees(*grid.to_map(*xy.T[::-1]))],
            )
            measure = Geod(ellps="WGS84").geometry_area_perimeter
            areas[1, crossing] = [abs(measure(polygon)[0]) for polygon in outside]
        return areas


def _intersect_pixels(shapes: Array, window: Window) -> tuple[Indices, Indices, Array]:
    """Return the shape index, flat pixel index and pixel fraction of each intersection."""
    (top, bottom), (left, right) = window.toranges()
    clipped = shapely.clip_by_rect(shapes, left - 1, top - 1, right + 1, bottom + 1)
    shape_indices = np.flatnonzero(shapely.area(clipped) > 0)
    cells = NumPyRasterSource(
        np.empty((window.height, window.width), np.uint8), left, -bottom, right, -top
    )
    flipped = shapely.transform(clipped[shape_indices], lambda xy: xy * [1, -1])  # y is upward
    features = exact_extract(cells, _WkbFeatureSource(flipped), ["cell_id", "coverage"])
    pixel_indices = [feature["properties"]["cell_id"] for feature in features]
    fractions = [feature["properties"]["coverage"] for feature in features]
    return (
        shape_indices.repeat(np.array(list(map(len, pixel_indices)), int)),
        np.concatenate([[], *pixel_indices]).astype(int),
        np.concatenate([[], *fractions]),
    )


def _compute_boundary_weights(boundary: Any, window: Window) -> Array:
    """Return the factors that make the fraction of a pixel inside `boundary` 1 or 0."""
    _, pixel_index, fraction = _intersect_pixels(np.array([boundary]), window)
    transform = Affine.translation(window.col_off, window.row_off)
    center_mask = geometry_mask([boundary], (window.height, window.width), transform, invert=True)
    weights = np.zeros(center_mask.size)
    weights[pixel_index] = center_mask.ravel()[pixel_index] / fraction
    return weights


class _WkbFeature(Feature):
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self._wkb = wkb

    def geometry(self) -> bytes:
        return self._wkb

    def geometry_format(self) -> str:
        return "wkb"

    def fields(self) -> list[str]:
        return []


class _WkbFeatureSource(FeatureSource):
    """A WKB feature source. exactextract's GeoPandas source has a high overhead per row."""

    def __init__(self, shapes: Array) -> None:
        super().__init__()
        self._shapes = shapes

    def count(self) -> int:
        return len(self._shapes)

    def srs_wkt(self) -> None:
        return None

    def __iter__(self) -> Iterator[Any]:
        return map(_WkbFeature, shapely.to_wkb(self._shapes))
