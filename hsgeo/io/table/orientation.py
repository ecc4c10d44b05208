"""Transpose tables that have one spectrum in each column."""

from typing import TYPE_CHECKING

import numpy as np

from hsgeo.core.bands import MAX_BANDS
from hsgeo.errors import BandError
from hsgeo.io.numbers import MIN_WAVELENGTH_NM, estimate_number
from hsgeo.io.table import columns
from hsgeo.io.table.axis import (
    find_axis_unit,
    is_evenly_spaced,
    is_spectral_axis,
    parse_band_headings,
)
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.spectra import AXIS_UNIT_ATTRIBUTE, find_band_columns
from hsgeo.io.table.summary_rows import drop_summary_rows
from hsgeo.io.table.text import normalize_text, strip_instrument_suffixes
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

_MAX_METADATA_ROWS = 100
_MIN_UNNAMED_AXIS_BANDS = 21
_BAND_PROPERTY_HEADINGS = ("fwhm", "band", "bands", "channel", "bbl", "波段", "波段号")


def orient_spectra(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return `table` with one spectrum per row, transposing it if necessary."""
    axis_index = _find_axis_column(table)
    if axis_index is None:
        return table
    headings = _get_texts(table, axis_index)
    axis = parse_band_headings(headings)
    if len(set(axis.values())) <= len(axis) / 2:
        raise BandError(
            t"{name} repeats its wavelengths down one column. Give each spectrum its own row or "
            t"column."
        )
    names = _find_spectrum_columns(table, axis_index, axis, name)
    transposed = table.iloc[:, list(names)].T.set_axis(headings, axis=1).reset_index(drop=True)
    transposed.insert(0, "id", list(names.values()), True)
    transposed.attrs = table.attrs | {
        AXIS_UNIT_ATTRIBUTE: find_axis_unit(str(table.columns[axis_index]))
    }
    record_decisions(transposed, spectra_in="columns")
    return drop_summary_rows(transposed, name)


def _get_texts(table: pd.DataFrame, index: int) -> list[str]:
    return [normalize_text(str(cell)) for cell in table.iloc[:, index]]


def _find_axis_column(table: pd.DataFrame) -> int | None:
    """Return the index of the column of wavelengths, if spectra are in columns."""
    if len(table) > MAX_BANDS + _MAX_METADATA_ROWS:
        return None
    headings = [str(heading) for heading in table.columns]
    band_columns = find_band_columns(table)
    if 0 in band_columns:
        return None
    # Consecutive numbers from 0 or 1 may be those of samples.
    has_band_columns = bool(band_columns) and not columns.is_row_counter(band_columns.values())
    for index, heading in enumerate(headings[:1] if has_band_columns else headings):
        if columns.is_axis_heading(heading) and parse_band_headings(_get_texts(table, index)):
            return index
    if has_band_columns or any(map(columns.is_coordinate_heading, headings[1:])):
        return None
    axis = parse_band_headings(_get_texts(table, 0))
    values = np.array([*axis.values()])
    if len(axis) < _MIN_UNNAMED_AXIS_BANDS or len(headings) < 2 or not is_spectral_axis(values):
        return None
    is_nm = values.min() > MIN_WAVELENGTH_NM
    # Sample numbers and sorted contents are ordered too, but no spectra stand beside them.
    is_plausible = is_nm or is_evenly_spaced(values)
    return 0 if is_plausible and _is_smooth(table.iloc[list(axis), 1:21]) else None


def _is_smooth(cells: pd.DataFrame) -> bool:
    """Return whether adjacent rows of `cells` are much more similar than distant rows."""
    values = np.ma.masked_invalid(_estimate_numbers(cells))
    adjacent = np.ma.median(np.abs(values[1:] - values[:-1]), axis=0)
    lag = len(values) // 3
    distant = np.ma.median(np.abs(values[lag:] - values[:-lag]), axis=0)
    return bool(np.mean((adjacent <= 0.6 * distant).filled(False)) > 0.5)


def _estimate_numbers(cells: pd.DataFrame) -> Array:
    return np.vectorize(lambda cell: estimate_number(str(cell)), [float])(cells.to_numpy())


def _find_spectrum_columns(
    table: pd.DataFrame, axis_index: int, axis: dict[int, float], name: str
) -> dict[int, str]:
    """Return the name of each spectrum by column index, skipping repetitions of the `axis`."""
    headings = [str(heading) for heading in table.columns]
    cells = table.to_numpy()[list(axis)]
    axis_indices = {axis_index}
    for index in range(axis_index + 1, len(headings)):
        if np.array_equal(cells[:, index], cells[:, axis_index]):
            axis_indices.add(index)
        elif _is_other_axis(cells[:, index], headings[index], axis):
            first_number, number = axis_index + 1, index + 1
            raise BandError(
                t"{name} has different wavelengths in columns {first_number} and {number}. Put "
                t"the spectra of each instrument in a separate file."
            )
    names = {}
    for index, heading in enumerate(headings):
        is_counter = columns.is_row_counter(cells[:, index])
        is_band_property = is_counter or columns.strip_unit(heading) in _BAND_PROPERTY_HEADINGS
        if index in axis_indices or is_band_property or not (heading or any(cells[:, index])):
            continue
        # A name may stand above the wavelengths of its pair of columns.
        is_named_pair = index - 1 in axis_indices and len(axis_indices) > 1
        if is_named_pair and not heading and not columns.is_axis_heading(headings[index - 1]):
            heading = headings[index - 1]
        names[index] = strip_instrument_suffixes(heading)
    return names


def _is_other_axis(cells: Array, heading: str, axis: dict[int, float]) -> bool:
    """Return whether `cells` are wavelengths close to those of `axis`, or are headed as such."""
    ends = np.array([estimate_number(str(cell)) for cell in cells[[0, len(cells) // 2]]])
    axis_ends = np.array([*axis.values()])[[0, len(cells) // 2]]
    if not columns.is_axis_heading(heading) and not np.allclose(ends, axis_ends, rtol=0.05):
        return False
    values = np.array([*parse_band_headings([str(cell) for cell in cells]).values()])
    return is_spectral_axis(values) and (
        columns.is_axis_heading(heading) or is_evenly_spaced(values)
    )
