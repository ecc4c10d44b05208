"""EMIT Level-2A reflectance, placed on its map grid by its geometric lookup table."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from rasterio import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError, TruncatedFileError
from hsgeo.io.input_type import is_container
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.geolocation import INVALID_INDEX, Swath, SwathReader
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.io.raster.raw_reader import RowReader
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.messages import get_logger
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers import hdf5
from hsgeo.readers.archive import Member
from hsgeo.readers.image import Image
from hsgeo.readers.products.assembly import (
    assemble_cube,
    build_level_error,
    list_product_members,
    require_one_scene,
)
from hsgeo.readers.products.quality import (
    MAX_DEFECTIVE_BAND_FRACTION,
    build_size_error,
    warn_of_missing_layer,
)
from hsgeo.runtime.array_types import Array, Indices, Mask

log = get_logger(__name__)

_BAND_AXIS = 2
_NODATA = -9999
_BLOCK_SHAPE = (96, 128)
_MASK_STRIP_ROWS = 256
_FLAG_NAMES = {
    QualityFlag.CLOUD: re.compile(r"(cloud|cirrus) flag", re.I),
    QualityFlag.DEFECT: re.compile(r"spacecraft flag", re.I),
}
_GRANULE = re.compile(r"EMIT_L2A_(RFL|MASK)_\d{3}_(\d{8}T\d{6})\w*\.nc", re.I)


def can_read(path: Path) -> bool:
    """Return False for a copy that xarray has saved, with its wavelengths as a coordinate."""
    is_swath = hdf5.has_entry(path, "downtrack", "crosstrack")
    return is_swath and not hdf5.has_entry(path, "wavelengths")


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    name = str(path)
    source, mask_file = _find_files(Path(path))
    with hdf5.open_hdf5(source, name) as file:
        if "reflectance" not in file:
            title = str(hdf5.decode_value(file.attrs.get("title", "EMIT")))
            raise build_level_error(Path(path), title, "EMIT_L2A_RFL")
        dataset = file["reflectance"]
        shape = hdf5.get_image_shape(dataset, _BAND_AXIS)
        swath_grid = Grid(*shape, Affine.identity(), None)
        image = hdf5.open_image(dataset, _BAND_AXIS, swath_grid, name)
        bands = _read_bands(file, image.band_count, name)
        if "location/glt_x" in file:
            image = _place_image(image, *_read_lookup_table(file, shape, name))
        else:
            log.warning(t"{name} has no lookup table, so it is read without georeferencing.")
    files = [name, source]
    quality_mask = None
    if options.quality_mask and mask_file:
        files.append(mask_file.extract_file())
        masks = _read_flag_masks(files[-1], mask_file.label, shape, len(bands))
        if image.swath:
            masks = {flag: image.swath.resample_image(mask, False) for flag, mask in masks.items()}
        quality_mask = QualityMask.from_masks(masks)
    elif options.quality_mask:
        warn_of_missing_layer(name, "EMIT_L2A_MASK_*.nc")
    calibration = Calibration(np.ones(len(bands)), np.zeros(len(bands)), _NODATA)
    return assemble_cube(name, image, bands, calibration, files, options, quality_mask)


def _read_lookup_table(file: h5py.File, shape: tuple[int, int], name: str) -> tuple[Grid, Swath]:
    """Return the map grid, and each pixel's position in an image of this `shape`."""
    row, column = (file[f"location/glt_{axis}"][()] for axis in "yx")
    if row.max() > shape[0] or column.max() > shape[1]:
        raise FileFormatError(
            t"The lookup table of {name} refers to pixels outside its image, as after a crop. "
            t"Use the original file."
        )
    valid_mask = (row > 0) & (column > 0)  # positions count from 1
    row, column = (
        np.where(valid_mask, position - 1, INVALID_INDEX).astype(np.uint16)
        for position in (row, column)
    )
    transform = Affine.from_gdal(*file.attrs["geotransform"].tolist())
    crs = CRS.from_wkt(hdf5.decode_value(file.attrs["spatial_ref"]))
    height, width = row.shape
    return Grid(height, width, transform, crs), Swath(shape, row, column)


