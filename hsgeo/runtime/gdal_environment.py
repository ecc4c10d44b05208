"""Isolate the GDAL and PROJ in rasterio's wheel from the variables of another installation."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

# PostGIS, OSGeo4W, ArcGIS and ENVI set these for their own versions of the libraries.
_FOREIGN_VARIABLES = (
    *("PROJ_DATA", "PROJ_LIB", "PROJ_AUX_DB", "GDAL_DATA", "GDAL_DRIVER_PATH"),
    *("GDAL_FILENAME_IS_UTF8", "GDAL_PAM_ENABLED", "GDAL_SKIP", "SHAPE_ENCODING"),
)


def remove_foreign_variables() -> None:
    """Remove the variables from this process, if rasterio has its own data files.

    They cannot be overridden, since rasterio reads them again for each file that it opens. A
    rasterio from conda has no data files and requires them.
    """
    names = [name for name in _FOREIGN_VARIABLES if name in os.environ]
    if not names or not (spec := find_spec("rasterio")) or not spec.origin:
        return
    proj_directory = Path(spec.origin).with_name("proj_data")
    if not proj_directory.is_dir():
        return
    for name in names:
        del os.environ[name]
    if rasterio_env := sys.modules.get("rasterio.env"):  # it has already read the variables
        rasterio_env.set_proj_data_search_path(str(proj_directory))
