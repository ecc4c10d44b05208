"""Read a digital elevation model onto a scene's grid."""

import numpy as np
import rasterio
from rasterio import warp
from rasterio.enums import Resampling

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.dataset import check_not_truncated, open_raster, resolve_raster_path
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import Array

HEIGHT_RANGE_M = (-500.0, 9000.0)

_SRTM_VOID = -32768


def read_heights(dem: PathLike, grid: Grid) -> Array:
    """Return heights in meters on `grid` as ``(y, x)``, with NaN where `dem` has none."""
    heights = np.full((grid.height, grid.width), np.nan, np.float32)
    with open_raster(resolve_raster_path(dem), str(dem)) as dataset:
        if dataset.count != 1 or not Grid.from_dataset(dataset).is_georeferenced:
            crs = str(dataset.crs or "-")
            raise FileFormatError(
                t"{dem} is not a DEM, which has one band of heights and a coordinate reference "
                t"system (CRS). Band count: {dataset.count}, CRS: {crs}. Check the file."
            )
        check_not_truncated(dataset)
        default_nodata = _SRTM_VOID if dataset.dtypes[0] == "int16" else None
        warp.reproject(
            rasterio.band(dataset, 1),
            heights,
            src_nodata=default_nodata if dataset.nodata is None else dataset.nodata,
            dst_transform=grid.transform,
            dst_crs=grid.crs,
            dst_nodata=np.nan,
            resampling=Resampling.bilinear,
        )
        heights *= dataset.scales[0]
        heights += dataset.offsets[0]
    min_height, max_height = HEIGHT_RANGE_M
    heights[(heights < min_height) | (heights > max_height)] = np.nan
    return heights
