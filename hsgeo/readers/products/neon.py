"""NEON airborne surface reflectance, as tiles or flight lines."""

from pathlib import Path

import h5py
import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from hsgeo.core.bands import Bands
from hsgeo.core.grid import Grid
from hsgeo.core.sensors import compute_range_mask
from hsgeo.io.numbers import extract_numbers
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers import hdf5
from hsgeo.readers.products.assembly import assemble_cube, find_main_file
from hsgeo.readers.products.quality import match_codes

_BAND_AXIS = 2
_CLASS_MAP = "Metadata/Ancillary_Imagery/Haze_Cloud_Water_Map"
# Medium and thick cirrus, cloud, and saturation. The class of shadow includes that of trees.
_EXCLUDED_CLASSES = {QualityFlag.CLOUD: (3, 4, 9, 10, 15, 16, 18, 19), QualityFlag.DEFECT: (6,)}
_ROTATION_FIELD = 11


def can_read(path: Path) -> bool:
    return hdf5.has_entry(path, "*/Reflectance/Reflectance_Data")


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    name = str(path)
    source = find_main_file(Path(path), r"NEON_.+_reflectance\.h5")
    with hdf5.open_hdf5(source, name) as file:
        site = next(site for site in file if f"{site}/Reflectance" in file)
        group = file[site]["Reflectance"]
        dataset = group["Reflectance_Data"]
        image = hdf5.open_image(dataset, _BAND_AXIS, _read_grid(group), name)
        bands = _read_bands(group, name)
        factor = float(hdf5.decode_value(dataset.attrs["Scale_Factor"]))
        nodata = float(hdf5.decode_value(dataset.attrs["Data_Ignore_Value"]))
        quality_mask = None
        if options.quality_mask and _CLASS_MAP in group:
            quality_mask = QualityMask.from_masks(
                match_codes(group[_CLASS_MAP][()], _EXCLUDED_CLASSES)
            )
    calibration = Calibration(np.full(len(bands), 1 / factor), np.zeros(len(bands)), nodata)
    return assemble_cube(name, image, bands, calibration, (name, source), options, quality_mask)


def _read_bands(group: h5py.Group, name: str) -> Bands:
    spectral_data = group["Metadata/Spectral_Data"]
    widths = np.ravel(spectral_data["FWHM"]).astype(float) if "FWHM" in spectral_data else None
    bands = build_bands_nm(np.ravel(spectral_data["Wavelength"]).astype(float), widths, name)
    windows_nm = [group.attrs[key] for key in group.attrs if key.startswith("Band_Window_")]
    return bands.mark_unusable(compute_range_mask(bands, tuple(windows_nm)))


def _read_grid(group: h5py.Group) -> Grid:
    """Return the grid from a field like ENVI's map info, whose reference pixel counts from 1."""
    system = group["Metadata/Coordinate_System"]
    fields = hdf5.decode_value(system["Map_Info"][()]).split(",")
    column, row, x, y, dx, dy = map(float, fields[1:7])
    rotation = extract_numbers("".join(fields[_ROTATION_FIELD:])).sum()
    transform = (
        Affine.translation(x, y)
        @ Affine.rotation(rotation)
        @ Affine.scale(dx, -dy)
        @ Affine.translation(1 - column, 1 - row)
    )
    crs = CRS.from_epsg(int(hdf5.decode_value(system["EPSG Code"][()])))
    return Grid(*hdf5.get_image_shape(group["Reflectance_Data"], _BAND_AXIS), transform, crs)
