"""Read tables of spectra as reflectance, with their bands."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.core.bands import MAX_BANDS, Bands
from hsgeo.errors import BandError, OptionError
from hsgeo.io.raster.band_metadata import build_bands_nm, resolve_user_bands
from hsgeo.io.raster.scaling import (
    has_sentinel2_wavelengths,
    infer_landsat_offset,
    infer_scale,
    refuse_possible_shift,
)
from hsgeo.io.table import repair
from hsgeo.io.table.axis import (
    MIN_BAND_COUNT,
    find_axis_unit,
    is_spectral_axis,
    parse_band_headings,
    resembles_wavenumbers,
)
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.numbers import parse_numbers
from hsgeo.io.table.text import normalize_text
from hsgeo.messages import get_logger
from hsgeo.options.samples import TableOptions
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

# Keys in `DataFrame.attrs`: the wavelengths at the detector boundaries, and the declared unit of
# the numbers in the headings.
JOINS_ATTRIBUTE = "joins_nm"
AXIS_UNIT_ATTRIBUTE = "axis_unit"

_NM_PER_CM = 1e7
_SPLICE_BANDS = 10


def format_band_headings(bands: Bands) -> list[str]:
    """Return headings from which `parse_table_spectra` recovers `bands`."""
    if bands.wavelength_nm is None:
        return [f"band_{number}" for number in bands.number]
    unit = "nm" if resembles_wavenumbers(bands.wavelength_nm) else ""
    return [f"{center:.4f}".rstrip("0").rstrip(".") + unit for center in bands.wavelength_nm]


def find_band_columns(table: pd.DataFrame, min_count: int = MIN_BAND_COUNT) -> dict[int, float]:
    """Return the wavelength, or else band number, in each heading, by column index."""
    return parse_band_headings([normalize_text(str(name)) for name in table.columns], min_count)


def parse_table_spectra(
    table: pd.DataFrame, name: str, options: TableOptions, excluded_columns: Collection[str] = ()
) -> tuple[Array, Bands]:
    """Return reflectance as ``(sample, band)``, with NaN for empty cells, and the bands.

    The `excluded_columns` are never bands, regardless of their names.
    """
    columns = {
        i: nm
        for i, nm in find_band_columns(table).items()
        if table.columns[i] not in excluded_columns
    }
    if not 0 < len(columns) <= MAX_BANDS:
        band_count = len(columns)
        raise BandError(
            t"{name} has {band_count} columns named by wavelength, such as 450 or 450nm, but a "
            t"table of spectra has 3 to {MAX_BANDS}. To extract spectra from an image, set "
            t"`scene`."
        )
    _require_one_quantity(table, columns, name)
    first_heading, last_heading = table.columns[min(columns)], table.columns[max(columns)]
    record_decisions(table, band_columns=[first_heading, last_heading])
    headings = [str(table.columns[index]) for index in columns]
    bands = resolve_user_bands(options, len(columns), name, headings)
    bands = bands or _build_bands(table, columns, name)
    spectra = parse_stored_spectra(table, list(columns), name, options).astype(np.float32)
    repair.fill_short_gaps(spectra, bands.axis, table, name)
    bands = bands.mark_unusable(np.all(np.isnan(spectra) | (spectra == 0), axis=0))
    if options.values == "absorbance":
        with np.errstate(over="ignore"):
            spectra = 10**-spectra
    else:
        if options.offset is None and has_sentinel2_wavelengths(bands):
            refuse_possible_shift(spectra, name)
        scale = options.scale or (
            infer_scale(spectra, bands, name, is_scene=False) if bands.usable.any() else 1
        )
        scale = min(scale, 1 / scale)
        offset = infer_landsat_offset(scale, spectra) if options.offset is None else options.offset
        spectra *= np.float32(scale)
        offset *= scale if abs(offset) >= 1 else 1  # a large offset is in stored units
        spectra += np.float32(offset)
        record_decisions(table, scale=scale, offset=offset)
    spectra[~np.isfinite(spectra)] = np.nan
    if options.splice:
        joins = table.attrs.get(JOINS_ATTRIBUTE) if options.splice == "auto" else options.splice
        spectra = _correct_splices(spectra, bands.axis, joins, name)
    return spectra, bands


def parse_stored_spectra(
    table: pd.DataFrame, band_indices: list[int], name: str, options: TableOptions
) -> Array:
    """Return the columns at `band_indices` on one scale, with NaN for missing values."""
    spectra = parse_numbers(table.iloc[:, band_indices], name)
    repair.mask_missing_codes(spectra, table, name)
    if band_indices and options.values != "absorbance":
        if options.scale is None:
            repair.unify_row_scales(spectra, table, name)
        repair.mask_impossible_values(spectra, table, name)
    return spectra


def _require_one_quantity(table: pd.DataFrame, columns: dict[int, float], name: str) -> None:
    """Refuse a second set of columns at the same wavelengths, such as counts and reflectance."""
    headings = [
        "" if index in columns else normalize_text(str(heading))
        for index, heading in enumerate(table.columns)
    ]
    other_columns = parse_band_headings(headings)
    values = np.array([*columns.values()])
    if is_spectral_axis(values) and set(values) == set(other_columns.values()):
        heading, other_heading = table.columns[min(columns)], table.columns[min(other_columns)]
        raise BandError(
            t'{name} has two columns for each wavelength, such as "{heading}" and '
            t'"{other_heading}". Keep only those of reflectance.'
        )


def _build_bands(table: pd.DataFrame, columns: dict[int, float], name: str) -> Bands:
    """Return the bands whose wavelengths, wavenumbers or band numbers head the `columns`."""
    values = np.array([*columns.values()])
    if values.min() < 100 and not np.any(values % 1):
        return Bands.from_count(len(values))
    unit = table.attrs.get(AXIS_UNIT_ATTRIBUTE) or find_axis_unit(table.columns[min(columns)])
    if unit is None and resembles_wavenumbers(values):
        unit = "cm-1"
        first_value, last_value = values[[0, -1]]
        log.warning(
            t"{name}: the headings {first_value:g} to {last_value:g} are read as wavenumbers in "
            t"cm-1. If they are nanometres, write them as {first_value:g}nm, or set `wavelengths`."
        )
    if unit == "cm-1":
        values = (_NM_PER_CM / values).round(4)
    record_decisions(table, axis_unit="um" if values.max() < 100 else unit or "nm")
    return build_bands_nm(values, None, name)


def _correct_splices(
    spectra: Array, wavelength_nm: Array, joins: Sequence[float] | str | None, name: str
) -> Array:
    """Offset each outer detector so that its linear trend meets that of the second detector."""
    if not joins or isinstance(joins, str):
        raise OptionError(
            t"{name} does not declare its detector boundaries. Set them, as in `splice=1000,1800`."
        )
    edges = np.searchsorted(wavelength_nm, np.sort(joins), "right")
    if (
        np.any(np.diff(wavelength_nm) <= 0)
        or min(b - a for a, b in pairwise([0, *edges, len(wavelength_nm)])) < 2
    ):
        raise OptionError(
            t"`splice` needs increasing wavelengths on both sides of each detector boundary in "
            t"{name}."
        )
    spectra = spectra.copy()
    for join_index, edge in enumerate(edges):
        sides = np.s_[max(edge - _SPLICE_BANDS, 0) : edge], np.s_[edge : edge + _SPLICE_BANDS]
        left, right = (
            spectra[:, side]
            @ np.linalg.pinv(np.vander(wavelength_nm[side] - wavelength_nm[edge], 2))[1]
            for side in sides
        )
        if join_index:
            spectra[:, edge:] += (left - right)[:, None]
        else:
            spectra[:, :edge] += (right - left)[:, None]
    return spectra
