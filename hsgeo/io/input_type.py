"""Detect what kind of input a path names."""

from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path

from hsgeo.io.envi_regions import is_region_file
from hsgeo.io.paths import is_url, require_path, split_layer
from hsgeo.io.raster.dataset import RASTER_SUFFIXES, find_header
from hsgeo.io.table.reader import TABLE_SUFFIXES
from hsgeo.options.types import PathLike

MODEL_SUFFIX = ".hsmodel"

_ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".zip")
_VECTOR_SUFFIXES = (
    *(".shp", ".dbf", ".shx", ".gpkg", ".gdb", ".geojson", ".json", ".kml", ".kmz", ".gml"),
    *(".gpx", ".fgb", ".tab", ".mif", ".dxf", ".sqlite", ".xml"),
)
_RASTER_SUFFIXES = (
    *RASTER_SUFFIXES,
    *(".jp2", ".j2k", ".nc", ".nc4", ".h5", ".he5", ".hdf5", ".mat"),
    *(".png", ".jpg", ".bmp", ".asc", ".pix", ".grd", ".rst", ".sdat"),
)


class InputType(Enum):
    """A PRODUCT has a scene reader of its own. A RASTER is a scene, a mask or a map of labels."""

    MODEL = auto()
    PRODUCT = auto()
    RASTER = auto()
    SPECTROMETER = auto()
    TABLE = auto()
    VECTOR = auto()
    UNKNOWN = auto()

    @property
    def is_scene(self) -> bool:
        return self in (InputType.PRODUCT, InputType.RASTER)

    @property
    def is_table(self) -> bool:
        return self in (InputType.SPECTROMETER, InputType.TABLE)


def is_container(path: Path) -> bool:
    """Return whether `path` is a directory or an archive."""
    return path.is_dir() or path.name.lower().endswith(_ARCHIVE_SUFFIXES)


def detect_input_type(
    source: PathLike, find_reader: Callable[[Path], object] | None = None
) -> InputType:
    """Return the type of the file, directory or URL `source`, which must exist.

    A product may be any directory, archive, .xml or .txt, which only the readers can recognize.
    Callers that accept products pass the registry's `find_reader`.
    """
    from hsgeo.io.table.spectrometers import find_instrument_files  # which loads numba

    if is_url(source):
        return InputType.RASTER
    path = require_path(split_layer(source)[0])
    suffix = path.suffix.lower()
    if suffix == MODEL_SUFFIX:
        return InputType.MODEL
    if find_reader and find_reader(path):
        return InputType.PRODUCT
    if find_instrument_files(path):
        return InputType.SPECTROMETER
    if is_region_file(path):
        return InputType.VECTOR
    if suffix in TABLE_SUFFIXES:
        return InputType.TABLE
    if suffix in _VECTOR_SUFFIXES:
        return InputType.VECTOR
    if suffix == ".zarr":
        return InputType.RASTER
    if not is_container(path) and (suffix in _RASTER_SUFFIXES or find_header(path)):
        return InputType.RASTER
    return InputType.UNKNOWN
