"""The interface through which a cube's pixels are read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from rasterio.windows import Window

from hsgeo.runtime.array_types import Array, Indices


class WindowReader(Protocol):
    """Reads stored values. It must be picklable and thread-safe."""

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        """Return stored values as ``(band, pixel)``, and the row index of each of `bands`."""


@runtime_checkable
class StreamingReader(WindowReader, Protocol):
    """A reader that can divide a window, if its source's tiles are too large for memory."""

    def iterate_parts(
        self, window: Window, bands: Indices
    ) -> Iterator[tuple[Window, Array, Indices]]:
        """Yield windows that cover `window`, each with what a call would return for it."""


def iterate_window_parts(
    reader: WindowReader, window: Window, bands: Indices
) -> Iterator[tuple[Window, Array, Indices]]:
    """Yield the parts of `window` as a `StreamingReader` does. Other readers have one part."""
    if isinstance(reader, StreamingReader):
        yield from reader.iterate_parts(window, bands)
    else:
        yield window, *reader(window, bands)


@dataclass(frozen=True, eq=False)
class BandSubsetReader:
    """Reads the bands of `source` at `indices`, in that order."""

    source: WindowReader
    indices: Indices

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        return self.source(window, self.indices[bands])

    def iterate_parts(
        self, window: Window, bands: Indices
    ) -> Iterator[tuple[Window, Array, Indices]]:
        return iterate_window_parts(self.source, window, self.indices[bands])


@dataclass(frozen=True, eq=False)
class MemoryReader:
    """Reads from a ``(row, y, x)`` `image`, in which `row_of_band` is the index of each band."""

    image: Array
    row_of_band: Indices

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        stored = self.image[:, *window.toslices()]
        return stored.reshape(len(stored), -1), self.row_of_band[bands]
