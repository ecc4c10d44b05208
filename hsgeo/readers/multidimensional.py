"""Cubes in NetCDF, HDF5 and Zarr, whose wavelengths are in a variable."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from hsgeo.errors import DataError, FileFormatError, GeoreferenceError
from hsgeo.io.raster.cube import Cube
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers import variables
from hsgeo.readers.dataarray import open_dataarray
from hsgeo.runtime.library_warnings import suppress_library_warnings

_X_NAME = re.compile(r"x|lon(gitude)?|easting|col(umn)?s?|samples?|crosstrack", re.I)
_Y_NAME = re.compile(r"y|lat(itude)?|northing|rows?|lines?|downtrack", re.I)
_WIDTH_NAME = re.compile(r"fwhm\w*|band_?widths?", re.I)
_USABLE_NAME = re.compile(r"usable|bbl|good_wavelengths", re.I)
_WAVELENGTH_ATTRIBUTES = ("wavelength", "radiation_wavelength")
_NUMBERED_BAND = re.compile(r"Band(\d+)")
_NETCDF3_MAGIC = b"CDF"


def can_read(path: Path) -> bool:
    """Return False for a file that is not what its suffix declares."""
    if path.is_dir():
        return True
    with path.open("rb") as file:
        return file.read(3) == _NETCDF3_MAGIC or h5py.is_hdf5(path)


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    name = str(path)
    arrays = _open_variables(Path(path))
    cubes = {key: array for key, array in arrays.items() if array.ndim >= 3 and array.size}
    if not cubes and (stack := _stack_band_variables(arrays)) is not None:
        cubes = {"bands": stack}
    array = cubes[variables.select_cube_name(list(cubes), options.variable, name)]
    array = _name_dimensions(_remove_extra_dimensions(array, name), arrays, name)
    array = _assign_crs(_assign_band_coordinates(array, arrays), arrays)
    if "spatial_ref" in array.coords and "y" in array.coords and array.y[0] < array.y[-1]:
        array = array.isel(y=slice(None, None, -1))  # north up
    files = [path] if Path(path).is_file() else Path(path).rglob("*")
    return replace(open_dataarray(array, options, name), files=(name, *map(str, files)))


def _open_variables(path: Path) -> dict[str, xr.DataArray]:
    """Return the lazy, undecoded variables of all groups, by their paths."""
    settings: dict[str, Any] = {"decode_cf": False, "cache": False}
    try:
        with suppress_library_warnings():
            if path.is_dir():
                groups = xr.open_groups(path.absolute(), engine="zarr", chunks=None, **settings)
            elif h5py.is_hdf5(path):
                settings |= {"engine": "h5netcdf", "phony_dims": "sort"}
                groups = xr.open_groups(path.absolute(), **settings)
            else:
                groups = {"/": xr.open_dataset(path.absolute(), engine="scipy", **settings)}
    except (OSError, ValueError, LookupError, TypeError) as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} cannot be read as NetCDF, HDF5 or Zarr ({cause}). If it is truncated or "
            t"corrupt, copy or download it again."
        ) from error
    return {
        f"{group_name}/{key}".lstrip("/"): group[key]
        for group_name, group in groups.items()
        for key in group.variables
        if group[key].dtype.kind in "iufb" or not group[key].ndim
    }


def _stack_band_variables(arrays: Mapping[str, xr.DataArray]) -> xr.DataArray | None:
    """Stack the images of a file with one variable for each band, as GDAL and SNAP write."""
    images = {key: array for key, array in arrays.items() if array.ndim == 2}
    wavelengths = {
        key: float(array.attrs[attribute])
        for key, array in images.items()
        for attribute in _WAVELENGTH_ATTRIBUTES
        if attribute in array.attrs
    }
    numbers = {key: int(match[1]) for key in images if (match := _NUMBERED_BAND.fullmatch(key))}
    keys = sorted(numbers, key=numbers.__getitem__) or list(wavelengths)
    # Several quantities at the same wavelengths are not one cube.
    if not keys or len(set(wavelengths.values())) < len(wavelengths):
        return None
    rows = max(1, 2**22 // (len(keys) * images[keys[0]].shape[1]))
    layers = [images[key].chunk({images[key].dims[0]: rows}) for key in keys]
    stack = xr.concat(layers, "band", combine_attrs="drop_conflicts")
    for attribute, default in (("scale_factor", 1), ("add_offset", 0)):
        stack.attrs[attribute] = np.array([layer.attrs.get(attribute, default) for layer in layers])
    if all(key in wavelengths for key in keys):
        stack.coords["wavelength"] = "band", [wavelengths[key] for key in keys]
    return stack


def _remove_extra_dimensions(array: xr.DataArray, name: str) -> xr.DataArray:
    for dimension in array.dims:
        if array.ndim > 3 and array.sizes[dimension] == 1:
            array = array.squeeze(dimension, drop=True)
    if array.ndim > 3:
        sizes = ", ".join(f"{dimension}={size}" for dimension, size in array.sizes.items())
        raise DataError(
            t"{array.name} in {name} has the dimensions {sizes}. Save one date, with bands, rows "
            t"and columns."
        )
    return array


def _name_dimensions(
    array: xr.DataArray, arrays: Mapping[str, xr.DataArray], name: str
) -> xr.DataArray:
    """Rename the dimensions to band, y and x, by their names or by the wavelength count."""
    y, x = (
        next((key for key in array.dims if pattern.fullmatch(str(key))), None)
        for pattern in (_Y_NAME, _X_NAME)
    )
    if y is None or x is None:
        vectors = [other for other in arrays.values() if variables.is_wavelength(str(other.name))]
        named = [key for key in array.dims if re.search("band|wave", str(key), re.I)]
        sized = [key for key in array.dims if any(v.size == array.sizes[key] for v in vectors)]
        if len(candidates := named or sized) != 1:
            shape = " x ".join(map(str, array.shape))
            raise DataError(
                t"{name} does not identify the band axis of {array.name} ({shape}). Name its "
                t"dimensions band, y and x, or add a variable called wavelength."
            )
        y, x = (key for key in array.dims if key not in candidates)
    (band,) = set(array.dims) - {y, x}
    if str(x).lower().startswith("lon"):
        array = array.assign_attrs(is_geographic=True)
    if band in array.coords:  # its name may identify the wavelengths
        array = array.drop_vars([band])
    array.encoding["preferred_chunks"] = {
        new: size
        for old, new in ((y, "y"), (x, "x"))
        if (size := array.encoding.get("preferred_chunks", {}).get(old))
    }
    new_names = {band: "band", y: "y", x: "x"}
    return array.rename({old: new for old, new in new_names.items() if old != new})


def _assign_band_coordinates(
    array: xr.DataArray, arrays: Mapping[str, xr.DataArray]
) -> xr.DataArray:
    band_count = array.sizes["band"]
    vectors = {
        str(other.name): other.to_numpy().ravel()
        for other in arrays.values()
        if other.size == band_count
    }
    for key, value in array.attrs.items():
        if np.size(value) == band_count and np.asarray(value).dtype.kind in "iuf":
            vectors.setdefault(key, np.ravel(value))
    for key, values in vectors.items():
        units = str(next((a.attrs.get("units") for a in arrays.values() if a.name == key), ""))
        is_band_axis = key.lower() in ("band", "bands") and variables.is_length_unit(units)
        if variables.is_wavelength(key) or is_band_axis:
            array = array.assign_coords(wavelength=("band", values))
        elif _WIDTH_NAME.fullmatch(key):
            array = array.assign_coords(fwhm=("band", values))
        elif _USABLE_NAME.fullmatch(key):
            array = array.assign_coords(usable=("band", values != 0))
    return array


def _assign_crs(array: xr.DataArray, arrays: Mapping[str, xr.DataArray]) -> xr.DataArray:
    """Add the coordinate ``spatial_ref`` from the CF grid mapping, if there is one."""
    mapping_names = array.attrs.get("grid_mapping"), "spatial_ref", "crs"
    attributes = next(
        (other.attrs for key in mapping_names for other in arrays.values() if other.name == key), {}
    )
    wkt = attributes.get("crs_wkt") or attributes.get("spatial_ref")
    if not wkt and (attributes or "is_geographic" in array.attrs):
        from pyproj import CRS
        from pyproj.exceptions import CRSError

        try:
            wkt = (CRS.from_cf(attributes) if attributes else CRS(4326)).to_wkt()
        except (CRSError, KeyError) as error:
            cause = str(error)
            raise GeoreferenceError(
                t"The grid mapping of {array.name} is invalid ({cause}). Add its crs_wkt."
            ) from error
    if not wkt:
        return array
    return array.assign_coords(spatial_ref=((), 0, {**attributes, "crs_wkt": wkt}))
