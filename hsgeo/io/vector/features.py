"""Read samples with a location: points, polygons, and tables with coordinates."""

from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from hsgeo.core.grid import Grid
from hsgeo.errors import (
    FileFormatError,
    GeoreferenceError,
    NoOverlapError,
    OptionError,
    suggest_choices,
)
from hsgeo.io import envi_regions
from hsgeo.io.paths import check_file_size
from hsgeo.io.table.coordinates import find_coordinate_columns, parse_coordinates
from hsgeo.io.table.reader import list_attribute_columns
from hsgeo.io.vector import gauss_krueger, shapefile
from hsgeo.messages import get_logger
from hsgeo.options.samples import CrsOptions, LayerOptions
from hsgeo.runtime.library_warnings import suppress_library_warnings

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd

log = get_logger(__name__)

# The key in `DataFrame.attrs` that marks points built from columns in which x may be the northing.
_PLANE_COLUMNS_ATTRIBUTE = "has_plane_columns"


def read_vectors(path: Path, options: LayerOptions, *, is_samples: bool = True) -> gpd.GeoDataFrame:
    """Read the layer `options.layer` of `path`, or its only layer with geometry.

    The folders of a KML file are concatenated, with their names in the column ``folder``.
    `is_samples` tells whether users can select the layer of this file with an option.
    """
    import pandas as pd
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    check_file_size(path)
    if envi_regions.is_region_file(path):
        return envi_regions.read_regions(path, options.encoding)
    try:
        with shapefile.extract_archive(path) as source, suppress_library_warnings():
            shapefile.check_complete(source, path, options.layer)
            layers = [name for name, geometry in pyogrio.list_layers(source) if geometry]

            def read_layer(layer: str) -> gpd.GeoDataFrame:
                file = source / f"{layer}.shp" if source.is_dir() else source
                encoding = options.encoding or shapefile.detect_encoding(file)
                return pyogrio.read_dataframe(source, layer, encoding, on_invalid="ignore")

            if layers and not options.layer and path.suffix.lower() in (".kml", ".kmz"):
                frames = [read_layer(layer).assign(folder=layer) for layer in layers]
                return pd.concat(frames, ignore_index=True)
            return read_layer(_select_layer(path, layers, options.layer, is_samples))
    except (DataSourceError, DataLayerError, UnicodeError, LookupError, BadZipFile) as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} cannot be read as features ({cause}). Use a GeoPackage, shapefile, GeoJSON, "
            t"KML, table or label raster."
        ) from error


def _select_layer(path: Path, layers: list[str], requested: str | None, is_samples: bool) -> str:
    if not layers and path.is_dir():
        raise FileFormatError(
            t"{path} contains no shapefile, spectrometer file, or text file with a first column of "
            t"wavelengths and a second of reflectance."
        )
    layer_count = len(layers)
    layer = requested or (layers[0] if layer_count == 1 else "")
    if layer in layers:
        return layer
    remedy = t"Set `layer`." if is_samples else t"Select one as FILE|layername=NAME."
    hint = suggest_choices(layer, layers)
    raise OptionError(t"{path} has {layer_count} layers with geometry. {remedy} {hint}")


def ensure_geometry(table: pd.DataFrame, name: str) -> gpd.GeoDataFrame:
    """Return `table` with geometry, building points from its coordinates. Degrees are WGS 84."""
    import geopandas as gpd

    if getattr(table, "active_geometry_name", None) is not None:
        return table
    if (columns := find_coordinate_columns(table)) is None:
        column_list = ", ".join(list_attribute_columns(table)[:20])
        raise GeoreferenceError(
            t"{name} has no coordinates. Name two columns lon and lat, or x and y. Its columns "
            t"are: {column_list}."
        )
    x, y = parse_coordinates(table, columns, name).T
    points = gpd.points_from_xy(x, y, crs="EPSG:4326" if columns.is_geographic else None)
    points[~np.isfinite(x + y)] = None
    features = gpd.GeoDataFrame(table.drop(columns="geometry", errors="ignore"), geometry=points)
    features.attrs = table.attrs | {_PLANE_COLUMNS_ATTRIBUTE: not columns.is_geographic}
    return features


