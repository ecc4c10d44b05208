"""Open a scene with the reader that its source requires."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from hsgeo.errors import FileFormatError, HsgeoError
from hsgeo.io.input_type import detect_input_type, is_container
from hsgeo.io.paths import is_url, require_path
from hsgeo.io.raster.cube import Cube
from hsgeo.io.scene_list import SceneList
from hsgeo.options.scenes import CorrectionOptions, SceneOptions
from hsgeo.options.types import PathLike, SceneSource


@dataclass(frozen=True)
class SceneReader:
    """A format, whose `module` is imported only for a file with a matching name.

    The module defines ``open_scene(path, options) -> Cube``. If the name does not suffice to
    recognize the format, it also defines ``can_read(path) -> bool``.

    Attributes
    ----------
    pattern
        A regular expression for the name of the main file or directory.
    member_pattern
        The same for a file that identifies the directory or archive that contains it.
    options
        The names of the `CorrectionOptions` that apply to the format.
    """

    title: str
    module: str
    pattern: str
    member_pattern: str | None = None
    options: tuple[str, ...] = ()

    def can_read(self, path: Path) -> bool:
        """Return whether `path` is the main file or directory of this format."""
        if not re.fullmatch(self.pattern, path.name, re.I):
            return False
        can_read = getattr(import_module(self.module), "can_read", None)
        return can_read is None or can_read(path)

    def is_member(self, name: str) -> bool:
        """Return whether a directory or archive with a file called `name` has this format."""
        return bool(self.member_pattern and re.fullmatch(self.member_pattern, name, re.I))

    def open_scene(self, path: PathLike, options: SceneOptions) -> Cube:
        return import_module(self.module).open_scene(path, options)


AHSI_READER = SceneReader(
    "AHSI Level 1",
    "hsgeo.readers.ahsi.reader",
    pattern=r"\w+_AHSI_.+_L1A?\d+(_(VN|SW)\.(geo)?tiff?|(\.meta)?\.xml|\.tar|\.tar\.gz|\.tgz)",
    member_pattern=r".+_(VN|SW)\.(geo)?tiff?|.*_AHSI_.*(RadCal|Spectral_?response).*",
    options=("dem", "aerosol", "water_vapour", "vnir_radcal", "swir_radcal"),
)

_HDF5_NAME = r".*\.(nc|nc4|h5|he5|hdf5)"
_LANDSAT_NAME = r"L[COTEM]\d\d_L[12]\w\w_\d{6}_\d{8}_\d{8}_\d\d_\w\w"

# The first reader that accepts a path opens it.
READERS = [
    AHSI_READER,
    SceneReader(
        "EnMAP L2A, DESIS L2A",
        "hsgeo.readers.products.dlr",
        pattern=r"(ENMAP|DESIS).+-(METADATA\.xml|SPECTRAL_IMAGE(_COG)?\.(tiff?|jp2|bsq|bi[lp]|hdr))",
        member_pattern=r"(ENMAP|DESIS).+-(METADATA\.xml|SPECTRAL_IMAGE.*)|(ENMAP01|DESIS)-.+\.zip",
        options=("quality_mask",),
    ),
    SceneReader(
        "EMIT L2A",
        "hsgeo.readers.products.emit",
        pattern=_HDF5_NAME,
        member_pattern=r"EMIT_L2A_RFL_\w+\.nc",
        options=("quality_mask",),
    ),
    SceneReader(
        "PRISMA L2D",
        "hsgeo.readers.products.prisma",
        pattern=_HDF5_NAME,
        member_pattern=r"PRS_.+\.he5",
        options=("quality_mask",),
    ),
    SceneReader(
        "NEON reflectance",
        "hsgeo.readers.products.neon",
        pattern=_HDF5_NAME,
        member_pattern=r"NEON_.+_reflectance\.h5",
        options=("quality_mask",),
    ),
    SceneReader(
        "Sentinel-2 L2A",
        "hsgeo.readers.products.sentinel2",
        pattern=r"MTD_MSIL(1C|2A)\.xml",
        member_pattern=r"MTD_MSIL(1C|2A)\.xml",
        options=("quality_mask",),
    ),
    SceneReader(
        "Landsat Collection 2 Level-2",
        "hsgeo.readers.products.landsat",
        pattern=rf"{_LANDSAT_NAME}_MTL\.(txt|xml|json)",
        member_pattern=rf"{_LANDSAT_NAME}_(MTL\.\w+|SR_B\d\.tif)",
        options=("quality_mask",),
    ),
    SceneReader(
        "NetCDF, HDF5, Zarr",
        "hsgeo.readers.multidimensional",
        pattern=rf"{_HDF5_NAME}|.*\.zarr",
        options=("variable",),
    ),
    SceneReader("MATLAB", "hsgeo.readers.matlab", r".*\.mat", options=("variable",)),
    SceneReader("STAC items", "hsgeo.readers.stac", r".*\.json"),
]

_RASTER_READER = SceneReader("GeoTIFF, ENVI, VRT, JPEG 2000", "hsgeo.readers.raster", ".*")

_AHSI_REASON = t"It is for an AHSI Level-1 product, and no scene is one."
_REFUSAL_REASONS = {
    "dem": t"It is for a scene that has RPCs and no map grid, and no scene does.",
    "quality_mask": t"It is for a product that has quality layers, and no scene is one.",
    "variable": t"It is for a NetCDF, HDF5, Zarr or MATLAB cube, and no scene is one.",
}


def find_reader(path: PathLike) -> SceneReader | None:
    """Return the reader of the file, directory or archive `path`, if it has one of its own."""
    if is_url(path):
        return None
    path = require_path(path)
    for reader in READERS:
        if reader.can_read(path):
            return reader
    if is_container(path):
        from hsgeo.readers.archive import iterate_member_names

        for name in iterate_member_names(path):
            for reader in READERS:
                if reader.is_member(name):
                    return reader
    return None


def open_scene(source: SceneSource, options: SceneOptions) -> Cube:
    """Open a file, a URL, a product or a DataArray, as the only scene of a run."""
    _refuse_unused_corrections([source], options)
    return _open_source(source, options)


def list_scenes(sources: SceneSource | Sequence[SceneSource], options: SceneOptions) -> SceneList:
    """Return the scenes of `sources`, each of which is opened on first access."""
    scenes = SceneList(sources, partial(_open_source, options=SceneOptions.from_options(options)))
    _refuse_unused_corrections(scenes.sources, options)
    return scenes


def _open_source(source: SceneSource, options: SceneOptions) -> Cube:
    if isinstance(source, str | os.PathLike):
        return _open_path(source, options)
    from hsgeo.readers.dataarray import open_dataarray

    return open_dataarray(source, options)


def _open_path(path: PathLike, options: SceneOptions) -> Cube:
    if reader := find_reader(path):
        return reader.open_scene(path, options)
    if is_url(path):
        return _RASTER_READER.open_scene(path, options)
    # GDAL would read some tables as grids.
    if detect_input_type(path).is_table and (explanation := _explain_failure(Path(path))):
        raise explanation
    try:
        return _RASTER_READER.open_scene(path, options)
    except FileFormatError as error:
        if explanation := _explain_failure(Path(path)):
            raise explanation from error
        raise


def _explain_failure(path: Path) -> FileFormatError | None:
    from hsgeo.readers.unsupported import explain_unsupported_file

    return explain_unsupported_file(path, [reader.title for reader in (_RASTER_READER, *READERS)])


def _refuse_unused_corrections(sources: Sequence[SceneSource], options: SceneOptions) -> None:
    for field in CorrectionOptions.list_fields():
        if field.is_default(getattr(options, field.name)):
            continue
        if not any(_can_use_correction(source, field.name) for source in sources):
            options.refuse_options([field.name], _REFUSAL_REASONS.get(field.name, _AHSI_REASON))


def _can_use_correction(source: SceneSource, option_name: str) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    with suppress(HsgeoError):
        if reader := find_reader(source):
            return option_name in reader.options
        from hsgeo.readers.raster import requires_orthorectification

        return option_name == "dem" and requires_orthorectification(source)
    return True  # opening the scene reports why it is unreadable
