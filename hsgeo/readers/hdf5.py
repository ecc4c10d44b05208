"""Read three-dimensional HDF5 datasets as images."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from rasterio.enums import Interleaving
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.raw_reader import RowReader
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.readers.image import Image
from hsgeo.runtime.array_types import Array, Indices

# By the position of the band axis. The row axis precedes the column axis.
_INTERLEAVINGS = (Interleaving.band, Interleaving.line, Interleaving.pixel)


@contextmanager
def open_hdf5(path: str | Path, name: str) -> Iterator[h5py.File]:
    """Open a file, and report a corrupt one or a missing dataset or attribute as invalid input."""
    try:
        # Locking fails on network drives, and nothing is written.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, LookupError, ValueError) as error:
        cause = str(error)
        raise FileFormatError(
            t"{name} is truncated, or lacks a part of its format ({cause}). Copy or download it "
            t"again."
        ) from error


def has_entry(path: Path, *patterns: str) -> bool:
    """Return whether `path` is HDF5, and has all the entries. A leading * is any root group."""
    if not h5py.is_hdf5(path):
        return False
    with open_hdf5(path, str(path)) as file:
        return all(
            any(pattern.replace("*", group) in file for group in file) for pattern in patterns
        )


def decode_value(value: Any) -> Any:
    """Return the number or text in an attribute or dataset of one element."""
    item = np.ravel(value)[0]
    return item.decode(errors="replace") if isinstance(item, bytes) else item


def get_image_shape(dataset: h5py.Dataset, band_axis: int) -> tuple[int, int]:
    height, width = np.delete(dataset.shape, band_axis).tolist()
    return height, width


def open_image(dataset: h5py.Dataset, band_axis: int, grid: Grid, name: str) -> Image:
    """Return `dataset` as an image. A contiguous one is read without HDF5's global lock."""
    path = str(Path(dataset.file.filename).absolute())
    band_count = dataset.shape[band_axis]
    reader: WindowReader = _DatasetReader(path, name, dataset.name, band_axis)
    block_shape = 1, grid.width
    if dataset.chunks:
        rows, columns = np.delete(dataset.chunks, band_axis).tolist()
        block_shape = min(rows, grid.height), min(columns, grid.width)
    elif offset := dataset.id.get_offset():
        plane_count = band_count if band_axis == 0 else 1
        reader = RowReader(
            path=path,
            dtype=dataset.dtype,
            interleaving=_INTERLEAVINGS[band_axis],
            band_count=band_count,
            width=grid.width,
            strips=offset + dataset.nbytes // plane_count * np.arange(plane_count)[:, None],
            strip_rows=grid.height,
        )
    is_simulated = "simulated" in dataset.file.attrs
    return Image(
        name, grid, reader, band_count, dataset.dtype.name, block_shape, is_simulated=is_simulated
    )


@dataclass(frozen=True)
class _DatasetReader:
    path: str
    name: str
    dataset_name: str
    band_axis: int

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        # HDF5 reads a range much faster than a list of indices.
        first_band = int(bands.min())
        selection = list(window.toslices())
        selection.insert(self.band_axis, slice(first_band, int(bands.max()) + 1))
        with open_hdf5(self.path, self.name) as file:
            values = file[self.dataset_name][*selection]
        values = np.moveaxis(values.astype(values.dtype.name, copy=False), self.band_axis, 0)
        return values.reshape(len(values), -1), bands - first_band
