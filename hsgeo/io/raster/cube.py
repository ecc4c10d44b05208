"""A picklable description of a scene, from which any worker can read any window."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from rasterio.enums import Interleaving
from rasterio.rpc import RPC
from rasterio.windows import Window

from hsgeo.core.bands import MAX_BANDS, Bands
from hsgeo.core.grid import Grid
from hsgeo.core.quantity import Quantity
from hsgeo.errors import BandError, DataError, FileFormatError
from hsgeo.io.paths import redact_url
from hsgeo.io.raster.band_metadata import BandMetadata
from hsgeo.io.raster.calibration import Calibration, Converter
from hsgeo.io.raster.column_repair import ColumnSource, repair_columns
from hsgeo.io.raster.dataset import (
    SIMULATED_TAG,
    check_not_truncated,
    get_data_path,
    open_raster,
    read_rpcs,
    resolve_raster_path,
)
from hsgeo.io.raster.file_reader import create_file_reader, get_read_dtype, has_mask_band
from hsgeo.io.raster.geolocation import Swath
from hsgeo.io.raster.missing_values import (
    detect_fill,
    exclude_impossible_values,
    find_empty_bands,
    find_incomplete_bands,
    find_zero_filled_bands,
)
from hsgeo.io.raster.quality_mask import QualityMask
from hsgeo.io.raster.scaling import ScalingSource, resolve_scaling
from hsgeo.io.raster.scene_sample import SceneSample, read_scene_sample
from hsgeo.io.raster.window_reader import (
    BandSubsetReader,
    MemoryReader,
    WindowReader,
    iterate_window_parts,
)
from hsgeo.messages import Message, Text, get_logger
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import BATCH_PIXELS, Array, Indices, Mask, PixelBatch

log = get_logger(__name__)

CHUNK_BYTES = 24 * 2**20

_MAX_SAMPLE_STRIP_ROWS = 4
# With few bands, a chunk's predictions take more memory than its stored values.
_MAX_CHUNK_PIXELS = 2**19


@dataclass(frozen=True, eq=False)
class Block:
    """The stored values of one window. Pixels are indexed in row-major order.

    Pixels outside `coverage_mask`, if there is one, are known to have no data. `quality_mask` is
    that of the whole scene.
    """

    stored: Array
    row_of_band: Indices
    calibration: Calibration
    window: Window
    coverage_mask: Mask | None = None
    quality_mask: QualityMask | None = None

    def iter_batches(
        self, bands: Indices, batch_size: int = BATCH_PIXELS
    ) -> Iterator[tuple[Indices, PixelBatch]]:
        """Yield batches of the indices and spectra of pixels with data in all of `bands`."""
        convert = self._create_converter(bands)
        pixel_count = self.stored.shape[1]
        for start in range(0, pixel_count, batch_size):
            stop = min(start + batch_size, pixel_count)
            if self.coverage_mask is not None and not self.coverage_mask[start:stop].any():
                continue
            batch, valid_mask = convert(self.stored, start, stop)
            indices = start + np.flatnonzero(valid_mask)
            if len(indices) == len(valid_mask):
                yield indices, batch
            elif len(indices):
                yield indices, batch.compress(valid_mask, axis=1)

    def compute_spectra(self, bands: Indices, pixels: Indices | None = None) -> PixelBatch:
        """Return reflectance as ``(band, pixel)``, with NaN for nodata."""
        stored = self.stored if pixels is None else self.stored[:, pixels]
        return self._create_converter(bands)(stored, 0, stored.shape[1])[0]

    def _create_converter(self, bands: Indices) -> Converter:
        return Converter(self.calibration, bands, self.row_of_band[bands])


def to_slice(pixels: Indices) -> slice | Indices:
    """Return ascending `pixels` indices as a slice if contiguous, since slicing is faster."""
    is_contiguous = pixels[-1] - pixels[0] == len(pixels) - 1
    return slice(pixels[0], pixels[-1] + 1) if is_contiguous else pixels


@dataclass(frozen=True, eq=False)
class Cube:
    """A scene. It keeps no file open.

    Attributes
    ----------
    block_shape
        The row and column counts of one storage block of the source.
    sample_spectra
        Reflectance of pixels sampled across the scene, as ``(pixel, band)``.
    files
        All files from which the scene is read.
    is_band_sequential
        Whether the source stores each band separately.
    is_resampled
        Whether a provider orthorectified the image, so that its columns are not the detector's.
    is_block_atomic
        Whether reading a part of a block costs as much as reading all of it.
    rpcs
        The camera model of a scene that has one and is not yet orthorectified.
    swath
        The source position of each pixel of an orthorectified scene.
    quality_mask
        The flags of a product's own quality layers. `reader` returns nodata for those pixels.
    metadata
        How hsgeo derived the values, if it processed them.
    scaling_source
        The metadata fields that declare the scale and offset.
    decisions
        The origin of each decision about the file, by topic, as ``info`` shows it.
    """

    name: str
    grid: Grid
    bands: Bands
    calibration: Calibration
    reader: WindowReader
    dtype: str
    block_shape: tuple[int, int]
    sample_spectra: Array
    files: tuple[str, ...] = ()
    simulated: bool = False
    is_band_sequential: bool = False
    is_resampled: bool = False
    is_block_atomic: bool = False
    rpcs: RPC | None = None
    swath: Swath | None = None
    quality_mask: QualityMask | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    scaling_source: ScalingSource = field(default_factory=ScalingSource)
    decisions: Mapping[str, Message] = field(default_factory=dict)

    def read_block(self, window: Window, bands: Indices) -> Block:
        """Read `bands` of one window."""
        return self._create_block(window, bands, *self.reader(window, bands))

    def iter_blocks(self, window: Window, bands: Indices) -> Iterator[Block]:
        """Read `bands` of one window, in several blocks if its tile is too large for memory."""
        for part, stored, rows in iterate_window_parts(self.reader, window, bands):
            yield self._create_block(part, bands, stored, rows)

    def preload_if_small(self) -> Cube:
        """Return the cube with its values in memory if they fit one chunk, or else unchanged.

        With hundreds of bands, GDAL's overhead for each read equals decoding several megabytes.
        """
        shape = len(self.bands), self.grid.height, self.grid.width
        if math.prod(shape) * np.dtype(self.dtype).itemsize > CHUNK_BYTES:
            return self
        stored, rows = self.reader(self.grid.full_window, np.arange(len(self.bands)))
        return replace(self, reader=MemoryReader(stored.reshape(-1, *shape[1:]), rows))

    def _create_block(self, window: Window, bands: Indices, stored: Array, rows: Indices) -> Block:
        row_of_band = np.zeros(len(self.bands), int)
        row_of_band[bands] = rows
        coverage_mask = self.swath.compute_coverage_mask(window) if self.swath else None
        return Block(
            stored, row_of_band, self.calibration, window, coverage_mask, self.quality_mask
        )

    def compute_chunk_shape(self, max_bytes: int | None = None) -> tuple[int, int]:
        """Return the shape of about `max_bytes` of stored data: tiles or full-width strips."""
        pixel_bytes = len(self.bands) * np.dtype(self.dtype).itemsize
        pixel_count = min((max_bytes or CHUNK_BYTES) // pixel_bytes, _MAX_CHUNK_PIXELS)
        rows, columns = self.block_shape
        width = self.grid.width
        if columns < width:
            columns = min(width, columns * max(1, pixel_count // (rows * columns)))
        if columns < width:
            return rows, columns
        target_rows = max(1, pixel_count // width)
        # A strip too tall for memory, as in a file with one strip per band, is read in parts.
        if rows > 4 * target_rows:
            return target_rows, width
        return rows * max(1, target_rows // rows), width

    def list_chunks(self, max_bytes: int | None = None) -> list[Window]:
        """Return windows that cover the scene, one per task."""
        return self.grid.split_into_windows(*self.compute_chunk_shape(max_bytes))


def open_file(path: PathLike, options: SceneOptions) -> Cube:
    """Open a GeoTIFF, a VRT, or an ENVI file by the path of its header or its data."""
    cube, has_scale = read_cube_header(path, options)
    return infer_calibration(cube, options, has_scale)


def read_cube_header(path: PathLike, options: SceneOptions) -> tuple[Cube, bool]:
    """Return a cube built from the header alone, and whether the header declares a scale."""
    name = redact_url(path)
    source = resolve_raster_path(path)
    with open_raster(source, name) as dataset:
        if not 0 < dataset.count <= MAX_BANDS or "complex" in dataset.dtypes[0]:
            raise FileFormatError(
                t"{name} has {dataset.count} bands. A scene must have 1 to {MAX_BANDS} bands of "
                t"real numbers."
            )
        check_not_truncated(dataset, name)
        band_metadata = BandMetadata(dataset, name)
        indices = band_metadata.spectral_indices
        nodata = band_metadata.read_nodata()
        scale, offset, scaling_source = band_metadata.read_scaling()
        reader = create_file_reader(dataset, source, name, alpha_index=band_metadata.alpha_index)
        is_masked = has_mask_band(dataset) or band_metadata.alpha_index is not None
        grid = Grid.from_dataset(dataset)
        cube = Cube(
            name=name,
            grid=grid,
            bands=band_metadata.read_bands(options),
            calibration=Calibration(scale, offset, nodata, is_masked or not nodata),
            reader=reader if len(indices) == dataset.count else BandSubsetReader(reader, indices),
            dtype=get_read_dtype(dataset),
            block_shape=dataset.block_shapes[0],
            sample_spectra=np.empty((0, len(indices))),
            files=(name, str(get_data_path(dataset)), *dataset.files),
            simulated=SIMULATED_TAG in dataset.tags(),
            is_band_sequential=dataset.interleaving == Interleaving.band,
            rpcs=None if grid.is_georeferenced else read_rpcs(dataset),
            scaling_source=scaling_source,
        )
        if len(indices) < dataset.count:
            numbers = _format_numbers(np.setdiff1d(dataset.indexes, indices + 1))
            cube = _record_decisions(cube, non_spectral_bands=t"{numbers}: alpha, or wavelength 0")
    return cube, bool(scaling_source.scale_field)


def infer_calibration(cube: Cube, options: SceneOptions, has_scale: bool) -> Cube:
    """Sample `cube` to find its fill, empty bands, defective columns and, unless known, scale."""
    cube = replace(cube, calibration=cube.calibration.exclude_dtype_limits(cube.dtype))
    sample = _read_sample(cube, options)
    # A scene may have two kinds of fill, and each can hide the observations from the sample.
    for _ in range(2):
        calibration = detect_fill(cube.calibration, sample.mask_missing(cube.calibration))
        if calibration is cube.calibration:
            break
        cube = replace(cube, calibration=calibration)
        sample = _read_sample(cube, options)
    if not len(sample.stored):
        raise DataError(t"{cube.name} has no data: every pixel is nodata or zero. Check the file.")
    cube = _resolve_scaling(cube, sample.mask_missing(cube.calibration), options, has_scale)

    if cube.swath is None and not cube.is_resampled:  # the columns are those of the detector
        bands = _exclude_empty_bands(cube, sample.mask_missing(cube.calibration))
        source = ColumnSource(
            cube.name, cube.reader, (cube.grid.height, cube.grid.width), cube.block_shape[0]
        )
        if repair := repair_columns(source, cube.calibration, bands.usable, sample.lines):
            cube = _record_decisions(replace(cube, reader=repair), repaired_columns=repair.summary)
            sample = _read_sample(cube, options)

    spectra = sample.compute_spectra(cube.calibration)
    stored = np.where(np.isnan(spectra), np.nan, sample.stored)
    valid_mask = ~np.isnan(spectra).all(axis=1)
    bands = _exclude_empty_bands(cube, stored[valid_mask])
    if cube.calibration.zero_is_fill:
        bands = bands.mark_unusable(find_zero_filled_bands(sample.stored, spectra))
    bands = bands.mark_unusable(find_incomplete_bands(stored[valid_mask], bands.usable))
    cube = _record_missing_data(cube, bands)
    return replace(cube, bands=bands, sample_spectra=spectra[valid_mask])


def _read_sample(cube: Cube, options: SceneOptions) -> SceneSample:
    shape = cube.grid.height, cube.grid.width
    rows, columns = cube.block_shape
    if columns >= cube.grid.width and not cube.is_block_atomic:
        rows = min(rows, _MAX_SAMPLE_STRIP_ROWS)
    reader = cube.preload_if_small().reader
    return read_scene_sample(
        reader, cube.calibration, shape, (rows, columns), cube.dtype, options.workers
    )


def _resolve_scaling(cube: Cube, stored: Array, options: SceneOptions, has_scale: bool) -> Cube:
    source = cube.scaling_source
    if has_scale and not source.scale_field:
        source = ScalingSource("metadata", "metadata")
    if cube.metadata.get("quantity") is Quantity.RADIANCE:  # hsgeo calibrated it
        return cube
    bands = _exclude_empty_bands(cube, stored)
    scaling = resolve_scaling(cube.calibration, source, stored, bands, options, cube.name)
    calibration = scaling.calibration
    if scaling.is_reflectance:
        calibration = exclude_impossible_values(calibration, stored)
    cube = replace(cube, calibration=calibration)
    return _record_decisions(cube, scale=scaling.scale_origin, offset=scaling.offset_origin)


def _exclude_empty_bands(cube: Cube, stored: Array) -> Bands:
    bands = cube.bands.mark_unusable(find_empty_bands(stored))
    if not bands.usable.any():
        raise BandError(t"{cube.name} has no usable band: all are empty or flagged bad (bbl).")
    return bands


def _record_missing_data(cube: Cube, bands: Bands) -> Cube:
    """Record which values are missing, and which of `bands` are not usable."""
    calibration = cube.calibration
    rules: list[Text] = []
    if calibration.nodata is not None and not calibration.has_dark_nodata:
        rules.append(t"{calibration.nodata:g} (declared)")
    if calibration.zero_is_fill or calibration.has_dark_nodata:
        rules.append(t"0 in all bands or between bright bands")
    if calibration.fill_value is not None:
        rules.append(t"{calibration.fill_value:g} in all bands (found in the values)")
    low, high = calibration.min_stored_value, calibration.max_stored_value
    rules.append(t"impossible values: {low:.6g} or less, {high:.6g} or more")
    decisions: dict[str, Text] = {"fill": Message.join(rules, "; ")}
    if not cube.bands.usable.all():
        decisions["flagged_bands"] = Message.from_text(
            _format_numbers(bands.number[~cube.bands.usable])
        )
    if np.any(empty_mask := cube.bands.usable & ~bands.usable):
        numbers = _format_numbers(bands.number[empty_mask])
        decisions["empty_bands"] = Message.from_text(numbers)
        log.info(t"{cube.name}: bands {numbers} are empty or largely missing, and are not used.")
    return _record_decisions(cube, **decisions)


def _record_decisions(cube: Cube, **decisions: Text) -> Cube:
    messages = {topic: Message.from_text(text) for topic, text in decisions.items()}
    return replace(cube, decisions={**cube.decisions, **messages})


def _format_numbers(numbers: Indices) -> str:
    """Format `numbers` with runs as ranges, such as "3, 7-9"."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
