"""Landsat Collection 2 Level-2 products."""

import re
from pathlib import Path

import numpy as np

from hsgeo.core.sensor_table import SENSORS, Sensor
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.archive import Member
from hsgeo.readers.image import Image, stack_images
from hsgeo.readers.products.assembly import ProductFiles, assemble_cube, build_level_error
from hsgeo.readers.products.quality import QualityLayer, read_layers, warn_of_missing_layer

_STEM = r"L[COTEM]\d\d_L[12]\w\w_\d{6}_\d{8}_\d{8}_\d\d_\w\w"
_METADATA = r"_MTL\.(?:txt|xml|json)"
_SUFFIXES = rf"{_METADATA}|_(?:SR_B\d|QA_PIXEL|QA_RADSAT)\.tif"
# The Level-1 group of the same file has other values under the same keys.
_REFLECTANCE_GROUP = "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"
# Bits 1 to 3 are dilated cloud, cirrus and cloud.
_CLOUD_BITS = {QualityFlag.CLOUD: 0b01110, QualityFlag.SHADOW: 0b10000}
_DROPPED_OR_OCCLUDED_BITS = 1 << 9 | 1 << 11


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    path = Path(path)
    files = ProductFiles.from_path(path, _STEM, _SUFFIXES)
    mission, level = files.stem.upper().split("_")[:2]
    if not level.startswith("L2"):
        raise build_level_error(path, level, "Collection 2 Level-2")
    sensor = SENSORS.get(f"landsat{int(mission[2:])}")
    if sensor is None:
        raise FileFormatError(t"{path} is not from Landsat 5, 7, 8 or 9, which are supported.")
    band_files = {name: files.find_file(rf"_SR_{name}\.tif") for name in sensor.band_names}
    # The coastal band is often not downloaded.
    names = tuple(name for name, file in band_files.items() if file or name in sensor.stacks[6])
    images = [
        Image.from_member(files.require_file(rf"_SR_{name}\.tif", f"_SR_{name}.TIF"))
        for name in names
    ]
    image = stack_images(images, images[0])
    calibration = _read_calibration(files.require_file(_METADATA, "_MTL.txt"), names)
    bands = sensor.select_bands(names)
    mask = _read_quality_mask(files, sensor, image, options) if options.quality_mask else None
    return assemble_cube(str(path), image, bands, calibration, files.paths, options, mask)


def _read_calibration(file: Member, band_names: tuple[str, ...]) -> Calibration:
    """Read the text, XML or JSON form of the metadata, in which each value follows its key."""
    text = file.read_text().partition(_REFLECTANCE_GROUP)[2]
    text = re.split("LEVEL[12]_", text)[0]

    def parse_factors(kind: str) -> np.ndarray:
        values = dict(re.findall(rf'REFLECTANCE_{kind}_BAND_(\d+)[\s"=:>]+([-+.\deE]+)', text))
        return np.array([float(values[name.removeprefix("B")]) for name in band_names])

    try:
        return Calibration(parse_factors("MULT"), parse_factors("ADD"), 0, min_stored_value=0)
    except (KeyError, ValueError) as error:
        raise FileFormatError(
            t"{file.label} is truncated, or lacks {_REFLECTANCE_GROUP}. Copy or download it again."
        ) from error


def _read_quality_mask(
    files: ProductFiles, sensor: Sensor, image: Image, options: SceneOptions
) -> QualityMask | None:
    saturation_bits = sum(1 << int(name.removeprefix("B")) - 1 for name in sensor.band_names)
    layers = []
    if file := files.find_file(r"_QA_PIXEL\.tif"):
        layers.append(QualityLayer.from_bits(file, _CLOUD_BITS))
    else:
        warn_of_missing_layer(str(files.path), "*_QA_PIXEL.TIF")
    if file := files.find_file(r"_QA_RADSAT\.tif"):
        defect_bits = saturation_bits | _DROPPED_OR_OCCLUDED_BITS
        layers.append(QualityLayer.from_bits(file, {QualityFlag.DEFECT: defect_bits}))
    return read_layers(layers, image.grid, options.workers) if layers else None
