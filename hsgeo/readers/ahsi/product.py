"""Find and validate the files of a Level-1 AHSI product.

GF-5, GF-5B, GF-5 01A, ZY-1 02D and ZY-1 02E differ only in their file names and tables, so files
are identified by keywords and no satellite requires its own code.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.enums import Interleaving
from rasterio.rpc import RPC
from rasterio.windows import Window

from hsgeo.core.bands import Bands
from hsgeo.errors import DataError, FileFormatError, MissingFileError
from hsgeo.io.input_type import is_container
from hsgeo.io.paths import require_path
from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.column_repair import ColumnSource, repair_columns
from hsgeo.io.raster.dataset import SIMULATED_TAG
from hsgeo.io.raster.file_reader import create_file_reader
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.messages import get_logger
from hsgeo.options.scenes import CorrectionOptions
from hsgeo.readers.ahsi import sidecars
from hsgeo.readers.archive import Member, list_members
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Mask

log = get_logger(__name__)

_DETECTOR_NAMES = {"VN": "VNIR", "SW": "SWIR"}
_IMAGE_PATTERN = re.compile(r"(.+)_(?:VN|SW)\.(?:tif|tiff|geotiff)", re.I)
_SIDECAR_PATTERN = re.compile(r".*(radcal|spectral_?response).*\.(raw|txt)|.*\.(rpb|xml)", re.I)

_SAMPLE_ROW_COUNT = 24
_STRIP_ROW_COUNT = 32
# Fill pixels are zero in every band of a detector. Testing a few evenly spaced bands suffices.
_FILL_TEST_BAND_COUNT = 8


@dataclass(frozen=True, eq=False)
class Detector:
    """The VNIR or SWIR image. Radiance in W m-2 sr-1 um-1 is ``count * gain + offset``.

    Attributes
    ----------
    sample_counts
        Counts from evenly spaced rows, excluding fill pixels, as ``(band, pixel)``.
    """

    name: str
    reader: WindowReader
    shape: tuple[int, int]
    dtype: str
    is_band_sequential: bool
    nodata: float
    rpcs: RPC
    bands: Bands
    gain: Array
    offset: Array
    sample_counts: Array
    is_simulated: bool

    def read_fill_mask(self, workers: int | None) -> Mask:
        """Return the mask of pixels that contain no observation, as ``(y, x)``."""
        height, width = self.shape
        usable_bands = np.flatnonzero(self.bands.usable)
        positions = np.linspace(0, len(usable_bands) - 1, _FILL_TEST_BAND_COUNT).astype(int)
        fill_test_bands = usable_bands[positions]

        def read_strip_mask(top: int) -> Mask:
            window = Window(0, top, width, min(_STRIP_ROW_COUNT, height - top))
            counts, rows = self.reader(window, fill_test_bands)
            return np.logical_and.reduce(_is_fill_value(counts[rows], self.nodata))

        masks = parallel.map_items(read_strip_mask, range(0, height, _STRIP_ROW_COUNT), workers)
        return np.concatenate(masks).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Level1Product:
    """The VNIR and SWIR images of the scene called `stem`, and their sidecars."""

    path: Path
    stem: str
    detectors: tuple[Detector, ...]
    files: tuple[Member, ...]

    def find_metadata_file(self) -> Member | None:
        """Return the scene's XML metadata file, ignoring the XML quality reports."""
        return _find_file(self.files, rf"{re.escape(self.stem)}(\.meta)?\.xml")


def open_product(path: Path, options: CorrectionOptions) -> Level1Product:
    """Open a directory or an archive."""
    if not is_container(path):
        raise FileFormatError(
            t"{path} is one file of a Level-1 product, and cannot be read alone. Use the whole "
            t"archive, or the directory into which it was unpacked."
        )
    files = tuple(list_members(path, _is_product_file))
    stems = sorted({match[1] for file in files if (match := _IMAGE_PATTERN.fullmatch(file.name))})
    if not stems:
        raise FileFormatError(
            t"{path} is not an AHSI Level-1 product: it contains no images named like *_VN.tif "
            t"and *_SW.tif. Use a scene's .tar or .tar.gz, or the directory it was extracted to."
        )
    if len(stems) > 1:
        scene_count = len(stems)
        examples = ", ".join(stems[:2])
        raise DataError(
            t"{path} contains {scene_count} scenes ({examples}), whose calibration tables have "
            t"identical names. Use an archive or directory that contains one scene."
        )
    user_tables = {
        code: Member.from_path(require_path(table))
        for code, table in (("VN", options.vnir_radcal), ("SW", options.swir_radcal))
        if table
    }
    detectors = tuple(
        _open_detector(path, files, stems[0], code, user_tables.get(code))
        for code in _DETECTOR_NAMES
    )
    return Level1Product(path, stems[0], detectors, (*files, *user_tables.values()))


