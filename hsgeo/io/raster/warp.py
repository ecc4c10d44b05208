"""Read a raster warped to another grid."""

from rasterio.enums import Resampling
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import GeoreferenceError, NoOverlapError
from hsgeo.runtime.array_types import Array, Mask

_TOLERANCE_PIXELS = 0.02


def read_warped(dataset: DatasetReader, grid: Grid, window: Window) -> tuple[Array, Mask]:
    """Return nearest-neighbor values in `window` of `grid` as ``(band, y, x)``, and their mask."""
    if Grid.from_dataset(dataset) == grid:
        return dataset.read(window=window), dataset.read_masks(1, window=window) > 0
    window_grid = grid.get_window_grid(window)
    with WarpedVRT(
        dataset,
        crs=window_grid.crs,
        transform=window_grid.transform,
        width=window_grid.width,
        height=window_grid.height,
        resampling=Resampling.nearest,
        tolerance=_TOLERANCE_PIXELS,
        add_alpha=True,
    ) as warped:
        values = warped.read()
    return values[:-1], values[-1] > 0


def require_overlap(grid: Grid, name: str, other: Grid, other_name: str) -> Window:
    """Return the window of `grid` that `other` may cover, or raise an error if there is none."""
    if other == grid:
        return grid.full_window
    if not (grid.is_georeferenced and other.is_georeferenced):
        raise GeoreferenceError(
            t"{name} and {other_name} have different grids and are not both georeferenced, so "
            t"they cannot be aligned. Georeference both."
        )
    if (window := grid.clip_window(grid.get_covering_window(other))) is None:
        raise NoOverlapError(
            t"{name} and {other_name} do not overlap. Check that they cover the same area."
        )
    return window
