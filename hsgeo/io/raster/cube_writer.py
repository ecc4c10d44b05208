"""Write a cube as a tiled, compressed GeoTIFF."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from hsgeo.core.quantity import RADIANCE_UNIT, Quantity
from hsgeo.io.raster import packing
from hsgeo.io.raster.calibration import Converter
from hsgeo.io.raster.cube import CHUNK_BYTES, Cube
from hsgeo.io.raster.dataset import SIMULATED_TAG
from hsgeo.io.raster.geotiff import write_band_metadata, write_geotiff
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.version import __version__

Compression = Literal["zstd", "deflate"]
type _Chunk = tuple[Window, Indices]

_TILE_SIZE = 256
_MIN_BATCH_PIXELS = 4096


def write_cube(cube: Cube, path: Path, compress: Compression, workers: int | None) -> None:
    """Write reflectance as packed integers, or radiance as float32. Bad bands are all nodata."""
    is_radiance = cube.metadata.get("quantity") is Quantity.RADIANCE
    dtype, nodata = ("float32", np.nan) if is_radiance else (packing.DTYPE, packing.NODATA)
    requires_packing = not (is_radiance or _is_packed(cube))

    def compute_chunk(chunk: _Chunk) -> Array:
        window, bands = chunk
        values, rows = cube.reader(window, bands)
        if requires_packing:
            values = _pack_values(values, Converter(cube.calibration, bands, rows), len(bands))
        elif not np.array_equal(rows, np.arange(len(values))):
            values = values[rows]
        values[~cube.bands.usable[bands]] = nodata
        return values.reshape(len(bands), window.height, window.width)

    creation_options: dict[str, Any] = {
        "count": len(cube.bands),
        "interleave": "band",
        "tiled": True,
        "blockxsize": _TILE_SIZE,
        "blockysize": _TILE_SIZE,
        "compress": compress,
        # Sensor noise is incompressible, so higher levels cost time and save little space.
        "zstd_level" if compress == "zstd" else "zlevel": 1,
        "predictor": 3 if is_radiance else 2,
        "bigtiff": "if_safer",
        "num_threads": parallel.resolve_worker_count(workers),
    }
    with write_geotiff(path, cube.grid, dtype, nodata, **creation_options) as dataset:
        _write_metadata(dataset, cube)

        def write_chunk(chunk: _Chunk, values: Array) -> None:
            window, bands = chunk
            dataset.write(values, (bands + 1).tolist(), window)

        parallel.stream_results(
            t"Ingesting", compute_chunk, _list_chunks(cube), write_chunk, workers
        )


def _is_packed(cube: Cube) -> bool:
    calibration = cube.calibration
    return bool(
        cube.dtype == packing.DTYPE
        and calibration.nodata == packing.NODATA
        and not calibration.zero_is_fill
        and np.all(calibration.scale == 1 / packing.SCALE_FACTOR)
        and not calibration.offset.any()
    )


def _list_chunks(cube: Cube) -> list[_Chunk]:
    """Return groups of entire bands for a band-sequential swath, else tiles of all bands."""
    grid = cube.grid
    all_bands = np.arange(len(cube.bands))
    if not (cube.swath and cube.is_band_sequential) or cube.calibration.zero_is_fill:
        return [(tile, all_bands) for tile in grid.split_into_windows(_TILE_SIZE, _TILE_SIZE)]
    band_bytes = grid.height * grid.width * np.dtype(cube.dtype).itemsize
    bands_per_chunk = max(1, CHUNK_BYTES // band_bytes)
    groups = np.split(all_bands, all_bands[bands_per_chunk::bands_per_chunk])
    return [(Window(0, 0, grid.width, grid.height), group) for group in groups]


def _pack_values(stored_values: Array, converter: Converter, band_count: int) -> Array:
    pixel_count = stored_values.shape[1]
    packed = np.empty((band_count, pixel_count), packing.DTYPE)
    batch_size = _MIN_BATCH_PIXELS * max(1, 64 // band_count)
    for start in range(0, pixel_count, batch_size):
        stop = min(start + batch_size, pixel_count)
        batch = converter(stored_values, start, stop)[0]
        packed_batch = np.empty(batch.shape, packing.DTYPE)
        valid_mask = np.isfinite(batch).ravel()
        packing.pack_reflectance(batch.ravel(), valid_mask, 1.0, 0.0, 0.0, packed_batch.ravel())
        packed[:, start:stop] = packed_batch
    return packed


def _write_metadata(dataset: DatasetWriter, cube: Cube) -> None:
    write_band_metadata(dataset, cube.bands)
    if cube.metadata.get("quantity") is Quantity.RADIANCE:
        dataset.units = [RADIANCE_UNIT] * dataset.count
    else:
        dataset.scales = [1 / packing.SCALE_FACTOR] * dataset.count
    tags = {f"HSGEO_{key.upper()}": value for key, value in cube.metadata.items()}
    if cube.simulated:
        tags[SIMULATED_TAG] = "made from simulated data"
    dataset.update_tags(TIFFTAG_SOFTWARE=f"hsgeo {__version__}", **tags)
    if time := cube.metadata.get("time_utc"):
        dataset.update_tags(ns="IMAGERY", ACQUISITIONDATETIME=time.replace("T", " "))