def _read_flag_masks(
    path: str, name: str, shape: tuple[int, int], band_count: int
) -> dict[QualityFlag, Mask]:
    """Return the masks of cloud, dilated cloud, cirrus and defects, in sensor geometry."""
    with hdf5.open_hdf5(path, name) as file:
        titles = [*map(hdf5.decode_value, file["sensor_band_parameters/mask_bands"][()])]
        layers = file["mask"]
        if layers.shape[:2] != shape:
            raise build_size_error(name)
        strips = [
            layers[top : top + _MASK_STRIP_ROWS] == 1
            for top in range(0, len(layers), _MASK_STRIP_ROWS)
        ]
        # It has one bit for each interpolated band of a pixel.
        packed_bands = file["band_mask"][()] if "band_mask" in file else np.zeros((*shape, 1))
    layer_masks = np.concatenate(strips)
    masks = {
        flag: layer_masks[..., [i for i, title in enumerate(titles) if pattern.search(title)]].any(
            _BAND_AXIS
        )
        for flag, pattern in _FLAG_NAMES.items()
    }
    bit_counts = np.bitwise_count(packed_bands.astype(np.uint8, copy=False))
    defect_counts = bit_counts.sum(_BAND_AXIS, dtype=np.uint16)
    masks[QualityFlag.DEFECT] |= defect_counts > MAX_DEFECTIVE_BAND_FRACTION * band_count
    return masks


def _find_files(path: Path) -> tuple[str, Member | None]:
    """Return the path of the reflectance, and the mask file that has the same acquisition time."""
    granule = _GRANULE.fullmatch(path.name)
    if not is_container(path) and not (granule and granule[1].upper() == "RFL"):
        return str(path), None
    members = list_product_members(path, _GRANULE)
    times = {member: match[2] for member in members if (match := _GRANULE.fullmatch(member.name))}
    images = [member for member in members if "_RFL_" in member.name.upper()]
    if granule:
        images = [member for member in images if member.name == path.name]
    require_one_scene(path, [member.name for member in images])
    masks = (member for member in members if "_MASK_" in member.name.upper())
    mask_file = next((member for member in masks if times[member] == times[images[0]]), None)
    return images[0].extract_file(), mask_file


def _read_bands(file: h5py.File, band_count: int, name: str) -> Bands:
    table = file.get("sensor_band_parameters")
    if table is None:
        return Bands.from_count(band_count)
    centers, widths = (table[key][()].astype(float).round(4) for key in ("wavelengths", "fwhm"))
    bands = build_bands_nm(centers, widths, name)
    if "good_wavelengths" in table:
        return bands.mark_unusable(table["good_wavelengths"][()] == 0)
    return bands


def _place_image(image: Image, grid: Grid, swath: Swath) -> Image:
    reader: WindowReader
    if isinstance(image.reader, RowReader):
        reader = _SegmentReader(image.reader, swath)
    else:
        reader = SwathReader(image.reader, swath, image.dtype, _NODATA, is_band_sequential=False)
    return replace(image, grid=grid, reader=reader, block_shape=_BLOCK_SHAPE, swath=swath)


@dataclass(frozen=True, eq=False)
class _SegmentReader:
    """Reads from each row of a contiguous `image` only the columns that a window requires.

    The swath is oblique, so the bounding box of a window contains twice as many pixels.
    """

    image: RowReader
    swath: Swath

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        image = self.image
        valid_mask = self.swath.compute_coverage_mask(window)
        if not valid_mask.any():
            return np.full((1, len(valid_mask)), _NODATA, image.dtype.name), np.zeros_like(bands)
        row = self.swath.row[window.toslices()].ravel()[valid_mask].astype(np.int64)
        column = self.swath.column[window.toslices()].ravel()[valid_mask].astype(np.int64)
        rows, segment = np.unique(row, return_inverse=True)
        left, right = np.full(len(rows), image.width), np.zeros(len(rows), np.int64)
        np.minimum.at(left, segment, column)
        np.maximum.at(right, segment, column + 1)
        edges = np.r_[0, np.cumsum(right - left)]
        pixels = np.empty((edges[-1] + 1, image.band_count), image.dtype)
        pixels[-1] = _NODATA
        offsets = image.strips[0, 0] + (rows * image.width + left) * pixels[0].nbytes
        with Path(image.path).open("rb") as file:
            for offset, start, stop in zip(offsets.tolist(), edges, edges[1:], strict=False):
                file.seek(offset)
                target = pixels[start:stop].view(np.uint8)
                if file.readinto(target.data) < target.nbytes:
                    raise TruncatedFileError(
                        t"{image.path} is truncated. Copy or download it again."
                    )
        indices = np.full(len(valid_mask), len(pixels) - 1)
        indices[valid_mask] = edges[segment] + column - left[segment]
        return pixels.take(indices, axis=0).astype(image.dtype.name, copy=False).T, bands
