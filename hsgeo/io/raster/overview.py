"""Read a written map at a reduced resolution."""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

from hsgeo.io.raster.dataset import open_raster
from hsgeo.runtime.array_types import Array


def read_overview(path: Path, band_numbers: Sequence[int], step: int) -> Array:
    """Return about every `step`-th pixel as ``(band, y, x)``. GDAL uses the file's overviews."""
    with open_raster(str(path)) as dataset:
        shape = len(band_numbers), ceil(dataset.height / step), ceil(dataset.width / step)
        return dataset.read(list(band_numbers), out_shape=shape)