def project_features(features: gpd.GeoDataFrame, grid: Grid, name: str, options: CrsOptions) -> Any:
    """Return the geometries of `features` in the coordinate system of `grid`."""
    if envi_regions.has_pixel_shapes(features):
        map_shapes = features.geometry
        has_map_shapes = grid.is_georeferenced and map_shapes.notna().any()
        projected = map_shapes.to_crs(grid.crs).to_numpy() if has_map_shapes else None
        return envi_regions.locate_regions(features, projected, grid, name)
    return _project_shapes(features, grid, name, options)


def _project_shapes(features: gpd.GeoDataFrame, grid: Grid, name: str, options: CrsOptions) -> Any:
    from pyproj.exceptions import CRSError

    shapes = features.geometry
    if options.samples_crs:
        try:
            shapes = shapes.set_crs(options.samples_crs, allow_override=True)
        except CRSError as error:
            raise OptionError(
                t'`samples_crs` "{options.samples_crs}" is unknown. Use a code such as EPSG:4326.'
            ) from error
    if features.attrs.get(_PLANE_COLUMNS_ATTRIBUTE) and grid.is_georeferenced:
        shapes = _resolve_axis_order(shapes, grid, name)
    if shapes.crs is None or not (shapes.crs.is_geographic or shapes.crs.is_projected):
        if grid.is_georeferenced:
            _require_scene_coordinates(shapes, grid, name)
        return shapes.to_numpy()
    if not grid.is_georeferenced:
        raise GeoreferenceError(
            t"{name} is in {shapes.crs.name}, but the scene is not georeferenced. Orthorectify "
            t"the scene, or use a label raster of the same size as samples."
        )
    if shapes.crs.is_geographic and np.nanmax(np.abs(shapes.total_bounds[1::2]), initial=0) > 90:
        raise GeoreferenceError(
            t"{name} has latitudes beyond 90 degrees. If longitude and latitude are swapped, swap "
            t"them back. If they are not degrees, set `samples_crs`."
        )
    projected = shapes.to_crs(grid.crs)
    if not _intersects_grid(projected, grid) and _intersects_grid(
        shapes.transform(np.fliplr).to_crs(grid.crs), grid
    ):
        raise GeoreferenceError(
            t"{name} is outside the scene, but would be inside it with x and y swapped. Swap "
            t"longitude and latitude back."
        )
    return projected.to_numpy()


def _resolve_axis_order(points: gpd.GeoSeries, grid: Grid, name: str) -> gpd.GeoSeries:
    """Swap x and y if only that puts `points` on `grid`. Surveyors call the northing x."""
    if points.crs is not None and not points.crs.is_projected:
        return points

    def intersects_scene(shapes: gpd.GeoSeries) -> bool:
        return _intersects_grid(shapes if shapes.crs is None else shapes.to_crs(grid.crs), grid)

    if intersects_scene(points):
        return points
    swapped = points.transform(np.fliplr)
    if points.crs is None and not (
        gauss_krueger.is_gauss_krueger(grid) and intersects_scene(swapped)
    ):
        gauss_krueger.refuse_undeclared(points, grid, name)
        return points
    if not intersects_scene(swapped):
        return points
    log.warning(t"{name}: x is read as the northing and y as the easting, as in Gauss-Krüger.")
    return swapped


def _intersects_grid(shapes: gpd.GeoSeries, grid: Grid) -> bool:
    left, bottom, right, top = shapes.bounds.to_numpy().T
    west, south, east, north = grid.bounds
    return bool(np.any((left <= east) & (right >= west) & (bottom <= north) & (top >= south)))


def _require_scene_coordinates(shapes: gpd.GeoSeries, grid: Grid, name: str) -> None:
    """Accept `shapes` without a CRS only if their coordinates intersect `grid`."""
    if not _intersects_grid(shapes, grid):
        crs = str(grid.crs)
        raise NoOverlapError(
            t"{name} does not declare its coordinate system, and in that of the scene ({crs}) it "
            t"is outside the scene. Set `samples_crs`, for example to EPSG:4326 for longitude and "
            t"latitude."
        )
    log.warning(
        t"{name} does not declare its coordinate system. It overlaps the scene, so that of the "
        t"scene is used. Set `samples_crs` if that is wrong."
    )
