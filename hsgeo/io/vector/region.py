"""The region to map: inside a clip boundary and outside a mask."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from rasterio import Affine, features
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError
from hsgeo.io.input_type import InputType, detect_input_type
from hsgeo.io.paths import get_file_signature
from hsgeo.io.raster.dataset import (
    check_not_truncated,
    open_raster,
    resolve_raster_path,
)
from hsgeo.io.raster.warp import read_warped
from hsgeo.io.vector.polygons import Polygons
from hsgeo.messages import get_logger
from hsgeo.options.mapping import RegionOptions
from hsgeo.runtime.array_types import Mask

log = get_logger(__name__)


@dataclass(frozen=True, eq=False)
class RegionMask:
    """A region on one `grid`. Shapes are in pixel coordinates, and `frame` bounds the region."""

    grid: Grid
    bounding_window: Window
    clip_shape: Any = None
    mask_shape: Any = None
    mask_file: str | None = None

    def compute_mask(self, window: Window) -> Mask:
        """Return the mask of the pixels of `window` whose centers are in the region."""
        region_mask = np.ones((window.height, window.width), bool)
        if self.clip_shape is not None:
            region_mask &= _rasterize_shape(self.clip_shape, window)
        if self.mask_shape is not None:
            region_mask &= ~_rasterize_shape(self.mask_shape, window)
        if self.mask_file and region_mask.any():
            with open_raster(self.mask_file) as dataset:
                values, valid_mask = read_warped(dataset, self.grid, window)
            region_mask &= ~(valid_mask & (np.nan_to_num(values[0]) != 0))
        return region_mask


@dataclass(frozen=True, eq=False)
class Region:
    """The options `clip` and `mask`. A raster mask excludes pixels where it is not 0."""

    clip: Polygons | None = None
    mask: Polygons | str | None = None

    @classmethod
    def from_options(cls, options: RegionOptions) -> Region:
        clip = (
            None if options.clip is None else Polygons.from_source(options.clip, options.encoding)
        )
        if options.mask is None:
            return cls(clip)
        is_file = not hasattr(options.mask, "geometry")
        if is_file and detect_input_type(options.mask) is InputType.RASTER:
            return cls(clip, resolve_raster_path(options.mask))
        return cls(clip, Polygons.from_source(options.mask, options.encoding))

    @property
    def signature(self) -> list[object]:
        """Values that identify the region, for detecting a change."""
        parts = self.clip, self.mask
        return [
            get_file_signature(part) if isinstance(part, str) else part and part.signature
            for part in parts
        ]

    def is_mask_disjoint(self, grid: Grid) -> bool:
        """Return whether there is a mask, and its extent is outside `grid`."""
        if isinstance(self.mask, Polygons):
            import shapely

            extent = shapely.box(*shapely.total_bounds(self.mask.to_pixel_coordinates(grid)))
            return not shapely.intersects(extent, shapely.box(0, 0, grid.width, grid.height))
        return self.mask is not None and not _overlaps_raster(self.mask, grid)

    def project_to_grid(self, grid: Grid) -> RegionMask | None:
        """Return the region on `grid`, or None if they do not overlap."""
        inside, outside = (
            _merge_polygons(part, grid) if isinstance(part, Polygons) else None
            for part in (self.clip, self.mask)
        )
        if inside is not None and inside.is_empty:
            return None
        if isinstance(self.mask, Polygons) and outside is not None and outside.is_empty:
            _warn_of_disjoint_mask(self.mask.name)
        frame = (
            grid.full_window
            if inside is None
            else grid.clip_window(Grid.snap_bounds(inside.bounds))
        )
        mask_file = self.mask if isinstance(self.mask, str) else None
        if mask_file is not None and not _overlaps_raster(mask_file, grid):
            _warn_of_disjoint_mask(mask_file)
        return RegionMask(grid, frame, inside, outside, mask_file) if frame else None


def _merge_polygons(polygons: Polygons, grid: Grid) -> Any:
    import shapely

    shapes = shapely.clip_by_rect(
        polygons.to_pixel_coordinates(grid), 0, 0, grid.width, grid.height
    )
    return shapely.MultiPolygon([part for part in shapely.get_parts(shapes) if part.area])


def _rasterize_shape(shape: Any, window: Window) -> Mask:
    import shapely

    (top, bottom), (left, right) = window.toranges()
    parts = shapely.clip_by_rect(shapely.get_parts(shape), left, top, right, bottom)
    size = window.height, window.width
    transform = Affine.translation(left, top)
    return features.geometry_mask(parts[shapely.area(parts) > 0], size, transform, invert=True)


def _overlaps_raster(path: str, grid: Grid) -> bool:
    """Return whether the raster at `path` overlaps `grid`. Raise if it is no valid mask."""
    with open_raster(path) as dataset:
        check_not_truncated(dataset)
        mask_grid = Grid.from_dataset(dataset)
        if dataset.count != 1 or not (
            mask_grid == grid or (mask_grid.is_georeferenced and grid.is_georeferenced)
        ):
            raise FileFormatError(
                t"{path} cannot be used as a mask. It needs one band, and either the grid of the "
                t"scene or a coordinate system."
            )
    return mask_grid == grid or bool(grid.clip_window(grid.get_covering_window(mask_grid)))


def _warn_of_disjoint_mask(name: str) -> None:
    # This is no error, since a mask of lakes or towns may have none in one scene of several.
    log.warning(
        t"The mask {name} is outside the scene, so it excludes nothing. Check that it covers the "
        t"same area, and its coordinate system."
    )
