"""Builders of class maps and reference points, on the grid of `write_raster`."""

import geopandas as gpd
import numpy as np
import rasterio

from hsgeo.core.legend import DESERTIFICATION_LEGEND
from hsgeo.io.raster.styles import embed_legend
from tests.support.files import write_raster

# At this distance from the central meridian, the UTM scale factor is slightly above 1.
PIXEL_KM2 = 0.0009 * 0.99991


def write_class_map(path, codes, legend=DESERTIFICATION_LEGEND, **profile):
    write_raster(path, np.uint8(codes), nodata=255, **profile)
    with rasterio.open(path, "r+") as dataset:
        embed_legend(dataset, legend)
    return path


def make_points(rows, columns, **attributes):
    x, y = 690_015 + 30 * np.asarray(columns), 4_779_985 - 30 * np.asarray(rows)
    return gpd.GeoDataFrame(attributes, geometry=gpd.points_from_xy(x, y, crs=32650))


def sample_array(values, points):
    rows, columns = (4_780_000 - points.geometry.y) // 30, (points.geometry.x - 690_000) // 30
    return values[rows.astype(int), columns.astype(int)]
