"""Read boundaries, masks and zones, and project them to a grid."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hsgeo.core.grid import Grid
from hsgeo.errors import DataError, GeoreferenceError
from hsgeo.io.paths import require_path, split_layer
from hsgeo.io.vector.antimeridian import unwrap_polygons
from hsgeo.io.vector.features import read_vectors
from hsgeo.messages import format_text, get_logger
from hsgeo.options.samples import LayerOptions
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import geopandas as gpd

log = get_logger(__name__)

# An edge that is straight in one CRS is curved in another, so longer edges are subdivided.
_MAX_EDGE_LENGTH_M = 2000
_METERS_PER_DEGREE = 111_195


@dataclass(frozen=True, eq=False)
class Polygons:
    """The valid polygons of the source `name`, with their attributes."""

    name: str
    features: gpd.GeoDataFrame

    @classmethod
    def from_source(
        cls, source: Any, encoding: str | None, requires_geometry: bool = False
    ) -> Polygons:
        """Read a GeoDataFrame, or a path that may end in ``|layername=NAME`` as in QGIS.

        With `requires_geometry`, refuse a feature that has attributes and no geometry.
        """
        import shapely

        name = format_text(t"The GeoDataFrame")
        features = source
        if not hasattr(source, "geometry"):
            path, layer = split_layer(source)
            name = str(path)
            options = LayerOptions(layer=layer, encoding=encoding)
            features = read_vectors(require_path(path), options, is_samples=False)
        shapes = features.geometry.to_numpy()
        if requires_geometry:
            _require_geometry(features, name)
        if features.crs and features.crs.is_geographic:
            shapes = unwrap_polygons(shapes)
        shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
        is_polygon = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
        if not is_polygon.any():
            raise DataError(t"{name} has no polygons. Use areas, not points or lines.")
        if not is_polygon.all():
            numbers = np.flatnonzero(~is_polygon) + 1
            count, number_list = len(numbers), ", ".join(map(str, numbers[:10]))
            log.warning(
                t"{name}: {count:,} features have no polygon geometry, and are excluded (feature "
                t"numbers {number_list}). If they should have one, repair the file."
            )
        features = features.reset_index(drop=True).set_geometry(shapes, crs=features.crs)
        return cls(name, features[is_polygon])

    @property
    def signature(self) -> bytes:
        """Bytes that identify the geometries and their CRS."""
        return b"".join(self.features.geometry.to_wkb()) + str(self.features.crs).encode()

    def to_pixel_coordinates(self, grid: Grid) -> Array:
        """Return the shapes in the pixel coordinates of `grid`: columns as x, rows as y."""
        import shapely

        shapes = self.features.geometry
        if grid.is_georeferenced != (shapes.crs is not None):
            if grid.is_georeferenced:
                cause = t"{self.name} does not declare its coordinate system."
            else:
                cause = t"The map does not declare its coordinate system."
            raise GeoreferenceError(
                t"{cause} {self.name} cannot be aligned with the map. Assign a coordinate system, "
                t'for example with "Assign projection" in QGIS.'
            )
        if grid.is_georeferenced:
            unit_m = _METERS_PER_DEGREE if shapes.crs.is_geographic else 1
            shapes = shapes.segmentize(_MAX_EDGE_LENGTH_M / unit_m).to_crs(grid.crs)
        if not np.isfinite(shapes.total_bounds).all():
            raise GeoreferenceError(
                t"{self.name} cannot be projected to the coordinate system of the map. Check its "
                t"coordinate system, and that longitude and latitude are not swapped."
            )
        projected = shapes.to_numpy()
        if grid.crs and grid.crs.is_geographic:
            west, _, east, _ = grid.bounds
            # A global map has both halves of a polygon that crosses 180 degrees, at its two ends.
            if east - west <= 180:
                projected = unwrap_polygons(projected, (west + east) / 2)
        return shapely.transform(projected, lambda xy: np.c_[grid.to_pixel(*xy.T)[::-1]])


def _require_geometry(features: Any, name: str) -> None:
    shapes = features.geometry
    has_attributes = features.drop(columns=shapes.name).notna().any(axis=1)
    numbers = np.flatnonzero((shapes.isna() | shapes.is_empty) & has_attributes) + 1
    if len(numbers):
        number_list = ", ".join(map(str, numbers[:10]))
        raise DataError(
            t"{name} has zones without geometry, whose areas would be missing (feature numbers "
            t"{number_list}). Draw their polygons, or delete their rows."
        )
