"""Repair tables of spectra: missing-value codes, rows on another scale, and short gaps."""

from typing import TYPE_CHECKING

import numpy as np

from hsgeo.errors import CalibrationError
from hsgeo.io.table.columns import find_id_column
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.missing_codes import find_missing_codes, format_codes
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array, Mask

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

# Division by a weak reference makes spikes of any size in the water-vapor bands.
_SPIKE_FRACTION = 0.02
_MAX_FRACTION = 1.2
_MIN_SCALED_VALUE = 2
_MAX_PERCENT = 120
_MAX_PEAK_RATIO = 20
_MAX_LISTED_ROWS = 10
_MIN_CONTIGUOUS_BANDS = 20
_MAX_GAP_BANDS = 2
_MAX_GAP_NM = 10
_MAX_FILLED_FRACTION = 0.1


def mask_missing_codes(spectra: Array, table: pd.DataFrame, name: str) -> None:
    """Replace missing-value codes and infinities in `spectra`, the values of `table`, by NaN."""
    spectra[np.isinf(spectra)] = np.nan
    if codes := find_missing_codes(spectra, _SPIKE_FRACTION):
        code_mask = np.isin(spectra, codes)
        spectra[code_mask] = np.nan
        count, code_list = int(code_mask.sum()), format_codes(codes)
        log.warning(t"{name}: {count:,} values of {code_list} in the spectra are read as missing.")
        record_decisions(table, spectrum_missing_codes=codes)


def unify_row_scales(spectra: Array, table: pd.DataFrame, name: str) -> None:
    """Convert the rows of `spectra` that are on another scale to the scale of most rows.

    Fractions, percent and reflectance x 10000 differ by far more than the brightness of samples.
    """
    levels, peaks = _compute_row_quantiles(spectra, (0.75, 0.95))
    fraction_mask = (levels > 0) & (levels <= _MAX_FRACTION)
    scaled_mask = levels > _MIN_SCALED_VALUE
    if not scaled_mask.any():
        return
    if fraction_mask.sum() >= scaled_mask.sum():
        minority_mask = scaled_mask
        factors = np.where(levels > _MAX_PERCENT, 1e-4, 1e-2)
        # Such rows cannot be fractions, so they are converted or refused.
        typical = levels[fraction_mask]
        converted = levels * factors
        invalid_mask = scaled_mask & ((converted < typical.min() / 3) | (converted > _MAX_FRACTION))
        if invalid_mask.any():
            row_list = ", ".join(_list_row_names(table, invalid_mask)[:_MAX_LISTED_ROWS])
            raise CalibrationError(
                t"{name} has reflectance from 0 to 1 in most spectra, but not in {row_list}. "
                t"Correct or remove them. If all are on one scale, set `scale`."
            )
    else:
        typical = np.median(levels[scaled_mask])
        factors = np.full(len(levels), 1e4 if typical > _MAX_PERCENT else 1e2)
        # Water in percent is below 1 at most wavelengths, but not at its peak.
        minority_mask = fraction_mask & (peaks <= 1) & (levels * factors < 4 * typical)
    if not minority_mask.any():
        return
    spectra[minority_mask] *= factors[minority_mask, None]
    row_names = _list_row_names(table, minority_mask)
    count, row_list = len(row_names), ", ".join(row_names[:_MAX_LISTED_ROWS])
    log.warning(
        t"{name}: {count:,} spectra are on another scale than the rest, such as percent among "
        t"fractions, and are converted: {row_list}."
    )
    record_decisions(table, rescaled_spectra=row_names)


def mask_impossible_values(spectra: Array, table: pd.DataFrame, name: str) -> None:
    """Replace by NaN the values that exceed those of their spectrum and their table many times."""
    peaks = np.nan_to_num(_compute_row_quantiles(spectra, (0.95,))[0])
    peaks = np.maximum(peaks, max(np.median(peaks), _MAX_FRACTION))[:, None]
    impossible_mask = np.abs(spectra) > _MAX_PEAK_RATIO * peaks
    # Noise may be as negative as this, but an integer is an unconventional missing-value code.
    negative_mask = spectra < -peaks
    impossible_mask[negative_mask] |= spectra[negative_mask] % 1 == 0
    if count := int(impossible_mask.sum()):
        example = spectra[impossible_mask][0]
        log.warning(
            t"{name}: {count:,} values such as {example:g} cannot be reflectance, and are read as "
            t"missing."
        )
        spectra[impossible_mask] = np.nan
        record_decisions(table, impossible_values=count)


def fill_short_gaps(spectra: Array, axis: Array, table: pd.DataFrame, name: str) -> None:
    """Clear the bands that most `spectra` lack, and interpolate short gaps in the others."""
    gap_mask = np.isnan(spectra)
    measured_mask = ~gap_mask.all(axis=1)
    if not gap_mask[measured_mask].any():
        return
    is_empty_band = gap_mask[measured_mask].mean(axis=0) > 0.5
    spectra[:, is_empty_band] = np.nan
    band_indices = np.flatnonzero(~is_empty_band)
    band_indices = band_indices[np.argsort(axis[band_indices], kind="stable")]
    if len(band_indices) < _MIN_CONTIGUOUS_BANDS:
        return
    axis = axis[band_indices]
    filled_counts = []
    for row in np.flatnonzero(gap_mask[:, band_indices].any(axis=1) & measured_mask):
        values = spectra[row, band_indices]
        valid_mask = ~np.isnan(values)
        fill_mask = _find_short_gaps(~valid_mask, axis)
        if 0 < fill_mask.sum() <= _MAX_FILLED_FRACTION * len(axis):
            filled = np.interp(axis[fill_mask], axis[valid_mask], values[valid_mask])
            spectra[row, band_indices[fill_mask]] = filled
            filled_counts.append(int(fill_mask.sum()))
    if filled_counts:
        value_count, spectrum_count = sum(filled_counts), len(filled_counts)
        log.warning(
            t"{name}: {value_count:,} missing values in {spectrum_count:,} spectra are "
            t"interpolated from the adjacent bands."
        )
        record_decisions(table, interpolated_values=value_count)


def _find_short_gaps(gap_mask: Mask, axis: Array) -> Mask:
    edges = np.flatnonzero(np.diff(gap_mask, prepend=False, append=False))
    short_mask = np.zeros_like(gap_mask)
    for start, stop in edges.reshape(-1, 2):
        is_narrow = axis[-1] > 350 and axis[stop - 1] - axis[start] < _MAX_GAP_NM
        short_mask[start:stop] = stop - start <= _MAX_GAP_BANDS or is_narrow
    return short_mask


def _compute_row_quantiles(spectra: Array, fractions: tuple[float, ...]) -> Array:
    """Return ``(fraction, row)``, ignoring NaN. `np.nanquantile` loops over rows in Python."""
    last_indices = np.maximum(np.sum(~np.isnan(spectra), axis=1) - 1, 0)
    indices = np.round(np.outer(last_indices, fractions)).astype(int)
    return np.take_along_axis(np.sort(spectra, axis=1), indices, axis=1).T


def _list_row_names(table: pd.DataFrame, row_mask: Mask) -> list[str]:
    """Return the IDs of the rows in `row_mask`, or else their line numbers."""
    id_column = find_id_column(table)
    return [str(value) for value in (table[id_column] if id_column else table.index)[row_mask]]
