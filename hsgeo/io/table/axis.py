"""Recognize a spectral axis in headings or cells, and its unit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from hsgeo.io.numbers import MIN_WAVELENGTH_NM, parse_wavelengths
from hsgeo.io.table.text import normalize_name
from hsgeo.runtime.array_types import Array

MIN_BAND_COUNT = 3

_NUMBER = r"\d{1,2}[ ',.]\d{3}[.,]\d+|\d{1,2}[ ']\d{3}|\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
# A band number may precede the wavelength, as in "Band 7 (450 nm)".
_HEADING = re.compile(rf"(?:\D*\d{{1,3}}(?=[ _(:]+\D*\d))??(\D*?)({_NUMBER})(\D*|\D*cm\S?-1\D*)")
_STANDARD_PREFIX = re.compile(r"(x|r|wl|nm|band|b)? ?")
_STANDARD_SUFFIX = re.compile(r" ?\(?(nm|um|μm|cm\S?-1)?\)?")
_WAVENUMBER_UNIT = re.compile(r"cm\S?[-−]1|1/cm|wave ?number|波数")
_WAVELENGTH_UNIT = re.compile(r"(?<![a-z])(nm|um|μm)\b|nanomet|micromet|纳米|微米")
_MAX_WAVELENGTH_NM = 30_000
_YEARS = range(1950, 2051)
# Spectrometers of reflected sunlight end near 2500 nm. Infrared ones reach 4000 cm-1 or more.
_MIN_LAST_WAVENUMBER = 3400
_MIN_SPECTRUM_BANDS = 20
_MAX_STEP_NM = 300
_LAST_SENTINEL2_BAND = 12


def parse_band_headings(
    headings: Sequence[str], min_count: int = MIN_BAND_COUNT
) -> dict[int, float]:
    """Return the wavelength, or else band number, in those `headings` that name bands, by index.

    Bands are the most numerous style of heading, since "x1" or a year may occur among them.

    >>> parse_band_headings(["SOM_2020", "nir_950", "nir_1 000", "nir_1,050"])
    {1: 950.0, 2: 1000.0, 3: 1050.0}
    """
    texts_by_style = defaultdict[tuple[str, str], dict[int, str]](dict)
    for index, heading in enumerate(headings):
        if match := _HEADING.fullmatch(heading.casefold()):
            style = normalize_name(match[1]), normalize_name(match[3])
            texts_by_style[style][index] = match[2]
    groups = [
        values
        for style, texts in texts_by_style.items()
        if len(values := _parse_style(style, texts)) >= min_count
    ]
    bands = max(groups, key=len, default={})
    # The detectors of one instrument may have different prefixes, such as vis_ and nir_.
    for group in sorted(groups, key=lambda group: abs(min(group) - min(bands))):
        if _is_continuation(bands, group) or _is_continuation(group, bands):
            bands = dict(sorted((bands | group).items()))
    # One heading may be typed differently, as in 440, 450nm, 460.
    for texts in texts_by_style.values():
        for index in texts.keys() - bands.keys():
            if index - 1 in bands and index + 1 in bands:
                value = parse_wavelengths([texts[index]])[0]
                if (value - bands[index - 1]) * (bands[index + 1] - value) > 0:
                    bands = dict(sorted((bands | {index: float(value)}).items()))
    if bands and max(bands.values()) <= _LAST_SENTINEL2_BAND:
        lettered_bands = {i: 8.0 for i, text in enumerate(headings) if text.upper() == "B8A"}
        bands = dict(sorted((bands | lettered_bands).items()))
    return _remove_attributes(bands) if len(bands) > _MIN_SPECTRUM_BANDS else bands


def is_spectral_axis(values: Array) -> bool:
    """Return whether `values` are ordered wavelengths, apart from the overlaps of detectors."""
    if len(values) < MIN_BAND_COUNT or not _is_wavelength_range(values):
        return False
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    return bool(np.mean(steps > 0) >= 0.95)


def is_evenly_spaced(values: Array) -> bool:
    """Return whether most steps of `values` equal the previous step, within rounding."""
    steps = np.diff(values)
    return len(steps) > 1 and bool(np.median(np.abs(np.diff(steps))) < 0.1 * abs(np.median(steps)))


def find_axis_unit(heading: str) -> str | None:
    """Return "cm-1" or "nm" if `heading` declares wavenumbers or wavelengths."""
    if _WAVENUMBER_UNIT.search(heading.casefold()):
        return "cm-1"
    return "nm" if _WAVELENGTH_UNIT.search(normalize_name(heading)) else None


def resembles_wavenumbers(values: Array) -> bool:
    """Return whether `values` are the axis of an infrared spectrometer, if they have no unit."""
    steps = np.abs(np.diff(values))
    is_uniform = len(steps) > 1 and np.mean(np.abs(steps / np.median(steps) - 1) < 0.15) > 0.9
    return bool(values.max() > _MIN_LAST_WAVENUMBER and is_uniform)


def _parse_style(style: tuple[str, str], texts: dict[int, str]) -> dict[int, float]:
    """Return the numbers in headings of one `style`, or nothing if they cannot be bands."""
    values = parse_wavelengths(list(texts.values()))
    is_standard = _STANDARD_PREFIX.fullmatch(style[0]) and _STANDARD_SUFFIX.fullmatch(style[1])
    is_band_number = re.fullmatch(r"(波段|band) ?|第|sr b", style[0])
    is_yearly = len(values) <= _MIN_SPECTRUM_BANDS and all(value in _YEARS for value in values)
    is_wavelength = len(values) >= MIN_BAND_COUNT and _is_wavelength_range(values) and not is_yearly
    if not np.isfinite(values).all() or not (is_standard or is_band_number or is_wavelength):
        return {}
    return dict(zip(texts, values.tolist(), strict=True))


def _is_wavelength_range(values: Array) -> bool:
    # Ultraviolet instruments begin below MIN_WAVELENGTH_NM, but do not end there.
    is_nm = values.min() >= 180 and MIN_WAVELENGTH_NM < values.max() <= _MAX_WAVELENGTH_NM
    is_um = values.min() >= 0.18 and values.max() <= _MAX_WAVELENGTH_NM / 1000 and any(values % 1)
    return bool(is_nm or is_um)


def _is_continuation(first: dict[int, float], second: dict[int, float]) -> bool:
    """Return whether the columns of `second` follow those of `first`, at longer wavelengths."""
    values = np.array([*first.values(), *second.values()])
    is_adjacent = min(second) == max(first) + 1
    is_longer = min(second.values()) > np.median(list(first.values()))
    return bool(is_adjacent and is_longer and len(second) > 1 and _is_wavelength_range(values))


def _remove_attributes(bands: dict[int, float]) -> dict[int, float]:
    """Remove numeric headings that are apart from the spectrum, or years next to it."""
    indices = [index for index in bands if index - 1 in bands or index + 1 in bands]
    other_values = [bands[index] for index in indices if bands[index] not in _YEARS]
    if not other_values:
        return bands
    for end, step in ((0, 1), (-1, -1)):
        # A year is out of order, or far from the nearest wavelength.
        run = list(takewhile(lambda index: bands[index] in _YEARS, indices[::step]))
        jumps = np.abs(np.diff([bands[index] for index in [*run, indices[::step][len(run)]]]))
        if len(run) and jumps.max() > _MAX_STEP_NM:
            for _ in range(int(jumps.argmax()) + 1):
                indices.pop(end)
    return {index: bands[index] for index in indices}
