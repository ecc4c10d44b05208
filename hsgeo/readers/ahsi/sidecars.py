"""Read the text sidecars of each image: band tables and RPCs."""

import re

import numpy as np
from rasterio.rpc import RPC

from hsgeo.core.bands import Bands
from hsgeo.errors import BandError, CalibrationError, FileFormatError
from hsgeo.io.numbers import AmbiguousNumberError, extract_numbers, parse_number_rows
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.messages import Text
from hsgeo.readers.archive import Member
from hsgeo.runtime.array_types import Array

_REMEDY = t"Use the original file of this scene."
_MIN_WAVELENGTH_NM = 365
_MAX_WAVELENGTH_NM = 2545
_MAX_FWHM_NM = 50

# These map rasterio's field names to the keys in an .rpb file.
_RPB_SCALAR_KEYS = {
    f"{axis}_{field_suffix}": f"{axis}{key_suffix}"
    for axis in ("line", "samp", "lat", "long", "height")
    for field_suffix, key_suffix in (("off", "Offset"), ("scale", "Scale"))
}
_RPB_POLYNOMIAL_KEYS = {
    f"{axis}_{part}_coeff": f"{axis}{part.title()}Coef"
    for axis in ("line", "samp")
    for part in ("num", "den")
}


def read_gains(table: Member, band_count: int, image: Member) -> tuple[Array, Array]:
    """Read each band's gain and offset. The table of ZY-1 02E has no offsets."""
    expectation = t"Expected a gain and an offset."
    columns = _read_columns(table, band_count, image, expectation)
    gain = columns[0]
    if not np.any(gain > 0):
        raise CalibrationError(t"{table.label} contains no positive gain. {_REMEDY}")
    return gain, columns[1] if len(columns) > 1 else np.zeros(band_count)


def read_bands(table: Member, band_count: int, image: Member) -> Bands:
    """Read each band's center wavelength and width. Without widths, bands are contiguous."""
    expectation = t"Expected a wavelength and a band width."
    columns = _read_columns(table, band_count, image, expectation)
    centers = columns[0]
    # In the tables that have both, the widths are within a few percent of the spacing.
    widths = columns[1] if len(columns) > 1 else np.gradient(centers)
    if np.all(np.diff(centers, prepend=0) > 0) and np.all(widths > 0):
        bands = build_bands_nm(centers, widths, table.label)
        is_in_range = bands.axis[0] > _MIN_WAVELENGTH_NM and bands.axis[-1] < _MAX_WAVELENGTH_NM
        if is_in_range and widths.max() < _MAX_FWHM_NM:
            return bands
    raise BandError(
        t"{table.label} does not contain AHSI bands. Expected ascending wavelengths within "
        t"{_MIN_WAVELENGTH_NM}-{_MAX_WAVELENGTH_NM} nm. {_REMEDY}"
    )


def read_rpb(file: Member) -> RPC:
    """Read the RPCs in an .rpb file. GDAL does not find the sidecars of an archive member."""
    fields = re.findall(r"(\w+)\s*=\s*(\([^)]*\)|[^;\n]*)", file.read_text())
    texts = {key.lower(): value for key, value in fields}

    def parse_field(key: str, expected_count: int) -> list[float]:
        values = extract_numbers(texts.get(key.lower(), ""))
        count = len(values)
        if count != expected_count:
            raise FileFormatError(
                t"{file.label} has {count} numbers for {key}, but {expected_count} are required. "
                t"{_REMEDY}"
            )
        return values.tolist()

    return RPC(
        **{field: parse_field(key, 1)[0] for field, key in _RPB_SCALAR_KEYS.items()},
        **{field: parse_field(key, 20) for field, key in _RPB_POLYNOMIAL_KEYS.items()},
    )


def _read_columns(table: Member, band_count: int, image: Member, expectation: Text) -> Array:
    """Read one or two columns of numbers, as ``(column, band)``."""
    rows: list[list[float]] = []
    text = table.read_text()
    try:
        number_rows = parse_number_rows(text)
    except AmbiguousNumberError as error:
        raise FileFormatError(
            t"{table.label} has a value that may mean {error.decimal} or {error.integer}. {_REMEDY}"
        ) from None
    for line_number, row in number_rows.items():
        if row is None and not rows:  # a header
            continue
        valid_lengths = [len(rows[0])] if rows else [1, 2]
        if row is None or len(row) not in valid_lengths or np.isnan(row).any():
            excerpt = text.splitlines()[line_number - 1].strip()[:60]
            raise FileFormatError(
                t'{table.label}, line {line_number}: "{excerpt}" is invalid. {expectation} '
                t"{_REMEDY}"
            )
        rows.append(row)
    row_count = len(rows)
    if row_count != band_count:
        raise FileFormatError(
            t"{table.label} has {row_count} rows, but {image.name} has {band_count} bands. "
            t"{_REMEDY}"
        )
    return np.array(rows).T
