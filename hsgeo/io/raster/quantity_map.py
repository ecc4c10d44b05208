"""Read a map of contents or of vegetation cover, with the uncertainty of its values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.dataset import (
    SIMULATED_TAG,
    check_not_truncated,
    open_raster,
    resolve_raster_path,
)
from hsgeo.io.raster.styles import CAVEAT_TAG
from hsgeo.io.raster.warp import read_warped
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import Array

TOTAL_COVER_NAME = "total_cover"

_COVER_BANDS = ("green_vegetation", "dry_vegetation", "bare", "uncertainty")
_COVER_LEVEL = 0.68
_WINDOW_SIZE = 512


class UncertainValues(NamedTuple):
    """Values, and their standard errors below and above, each as ``(y, x)``."""

    value: Array
    error_below: Array
    error_above: Array


@dataclass(frozen=True)
class Quantity:
    """A quantity at `band_index`, whose interval covers a fraction `level` of the true values."""

    name: str
    unit: str
    level: float
    band_index: int


@dataclass(frozen=True, eq=False)
class QuantityMap:
    """A map that 'hsgeo predict' or 'hsgeo cover' wrote. Its `file` has no classes."""

    file: MapFile
    quantities: dict[str, Quantity]
    is_cover: bool

    def iter_windows(self, grid: Grid) -> Iterator[tuple[Window, Array]]:
        """Yield each window of `grid`, and its bands with NaN at nodata."""
        for window in grid.split_into_windows(_WINDOW_SIZE, _WINDOW_SIZE):
            with open_raster(self.file.source, self.file.name) as dataset:
                bands, valid_mask = read_warped(dataset, grid, window)
                nodata = dataset.nodata
            # Each target has its own missing values, which the first band's mask does not show.
            bands[np.s_[:, ~valid_mask] if nodata is None else bands == nodata] = np.nan
            yield window, bands

    def select_values(self, bands: Array, name: str) -> UncertainValues:
        """Return the quantity `name` from a window's `bands`, assuming normal errors."""
        quantity = self.quantities[name]
        value = bands[quantity.band_index]
        z_score = compute_z_score(quantity.level)
        if self.is_cover:
            error = bands[_COVER_BANDS.index("uncertainty")] / z_score
            return UncertainValues(1 - value if name == TOTAL_COVER_NAME else value, error, error)
        lower, upper = bands[quantity.band_index + 1 : quantity.band_index + 3]
        return UncertainValues(value, (value - lower) / z_score, (upper - value) / z_score)


def compute_z_score(level: float) -> float:
    """Return the half-width, in standard deviations, of a normal interval with this `level`."""
    from statistics import NormalDist

    return NormalDist().inv_cdf((1 + level) / 2)


def open_quantity_map(path: PathLike) -> QuantityMap | None:
    """Read the metadata of the map at `path`, or return None if it has only one band."""
    source = resolve_raster_path(path)
    with open_raster(source, str(path)) as dataset:
        if dataset.count == 1:
            return None
        check_not_truncated(dataset)
        is_cover = dataset.descriptions == _COVER_BANDS
        quantities = _list_cover_quantities() if is_cover else _list_contents(dataset)
        if not quantities or np.dtype(dataset.dtypes[0]).kind != "f":
            raise FileFormatError(
                t"{path} has {dataset.count} bands, but not those of a map from 'hsgeo predict' or "
                t"'hsgeo cover'. Map each scene first, and compare the maps."
            )
        file = MapFile(
            name=str(path),
            source=source,
            files=tuple(dataset.files),
            grid=Grid.from_dataset(dataset),
            nodata=None,
            classes=(),
            caveat=dataset.tags().get(CAVEAT_TAG, ""),
            simulated=SIMULATED_TAG in dataset.tags(),
        )
    return QuantityMap(file, {quantity.name: quantity for quantity in quantities}, is_cover)


def _list_cover_quantities() -> Sequence[Quantity]:
    band_indices = {name: index for index, name in enumerate(_COVER_BANDS[:-1])}
    band_indices = {TOTAL_COVER_NAME: band_indices["bare"]} | band_indices
    return [Quantity(name, "", _COVER_LEVEL, index) for name, index in band_indices.items()]


def _list_contents(dataset: DatasetReader) -> Sequence[Quantity]:
    """Return each band that is followed by its lower and upper bounds."""
    quantities = []
    names = [description or "" for description in dataset.descriptions]
    for index, (name, lower, upper) in enumerate(zip(names, names[1:], names[2:], strict=False)):
        match = re.fullmatch(rf"{re.escape(name)}, lower (\d\d?(?:\.\d+)?)% bound", lower)
        if match and upper == f"{name}, upper {match[1]}% bound":
            unit = dataset.units[index] or ""
            quantities.append(Quantity(name, unit, float(match[1]) / 100, index))
    return quantities
