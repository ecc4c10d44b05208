"""Orthorectify images that have RPCs onto a UTM grid, at a constant height or over a DEM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from rasterio import Affine, warp
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from hsgeo.core.grid import Grid
from hsgeo.errors import GeoreferenceError, LimitError, NoOverlapError
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.geolocation import INVALID_INDEX, Swath, SwathReader
from hsgeo.messages import Text, get_logger
from hsgeo.options.types import PathLike
from hsgeo.readers.correction.dem import HEIGHT_RANGE_M, read_heights
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.jit import compile_kernel
from hsgeo.runtime.library_warnings import suppress_library_warnings

log = get_logger(__name__)

# Windows of this shape minimize the data read from a rotated image that is stored row by row.
BLOCK_SHAPE = (128, 384)
MAX_GRID_PIXELS = 100_000_000

# RPCs are evaluated this many pixels apart. Between nodes they are linear to within 0.01 pixel.
_NODE_SPACING = 32
_GEOGRAPHIC_CRS = "EPSG:4326"


@dataclass(frozen=True)
class Camera:
    """The RPCs and the ``(row, column)`` shape of the image called `name`."""

    name: str
    rpcs: RPC
    shape: tuple[int, int]

    def geolocate_pixels(self, rows: Array, columns: Array, height_m: float) -> Array:
        """Return longitudes and latitudes of positions relative to the image's top left corner."""
        heights = np.full(len(rows), height_m)
        try:
            with suppress_library_warnings(), RPCTransformer(self.rpcs) as transformer:
                coordinates = np.array(transformer.xy(rows, columns, heights, offset="ul"))
        except Exception as error:  # GDAL's errors have no public base class in rasterio
            raise self.create_rpc_error(str(error)) from None
        if not (np.isfinite(coordinates).all() and np.abs(coordinates[1]).max() <= 90):
            raise self.create_rpc_error(t"they do not yield valid geographic coordinates")
        return coordinates

    def compute_footprint(self, height_m: float, points_per_side: int = 8) -> Array:
        """Return longitudes and latitudes along the image's boundary, as ``(2, point)``."""
        positions = np.arange(4 * points_per_side) / points_per_side
        rows = np.interp(positions, range(5), [0, 0, 1, 1, 0]) * self.shape[0]
        columns = np.interp(positions, range(5), [0, 1, 1, 0, 0]) * self.shape[1]
        return self.geolocate_pixels(rows, columns, height_m)

    def create_rpc_error(self, cause: Text | str) -> GeoreferenceError:
        """Return the error for RPCs that are invalid because of `cause`."""
        return GeoreferenceError(
            t"The RPCs of {self.name} are invalid: {cause}. Use the RPCs supplied with the image."
        )


@dataclass(frozen=True, eq=False)
class Geolocation:
    """A `grid` that covers some images, each image's swath on it, and the median surface height."""

    grid: Grid
    swaths: tuple[Swath, ...]
    height_m: float


def geolocate_images(cameras: Sequence[Camera], dem: PathLike | None) -> Geolocation:
    """Geolocate the images of one scene. Where `dem` has no height, use the RPC height offset."""
    reference = cameras[0]
    height_m = reference.rpcs.height_off
    crs, pixel_size = _choose_projection(reference, height_m)
    grid = _compute_covering_grid(cameras, HEIGHT_RANGE_M if dem else [height_m], crs, pixel_size)
    if dem:
        # The grid for all possible heights shrinks to the one for the heights in the DEM.
        outer_grid = grid
        heights = read_heights(dem, outer_grid)
        extremes = [np.nanmin(heights, initial=height_m), np.nanmax(heights, initial=height_m)]
        height_range_m = np.clip(extremes, *HEIGHT_RANGE_M).tolist()
        grid = _compute_covering_grid(cameras, height_range_m, crs, pixel_size)
        origin = grid.to_map(np.array(0), np.array(0))
        top, left = np.round(outer_grid.to_pixel(*origin)).astype(int)
        heights = heights[top : top + grid.height, left : left + grid.width]
    else:
        heights = np.full((grid.height, grid.width), np.nan, np.float32)
    missing_mask = np.isnan(heights)
    heights = np.where(missing_mask, np.float32(height_m), heights)

    swaths = [_compute_swath(reference, grid, heights)]
    for camera in cameras[1:]:
        is_duplicate = (camera.rpcs, camera.shape) == (reference.rpcs, reference.shape)
        swaths.append(swaths[0] if is_duplicate else _compute_swath(camera, grid, heights))
    if dem:
        footprint_mask = swaths[0].row != INVALID_INDEX
        _check_dem_coverage(dem, reference, missing_mask[footprint_mask].mean())
        height_m = float(np.median(heights[footprint_mask][::97]))
    return Geolocation(grid, tuple(swaths), height_m)


