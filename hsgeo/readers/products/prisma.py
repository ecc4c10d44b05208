"""PRISMA Level-2D products."""

from pathlib import Path

import h5py
import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from hsgeo.core.grid import Grid
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers import hdf5
from hsgeo.readers.image import stack_images
from hsgeo.readers.products.assembly import assemble_cube, build_level_error, find_main_file
from hsgeo.readers.products.quality import find_defective_pixels, sample_bands
from hsgeo.runtime.array_types import Indices, Mask

_BAND_AXIS = 1
_PIXEL_SIZE_M = 30
_MAX_COUNT = 65535
_LEVELS = ("L2D", "L2C", "L2B", "L1")
_INVALID_OR_SATURATED = (1, 3)
_SAMPLE_ROW_COUNT = 8


def can_read(path: Path) -> bool:
    return any(hdf5.has_entry(path, f"HDFEOS/SWATHS/PRS_{level}_HCO") for level in _LEVELS)


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    name = str(path)
    source = find_main_file(Path(path), r"PRS_.+\.he5")
    images, band_tables, bad_masks = [], [], []
    defect_masks = []
    with hdf5.open_hdf5(source, name) as file:
        level = next((key for key in _LEVELS if f"PRS_{key}_HCO" in file["HDFEOS/SWATHS"]), "?")
        if level != "L2D":
            raise build_level_error(Path(path), level, "L2D")
        fields = file["HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields"]
        grid = _read_grid(file, fields["VNIR_Cube"])
        for detector in ("Vnir", "Swir"):
            centers = file.attrs[f"List_Cw_{detector}"]
            # Wavelengths descend, and are zero for bands that were not acquired.
            indices = np.flatnonzero(centers > 0)[::-1]
            image = hdf5.open_image(fields[f"{detector.upper()}_Cube"], _BAND_AXIS, grid, name)
            images.append(image.select_bands(indices))
            low, high = (file.attrs[f"L2Scale{detector}{end}"] for end in ("Min", "Max"))
            widths = file.attrs[f"List_Fwhm_{detector}"]
            columns = np.broadcast_arrays(centers, widths, (high - low) / _MAX_COUNT, low)
            band_tables.append(np.array(columns, float)[:, indices])
            bad_masks.append(_find_bad_bands(fields, detector.upper())[indices])
            if options.quality_mask:
                defect_masks.append(
                    _find_defects(fields, detector.upper(), indices[~bad_masks[-1]])
                )
    centers, widths, scale, offset = np.hstack(band_tables)
    bands = build_bands_nm(centers.round(4), widths.round(4), name)
    bands = bands.mark_unusable(np.concatenate(bad_masks))
    image = stack_images(images, images[0])
    calibration = Calibration(scale, offset, 0)
    quality_mask = None
    if defect_masks:
        quality_mask = QualityMask.from_masks({QualityFlag.DEFECT: np.any(defect_masks, axis=0)})
    return assemble_cube(name, image, bands, calibration, (name, source), options, quality_mask)


def _read_grid(file: h5py.File, cube: h5py.Dataset) -> Grid:
    """Return the grid. The corner attributes are the centers of the corner pixels."""
    x, y = (
        float(hdf5.decode_value(file.attrs[f"Product_ULcorner_{axis}"]))
        for axis in ("easting", "northing")
    )
    size_m = _PIXEL_SIZE_M
    transform = Affine(size_m, 0, x - size_m / 2, 0, -size_m, y + size_m / 2)
    crs = CRS.from_epsg(int(hdf5.decode_value(file.attrs["Epsg_Code"])))
    return Grid(*hdf5.get_image_shape(cube, _BAND_AXIS), transform, crs)


def _find_defects(fields: h5py.Group, detector: str, band_indices: Indices) -> Mask:
    """Return the mask of the pixels that have data, and errors in many of `band_indices`."""
    cube, errors = fields[f"{detector}_Cube"], fields.get(f"{detector}_PIXEL_L2_ERR_MATRIX")
    if errors is None or not len(band_indices):
        return np.zeros(hdf5.get_image_shape(cube, _BAND_AXIS), bool)
    bands = sample_bands(np.sort(band_indices))
    defect_mask = find_defective_pixels(
        np.isin(errors[:, bands], _INVALID_OR_SATURATED), _BAND_AXIS
    )
    return defect_mask & cube[:, bands].any(axis=_BAND_AXIS) if defect_mask.any() else defect_mask


def _find_bad_bands(fields: h5py.Group, detector: str) -> Mask:
    """Return the mask of the bands in which the error matrix flags most pixels that have data."""
    cube, errors = fields[f"{detector}_Cube"], fields.get(f"{detector}_PIXEL_L2_ERR_MATRIX")
    if errors is None:
        return np.zeros(cube.shape[_BAND_AXIS], bool)
    rows = slice(None, None, max(1, len(cube) // _SAMPLE_ROW_COUNT))
    valid_mask = cube[rows].any(axis=_BAND_AXIS, keepdims=True)
    flag_mask = np.isin(errors[rows], _INVALID_OR_SATURATED) & valid_mask
    return flag_mask.sum(axis=(0, 2)) > valid_mask.sum() / 2
