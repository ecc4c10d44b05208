"""Read a raster's wavelengths, FWHM, bad bands and scale from its tags or sidecar header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.errors import BandError
from hsgeo.io.encoding import read_text
from hsgeo.io.numbers import extract_numbers, is_number, parse_wavelengths, split_number_lines
from hsgeo.io.raster.dataset import normalize_keys, read_envi_fields
from hsgeo.io.raster.envi_header import read_header
from hsgeo.io.raster.scaling import LANDSAT_OFFSET, LANDSAT_SCALE, SENTINEL2_SHIFT, ScalingSource
from hsgeo.options.scenes import BandOptions
from hsgeo.runtime.array_types import Array, Indices

_NUMBER_PATTERN = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
_WAVELENGTH_WITH_UNIT = re.compile(
    rf"({_NUMBER_PATTERN})\s*(?:nanomet|micromet|nm\b|um\b|µm\b|μm\b)", re.I
)
# A description that is only a number, in a range that excludes band numbers.
_WAVELENGTH_WITHOUT_UNIT = re.compile(r"\s*([012]\.\d+|[3-9]\d\d(?:\.\d*)?|[12]\d{3}(?:\.\d*)?)\s*")
_SENTINEL2_BAND_NAME = re.compile(r"(?<![a-z\d])B(0[1-9]|8A)(?![a-z\d])", re.I)
_SENTINEL2_VISIBLE_NM = (491, 560, 665)
_SENTINEL2_MAX_BAND_COUNT = 13
_LANDSAT_BAND_NAME = re.compile(r"SR_B\d\b", re.I)


class BandMetadata:
    """The band tags, dataset tags and header of an open raster.

    Attributes
    ----------
    alpha_index
        The index of the band that is a mask, if there is one.
    spectral_indices
        The indices of the bands that are neither that mask nor listed with a wavelength of 0.
    """

    def __init__(self, dataset: DatasetReader, name: str) -> None:
        self._dataset = dataset
        self._name = name
        header = read_envi_fields(dataset)
        self._gdal_envi_tags = normalize_keys(dataset.tags(ns="ENVI"))
        self._dataset_tags = normalize_keys(dataset.tags())
        self._band_tags = [
            normalize_keys(dataset.tags(i, "IMAGERY") | dataset.tags(i, "ENVI") | dataset.tags(i))
            for i in dataset.indexes
        ]
        if dataset.driver == "ENVI":
            self._header = header
            self._dataset_tags |= header
        else:
            self._header = {}
            self._dataset_tags = header | self._dataset_tags | self._gdal_envi_tags
        self._band_names = self._read_band_names()
        self.alpha_index = self._find_alpha_index()
        indices = np.arange(dataset.count)
        self.spectral_indices: Indices = indices[indices != self.alpha_index]
        centers = self._read_centers()
        if centers is not None and centers.any():
            self.spectral_indices = self.spectral_indices[centers != 0]

    def read_bands(self, options: BandOptions) -> Bands:
        """Return the spectral bands. Wavelengths in `options` override those of the file."""
        band_count = len(self.spectral_indices)
        bands = (
            resolve_user_bands(options, band_count, self._name, self._get_spectral_names())
            or self._read_declared_bands()
            or Bands.from_count(band_count)
        )
        if bands.wavelength_nm is not None and band_count < self._dataset.count:
            bands = replace(bands, number=self.spectral_indices + 1)
        usable_flags = self._read_band_values("bbl")
        return bands if usable_flags is None else bands.mark_unusable(usable_flags == 0)

    def read_scaling(self) -> tuple[Array, Array, ScalingSource]:
        """Return the declared scale and offset of each spectral band, and their fields."""
        ones = np.ones(len(self.spectral_indices))
        gain = self._read_band_values("data reflectance gain values")
        if gain is not None and gain.any():
            offset = self._read_band_values("data reflectance offset values")
            source = ScalingSource("data reflectance gain values", "data reflectance offset values")
            return gain, ones * 0 if offset is None else offset, source
        gain, offset, source = self._read_gains()
        has_gain = bool(source.scale_field)
        factor = self._read_number("reflectance scale factor")
        if factor and factor > 0 and not (has_gain and np.allclose(gain * factor, 1)):
            # ENVI's gains convert to radiance, and reflectance products inherit them. GDAL's
            # gains are for the stored values, and a factor of 1 describes their result.
            is_radiance_gain = source.scale_field == "data gain values" and factor > 1
            if is_radiance_gain or not has_gain:
                source = replace(source, scale_field="reflectance scale factor")
                return ones / factor, offset * 0 if has_gain else offset / factor, source
        if has_gain or offset.any():
            return gain, offset, source
        return self._read_mission_scaling()

    def read_nodata(self) -> float | None:
        """Return the value that marks missing data, if one is declared."""
        key = "data ignore value"
        is_from_header = self._header and key in self._header | self._gdal_envi_tags
        if self._dataset.nodata is not None and not is_from_header:
            return float(self._dataset.nodata)
        return self._read_number(key)

    def _read_gains(self) -> tuple[Array, Array, ScalingSource]:
        gain = np.array(self._dataset.scales)[self.spectral_indices]
        offset = np.array(self._dataset.offsets)[self.spectral_indices]
        scale_field, offset_field = "band scale", "band offset"
        keys = "data gain values", "data offset values"
        if self._header and any(key in self._header | self._gdal_envi_tags for key in keys):
            scale_field, offset_field = keys
            header_gain, header_offset = map(self._read_band_values, keys)
            gain = np.ones_like(gain) if header_gain is None else header_gain
            offset = np.zeros_like(gain) if header_offset is None else header_offset
        return gain, offset, ScalingSource(scale_field if np.any(gain != 1) else "", offset_field)

    def _read_mission_scaling(self) -> tuple[Array, Array, ScalingSource]:
        """Return the scaling of a stack of Sentinel-2 or Landsat bands, or else the identity."""
        ones = np.ones(len(self.spectral_indices))
        names = self._get_spectral_names()
        if self._dataset.dtypes[0] == "uint16" and all(map(_LANDSAT_BAND_NAME.search, names)):
            field = "Landsat Collection 2 band names"
            return ones * LANDSAT_SCALE, ones * LANDSAT_OFFSET, ScalingSource(field, field)
        shift: Array | float | None = None
        field = ""
        for key in ("boa add offset", "radio add offset"):
            shift = self._read_band_values(key)
            shift = self._read_number(key) if shift is None else shift
            if shift is not None:
                field = key.upper().replace(" ", "_")
                break
        baseline = self._read_number("processing baseline")
        if shift is None and baseline is not None:
            shift, field = -SENTINEL2_SHIFT if baseline >= 4 else 0, "PROCESSING_BASELINE"
        if shift is None:
            return ones, ones * 0, ScalingSource(is_sentinel2=self._has_sentinel2_bands(names))
        factor = self._read_number("boa quantification value") or 10_000
        offset = ones * shift / factor
        return ones / factor, offset, ScalingSource(field, field if offset.any() else "", True)

    def _has_sentinel2_bands(self, names: list[str]) -> bool:
        if len(names) > _SENTINEL2_MAX_BAND_COUNT:
            return False
        if sum(bool(_SENTINEL2_BAND_NAME.search(name)) for name in names) > len(names) / 2:
            return True
        bands = self._read_declared_bands() if self._read_centers() is not None else None
        return bands is not None and all(
            np.abs(bands.axis - center_nm).min() < 4 for center_nm in _SENTINEL2_VISIBLE_NM
        )

    def _get_spectral_names(self) -> list[str]:
        return [self._band_names[index] for index in self.spectral_indices]

    def _read_band_names(self) -> list[str]:
        names = self._dataset_tags.get("band names", "").strip("{}").split(",")
        if "band names" in self._header and len(names) == self._dataset.count:
            return [name.strip() for name in names]
        try:
            return [text or "" for text in self._dataset.descriptions]
        except UnicodeDecodeError:  # rasterio decodes only UTF-8
            return [""] * self._dataset.count

    def _find_alpha_index(self) -> int | None:
        for index, color in enumerate(self._dataset.colorinterp):
            is_alpha = color == ColorInterp.alpha or self._band_names[index].lower() == "alpha"
            # GDAL labels the fourth of four 8-bit bands as alpha, even if it is near infrared.
            wavelength = extract_numbers(self._band_tags[index].get("wavelength", ""))
            if is_alpha and not wavelength.any() and self._dataset.count > 1:
                return index
        return None

    def _read_centers(self) -> Array | None:
        if self._dataset_tags.get("wavelength units", "").lower() == "index":
            return None
        # GDAL rounds the IMAGERY values that it derives from ENVI headers, so they come second.
        centers = self._read_band_values("wavelength", "central wavelength um")
        return self._parse_band_names() if centers is None else centers

    def _read_declared_bands(self) -> Bands | None:
        centers = self._read_centers()
        if centers is None:
            return None
        return build_bands_nm(centers, self._read_band_values("fwhm", "fwhm um"), self._name)

    def _parse_band_names(self) -> Array | None:
        """Return the wavelengths in the band names, if every spectral band has one."""
        names = self._get_spectral_names()
        matches = [_WAVELENGTH_WITHOUT_UNIT.fullmatch(name) for name in names]
        if not all(matches):
            matches = [_WAVELENGTH_WITH_UNIT.search(name) for name in names]
        return np.array([float(match[1]) for match in matches if match]) if all(matches) else None

    def _read_number(self, key: str) -> float | None:
        values = extract_numbers(self._dataset_tags.get(key, ""))
        return float(values[0]) if len(values) else None

    def _read_band_values(self, *keys: str) -> Array | None:
        """Return one number per spectral band, from the first of `keys` that has that many."""
        indices = self.spectral_indices
        for key in keys:
            band_text = " ".join(self._band_tags[index].get(key, "") for index in indices)
            for text in (self._header.get(key, ""), band_text, self._dataset_tags.get(key, "")):
                values = extract_numbers(text)
                if len(values) == self._dataset.count:
                    return values[indices]
                if len(values) == len(indices):
                    return values
        return None


def resolve_user_bands(
    options: BandOptions, band_count: int, name: str, band_names: Sequence[str] = ()
) -> Bands | None:
    """Return the bands that `options.wavelengths` or `options.sensor` define, if either is set."""
    wavelengths = options.wavelengths
    if wavelengths is None:
        return (
            sensors.get_sensor_bands(options.sensor, band_count, name, band_names)
            if options.sensor
            else None
        )
    if isinstance(wavelengths, str) or hasattr(wavelengths, "__fspath__"):
        source = str(wavelengths)
        centers, widths = _read_wavelengths(Path(source), band_count)
    else:
        source = "wavelengths"
        centers, widths = np.asarray(wavelengths, dtype=float), None
    wavelength_count = len(centers)
    if wavelength_count != band_count:
        raise BandError(
            t"{source} contains {wavelength_count} wavelengths, but {name} has {band_count} bands. "
            t"List one wavelength for each band, in the order of the scene."
        )
    return build_bands_nm(centers, widths, source)


def build_bands_nm(centers: Array, widths: Array | None, name: str) -> Bands:
    """Build bands from `centers` and `widths` in nanometers or micrometers.

    The unit is inferred from the magnitude, because declared units are often wrong.
    """
    if not np.all(np.isfinite(centers) & (centers > 0)):
        raise BandError(t"{name} has wavelengths of 0 or less. Set `sensor` or `wavelengths`.")
    if centers.max() < 100:
        centers = (centers * 1000).round(6)
    if widths is not None and not np.all(widths > 0):
        widths = None
    if widths is not None and widths.max() < 0.25:
        widths = (widths * 1000).round(6)
    return Bands.from_wavelengths(centers, widths)


def _read_wavelengths(path: Path, band_count: int) -> tuple[Array, Array | None]:
    """Read centers and widths from an ENVI header, one row, or columns with optional headings."""
    if path.suffix.lower() == ".hdr":
        header = read_header(path)
        centers = extract_numbers(header.get("wavelength", ""))
        widths = extract_numbers(header.get("fwhm", ""))
        return centers, widths if len(widths) == len(centers) else None
    lines = split_number_lines(read_text(path)).values()
    rows = [row for row in map(_select_number_texts, lines) if row]
    complete_rows = [row for row in rows if len(row) == len(rows[-1])]
    if len(complete_rows) != band_count:
        return parse_wavelengths([text for row in rows for text in row]), None
    columns = [parse_wavelengths(texts) for texts in zip(*complete_rows, strict=True)]
    columns = [column for column in columns if not _is_index_or_flag(column)]
    center_columns = [c for c in columns if c.min() > 250 or np.any(c % 1)]
    if not center_columns:
        return np.empty(0), None
    centers = max(center_columns[:2], key=np.sum)
    return centers, next((column for column in columns if np.all(column < centers)), None)


def _select_number_texts(cells: list[str]) -> list[str]:
    """Return the numbers among `cells`, and within those such as "450 nm"."""
    words = [word for cell in cells for word in ([cell] if is_number(cell) else cell.split())]
    return list(filter(is_number, words))


def _is_index_or_flag(column: Array) -> bool:
    """Return whether `column` has only 0 and 1, or increasing integers that are no wavelengths."""
    is_index = column[0] < 250 and not np.any(column % 1) and np.all(np.diff(column) > 0)
    return bool(is_index or np.isin(column, (0, 1)).all())
