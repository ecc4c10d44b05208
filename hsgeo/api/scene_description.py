"""Describe a scene or a class raster for the ``info`` command."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from hsgeo.core import sensors
from hsgeo.errors import AmbiguousScaleError, FileFormatError
from hsgeo.io.input_type import InputType
from hsgeo.io.raster.class_names import read_label_legend
from hsgeo.io.raster.cube import Cube
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.registry import open_scene


def describe_scene(path: PathLike, input_type: InputType, options: SceneOptions) -> dict[str, Any]:
    """Return the properties of a raster, and the origin of each decision about its values."""
    legend = None
    if input_type is InputType.RASTER:
        with suppress(FileFormatError):  # opening the scene explains why it is unreadable
            legend = read_label_legend(path)
    if legend:
        classes = {str(map_class.code): map_class.name for map_class in legend.classes}
        return _describe_stored_values(path, options, {}) | {"classes": classes}
    try:
        return _describe_cube(open_scene(path, options))
    except AmbiguousScaleError as error:
        return _describe_stored_values(path, options, {"scale": str(error)})


def _describe_stored_values(
    path: PathLike, options: SceneOptions, decisions: dict[str, str]
) -> dict[str, Any]:
    """Describe a raster that has no known conversion to reflectance."""
    summary = _describe_cube(open_scene(path, replace(options, scale=1.0, offset=0.0)))
    decisions |= {
        topic: text
        for topic, text in summary["decisions"].items()
        if topic not in ("scale", "offset", "fill")
    }
    return summary | {"scale": None, "offset": None, "decisions": decisions}


def _describe_cube(cube: Cube) -> dict[str, Any]:
    bands, grid, nodata = cube.bands, cube.grid, cube.calibration.nodata
    clean_indices = sensors.select_clean_bands(bands)
    sensor = sensors.identify_sensor(bands)
    return {
        "width": grid.width,
        "height": grid.height,
        "bands": len(bands),
        "dtype": cube.dtype,
        "crs": grid.crs.to_string() if grid.crs else None,
        "pixel_size_m": grid.pixel_size_m and round(grid.pixel_size_m, 4),
        "scale": float(np.median(cube.calibration.scale)),
        "offset": float(np.median(cube.calibration.offset)),
        "nodata": nodata if nodata is None or np.isfinite(nodata) else str(nodata),
        "sensor": sensor and sensor.title,
        "simulated": cube.simulated,
        "wavelength_nm": None if bands.wavelength_nm is None else bands.wavelength_nm.tolist(),
        "fwhm_nm": None if bands.fwhm_nm is None else bands.fwhm_nm.tolist(),
        "bad_bands": bands.number[~bands.usable].tolist(),
        "clean_bands": len(clean_indices),
        "clean_ranges": str(bands.select_bands(clean_indices).format_ranges())
        if len(clean_indices)
        else None,
        "decisions": {topic: str(message) for topic, message in cube.decisions.items()},
    }
