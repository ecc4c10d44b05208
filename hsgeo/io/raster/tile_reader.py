"""Read tiled or compressed GeoTIFFs directly into arrays.

GDAL decodes each tile into its block cache, splits it by band and copies it again, which takes
about as long as the decompression.
"""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from hsgeo.errors import FileFormatError, TruncatedFileError
from hsgeo.io.raster import raw_reader
from hsgeo.io.raster.tile_codecs import (
    Compression,
    Predictor,
    TileStream,
    decompress_tile,
    undo_predictor,
)
from hsgeo.runtime.array_types import Array, Indices

# A tile that is larger than this in all bands together is decoded in parts of a quarter of it.
MAX_TILE_BYTES = 48 * 2**20


@dataclass(frozen=True, eq=False)
class TileReader:
    """Reads a TIFF whose tiles are at known byte offsets. A strip is a tile of full width.

    `offsets` and `sizes` are ``(plane, tile row, tile column)``. A band-sequential file has one
    plane per band, and a pixel-interleaved file has one plane with `sample_count` bands.
    """

    path: str
    name: str
    dtype: np.dtype
    compression: Compression
    predictor: Predictor
    height: int
    tile_shape: tuple[int, int]
    sample_count: int
    offsets: Array
    sizes: Array

    @property
    def is_streamed(self) -> bool:
        band_count = len(self.offsets) * self.sample_count
        return math.prod(self.tile_shape) * band_count * self.dtype.itemsize > MAX_TILE_BYTES

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        planes, band_rows = self._select_planes(bands)
        shape = len(planes), window.height, window.width, self.sample_count
        values = np.empty(0, self.dtype)
        for part_window, part in self._decode_parts(window, planes):
            if part.shape == shape:
                return _flatten_pixels(part), band_rows
            if not values.size:
                values = np.empty(shape, self.dtype)
            top, left = part_window.row_off - window.row_off, part_window.col_off - window.col_off
            values[:, top : top + part.shape[1], left : left + part.shape[2]] = part
        return _flatten_pixels(values), band_rows

    def iterate_parts(
        self, window: Window, bands: Indices
    ) -> Iterator[tuple[Window, Array, Indices]]:
        if not self.is_streamed:
            yield window, *self(window, bands)
            return
        planes, band_rows = self._select_planes(bands)
        for part_window, part in self._decode_parts(window, planes):
            yield part_window, _flatten_pixels(part), band_rows

    def _select_planes(self, bands: Indices) -> tuple[Indices, Indices]:
        if self.sample_count > 1:
            return np.zeros(1, int), bands
        return np.unique(bands, return_inverse=True)

    def _decode_parts(self, window: Window, planes: Indices) -> Iterator[tuple[Window, Array]]:
        """Yield the decoded parts of `window` as ``(plane, row, column, sample)``."""
        (top, bottom), (left, right) = window.toranges()
        tile_height, tile_width = self.tile_shape
        tile_rows = range(top // tile_height, math.ceil(bottom / tile_height))
        tile_columns = range(left // tile_width, math.ceil(right / tile_width))
        for tile_row, tile_column in product(tile_rows, tile_columns):
            row, column = tile_row * tile_height, tile_column * tile_width
            columns = range(max(left, column), min(right, column + tile_width))
            for values in self._decode_tile(planes, tile_row, tile_column, bottom - row):
                rows = range(max(top, row), min(bottom, row + values.shape[1]))
                if rows:
                    part = values[:, rows.start - row : rows.stop - row]
                    part = part[:, :, columns.start - column : columns.stop - column]
                    yield Window(columns.start, rows.start, len(columns), len(rows)), part
                row += values.shape[1]

    def _decode_tile(
        self, planes: Indices, tile_row: int, tile_column: int, min_row_count: int
    ) -> Iterator[Array]:
        """Yield consecutive rows of one tile, at least `min_row_count` if it has so many."""
        tile_height, tile_width = self.tile_shape
        row_count = min(tile_height, self.height - tile_row * tile_height)
        row_bytes = tile_width * self.sample_count * self.dtype.itemsize
        offsets = self.offsets[planes, tile_row, tile_column].tolist()
        sizes = self.sizes[planes, tile_row, tile_column].tolist()
        try:
            if not self.is_streamed:
                buffer = np.empty((len(planes), tile_height * row_bytes), np.uint8)
                counts = self._decompress_planes(offsets, sizes, buffer)
                yield self._restore_values(buffer, min(counts), row_count)
                return
            streams = [
                TileStream(self.compression, self.path, offset, size)
                for offset, size in zip(offsets, sizes, strict=True)
            ]
            step = max(1, MAX_TILE_BYTES // (4 * len(planes) * row_bytes))
            for start in range(0, min(row_count, min_row_count), step):
                part_height = min(step, row_count - start)
                buffer = np.empty((len(planes), part_height * row_bytes), np.uint8)
                counts = list(map(TileStream.read_into, streams, buffer, strict=True))
                yield self._restore_values(buffer, min(counts), part_height)
        except _list_codec_errors() as error:
            raise FileFormatError(
                t"{self.name} is corrupt: a tile cannot be decompressed ({error}). Copy or "
                t"download it again."
            ) from error

    def _decompress_planes(self, offsets: list[int], sizes: list[int], buffer: Array) -> list[int]:
        compressed = np.empty(max(sizes), np.uint8)
        counts = []
        with Path(self.path).open("rb") as file:
            for offset, size, output in zip(offsets, sizes, buffer, strict=True):
                file.seek(offset)
                if file.readinto(compressed[:size].data) < size:
                    raise self._build_truncation_error()
                counts.append(decompress_tile(self.compression, compressed[:size], output))
        return counts

    def _restore_values(self, buffer: Array, decoded_bytes: int, row_count: int) -> Array:
        """Return the first `row_count` rows of the bytes ``(plane, byte)`` as values."""
        shape = len(buffer), -1, self.tile_shape[1], self.sample_count
        values = buffer.view(self.dtype).reshape(shape)[:, :row_count]
        if decoded_bytes < values[0].nbytes:
            raise self._build_truncation_error()
        for plane in values:
            undo_predictor(self.predictor, plane)
        return values

    def _build_truncation_error(self) -> TruncatedFileError:
        return TruncatedFileError(t"{self.name} is truncated. Copy or download it again.")


def create_tile_reader(
    dataset: DatasetReader, path: str, name: str, start: int = 0
) -> TileReader | None:
    """Return a reader for a dataset at byte `start` of `path`, or None if GDAL must read it."""
    dtype = np.dtype(dataset.dtypes[0])
    if (
        dataset.driver != "GTiff"
        or dataset.count * math.prod(dataset.shape) * dtype.itemsize < raw_reader.MIN_FILE_BYTES
        or dtype == np.float16  # numba has no such type
        or not Path(path).is_file()
    ):
        return None
    from tifffile import TiffFile

    with TiffFile(path, offset=start) as tiff:
        page = tiff.pages.first
        offsets, sizes = np.array(page.dataoffsets), np.array(page.databytecounts)
        is_little_endian = tiff.byteorder == "<"
    strip_shape = page.rowsperstrip, dataset.width
    tile_shape = (page.tilelength, page.tilewidth) if page.is_tiled else strip_shape
    sample_count = dataset.count if page.planarconfig == 1 else 1
    tile_counts = np.ceil(np.divide(dataset.shape, tile_shape)).astype(int)
    index_shape = dataset.count // sample_count, *tile_counts
    if not (
        is_little_endian
        and page.compression in Compression
        and page.predictor in Predictor
        and page.bitspersample == 8 * dtype.itemsize
        and len(offsets) == math.prod(index_shape)
        and sizes.all()  # GDAL fills the missing tiles of a sparse file
    ):
        return None
    reader = TileReader(
        path=path,
        name=name,
        dtype=dtype,
        compression=Compression(page.compression),
        predictor=Predictor(page.predictor),
        height=dataset.height,
        tile_shape=tile_shape,
        sample_count=sample_count,
        offsets=start + offsets.reshape(index_shape),
        sizes=sizes.reshape(index_shape),
    )
    # A tall strip is divided among several tasks, each of which would decode it from the top.
    can_stream = page.is_tiled and reader.compression.is_streamable
    return reader if can_stream or not reader.is_streamed else None


def _flatten_pixels(values: Array) -> Array:
    """Convert ``(plane, row, column, sample)`` to ``(band, pixel)``, copying only a subset."""
    values = np.ascontiguousarray(values)
    plane_count, *_, sample_count = values.shape
    return (
        values.reshape(-1, sample_count).T if sample_count > 1 else values.reshape(plane_count, -1)
    )


def _list_codec_errors() -> tuple[type[Exception], ...]:
    from compression.zstd import ZstdError

    # The errors of imagecodecs are RuntimeErrors. An oversized tile raises ValueError.
    return RuntimeError, ValueError, EOFError, ZstdError, zlib.error
