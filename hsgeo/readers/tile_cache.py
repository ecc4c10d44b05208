"""Read windows of a Dask array, computing each of its chunks once."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from itertools import product
from typing import Any

import dask
import dask.array
import numpy as np
from rasterio.windows import Window

from hsgeo.runtime.array_types import Array, Indices

_MAX_RECENT_BYTES = 128 * 2**20
_MAX_SAMPLED_BYTES = 256 * 2**20

type _TileIndex = tuple[int, int]


class _Tile:
    """The chunks at one spatial position, by their index along the band axis."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.chunks: dict[int, Array] = {}
        self.byte_count = 0


class TileCache:
    """A `WindowReader` of a ``(band, y, x)`` array.

    Recent tiles are kept, since a tile may span several windows. So are those that were read
    before `finish_sampling`, since they are mapped later. `min_tile_count` tiles are always kept.
    """

    def __init__(self, array: dask.array.Array, dtype: str, min_tile_count: int) -> None:
        self._array = array
        self._dtype = dtype
        self._min_tile_count = min_tile_count
        self._edges = [np.cumsum([0, *sizes]) for sizes in array.chunks]
        self._lock = threading.Lock()
        self._recent: OrderedDict[_TileIndex, _Tile] = OrderedDict()
        self._sampled: dict[_TileIndex, _Tile] = {}
        self._max_bytes = _MAX_SAMPLED_BYTES

    def __reduce__(self) -> tuple[Any, ...]:
        return TileCache, (self._array, self._dtype, self._min_tile_count)

    def finish_sampling(self) -> None:
        """Keep the tiles that are in the cache now for as long as it exists."""
        self._sampled, self._recent = self._recent, OrderedDict()
        self._max_bytes = _MAX_RECENT_BYTES

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        unique_bands, band_rows = np.unique(bands, return_inverse=True)
        chunk_of_band = np.searchsorted(self._edges[0], unique_bands, "right") - 1
        chunk_indices = np.unique(chunk_of_band).tolist()
        values = np.empty((len(unique_bands), window.height, window.width), self._dtype)
        rows, columns = window.toslices()
        for (y, source_y, target_y), (x, source_x, target_x) in product(
            _split_slice(rows, self._edges[1]), _split_slice(columns, self._edges[2])
        ):
            chunks = self._compute_chunks((y, x), chunk_indices)
            for row, (band, index) in enumerate(zip(unique_bands, chunk_of_band, strict=True)):
                image = chunks[index][band - self._edges[0][index]]
                values[row, target_y, target_x] = image[source_y, source_x]
        return values.reshape(len(values), -1), band_rows

    def _compute_chunks(self, tile_index: _TileIndex, chunk_indices: list[int]) -> dict[int, Array]:
        with self._lock:
            tile = self._sampled.get(tile_index)
            if tile is None:
                tile = self._recent.setdefault(tile_index, _Tile())
                self._recent.move_to_end(tile_index)
                self._evict_tiles()
        with tile.lock:
            missing = [index for index in chunk_indices if index not in tile.chunks]
            # Together, since they may share tasks. Synchronously, since this runs in a worker.
            blocks = [self._array.blocks[index, *tile_index] for index in missing]
            tile.chunks |= zip(missing, dask.compute(*blocks, scheduler="synchronous"), strict=True)
            tile.byte_count = sum(chunk.nbytes for chunk in tile.chunks.values())
        return tile.chunks

    def _evict_tiles(self) -> None:
        while len(self._recent) > self._min_tile_count:
            if sum(tile.byte_count for tile in self._recent.values()) <= self._max_bytes:
                break
            self._recent.popitem(last=False)


def _split_slice(span: slice, edges: Indices) -> Iterator[tuple[int, slice, slice]]:
    """Yield each chunk that `span` intersects, and the intersection within it and within `span`."""
    first = int(np.searchsorted(edges, span.start, "right")) - 1
    for index in range(first, np.searchsorted(edges, span.stop)):
        start, stop = max(span.start, edges[index]), min(span.stop, edges[index + 1])
        in_chunk = slice(start - edges[index], stop - edges[index])
        yield index, in_chunk, slice(start - span.start, stop - span.start)
