"""Read windows of a raster file."""

from dataclasses import dataclass

import numpy as np
from rasterio.enums import Interleaving, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from hsgeo.io.raster.dataset import open_raster
from hsgeo.io.raster.raw_reader import create_row_reader
from hsgeo.io.raster.tile_reader import create_tile_reader
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True)
class _GdalReader:
    """Reads through GDAL. Pixels that a mask band or an alpha band excludes become zero."""

    path: str
    name: str
    is_pixel_interleaved: bool
    has_mask_band: bool
    alpha_index: int | None

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        with open_raster(self.path, self.name) as dataset:
            dtype = get_read_dtype(dataset)
            # A buffer laid out like the file lets GDAL copy contiguous runs.
            shape = window.height, window.width
            if self.is_pixel_interleaved:
                stored = np.empty((*shape, dataset.count), dtype).transpose(2, 0, 1)
                dataset.read(window=window, out=stored)
                rows = bands
            else:
                unique_bands, rows = np.unique(bands, return_inverse=True)
                stored = dataset.read((unique_bands + 1).tolist(), window=window, out_dtype=dtype)
            if self.has_mask_band:
                stored[:, dataset.read_masks(1, window=window) == 0] = 0
            if self.alpha_index is not None:
                stored[:, ~(dataset.read(self.alpha_index + 1, window=window) > 0)] = 0
        return stored.reshape(len(stored), -1), rows


def create_file_reader(
    dataset: DatasetReader, path: str, name: str, start: int = 0, alpha_index: int | None = None
) -> WindowReader:
    """Return the fastest reader for a dataset that begins at byte `start` of `path`."""
    is_masked = has_mask_band(dataset)
    if not is_masked and alpha_index is None:
        reader = create_row_reader(dataset, path, start) or create_tile_reader(
            dataset, path, name, start
        )
        if reader:
            return reader
    return _GdalReader(
        path=dataset.name if start else path,
        name=name,
        is_pixel_interleaved=dataset.interleaving == Interleaving.pixel,
        has_mask_band=is_masked,
        alpha_index=alpha_index,
    )


def has_mask_band(dataset: DatasetReader) -> bool:
    """Return whether `dataset` has one mask for all bands, other than an alpha band."""
    return bool(dataset.mask_flag_enums[0] == [MaskFlags.per_dataset])


def get_read_dtype(dataset: DatasetReader) -> str:
    """Return the type in which values are read. numba has no half-precision type."""
    return "float32" if dataset.dtypes[0] == "float16" else str(dataset.dtypes[0])
