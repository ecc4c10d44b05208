"""Read a class map, written by hsgeo or by another program."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.core.legend import MapClass
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.class_names import read_declared_classes
from hsgeo.io.raster.dataset import (
    SIMULATED_TAG,
    check_not_truncated,
    open_raster,
    resolve_raster_path,
)
from hsgeo.io.raster.styles import CAVEAT_TAG, MIN_AREA_TAG, read_embedded_legend
from hsgeo.io.raster.warp import read_warped
from hsgeo.language import mark_label
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import Array, Mask

_WINDOW_SIZE = 1024


@dataclass(frozen=True, eq=False)
class MapFile:
    """A single-band raster of integer codes.

    `classes` are those that have names. Pixels with `unclassified_codes` count as nodata.
    """

    name: str
    source: str
    files: tuple[str, ...]
    grid: Grid
    nodata: int | None
    classes: tuple[MapClass, ...]
    caveat: str
    simulated: bool
    unclassified_codes: tuple[int, ...] = ()
    has_embedded_legend: bool = False
    min_area_ha: float = 0

    @classmethod
    def from_path(cls, path: PathLike) -> MapFile:
        """Read the metadata of the map at `path`."""
        source = resolve_raster_path(path)
        with open_raster(source, str(path)) as dataset:
            if dataset.count != 1:
                raise FileFormatError(
                    t"{path} has {dataset.count} bands, but a class map has one. For soil "
                    t"contents by zone, run 'hsgeo predict' with `zones`."
                )
            check_not_truncated(dataset)
            declared = read_declared_classes(dataset)
            nodata = dataset.nodata
            return cls(
                name=str(path),
                source=source,
                files=tuple(dataset.files),
                grid=Grid.from_dataset(dataset),
                nodata=int(nodata) if nodata is not None and abs(nodata) < 2**31 else None,
                classes=declared.classes,
                caveat=dataset.tags().get(CAVEAT_TAG, ""),
                unclassified_codes=tuple(declared.unclassified_codes),
                has_embedded_legend=read_embedded_legend(dataset) is not None,
                min_area_ha=float(dataset.tags().get(MIN_AREA_TAG, 0)),
                simulated=SIMULATED_TAG in dataset.tags(),
            )

    def iter_windows(self, grid: Grid | None = None) -> Generator[tuple[Window, Array, Mask]]:
        """Yield each window of `grid` (default: the map's grid), its codes and its valid mask."""
        grid = grid or self.grid
        with open_raster(self.source, self.name) as dataset:
            for window in grid.split_into_windows(_WINDOW_SIZE, _WINDOW_SIZE):
                (codes,), valid_mask = read_warped(dataset, grid, window)
                for code in self.unclassified_codes:
                    valid_mask &= codes != code
                yield window, codes, valid_mask & np.isfinite(codes)


def collect_caveats(*maps: MapFile) -> list[str]:
    """Return the distinct caveats that apply to results derived from `maps`."""
    caveats = list(dict.fromkeys(class_map.caveat for class_map in maps if class_map.caveat))
    if any(class_map.simulated for class_map in maps):
        return [mark_label("This comes from simulated data."), *caveats]
    return caveats