def _open_detector(
    path: Path, files: tuple[Member, ...], stem: str, code: str, user_gain_table: Member | None
) -> Detector:
    detector_name = _DETECTOR_NAMES[code]
    image_stem = f"{stem}_{code}"

    def require_file(pattern: str, expected_name: str) -> Member:
        if file := _find_file(files, pattern):
            return file
        raise MissingFileError(
            t"{path} does not contain {expected_name}, which the {detector_name} detector "
            t"requires. Get it from the scene's archive or provider. Do not use the file of "
            t"another scene."
        )

    def require_table(kind: str) -> Member:
        kind_pattern = kind.replace("response", "_?response")
        pattern = rf"(?=.*{kind_pattern})(?=.*{detector_name}).*\.(raw|txt)"
        satellite = stem.partition("_")[0]
        words = (kind, detector_name) if satellite in ("GF5A", "GF5B") else (detector_name, kind)
        expected_name = f"{satellite}_AHSI_{'_'.join(words)}.raw"
        if kind != "RadCal":
            return require_file(pattern, expected_name)
        # In a batch, the user's table must not replace the tables that other products contain.
        table = _find_file(files, pattern)
        if table and user_gain_table:
            log.warning(t"{path} has its own {table.name}, so {user_gain_table.label} is not used.")
        if table := table or user_gain_table:
            return table
        raise MissingFileError(
            t"{path} does not contain {expected_name}, the gains of the {detector_name} detector. "
            t"Get the tables for this scene's date from its provider, and set `vnir_radcal` and "
            t"`swir_radcal`."
        )

    image = require_file(rf"{re.escape(image_stem)}\.(tif|tiff|geotiff)", f"{image_stem}.tif")
    with image.open_raster() as dataset:
        band_count = dataset.count
        bands = sidecars.read_bands(require_table("Spectralresponse"), band_count, image)
        gain, offset = sidecars.read_gains(require_table("RadCal"), band_count, image)
        rpb_pattern = rf"{re.escape(image_stem)}\.rpb"
        if _find_file(files, rpb_pattern) or not (rpcs := dataset.rpcs):
            rpcs = sidecars.read_rpb(require_file(rpb_pattern, f"{image_stem}.rpb"))
        reader = create_file_reader(dataset, image.path, image.label, image.offset)
        shape = dataset.shape
        block_height = dataset.block_shapes[0][0]
        dtype = dataset.dtypes[0]
        nodata = dataset.nodata or 0
        is_band_sequential = dataset.interleaving == Interleaving.band
        is_simulated = SIMULATED_TAG in dataset.tags()

    lines = _read_sample_lines(reader, shape, band_count)
    sample_counts = _select_sample_counts(lines, nodata)
    empty_band_mask = _is_fill_value(sample_counts, nodata).all(axis=1)
    bands = bands.mark_unusable(empty_band_mask | ~(gain > 0) | ~np.isfinite(gain + offset))
    if not bands.usable.any():
        raise DataError(t"{image.label} contains no data: its counts are zero. Check the file.")
    source = ColumnSource(image.label, reader, shape, block_height)
    counts = Calibration(np.ones(band_count), np.zeros(band_count), nodata)
    if repair := repair_columns(source, counts, bands.usable, [lines[::2]]):
        reader = repair
        sample_counts = _select_sample_counts(_read_sample_lines(reader, shape, band_count), nodata)
    return Detector(
        name=image.label,
        reader=reader,
        shape=shape,
        dtype=dtype,
        is_band_sequential=is_band_sequential,
        nodata=nodata,
        rpcs=rpcs,
        bands=bands,
        gain=gain,
        offset=offset,
        sample_counts=sample_counts,
        is_simulated=is_simulated,
    )


def _read_sample_lines(reader: WindowReader, shape: tuple[int, int], band_count: int) -> Array:
    """Read evenly spaced rows, as ``(row, band, column)``."""
    height, width = shape
    lines = []
    for row in np.unique((np.arange(_SAMPLE_ROW_COUNT) + 0.5) * height // _SAMPLE_ROW_COUNT):
        counts, band_rows = reader(Window(0, int(row), width, 1), np.arange(band_count))
        lines.append(counts[band_rows])
    return np.stack(lines)


def _select_sample_counts(lines: Array, nodata: float) -> Array:
    column_step = 1 + lines.shape[2] // 100
    sample_counts = np.concatenate(list(lines[:, :, ::column_step]), axis=1)
    return sample_counts[:, ~_is_fill_value(sample_counts, nodata).all(axis=0)]


def _is_fill_value(counts: Array, nodata: float) -> Mask:
    return (counts == 0) | (counts == nodata)


def _is_product_file(name: str) -> bool:
    return bool(_IMAGE_PATTERN.fullmatch(name) or _SIDECAR_PATTERN.fullmatch(name))


def _find_file(files: tuple[Member, ...], pattern: str) -> Member | None:
    """Return the file whose name matches `pattern`, if any. Several matches are an error."""
    matches = [file for file in files if re.fullmatch(pattern, file.name, re.I)]
    if len(matches) > 1:
        first, second = matches[:2]
        raise DataError(
            t"{first.label} and {second.label} have the same role in the Level-1 product. Remove "
            t"the one that does not belong to the scene."
        )
    return matches[0] if matches else None
