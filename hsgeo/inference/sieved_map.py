"""Apply a minimum mapping unit to a class map before anything is counted or written."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

import numpy as np
from rasterio.windows import Window

from hsgeo.analysis.sieve import Sieve
from hsgeo.errors import OptionError
from hsgeo.inference.layers import PredictionLayers
from hsgeo.inference.map_type import MapType, MapWindow
from hsgeo.inference.masked_map import MaskedMapType
from hsgeo.io.raster.dataset import open_raster
from hsgeo.io.raster.geotiff import write_geotiff
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array

_M2_PER_HECTARE = 10_000


class _ClassMapType(Protocol):
    def compute_class_probability(self, layers: Array, codes: Array) -> Array:
        """Return each pixel's probability of the class in `codes`, or NaN if it has none."""


@dataclass(frozen=True, eq=False)
class SievedCodes:
    """The temporary file at `path` with the codes of `map_type`, after merging small patches."""

    path: Path
    map_type: MapType

    @classmethod
    def from_layers(
        cls,
        layers: PredictionLayers,
        map_type: MapType,
        compute_codes: Callable[[Window], Array],
        min_area_ha: float,
        temporary_directory: Path,
        workers: int | None,
    ) -> SievedCodes:
        """Store ``compute_codes(window)`` for each window of `layers`, and sieve the result."""
        if not layers.grid.is_georeferenced:
            raise OptionError(t"`min_area` does not apply: {layers.name} is not georeferenced.")
        path, legend = temporary_directory / "part-sieved.tif", map_type.legends[0]
        layout = {"tiled": True, "sparse_ok": True}
        with write_geotiff(path, layers.grid, legend.dtype, legend.nodata, **layout) as dataset:

            def write_window(window: Window, codes: Array) -> None:
                dataset.write(codes, window=window)

            parallel.stream_results(
                t"Classifying", compute_codes, layers.windows, write_window, workers
            )
        Sieve(layers.grid, legend, min_area_ha * _M2_PER_HECTARE).clean_file(path)
        return cls(path, map_type)

    def replace_codes(self, values: MapWindow, layers: Array, window: Window) -> MapWindow:
        """Return `values`, which `layers` gave for `window`, with the sieved classes."""
        with open_raster(str(self.path)) as dataset:
            codes = dataset.read(window=window)
        if len(values.rasters) == 1:
            return MapWindow([codes], codes)
        map_type = self.map_type
        if isinstance(map_type, MaskedMapType):
            map_type, layers = map_type.inner, layers[:-1]
        probability = cast(_ClassMapType, map_type).compute_class_probability(layers, codes[0])
        confidence = np.where(codes == values.codes, values.rasters[1], probability)
        return MapWindow([codes, confidence], codes)
