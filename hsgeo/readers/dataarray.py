"""Convert between cubes and xarray DataArrays."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.errors import DataError, GeoreferenceError
from hsgeo.io.raster.band_metadata import build_bands_nm, resolve_user_bands
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube, infer_calibration
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.messages import format_text
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.tile_cache import TileCache
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices

# float32 coordinates, as in many NetCDF files, are rounded by a fraction of a pixel.
_COORDINATE_TOLERANCE_PIXELS = 0.1


def to_dataarray(cube: Cube) -> xr.DataArray:
    """Return lazy float32 reflectance as ``(band, y, x)``, with NaN for nodata."""
    bands = cube.bands
    grid = cube.grid
    transform = grid.transform
    shape = len(bands), grid.height, grid.width
    chunks = dask.array.core.normalize_chunks((-1, *cube.compute_chunk_shape()), shape)
    data = dask.array.map_blocks(
        _ChunkReader(cube), chunks=chunks, dtype=np.float32, meta=np.empty((0, 0, 0), np.float32)
    )
    # The CF attributes that rioxarray reads.
    spatial_ref = {"GeoTransform": " ".join(map(str, transform.to_gdal()))}
    if grid.crs:
        spatial_ref |= dict.fromkeys(("crs_wkt", "spatial_ref"), grid.crs.to_wkt())
    coords: dict[str, Any] = {
        "band": bands.number,
        "usable": ("band", bands.usable),
        "spatial_ref": ((), 0, spatial_ref),
    }
    for name, values in (("wavelength", bands.wavelength_nm), ("fwhm", bands.fwhm_nm)):
        if values is not None:
            coords[name] = ("band", values, {"units": "nm"})
    if transform.b == transform.d == 0:
        coords["y"] = transform.f + transform.e * (np.arange(grid.height) + 0.5)
        coords["x"] = transform.c + transform.a * (np.arange(grid.width) + 0.5)
    else:  # a rotated grid has no axes; pixel indices keep a slice georeferenced
        coords |= {"row": ("y", np.arange(grid.height)), "column": ("x", np.arange(grid.width))}
    array = xr.DataArray(data, coords, ("band", "y", "x"), name="reflectance")
    array.encoding["grid_mapping"] = "spatial_ref"
    return array.assign_attrs(simulated=1) if cube.simulated else array


def open_dataarray(array: xr.DataArray, options: SceneOptions, name: str = "") -> Cube:
    """Open a DataArray with dimensions ``y``, ``x`` and a band dimension, in any order."""
    name = name or format_text(t"The DataArray")
    if array.ndim != 3 or not {"y", "x"} <= set(array.dims):
        raise DataError(t"{name} has the dimensions {array.dims}, but band, y and x are required.")
    (band_dimension,) = set(array.dims) - {"y", "x"}
    dimensions = band_dimension, "y", "x"
    band_count = array.sizes[band_dimension]
    band_names = [str(label) for label in array[band_dimension].to_numpy()]
    bands = resolve_user_bands(options, band_count, name, band_names)
    bands = bands or _read_bands(array, band_count, name)
    if "usable" in array.coords:
        bands = bands.mark_unusable(~array["usable"].to_numpy())
    scale, offset = array.attrs.get("scale_factor", 1), array.attrs.get("add_offset", 0)
    nodata = _read_nodata(array)
    dtype = "float32" if array.dtype.kind == "f" else array.dtype.name
    reader: WindowReader = _ArrayReader(array.variable, dimensions, dtype)
    if array.chunks:
        data = array.transpose(*dimensions).data
        reader = TileCache(data, dtype, parallel.resolve_worker_count(options.workers) + 1)
    cube = Cube(
        name=name,
        grid=_read_grid(array, name),
        bands=bands,
        calibration=Calibration(
            np.full(band_count, scale, float),
            np.full(band_count, offset, float),
            nodata,
            zero_is_fill=nodata is None and array.dtype.kind != "f",  # floats have NaN
        ),
        reader=reader,
        dtype=dtype,
        block_shape=_get_block_shape(array),
        is_block_atomic=bool(array.chunks),
        sample_spectra=np.empty((0, band_count)),
        simulated="simulated" in array.attrs,
    )
    cube = infer_calibration(
        cube, options, has_scale=bool(np.any(scale != 1) or np.any(offset != 0))
    )
    if isinstance(reader, TileCache):
        reader.finish_sampling()
    return cube


@dataclass(frozen=True)
class _ChunkReader:
    cube: Cube

    def __call__(self, block_info: Any = None) -> Array:
        _, rows, columns = block_info[None]["array-location"]
        all_bands = np.arange(len(self.cube.bands))
        block = self.cube.read_block(Window.from_slices(rows, columns), all_bands)
        return block.compute_spectra(all_bands).reshape(block_info[None]["chunk-shape"])


@dataclass(frozen=True, eq=False)
class _ArrayReader:
    values: xr.Variable
    dimensions: tuple[Hashable, ...]
    dtype: str

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        # Files are read much faster by a range than by a list, and before they are transposed.
        first_band = int(bands.min())
        ranges = slice(first_band, int(bands.max()) + 1), *window.toslices()
        part = self.values.isel(dict(zip(self.dimensions, ranges, strict=True))).compute()
        values = np.ascontiguousarray(part.transpose(*self.dimensions).to_numpy(), self.dtype)
        return values.reshape(len(values), -1), bands - first_band


def _read_nodata(array: xr.DataArray) -> float | None:
    value = array.attrs.get("_FillValue", array.attrs.get("missing_value"))
    return None if value is None else float(np.ravel(value)[0])


def _get_block_shape(array: xr.DataArray) -> tuple[int, int]:
    """Return the shape of the first Dask chunk, or else of the chunks of the file."""
    if array.chunks:
        return array.chunksizes["y"][0], array.chunksizes["x"][0]
    stored_chunks = array.encoding.get("preferred_chunks", {})
    height, width = array.sizes["y"], array.sizes["x"]
    return min(stored_chunks.get("y", 1), height), min(stored_chunks.get("x", width), width)


def _read_bands(array: xr.DataArray, band_count: int, name: str) -> Bands:
    if "wavelength" not in array.coords or array["wavelength"].ndim != 1:
        return Bands.from_count(band_count)
    widths = array["fwhm"].to_numpy().astype(float) if "fwhm" in array.coords else None
    return build_bands_nm(array["wavelength"].to_numpy().astype(float), widths, name)


def _read_grid(array: xr.DataArray, name: str) -> Grid:
    attrs: dict[str, Any] = {}
    for coordinate in array.coords.values():
        attrs |= coordinate.attrs
    transform = Affine.from_gdal(*map(float, attrs.get("GeoTransform", "0 1 0 0 0 1").split()))
    # Slicing updates coordinates but not the stored transform, so coordinates take precedence.
    if {"x", "y"} <= set(array.coords) and array["x"].ndim == 1:
        dx, x = _measure_axis(array["x"], name, transform.a)
        dy, y = _measure_axis(array["y"], name, transform.e)
        transform = Affine(dx, 0, x, 0, dy, y)
    elif {"row", "column"} <= set(array.coords):
        dx, x = _measure_axis(array["column"] + 0.5, name, 1)
        dy, y = _measure_axis(array["row"] + 0.5, name, 1)
        matrix = np.reshape(transform, (3, 3)) @ [[dx, 0, x], [0, dy, y], [0, 0, 1]]
        transform = Affine(*matrix.flat[:6])
    crs = CRS.from_wkt(attrs["crs_wkt"]) if "crs_wkt" in attrs else None
    return Grid(array.sizes["y"], array.sizes["x"], transform, crs)


def _measure_axis(coordinate: xr.DataArray, name: str, default_step: float) -> tuple[float, float]:
    """Return the spacing of the pixel centers, and the outer edge of the first pixel."""
    centers = coordinate.to_numpy().astype(float)
    step = (centers[-1] - centers[0]) / (len(centers) - 1) if len(centers) > 1 else default_step
    errors = np.abs(centers - centers[0] - step * np.arange(len(centers)))
    if not errors.max() <= _COORDINATE_TOLERANCE_PIXELS * abs(step):
        raise GeoreferenceError(
            t"The coordinate {coordinate.name} of {name} is unevenly spaced. Resample it "
            t"to a regular grid."
        )
    return float(step), float(centers[0] - step / 2)
