"""Sentinel-2 Level-2A products in the SAFE format, on their 20 m grid."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hsgeo.core.sensor_table import SENSORS
from hsgeo.errors import FileFormatError
from hsgeo.io.input_type import is_container
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.archive import Member, list_members
from hsgeo.readers.image import Image, stack_images
from hsgeo.readers.products.assembly import (
    ProductFiles,
    assemble_cube,
    build_level_error,
    require_one_scene,
)
from hsgeo.readers.products.quality import QualityLayer, read_layers, warn_of_missing_layer

_SENSOR = SENSORS["sentinel2"]
_BAND_NAMES = _SENSOR.stacks[10]
# B8 exists only at 10 m. The 60 m bands measure the atmosphere.
_MEMBER = re.compile(r"MTD_MSIL(1C|2A)\.xml|\w+_((B0[2-7]|B8A|B1[12]|SCL)_20m|B08_10m)\.jp2", re.I)
_DIRECTORY_DEPTH = 6  # as in download/NAME.SAFE/GRANULE/NAME/IMG_DATA/R20m/
_EXCLUDED_CLASSES = {
    QualityFlag.DEFECT: (1,),
    QualityFlag.SHADOW: (3,),
    QualityFlag.CLOUD: (8, 9, 10),  # of medium and of high probability, and cirrus
}


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    path = Path(path)
    container = path if is_container(path) else path.parent
    members = list_members(container, lambda name: bool(_MEMBER.fullmatch(name)), _DIRECTORY_DEPTH)
    require_one_scene(path, [file.label for file in members if file.name.startswith("MTD_")])
    files = ProductFiles(path, "*", tuple(members))
    if files.find_file(r"MSIL1C\.xml"):
        raise build_level_error(path, "L1C", "L2A")
    images = []
    for name in _BAND_NAMES:
        suffix = "_B08_10m.jp2" if name == "B8" else f"_B{name[1:]:0>2}_20m.jp2"
        images.append(Image.from_member(files.require_file(re.escape(suffix), suffix)))
    image = stack_images(images, images[-1])
    calibration = _read_calibration(files.require_file(r"MSIL2A\.xml", "MTD_MSIL2A.xml"))
    bands = _SENSOR.select_bands(_BAND_NAMES)
    quality_mask = _read_quality_mask(files, image, options) if options.quality_mask else None
    return assemble_cube(str(path), image, bands, calibration, files.paths, options, quality_mask)


def _read_calibration(file: Member) -> Calibration:
    """Read the scale, and the offsets that exist since processing baseline 04.00."""
    try:
        root = ElementTree.fromstring(file.read_text())
        (factor,) = (
            float(element.text or "")
            for element in root.iter()
            if element.tag.endswith("BOA_QUANTIFICATION_VALUE")
        )
        shifts = {
            int(element.attrib["band_id"]): float(element.text or "")
            for element in root.iterfind(".//{*}BOA_ADD_OFFSET")
        }
        indices = _SENSOR.get_band_indices(_BAND_NAMES)
        offset = np.array([shifts[index] / factor if shifts else 0.0 for index in indices])
    except (ElementTree.ParseError, KeyError, ValueError, ZeroDivisionError) as error:
        raise FileFormatError(
            t"{file.label} is truncated, or lacks the quantification value or an offset. Copy or "
            t"download it again."
        ) from error
    return Calibration(np.full(len(offset), 1 / factor), offset, 0, min_stored_value=0)


def _read_quality_mask(
    files: ProductFiles, image: Image, options: SceneOptions
) -> QualityMask | None:
    if file := files.find_file(r"_SCL_20m\.jp2"):
        layers = [QualityLayer.from_codes(file, _EXCLUDED_CLASSES)]
        return read_layers(layers, image.grid, options.workers)
    warn_of_missing_layer(str(files.path), "*_SCL_20m.jp2")
    return None
