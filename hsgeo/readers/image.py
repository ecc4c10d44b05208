"""The pixels of a scene, apart from the metadata that describes its bands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio import Affine
from rasterio.enums import Interleaving
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import GeoreferenceError
from hsgeo.io.raster.dataset import SIMULATED_TAG
from hsgeo.io.raster.file_reader import create_file_reader, get_read_dtype
from hsgeo.io.raster.geolocation import Swath
from hsgeo.io.raster.window_reader import BandSubsetReader, WindowReader
from hsgeo.readers.archive import Member
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class Image:
    """Stored values on a grid. The attributes are those of a `Cube`."""

    name: str
    grid: Grid
    reader: WindowReader
    band_count: int
    dtype: str
    block_shape: tuple[int, int]
    nodata: float | None = None
    is_band_sequential: bool = False
    is_simulated: bool = False
    swath: Swath | None = None

    @classmethod
    def from_member(cls, file: Member) -> Image:
        """Open a raster file, in place if it is an uncompressed member of an archive."""
        with file.open_raster() as dataset:
            return cls(
                name=file.label,
                grid=Grid.from_dataset(dataset),
                reader=create_file_reader(dataset, file.path, file.label, file.offset),
                band_count=dataset.count,
                dtype=get_read_dtype(dataset),
                block_shape=dataset.block_shapes[0],
                nodata=dataset.nodata,
                is_band_sequential=dataset.interleaving == Interleaving.band,
                is_simulated=SIMULATED_TAG in dataset.tags(),
            )

    def select_bands(self, indices: Indices) -> Image:
        reader = BandSubsetReader(self.reader, indices)
        return replace(self, reader=reader, band_count=len(indices))


def stack_images(images: Sequence[Image], reference: Image) -> Image:
    """Concatenate the bands of `images` on the grid of `reference`, averaging finer pixels."""
    dtype = np.result_type(*(image.dtype for image in images)).name
    readers = tuple(_conform_reader(image, reference) for image in images)
    band_edges = np.cumsum([0, *(image.band_count for image in images)])
    return replace(
        reference,
        reader=_StackReader(readers, band_edges, dtype),
        band_count=int(band_edges[-1]),
        dtype=dtype,
    )


@dataclass(frozen=True, eq=False)
class _StackReader:
    readers: tuple[WindowReader, ...]
    band_edges: Indices
    dtype: str

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        unique_bands, band_rows = np.unique(bands, return_inverse=True)
        values = np.empty((len(unique_bands), window.height * window.width), self.dtype)
        row_edges = np.searchsorted(unique_bands, self.band_edges)
        for index, reader in enumerate(self.readers):
            part = slice(row_edges[index], row_edges[index + 1])
            if part.start < part.stop:
                stored, rows = reader(window, unique_bands[part] - self.band_edges[index])
                values[part] = stored[rows]
        return values, band_rows


@dataclass(frozen=True, eq=False)
class _AveragingReader:
    """Reads the mean of each `factor` by `factor` pixels, or `nodata` if one of them is."""

    source: WindowReader
    factor: int
    nodata: float

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        factor = self.factor
        stored, rows = self.source(Window(*(factor * value for value in window.flatten())), bands)
        image = stored.reshape(len(stored), factor * window.height, factor * window.width)
        parts = [image[:, y::factor, x::factor] for y, x in np.ndindex(factor, factor)]
        mean = np.mean(parts, axis=0, dtype=np.float32)
        mean[np.any([part == self.nodata for part in parts], axis=0)] = self.nodata
        mean = mean if stored.dtype.kind == "f" else mean.round()
        return mean.astype(stored.dtype).reshape(len(stored), -1), rows


def _conform_reader(image: Image, reference: Image) -> WindowReader:
    grid = image.grid
    factor = max(1, grid.width // reference.grid.width)
    transform = grid.transform @ Affine.scale(factor)
    is_aligned = (
        grid.crs == reference.grid.crs
        and transform.almost_equals(reference.grid.transform)
        and grid.height == factor * reference.grid.height
        and grid.width == factor * reference.grid.width
    )
    if not is_aligned:
        raise GeoreferenceError(
            t"{image.name} and {reference.name} are on different grids. Use the original files of "
            t"the product."
        )
    if factor == 1:
        return image.reader
    return _AveragingReader(image.reader, factor, image.nodata or 0)
