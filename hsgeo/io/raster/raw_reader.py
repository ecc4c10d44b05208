"""Read uncompressed ENVI files and striped GeoTIFFs directly into arrays.

GDAL copies every value through its block cache, which takes longer than classifying it.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.enums import Interleaving
from rasterio.io import DatasetReader
from rasterio.windows import Window

from hsgeo.errors import TruncatedFileError
from hsgeo.io.raster.dataset import read_envi_fields
from hsgeo.runtime.array_types import Array, Indices

# Below this size, locating the rows takes longer than GDAL takes to read them.
MIN_FILE_BYTES = 64 * 2**20

_LINES_PER_READ = 4


@dataclass(frozen=True, eq=False)
class RowReader:
    """Reads a file whose rows are at known byte offsets.

    `strips` contains the offsets as ``(plane, strip)``. A band-sequential file has one plane per
    band, and other files have a single plane.
    """

    path: str
    dtype: np.dtype
    interleaving: Interleaving
    band_count: int
    width: int
    strips: Array
    strip_rows: int

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        rows, columns = window.toslices()
        unique_bands, band_rows = np.unique(bands, return_inverse=True)
        if self.interleaving == Interleaving.pixel:
            stored = self._read_rows([0], rows, (self.width, self.band_count), columns)
            return stored.reshape(-1, self.band_count).T, bands
        if self.interleaving == Interleaving.line:
            stored = np.empty((len(unique_bands), window.height, window.width), self.dtype.name)
            # A few rows at a time, since a narrow window is a small part of them.
            for top in range(0, window.height, _LINES_PER_READ):
                start = rows.start + top
                row_range = slice(start, min(start + _LINES_PER_READ, rows.stop))
                lines = self._read_rows([0], row_range, (self.band_count, self.width))[0]
                stored[:, top : top + len(lines)] = lines[..., columns].swapaxes(0, 1)[unique_bands]
        else:
            stored = self._read_rows(unique_bands.tolist(), rows, (self.width,))[..., columns]
        return np.ascontiguousarray(stored).reshape(len(unique_bands), -1), band_rows

    def _read_rows(
        self, planes: list[int], rows: slice, row_shape: tuple[int, ...], part: slice = slice(None)
    ) -> Array:
        """Read `part` of each row as ``(plane, row, ...)``, one read per contiguous run."""
        length, *item_shape = row_shape
        selection = range(length)[part]
        values = np.empty(
            (len(planes), rows.stop - rows.start, len(selection), *item_shape), self.dtype
        )
        row_bytes = values[0, 0].nbytes
        buffer = values.reshape(-1).view(np.uint8).data
        strip, row_in_strip = np.divmod(np.arange(rows.start, rows.stop), self.strip_rows)
        strip_offsets = (row_in_strip * length + selection.start) * values[0, 0, 0].nbytes
        offsets = (self.strips[np.ix_(np.array(planes), strip)] + strip_offsets).ravel()
        run_starts = np.flatnonzero(np.diff(offsets, prepend=-2 * row_bytes) != row_bytes)
        edges = (np.r_[run_starts, len(offsets)] * row_bytes).tolist()
        # A buffer would read past each run, and copy it while holding the GIL.
        with Path(self.path).open("rb", buffering=0) as file:
            for offset, start, stop in zip(
                offsets[run_starts].tolist(), edges, edges[1:], strict=False
            ):
                file.seek(offset)
                while start < stop:  # a network drive may return a part of the run
                    if not (byte_count := file.readinto(buffer[start:stop])):
                        raise TruncatedFileError(
                            t"{self.path} is truncated. Copy or download it again."
                        )
                    start += byte_count
        return values.astype(self.dtype.newbyteorder("="), copy=False)


def create_row_reader(dataset: DatasetReader, path: str, start: int = 0) -> RowReader | None:
    """Return a reader for a dataset at byte `start` of `path`, or None if GDAL must read it."""
    band_count = dataset.count
    height, width = dataset.shape
    dtype = np.dtype(dataset.dtypes[0])
    interleaving = dataset.interleaving
    plane_bytes = height * width * dtype.itemsize
    plane_count = band_count if interleaving == Interleaving.band else 1
    if (
        band_count * plane_bytes < MIN_FILE_BYTES
        or interleaving is None
        or dtype == np.float16  # numba has no such type
        or not Path(path).is_file()
    ):
        return None
    if dataset.driver == "ENVI":
        header = read_envi_fields(dataset)
        if "major frame offsets" in header or "byte order" not in header:
            return None
        byte_order = "<" if header["byte order"].strip() == "0" else ">"
        strip_rows = height
        offsets = int(header.get("header offset") or 0) + plane_bytes * np.arange(plane_count)
    elif dataset.driver == "GTiff" and dataset.compression is None:
        from tifffile import TiffFile

        with TiffFile(path, offset=start) as tiff:
            page = tiff.pages.first
            byte_order = tiff.byteorder
            offsets = np.array(page.dataoffsets)
            strip_rows = page.rowsperstrip
        is_raw = page.compression == 1 and page.bitspersample == 8 * dtype.itemsize
        strip_count = plane_count * math.ceil(height / (strip_rows or 1))
        is_sparse = len(offsets) != strip_count or not offsets.all()
        if page.is_tiled or is_sparse or not is_raw:
            return None
    else:
        return None
    strips = start + offsets.reshape(plane_count, -1)
    return RowReader(
        path=path,
        dtype=dtype.newbyteorder(byte_order),
        interleaving=interleaving,
        band_count=band_count,
        width=width,
        strips=strips,
        strip_rows=strip_rows,
    )
