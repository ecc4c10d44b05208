"""Convert stored values to reflectance from 0 to 1."""

from dataclasses import dataclass, replace

import numpy as np

from hsgeo.io.raster.transposition import SQUARE_SIZE, transpose_into
from hsgeo.runtime.array_types import Array, Indices, Mask, PixelBatch
from hsgeo.runtime.jit import compile_inline, compile_kernel

# The bright pixels of a scene of reflectance are below this.
MAX_BRIGHTNESS = 2.0

BYTE_LIMIT = 256

_COMMON_FILL_VALUE = -9999
# Fill values such as -3.4e38 are often declared with too few digits to match exactly.
_MAX_VALID_MAGNITUDE = 1e30
# A dark surface may be clipped to zero, but not between bands that are brighter than this.
_MAX_CLIPPED_NEIGHBOR = 0.1
# Pixel-interleaved values are transposed in runs that fit the L2 cache, if enough are needed.
_RUN_PIXELS = 288
_MIN_TRANSPOSED_FRACTION = 0.1

# The stored row, scale and offset of each band, and the special and ordinary stored values.
type _Parameters = tuple[Array, Array, Array, Array, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Reflectance is ``stored * scale + offset``, band by band, wherever it is not `nodata`.

    Attributes
    ----------
    zero_is_fill
        Whether a pixel that is zero in every band has no data.
    fill_value
        Another stored value that marks a pixel without data, if every band has it.
    min_stored_value, max_stored_value
        The exclusive limits of valid stored values.
    """

    scale: Array
    offset: Array
    nodata: float | None
    zero_is_fill: bool = True
    fill_value: float | None = None
    min_stored_value: float = -_MAX_VALID_MAGNITUDE
    max_stored_value: float = _MAX_VALID_MAGNITUDE

    @property
    def has_dark_nodata(self) -> bool:
        """Whether `nodata` is also a value of dark surfaces, so that it is treated like fill."""
        return self.nodata == 0

    def exclude_dtype_limits(self, dtype: str) -> Calibration:
        """Return a copy without the values that are fill or saturation whatever the scale."""
        min_value = self.min_stored_value
        if self.offset.max() <= 0:  # a positive offset can make negative values valid
            min_value = max(min_value, _COMMON_FILL_VALUE)
        max_value = self.max_stored_value
        if np.dtype(dtype).kind in "iu":
            # In 8 bits, the maximum is an ordinary bright value.
            max_value = min(max_value, max(np.iinfo(dtype).max, BYTE_LIMIT))
        return replace(self, min_stored_value=min_value, max_stored_value=max_value)

    def compute_missing_mask(self, stored: Array) -> Mask:
        """Return the mask of the values that are missing, whatever their other bands contain."""
        missing_mask = ~((stored > self.min_stored_value) & (stored < self.max_stored_value))
        if self.nodata is not None and not self.has_dark_nodata:
            missing_mask |= stored == self.nodata
        return missing_mask

    def compute_fill_mask(self, stored: Array, axis: int) -> Mask:
        """Return the mask of the pixels that have no data in any band along `axis`."""
        fill_mask = self.compute_missing_mask(stored)
        if self.zero_is_fill or self.has_dark_nodata:
            fill_mask |= stored == 0
        if self.fill_value is not None:
            fill_mask |= stored == self.fill_value
        return np.asarray(fill_mask.all(axis=axis))


class Converter:
    """Converts `bands` of stored blocks to reflectance. `rows` are their indices in a block."""

    def __init__(self, calibration: Calibration, bands: Indices, rows: Indices) -> None:
        self._rows = rows.astype(np.uint32)
        self._scale = calibration.scale[bands].astype(np.float32)
        self._offset = calibration.offset[bands].astype(np.float32)
        self._zero_is_fill = calibration.zero_is_fill or calibration.has_dark_nodata
        self._has_fill = self._zero_is_fill or calibration.fill_value is not None
        # NaN equals no value, and so disables a comparison.
        special_values = (
            None if calibration.has_dark_nodata else calibration.nodata,
            0 if self._zero_is_fill else None,
            calibration.fill_value,
            calibration.min_stored_value,
            calibration.max_stored_value,
        )
        self._special_values = np.clip(
            np.array(special_values, float), -_MAX_VALID_MAGNITUDE, _MAX_VALID_MAGNITUDE
        ).astype(np.float32)
        # No special value lies in this open range, which contains nearly all stored values.
        *equal_values, min_value, max_value = self._special_values
        self._ordinary_range = (
            max([min_value, *(value for value in equal_values if value <= 0)]),
            min([max_value, *(value for value in equal_values if value > 0)]),
        )

    def __call__(self, stored: Array, start: int, stop: int) -> tuple[PixelBatch, Mask]:
        """Convert pixels `start` to `stop` of `stored`; return the batch and its valid mask."""
        batch = np.empty((len(self._rows), stop - start), np.float32)
        missing_count, blank_count = counts = np.zeros((2, stop - start), np.int32)
        parameters = (
            self._rows,
            self._scale,
            self._offset,
            self._special_values,
            self._ordinary_range,
        )
        if (
            stored.T.flags.c_contiguous
            and min(len(stored), stop - start) >= SQUARE_SIZE
            and len(batch) >= _MIN_TRANSPOSED_FRACTION * len(stored)
        ):
            run = np.empty((len(stored), _RUN_PIXELS), stored.dtype)
            _calibrate_interleaved(stored.T[start:stop], run, parameters, batch, counts)
        else:
            _calibrate_bands(stored, start, parameters, batch, counts)
        if self._has_fill and blank_count.any():
            _mask_fill(
                batch, self._offset, self._zero_is_fill, missing_count, len(batch) - blank_count
            )
        return batch, missing_count == 0


@compile_kernel
def _calibrate_bands(
    stored: Array, start: int, parameters: _Parameters, batch: PixelBatch, counts: Array
) -> None:
    pixel_count = batch.shape[1]
    step = max(pixel_count, 1) if stored.flags.c_contiguous else _RUN_PIXELS
    for target in range(0, pixel_count, step):
        length = min(step, pixel_count - target)
        _calibrate_pixels(stored, start + target, length, parameters, batch, counts, target)


@compile_kernel
def _calibrate_interleaved(
    pixels: Array, run: Array, parameters: _Parameters, batch: PixelBatch, counts: Array
) -> None:
    for target in range(0, len(pixels), _RUN_PIXELS):
        start = min(target, len(pixels) - SQUARE_SIZE)
        stop = min(target + _RUN_PIXELS, len(pixels))
        transpose_into(pixels[start:stop], run)
        _calibrate_pixels(run, target - start, stop - target, parameters, batch, counts, target)


@compile_inline
def _calibrate_pixels(
    stored: Array,
    start: int,
    length: int,
    parameters: _Parameters,
    batch: PixelBatch,
    counts: Array,
    target: int,
) -> None:
    """Convert `length` pixels from `start` to `target`.

    Add to their `counts` of bands that are missing, and of bands that are missing, zero or fill.
    """
    rows, scale, offset, special_values, (low, high) = parameters
    nan = np.float32(np.nan)
    nodata, zero, fill, min_value, max_value = special_values
    for band in range(len(rows)):
        row, gain, bias = rows[band], scale[band], offset[band]
        for run_start in range(0, length, _RUN_PIXELS):
            # An unsigned index needs no wraparound check.
            source, first = np.uint64(start + run_start), np.uint64(target + run_start)
            run_length = np.uint64(min(_RUN_PIXELS, length - run_start))
            ordinary_count = np.int32(0)
            for index in range(run_length):
                value = np.float32(stored[row, source + index])
                ordinary_count = np.int32(ordinary_count + ((value > low) & (value < high)))
                batch[band, first + index] = value * gain + bias
            if ordinary_count == run_length:
                continue
            for index in range(run_length):
                value, pixel = np.float32(stored[row, source + index]), first + index
                is_missing = (value == nodata) | (not ((value > min_value) & (value < max_value)))
                counts[0, pixel] += is_missing
                counts[1, pixel] += is_missing | (value == zero) | (value == fill)
                batch[band, pixel] = nan if is_missing else value * gain + bias


@compile_kernel
def _mask_fill(
    batch: PixelBatch, offset: Array, zero_is_fill: bool, missing_count: Array, data_count: Array
) -> None:
    """Set fill pixels to NaN, and also runs of stored zeros whose adjacent bands are bright."""
    band_count = len(batch)
    nan = np.float32(np.nan)
    if 0 in data_count:
        for band in range(band_count):
            for pixel in range(batch.shape[1]):
                batch[band, pixel] = batch[band, pixel] if data_count[pixel] else nan
    for pixel in range(batch.shape[1]):
        if data_count[pixel] == 0:
            missing_count[pixel] = band_count
        if not zero_is_fill or data_count[pixel] + missing_count[pixel] == band_count:
            continue
        start = 0
        for stop in range(band_count + 1):
            if stop < band_count and batch[stop, pixel] == offset[stop]:
                continue
            if (
                stop > start
                and (start == 0 or batch[start - 1, pixel] > _MAX_CLIPPED_NEIGHBOR)
                and (stop == band_count or batch[stop, pixel] > _MAX_CLIPPED_NEIGHBOR)
            ):
                for band in range(start, stop):
                    batch[band, pixel] = nan
                missing_count[pixel] += stop - start
            start = stop + 1
