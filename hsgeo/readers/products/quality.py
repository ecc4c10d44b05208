"""Exclude the pixels that a product's own cloud and quality layers flag."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.quality_mask import QualityFlag, QualityMask
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.messages import get_logger
from hsgeo.readers.archive import Member
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices, Mask

log = get_logger(__name__)

type FlagCodes = Mapping[QualityFlag, tuple[int, ...]]

# Providers interpolate the values of defective detectors. That is harmless for a few bands of a
# pixel, but not for more than this fraction.
MAX_DEFECTIVE_BAND_FRACTION = 0.25

_STRIP_VALUES = 2**22
_SAMPLED_BAND_COUNT = 16


@dataclass(frozen=True)
class QualityLayer:
    """The `band_numbers` of a raster `file`, in whose values `find_flags` finds bad pixels."""

    file: Member
    find_flags: Callable[[Array], dict[QualityFlag, Mask]]
    band_numbers: tuple[int, ...] = (1,)

    @classmethod
    def from_codes(
        cls, file: Member, codes: FlagCodes, band_numbers: tuple[int, ...] = (1,)
    ) -> QualityLayer:
        return cls(file, lambda values: match_codes(values, codes), band_numbers)

    @classmethod
    def from_bits(cls, file: Member, bits: Mapping[QualityFlag, int]) -> QualityLayer:
        return cls(
            file, lambda values: {flag: values.astype(np.uint16) & bits[flag] != 0 for flag in bits}
        )

    @classmethod
    def from_band_defects(cls, file: Member, band_count: int) -> QualityLayer:
        """Return the layer of a `file` in which each of `band_count` bands is 1 where defective."""
        band_numbers = sample_bands(np.arange(1, band_count + 1))
        return cls(
            file,
            lambda values: {QualityFlag.DEFECT: find_defective_pixels(values == 1, 0)[None]},
            tuple(band_numbers.tolist()),
        )


def sample_bands(bands: Indices) -> Indices:
    """Return a few evenly spaced `bands`, since a mask of all is as large as the image."""
    return bands[:: max(1, len(bands) // _SAMPLED_BAND_COUNT)]


def find_defective_pixels(defect_mask: Mask, band_axis: int) -> Mask:
    """Return the mask of the pixels in which `defect_mask` flags too many bands."""
    max_count = MAX_DEFECTIVE_BAND_FRACTION * defect_mask.shape[band_axis]
    return np.asarray(defect_mask.sum(axis=band_axis, dtype=np.uint16) > max_count)


def match_codes(values: Array, codes: FlagCodes) -> dict[QualityFlag, Mask]:
    """Return the mask of the `values` that are among the `codes` of each flag."""
    return {flag: np.isin(values, codes[flag], kind="sort") for flag in codes}


def read_layers(layers: Sequence[QualityLayer], grid: Grid, workers: int | None) -> QualityMask:
    """Combine `layers`, which must be on `grid`."""
    packed_rows: dict[QualityFlag, Array] = {}
    for part in parallel.map_items(lambda layer: _read_layer(layer, grid), layers, workers):
        packed_rows |= {flag: rows | packed_rows.get(flag, 0) for flag, rows in part.items()}
    return QualityMask(packed_rows)


@dataclass(frozen=True, eq=False)
class MaskedReader:
    """Reads `source`, with `nodata` in every band of the pixels that `mask` flags."""

    source: WindowReader
    mask: QualityMask
    nodata: float

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        stored, rows = self.source(window, bands)
        flag_mask = self.mask.unpack_window(window)
        if flag_mask.any():
            np.copyto(stored, stored.dtype.type(self.nodata), where=flag_mask)
        return stored, rows


def build_size_error(name: str) -> FileFormatError:
    return FileFormatError(
        t"{name} does not match the size of the image. Use the original files of the product, or "
        t"set `quality_mask=False`."
    )


def warn_of_missing_layer(name: str, file_name: str) -> None:
    log.warning(
        t"{name} lacks its quality file {file_name}, so the pixels that it flags are not "
        t"excluded. Download it into the same directory."
    )


def _read_layer(layer: QualityLayer, grid: Grid) -> dict[QualityFlag, Array]:
    with layer.file.open_raster() as dataset:
        if dataset.shape != (grid.height, grid.width) or dataset.count < max(layer.band_numbers):
            raise build_size_error(layer.file.label)
        block_rows = dataset.block_shapes[0][0]
        block_values = block_rows * grid.width * len(layer.band_numbers)
        row_count = block_rows * max(1, _STRIP_VALUES // block_values)
        strips = defaultdict(list)
        for window in grid.split_into_windows(row_count, grid.width):
            values = dataset.read(layer.band_numbers, window=window)
            for flag, mask in layer.find_flags(values).items():
                strips[flag].append(np.packbits(mask.any(axis=0), axis=1))
    return {flag: np.concatenate(parts) for flag, parts in strips.items()}
