"""EnMAP and DESIS Level-2A products, which DLR distributes in one layout."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hsgeo.errors import FileFormatError
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.archive import Member
from hsgeo.readers.image import Image
from hsgeo.readers.products.assembly import ProductFiles, assemble_cube, build_level_error
from hsgeo.readers.products.quality import (
    FlagCodes,
    QualityLayer,
    read_layers,
    warn_of_missing_layer,
)

type _LayerTable = dict[str, dict[tuple[int, ...], FlagCodes]]

_STEM = r"(?:ENMAP|DESIS).+?(?=-(?:METADATA|SPECTRAL_IMAGE|QL_))"
_RASTER = r"(?:_COG)?\.(?:tiff?|jp2)"
_ENVI_RASTER = r"\.(?:bsq|bil|bip)"
_METADATA = r"-METADATA\.xml"
# By file and band numbers, the values that exclude a pixel. Thin cirrus (1) is corrected.
_ENMAP_FLAGS: _LayerTable = {
    "-QL_QUALITY_CLOUD": {(1,): {QualityFlag.CLOUD: (1,)}},
    "-QL_QUALITY_CLOUDSHADOW": {(1,): {QualityFlag.SHADOW: (1,)}},
    "-QL_QUALITY_CIRRUS": {(1,): {QualityFlag.CLOUD: (2, 3)}},
}
# Cloud over land and cloud over water are separate bands.
_DESIS_FLAGS: _LayerTable = {
    "-QL_QUALITY-2": {(1,): {QualityFlag.SHADOW: (1,)}, (6, 7): {QualityFlag.CLOUD: (1,)}}
}
_ENMAP_BAND_DEFECTS = "-QL_PIXELMASK"
_BAND_FIELDS = (
    ("wavelengthcenterofband",),
    ("fwhmofband", "wavelengthwidthofband"),
    ("gainofband",),
    ("offsetofband",),
)


def can_read(path: Path) -> bool:
    """Return False for an image without its metadata or of another level: it is a plain raster."""
    if path.suffix.lower() == ".xml":
        return True
    metadata_name = re.sub(r"-SPECTRAL_IMAGE.*", "-metadata.xml", path.name, flags=re.I).lower()
    names = (file.name.lower() for file in path.parent.iterdir())
    return "l2a" in metadata_name and metadata_name in names


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    path = Path(path)
    layer_names = "|".join([*_ENMAP_FLAGS, *_DESIS_FLAGS, _ENMAP_BAND_DEFECTS])
    suffixes = (
        rf"{_METADATA}|-SPECTRAL_IMAGE(?:{_RASTER}|{_ENVI_RASTER}|\.hdr)|(?:{layer_names}){_RASTER}"
    )
    files = ProductFiles.from_path(path, _STEM, suffixes)
    if level := re.search(r"L1[BC]", files.stem):
        raise build_level_error(path, level[0], "L2A")
    band_table, background = _read_metadata(files.require_file(_METADATA, "-METADATA.XML"))
    centers, widths, gains, offsets = band_table.T
    image = Image.from_member(_find_image(files))
    calibration = Calibration(gains, offsets, background if image.nodata is None else image.nodata)
    bands = build_bands_nm(centers, widths, str(path))
    quality_mask = _read_quality_mask(files, image, options) if options.quality_mask else None
    return assemble_cube(str(path), image, bands, calibration, files.paths, options, quality_mask)


def _find_image(files: ProductFiles) -> Member:
    if file := files.find_file(f"-SPECTRAL_IMAGE{_ENVI_RASTER}"):
        return file.attach_header(files.require_file(r"\.hdr", "-SPECTRAL_IMAGE.HDR"))
    return files.require_file(f"-SPECTRAL_IMAGE{_RASTER}", "-SPECTRAL_IMAGE.TIF")


def _read_metadata(file: Member) -> tuple[np.ndarray, float | None]:
    """Return each band's center, width, gain and offset, and the value outside the swath."""
    try:
        # The megabytes of orbit and camera data that follow are not parsed.
        elements = (element for _, element in ElementTree.iterparse(io.StringIO(file.read_text())))
        specific = next(element for element in elements if element.tag == "specific")
        rows = []
        for band in specific.iterfind("bandCharacterisation/*"):
            texts = {field.tag.lower(): field.text or "" for field in band}
            rows.append(
                [float(next(filter(None, map(texts.get, names)))) for names in _BAND_FIELDS]
            )
        background = specific.findtext("backgroundValue")
        return np.stack(rows), float(background) if background else None
    except (ElementTree.ParseError, StopIteration, ValueError) as error:
        raise FileFormatError(
            t"{file.label} is truncated, or lacks the wavelength, width, gain or offset of a "
            t"band. Copy or download it again."
        ) from error


def _read_quality_mask(
    files: ProductFiles, image: Image, options: SceneOptions
) -> QualityMask | None:
    flags = _DESIS_FLAGS if files.stem.upper().startswith("DESIS") else _ENMAP_FLAGS
    layers = []
    for name, band_codes in flags.items():
        if file := files.find_file(name + _RASTER):
            layers += [
                QualityLayer.from_codes(file, codes, band_numbers)
                for band_numbers, codes in band_codes.items()
            ]
        else:
            warn_of_missing_layer(str(files.path), f"*{name}.TIF")
    if file := files.find_file(_ENMAP_BAND_DEFECTS + _RASTER):
        layers.append(QualityLayer.from_band_defects(file, image.band_count))
    return read_layers(layers, image.grid, options.workers) if layers else None
