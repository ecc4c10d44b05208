"""Find a product's files, and assemble its cube from an image and metadata."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.errors import DataError, FileFormatError, MissingFileError
from hsgeo.io.input_type import is_container
from hsgeo.io.raster.band_metadata import resolve_user_bands
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.cube import Cube, infer_calibration
from hsgeo.io.raster.quality_mask import QualityMask
from hsgeo.io.raster.scaling import ScalingSource
from hsgeo.messages import Message, get_logger
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.archive import Member, list_members
from hsgeo.readers.image import Image
from hsgeo.readers.products.quality import MaskedReader

log = get_logger(__name__)

_PRODUCT_SCALING = ScalingSource("metadata", "metadata")


@dataclass(frozen=True)
class ProductFiles:
    """The `members` of the product at `path`. Their names start with `stem`."""

    path: Path
    stem: str
    members: tuple[Member, ...]

    @classmethod
    def from_path(cls, path: Path, stem_pattern: str, suffix_pattern: str) -> ProductFiles:
        """List the files named by a stem and a suffix, in a container or beside a main file."""
        if not is_container(path) and (match := re.match(stem_pattern, path.name, re.I)):
            stem_pattern = re.escape(match[0])
        pattern = re.compile(f"({stem_pattern})(?:{suffix_pattern})", re.I)
        members = list_product_members(path, pattern)
        stems = {match[1] for member in members if (match := pattern.fullmatch(member.name))}
        return cls(path, require_one_scene(path, stems), tuple(members))

    @property
    def paths(self) -> tuple[str, ...]:
        return str(self.path), *(member.path for member in self.members)

    def find_file(self, pattern: str) -> Member | None:
        """Return the first file whose name ends with `pattern`, if any."""
        matches = (file for file in self.members if re.search(f"(?:{pattern})$", file.name, re.I))
        return next(matches, None)

    def require_file(self, pattern: str, usual_suffix: str) -> Member:
        if file := self.find_file(pattern):
            return file
        raise MissingFileError(
            t"{self.path}: the product lacks {self.stem}{usual_suffix}. Download it into the "
            t"directory of the other files."
        )


def list_product_members(path: Path, pattern: re.Pattern[str]) -> list[Member]:
    """List the files that match `pattern`, in the container `path` or beside the file `path`."""
    container, depth = (path, 2) if is_container(path) else (path.parent, 1)
    return list_members(container, lambda name: bool(pattern.fullmatch(name)), depth)


def find_main_file(path: Path, pattern: str) -> str:
    """Return the path of a product that is one file: `path`, or the match that it contains."""
    if not is_container(path):
        return str(path)
    members = list_product_members(path, re.compile(pattern, re.I))
    require_one_scene(path, [member.name for member in members])
    return members[0].extract_file()


def require_one_scene(path: Path, names: Iterable[str]) -> str:
    """Return the only one of the scene `names` that were found in `path`."""
    names = sorted(names)
    if not names:
        raise MissingFileError(t"{path} lacks the image and metadata of its product.")
    if len(names) > 1:
        scene_count, examples = len(names), ", ".join(names[:2])
        raise DataError(
            t"{path} contains {scene_count} scenes ({examples}). Pass the archive, directory or "
            t"main file of each scene as a separate input."
        )
    return names[0]


def build_level_error(path: Path, level: str, required_level: str) -> FileFormatError:
    """Return the error for a product that is not surface reflectance on a map grid."""
    return FileFormatError(
        t"{path} is of the type {level}, which is not orthorectified surface reflectance. "
        t"Download the scene as {required_level}."
    )


def assemble_cube(
    name: str,
    image: Image,
    bands: Bands,
    calibration: Calibration,
    files: Sequence[str],
    options: SceneOptions,
    quality_mask: QualityMask | None = None,
    scaling_source: ScalingSource = _PRODUCT_SCALING,
) -> Cube:
    """Return the cube of `image`, without the pixels that `quality_mask` flags."""
    if (band_count := len(bands)) != image.band_count:
        raise FileFormatError(
            t"The image of {name} has {image.band_count} bands, but its metadata lists "
            t"{band_count}. Use the original files of the product."
        )
    if user_bands := resolve_user_bands(options, band_count, name):
        bands = user_bands.mark_unusable(~bands.usable)
    cube = Cube(
        name=name,
        grid=image.grid,
        bands=bands,
        calibration=calibration,
        reader=image.reader,
        dtype=image.dtype,
        block_shape=image.block_shape,
        sample_spectra=np.empty((0, band_count)),
        files=tuple(files),
        simulated=image.is_simulated,
        is_band_sequential=image.is_band_sequential,
        swath=image.swath,
        scaling_source=scaling_source,
        is_resampled=True,
    )
    if quality_mask is None or not (pixel_count := quality_mask.pixel_count):
        return infer_calibration(cube, options, bool(scaling_source.scale_field))
    cube = replace(
        cube,
        reader=MaskedReader(image.reader, quality_mask, calibration.nodata or 0),
        quality_mask=quality_mask,
        metadata={"flagged_pixels": pixel_count},
        decisions={"quality_mask": Message.from_text(t"{pixel_count:,} pixels are excluded")},
    )
    log.warning(
        t"{name}: its cloud and quality layers flag {pixel_count:,} pixels, which are excluded. "
        t"If they flag bright ground as cloud, set `quality_mask=False`."
    )
    return infer_calibration(cube, options, bool(scaling_source.scale_field))
