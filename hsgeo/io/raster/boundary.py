"""Store the boundary to which a map was clipped, so that its zones add up to its area."""

import base64
import zlib
from typing import Any

import numpy as np
from rasterio.io import DatasetWriter

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.dataset import open_raster

# A separate metadata domain keeps the long text out of the listings of GDAL and QGIS.
_DOMAIN = "HSGEO_BOUNDARY"


def embed_boundary(dataset: DatasetWriter, boundary: Any) -> None:
    """Store a `boundary` that is in the pixel coordinates of `dataset`."""
    text = base64.b64encode(zlib.compress(boundary.wkb)).decode()
    dataset.update_tags(ns=_DOMAIN, GRID=_format_grid(Grid.from_dataset(dataset)), WKB=text)


def read_boundary(map_file: MapFile, grid: Grid) -> Any:
    """Return the boundary of `map_file` in the pixel coordinates of `grid`, or None."""
    with open_raster(map_file.source, map_file.name) as dataset:
        tags = dataset.tags(ns=_DOMAIN)
    if tags.get("GRID") != _format_grid(map_file.grid):  # also if the map was cropped or warped
        return None
    import shapely

    try:
        boundary = shapely.from_wkb(zlib.decompress(base64.b64decode(tags["WKB"])))
    except (KeyError, ValueError, zlib.error, shapely.errors.GEOSException) as error:
        raise FileFormatError(
            t"The boundary that is stored in {map_file.name} is damaged. Copy the map again."
        ) from error
    if grid == map_file.grid:
        return boundary

    def convert_coordinates(xy: Any) -> Any:
        return np.c_[grid.convert_pixel_coordinates(map_file.grid, *xy.T[::-1])[::-1]]

    return shapely.transform(boundary, convert_coordinates).buffer(0)


def _format_grid(grid: Grid) -> str:
    return " ".join(f"{value:.10g}" for value in (grid.height, grid.width, *grid.transform[:6]))
