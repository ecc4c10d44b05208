"""Replace the values of defective detector elements while an image is read.

Each is predicted from the nearest good bands of its pixel and of the nearest good columns, by a
linear regression that is fitted to the good columns.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from hsgeo.io.raster.calibration import Calibration
from hsgeo.io.raster.column_defects import find_defects, find_nearest_indices
from hsgeo.io.raster.window_reader import WindowReader
from hsgeo.messages import Message, get_logger
from hsgeo.runtime.array_types import Array, Indices, Mask

log = get_logger(__name__)

# With fewer bands, adjacent bands are too dissimilar to distinguish a stripe from a road.
_MIN_BAND_COUNT = 20
_MIN_SCREENING_ROW_COUNT = 6
_MIN_ROW_COUNT = 12
_ROW_COUNT = 64
_MAX_SAMPLE_VALUES = 24_000_000
_MAX_FIT_PIXELS = 4000
_MIN_FIT_PIXELS = 100
_MIN_ERROR_RATIO = 2


@dataclass(frozen=True)
class ColumnSource:
    """An image of `shape` in sensor geometry, stored in blocks of `block_height` rows."""

    name: str
    reader: WindowReader
    shape: tuple[int, int]
    block_height: int


class _Regression(NamedTuple):
    weights: Array
    spectral_weights: Array
    rms_error: float


@dataclass(frozen=True, eq=False)
class RepairingReader:
    """Reads `source`, replacing the element at each of `bands` and `columns`.

    `term_bands` and `term_columns` locate the predictors, as ``(element, term)``. The first two
    are in the element's own column. `weights` has one more column, for the intercept.
    `spectral_weights` use only those two, for pixels whose neighbors have no data.
    """

    source: WindowReader
    calibration: Calibration
    bands: Indices
    columns: Indices
    term_bands: Indices
    term_columns: Indices
    weights: Array
    spectral_weights: Array

    @property
    def summary(self) -> Message:
        """The extent of the repair."""
        element_count = len(self.bands)
        column_count, band_count = len(set(self.columns)), len(set(self.bands))
        return Message.from_text(
            t"dead or striped detector elements: {element_count:,} (columns: {column_count:,}, "
            t"bands: {band_count:,})"
        )

    def __call__(self, window: Window, bands: Indices) -> tuple[Array, Indices]:
        left, right = window.col_off, window.col_off + window.width
        is_inside = (self.columns >= left) & (self.columns < right)
        elements = np.flatnonzero(is_inside & np.isin(self.bands, bands))
        if not len(elements):
            return self.source(window, bands)
        term_bands, term_columns = self.term_bands[elements], self.term_columns[elements]
        start, stop = min(left, int(term_columns.min())), max(right, int(term_columns.max()) + 1)
        read_bands = np.union1d(bands, term_bands)
        padded_window = Window(start, window.row_off, stop - start, window.height)
        stored, rows = self.source(padded_window, read_bands)
        padded = stored.reshape(len(stored), window.height, -1)
        # Always a copy, since `stored` may be a view of the user's array.
        image = padded[:, :, left - start : right - start].copy(order="K")

        terms = padded[rows[np.searchsorted(read_bands, term_bands)], :, term_columns - start]
        target_rows = rows[np.searchsorted(read_bands, self.bands[elements])]
        target = target_rows, slice(None), self.columns[elements] - left
        image[target] = self._predict_values(elements, terms, image[target])
        return image.reshape(len(image), -1), rows[np.searchsorted(read_bands, bands)]

    def _predict_values(self, elements: Indices, terms: Array, original: Array) -> Array:
        """Predict ``(element, row)`` from `terms`, as ``(element, term, row)``."""
        missing_mask = self.calibration.compute_missing_mask(terms)
        has_no_data = [
            missing_mask[:, pixel].any(axis=1)
            | self.calibration.compute_fill_mask(terms[:, pixel], axis=1)
            for pixel in (slice(0, 2), slice(2, 5), slice(5, 8))
        ]
        values = np.where(missing_mask, 0, terms).astype(np.float64)
        full, spectral = (
            np.einsum("et,etr->er", weights[:, :-1], values[:, : weights.shape[1] - 1])
            + weights[:, -1:]
            for weights in (self.weights[elements], self.spectral_weights[elements])
        )
        predicted = np.where(has_no_data[1] | has_no_data[2], spectral, full)
        if terms.dtype.kind in "iu":
            predicted = predicted.round().clip(np.iinfo(terms.dtype).min, np.iinfo(terms.dtype).max)
        return np.where(has_no_data[0], original, predicted.astype(terms.dtype))


def repair_columns(
    source: ColumnSource, calibration: Calibration, usable_mask: Mask, screened: Iterable[Array]
) -> RepairingReader | None:
    """Return a reader of `source` with its defective columns repaired, or None if it has none.

    `screened` has stored ``(row, band, column)`` arrays that were read already. More of the image
    is read only if they show a defect, so a clean image costs no read.
    """
    usable = np.flatnonzero(usable_mask)
    if len(usable) < _MIN_BAND_COUNT or source.shape[0] < _MIN_ROW_COUNT:
        return None
    if not any(
        find_defects(_mask_lines(lines, usable, calibration), _MIN_SCREENING_ROW_COUNT).any()
        for lines in screened
    ):
        return None
    lines = _mask_lines(_read_lines(source, usable), np.arange(len(usable)), calibration)
    defect_mask = find_defects(lines, _MIN_ROW_COUNT)
    reader = _fit_repair(source.reader, calibration, lines, defect_mask)
    if reader is None:
        return None
    reader = replace(reader, bands=usable[reader.bands], term_bands=usable[reader.term_bands])
    log.info(t"{source.name}: repaired {reader.summary}.")
    return reader


def _read_lines(source: ColumnSource, bands: Indices) -> Array:
    """Read evenly spaced groups of rows, as ``(row, band, column)``."""
    height, width = source.shape
    row_count = int(np.clip(_MAX_SAMPLE_VALUES // (len(bands) * width), 24, _ROW_COUNT))
    # A block is decompressed whole, so tall blocks are sampled in few groups.
    group_height = 2 if source.block_height <= 32 else row_count // 4
    tops = np.arange(0, height, group_height)
    positions = (np.arange(row_count // group_height) + 0.5) / (row_count // group_height)
    parts = []
    for top in tops[np.unique((positions * len(tops)).astype(int))].tolist():
        window = Window(0, top, width, min(group_height, height - top))
        stored, rows = source.reader(window, bands)
        parts.append(stored[rows].reshape(len(bands), -1, width).swapaxes(0, 1))
    return np.concatenate(parts)


def _mask_lines(lines: Array, bands: Indices, calibration: Calibration) -> Array:
    """Return `bands` of stored `lines` as floats, with NaN for missing values and fill pixels."""
    masked = np.empty((len(lines), len(bands), lines.shape[2]), np.float32)
    for line, masked_line in zip(lines, masked, strict=True):
        values = line[bands]
        missing_mask = calibration.compute_missing_mask(values)
        # Fill pixels have no data in any band, so one band preselects them.
        columns = np.flatnonzero(calibration.compute_fill_mask(values[-1:], axis=0))
        missing_mask[:, columns] |= calibration.compute_fill_mask(values[:, columns], axis=0)
        with np.errstate(over="ignore"):  # the fill of a float64 file may exceed float32
            masked_line[:] = values
        masked_line[missing_mask] = np.nan
    return masked


def _fit_repair(
    source: WindowReader, calibration: Calibration, lines: Array, defect_mask: Mask
) -> RepairingReader | None:
    """Fit a regression for each element of `defect_mask`, where it is more accurate."""
    measured = lines[:, defect_mask].T
    lines = np.where(defect_mask, np.nan, lines)
    row_count, _, width = lines.shape
    sample_columns = np.arange(0, width, 1 + row_count * width // _MAX_FIT_PIXELS)

    def list_terms(band: int, below: int, above: int, left: int, right: int) -> Indices:
        neighbor_terms = [(b, lag) for lag in (left, right) for b in (below, band, above)]
        return np.array([(below, 0), (above, 0), *neighbor_terms]).T

    @cache
    def fit_weights(band: int, *neighbors: int) -> _Regression | None:
        term_bands, lags = list_terms(band, *neighbors)
        columns = sample_columns[
            (sample_columns + lags.min() >= 0) & (sample_columns + lags.max() < width)
        ]
        terms = lines[:, term_bands, columns[:, None] + lags].reshape(-1, len(lags))
        table = np.c_[terms, np.ones(len(terms)), lines[:, band, columns].ravel()]
        table = table[np.isfinite(table).all(axis=1)]
        if len(table) < _MIN_FIT_PIXELS:
            return None
        full = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        spectral = np.linalg.lstsq(table[:, [0, 1, -2]], table[:, -1])[0]
        return _Regression(full, spectral, float(np.std(table[:, :-1] @ full - table[:, -1])))

    below_indices, above_indices = find_nearest_indices(~defect_mask, axis=0)
    elements = []
    for (band, column), values in zip(np.argwhere(defect_mask).tolist(), measured, strict=True):
        below, above = int(below_indices[band, column]), int(above_indices[band, column])
        good_columns = np.flatnonzero(~defect_mask[[below, band, above]].any(axis=0))
        if not len(good_columns):
            continue
        position = np.searchsorted(good_columns, column)
        left, right = (good_columns.take([position - 1, position], mode="clip") - column).tolist()
        if (fit := fit_weights(band, below, above, left, right)) is None:
            continue
        term_bands, lags = list_terms(band, below, above, left, right)
        errors = lines[:, term_bands, column + lags] @ fit.weights[:-1] + fit.weights[-1] - values
        errors = errors[np.isfinite(errors)]
        # A band of pure noise, as in a water vapor absorption, has chance patterns.
        if not len(errors) or abs(np.median(errors)) > _MIN_ERROR_RATIO * fit.rms_error:
            elements.append(
                (band, column, term_bands, column + lags, fit.weights, fit.spectral_weights)
            )
    if not elements:
        return None
    return RepairingReader(source, calibration, *map(np.array, zip(*elements, strict=True)))
