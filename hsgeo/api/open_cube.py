"""Open a scene as an xarray DataArray."""

import xarray as xr

from hsgeo.api.command import define_command
from hsgeo.api.signatures.scenes import OpenCubeOptions
from hsgeo.readers.dataarray import to_dataarray
from hsgeo.readers.registry import open_scene


@define_command(OpenCubeOptions)
def open_cube(options: OpenCubeOptions) -> xr.DataArray:
    """
    Returns
    -------
    xarray.DataArray
        float32 from 0 to 1 as ``(band, y, x)``, with NaN for nodata. The band coordinates are
        ``wavelength`` and ``fwhm`` in nm, and ``usable``.
    """
    return to_dataarray(open_scene(options.path, options))
