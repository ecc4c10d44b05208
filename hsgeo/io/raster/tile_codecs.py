"""Decompress the tiles and strips of a TIFF, and undo their predictor."""

import zlib
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from hsgeo.runtime.array_types import Array
from hsgeo.runtime.jit import compile_kernel

_STREAM_INPUT_BYTES = 2**16


class Compression(IntEnum):
    """The supported values of the TIFF tag."""

    NONE = 1
    LZW = 5
    DEFLATE = 8
    LEGACY_DEFLATE = 32946
    ZSTD = 50000

    @property
    def is_streamable(self) -> bool:
        return self not in (Compression.NONE, Compression.LZW)


class Predictor(IntEnum):
    NONE = 1
    HORIZONTAL = 2
    FLOATING_POINT = 3


def decompress_tile(compression: Compression, data: Array, output: Array) -> int:
    """Decompress the bytes `data` into the bytes `output`, and return the number written."""
    import imagecodecs

    if compression is Compression.NONE:
        output[: len(data)] = data
        return len(data)
    codec_name = {Compression.LZW: "lzw", Compression.ZSTD: "zstd"}.get(compression, "deflate")
    decode: Callable[..., Any] = getattr(imagecodecs, f"{codec_name}_decode")
    return len(decode(data, out=output))


class TileStream:
    """Decompresses a tile incrementally. This is slower, but needs no memory for all of it."""

    def __init__(self, compression: Compression, path: str, offset: int, size: int) -> None:
        from compression import zstd

        is_zstd = compression is Compression.ZSTD
        self._decompressor = zstd.ZstdDecompressor() if is_zstd else zlib.decompressobj()
        self._path = Path(path)
        self._position = offset
        self._stop = offset + size
        self._pending = b""

    def read_into(self, output: Array) -> int:
        """Fill the bytes `output`, and return the number written, which is less at the end."""
        count = 0
        with self._path.open("rb") as file:
            file.seek(self._position)
            while count < len(output):
                if not self._pending:
                    data = file.read(min(_STREAM_INPUT_BYTES, self._stop - self._position))
                    if not data:
                        break
                    self._position += len(data)
                    self._pending = self._decompressor.decompress(data)
                    continue
                part = self._pending[: len(output) - count]
                self._pending = self._pending[len(part) :]
                output[count : count + len(part)] = np.frombuffer(part, np.uint8)
                count += len(part)
        return count


def undo_predictor(predictor: Predictor, rows: Array) -> None:
    """Restore the contiguous values ``(row, column, sample)`` in place."""
    if predictor is Predictor.HORIZONTAL:
        _accumulate_columns(rows.view(f"u{rows.itemsize}"))
    elif predictor is Predictor.FLOATING_POINT:
        import imagecodecs

        for row in rows:
            row[:] = imagecodecs.floatpred_decode(row, axis=-2)


@compile_kernel
def _accumulate_columns(rows: Array) -> None:
    row_count, column_count, sample_count = rows.shape
    for row in range(row_count):
        if sample_count == 1:
            total = rows[row, 0, 0]
            for column in range(1, column_count):
                total += rows[row, column, 0]
                rows[row, column, 0] = total
            continue
        for column in range(1, column_count):
            previous, current = rows[row, column - 1], rows[row, column]
            for sample in range(sample_count):
                current[sample] += previous[sample]
