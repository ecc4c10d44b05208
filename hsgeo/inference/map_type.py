"""The interface between the map writer and each type of map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from hsgeo.core.legend import Legend
from hsgeo.inference.layers import Predictor
from hsgeo.io.raster.cube import Cube
from hsgeo.model.types import Model
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.runtime.array_types import Array


@dataclass(frozen=True)
class RasterLayout:
    """One GeoTIFF of a map, with a description and any unit for each band.

    A raster of class codes has a `legend`. `pattern` gives the file name, as for a sidecar.
    """

    dtype: str
    nodata: float
    descriptions: Sequence[str]
    units: Sequence[str] = ()
    legend: Legend | None = None
    pattern: str = "{name}"


@dataclass(frozen=True)
class MappedQuantity:
    """A band of the first raster that has statistics, and the index of its legend of grades."""

    name: str
    unit: str
    band_index: int
    legend_index: int
    typical_value: float


@dataclass(frozen=True, eq=False)
class MapWindow:
    """One window of each raster, ``(band, y, x)``, and its `codes`, ``(legend, y, x)``."""

    rasters: Sequence[Array]
    codes: Array


class MapType(Protocol):
    """Defines what a map contains. It must be picklable, since workers postprocess windows."""

    @property
    def model(self) -> Model:
        """The model that the map's tags and report describe."""

    @property
    def halo(self) -> int:
        """The margin in pixels that `postprocess_layers` requires around a window."""

    @property
    def rasters(self) -> Sequence[RasterLayout]:
        """The files to write, of which the first is the map."""

    @property
    def legends(self) -> Sequence[Legend]:
        """The legend of each layer of `MapWindow.codes`. Each gets a table of areas."""

    @property
    def quantities(self) -> Sequence[MappedQuantity]:
        """The continuous values that get statistics."""

    def create_predictor(
        self, cube: Cube, build_transform: Callable[[], SceneTransform]
    ) -> Predictor:
        """Return the predictor for `cube`. `build_transform` matches it to the model's bands."""

    def postprocess_layers(self, layers: Array) -> MapWindow:
        """Convert one window of the predictor's layers, ``(layer, y, x)``, after mosaicking."""
