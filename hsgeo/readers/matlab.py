"""MATLAB cubes, as ``(row, column, band)``. The file is read into memory."""

from dataclasses import replace
from pathlib import Path

import xarray as xr

from hsgeo.errors import DataError
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.matlab import read_matlab_arrays
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers import raster, variables
from hsgeo.readers.dataarray import open_dataarray


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    name = str(path)
    arrays = read_matlab_arrays(Path(path))
    cube_names = [key for key, array in arrays.items() if array.ndim == 3]
    if not cube_names:
        return raster.open_scene(path, options)  # a label map
    values = arrays[variables.select_cube_name(cube_names, options.variable, name)]
    wavelengths = next(
        (arrays[key].ravel() for key in arrays if variables.is_wavelength(key)), None
    )
    dimensions = ["y", "x", "band"]
    if wavelengths is not None and len(wavelengths) != values.shape[2]:
        if (wavelength_count := len(wavelengths)) != len(values):
            shape = " x ".join(map(str, values.shape))
            raise DataError(
                t"{name} has {wavelength_count} wavelengths, but its cube is {shape}. Save one "
                t"wavelength for each band."
            )
        dimensions = ["band", "y", "x"]
    coordinates = {} if wavelengths is None else {"wavelength": ("band", wavelengths)}
    cube = open_dataarray(xr.DataArray(values, coordinates, dimensions), options, name)
    return replace(cube, files=(name,))