def orthorectify_cube(cube: Cube, dem: PathLike | None) -> Cube:
    """Return `cube`, which has RPCs and no map grid, resampled lazily onto a UTM grid."""
    assert cube.rpcs is not None
    camera = Camera(cube.name, cube.rpcs, (cube.grid.height, cube.grid.width))
    geolocation = geolocate_images([camera], dem)
    (swath,) = geolocation.swaths
    calibration = cube.calibration
    fill_value = calibration.nodata
    if fill_value is None or not _is_representable(fill_value, cube.dtype):
        fill_value = 0
        calibration = replace(calibration, zero_is_fill=True)
    return replace(
        cube,
        grid=geolocation.grid,
        calibration=calibration,
        reader=SwathReader(cube.reader, swath, cube.dtype, fill_value, cube.is_band_sequential),
        block_shape=BLOCK_SHAPE,
        rpcs=None,
        swath=swath,
        metadata={**cube.metadata, "height_m": round(geolocation.height_m)},
    )


def _is_representable(value: float, dtype: str) -> bool:
    return np.dtype(dtype).kind == "f" or np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _choose_projection(camera: Camera, height_m: float) -> tuple[CRS, float]:
    """Return the UTM zone of the image center, and its rounded pixel size in meters."""
    rows, columns = np.array([[0, 0, 100], [0, 100, 0]]) + np.array(camera.shape)[:, None] / 2
    longitudes, latitudes = camera.geolocate_pixels(rows, columns, height_m)
    zone = int((longitudes[0] + 180) % 360 // 6) + 1
    crs = CRS.from_epsg((32600 if latitudes[0] >= 0 else 32700) + zone)
    points = np.array(warp.transform(_GEOGRAPHIC_CRS, crs, longitudes, latitudes))
    pixel_size = np.sqrt(abs(np.linalg.det(points[:, 1:] - points[:, :1]))) / 100
    if not pixel_size > 0:
        raise camera.create_rpc_error(t"they yield a pixel size of zero")
    one_digit_size = float(f"{pixel_size:.1g}")
    if abs(one_digit_size / pixel_size - 1) < 0.1:
        return crs, one_digit_size
    return crs, float(f"{pixel_size:.2g}")


def _compute_covering_grid(
    cameras: Sequence[Camera], heights_m: Sequence[float], crs: CRS, pixel_size: float
) -> Grid:
    """Return the smallest grid that covers the images at all `heights_m`.

    Its bounds are multiples of `pixel_size`, so that all scenes align.
    """
    footprints = [camera.compute_footprint(height) for camera in cameras for height in heights_m]
    x, y = np.array(warp.transform(_GEOGRAPHIC_CRS, crs, *np.hstack(footprints))) / pixel_size
    left, top = np.floor(x.min()), np.ceil(y.max())
    width = np.ceil(x.max()) - left
    height = top - np.floor(y.min())
    max_side = max(side for camera in cameras for side in camera.shape)
    if max_side >= INVALID_INDEX or not width * height <= MAX_GRID_PIXELS:
        name = cameras[0].name
        raise LimitError(
            t"According to its RPCs, {name} spans {width:,.0f} x {height:,.0f} pixels. The maximum "
            t"for orthorectification is {MAX_GRID_PIXELS:,} pixels. Check that the RPCs belong to "
            t"the scene, or subset the input."
        )
    transform = Affine(pixel_size, 0, left * pixel_size, 0, -pixel_size, top * pixel_size)
    return Grid(int(height), int(width), transform, crs)


def _compute_swath(camera: Camera, grid: Grid, heights: Array) -> Swath:
    """Compute the image row and column of each pixel of `grid`, at the surface `heights`."""
    axes = (np.arange(side // _NODE_SPACING + 2) * _NODE_SPACING + 0.5 for side in heights.shape)
    node_rows, node_columns = np.meshgrid(*axes, indexing="ij")
    x, y = grid.to_map(node_rows.ravel(), node_columns.ravel())
    longitudes, latitudes = warp.transform(grid.crs, _GEOGRAPHIC_CRS, x, y)
    # A line of sight is straight, so two heights determine it.
    min_height = float(heights.min())
    relief = float(np.ptp(heights)) + 1
    with RPCTransformer(camera.rpcs) as transformer:
        at_min_height, at_max_height = (
            np.array(transformer.rowcol(longitudes, latitudes, np.full(len(x), z), np.positive))
            for z in (min_height, min_height + relief)
        )
    shift_per_meter = (at_max_height - at_min_height) / relief
    nodes = np.r_[at_min_height, shift_per_meter].T.reshape(*node_rows.shape, 4)
    rows, columns = np.empty((2, *heights.shape), np.uint16)
    _interpolate_nodes(
        np.ascontiguousarray(nodes), heights, min_height, *camera.shape, rows, columns
    )
    return Swath(camera.shape, rows, columns)


@compile_kernel
def _interpolate_nodes(
    nodes: Array,
    heights: Array,
    min_height: float,
    row_count: int,
    column_count: int,
    out_rows: Array,
    out_columns: Array,
) -> None:
    """Interpolate `nodes`: the image row and column at `min_height`, and their shifts per meter."""
    for y in range(len(heights)):
        north = y // _NODE_SPACING
        y_weight = y % _NODE_SPACING / _NODE_SPACING
        line = nodes[north] * (1 - y_weight) + nodes[north + 1] * y_weight
        for x in range(heights.shape[1]):
            west = x // _NODE_SPACING
            east = west + 1
            x_weight = x % _NODE_SPACING / _NODE_SPACING
            height = heights[y, x] - min_height
            row = (line[west, 0] + height * line[west, 2]) * (1 - x_weight)
            row += (line[east, 0] + height * line[east, 2]) * x_weight
            column = (line[west, 1] + height * line[west, 3]) * (1 - x_weight)
            column += (line[east, 1] + height * line[east, 3]) * x_weight
            is_inside = 0 <= row < row_count and 0 <= column < column_count
            out_rows[y, x] = int(row) if is_inside else INVALID_INDEX
            out_columns[y, x] = int(column) if is_inside else INVALID_INDEX


def _check_dem_coverage(dem: PathLike, camera: Camera, missing_fraction: float) -> None:
    height_m = camera.rpcs.height_off
    if missing_fraction == 1:
        longitude, latitude = camera.compute_footprint(height_m).mean(axis=1)
        raise NoOverlapError(
            t"{dem} has no heights within the scene, which is centered at longitude "
            t"{longitude:.2f}, latitude {latitude:.2f}. Use a DEM of that area in meters, or omit "
            t"`dem`."
        )
    if missing_fraction >= 0.001:
        log.warning(
            t"{dem} has no heights for {missing_fraction:.1%} of the scene. The RPC height offset "
            t"of {height_m:.0f} m is used there."
        )
