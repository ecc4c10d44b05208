"""Find and read spectrometer files and spectral libraries, singly or by directory."""

import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.errors import (
    BandError,
    CalibrationError,
    DataError,
    FileFormatError,
    MissingFileError,
)
from hsgeo.io.encoding import read_start
from hsgeo.io.numbers import extract_numbers
from hsgeo.io.raster.dataset import find_header
from hsgeo.io.raster.envi_header import read_header
from hsgeo.io.table import text_spectra
from hsgeo.io.table.axis import find_axis_unit
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.spectra import AXIS_UNIT_ATTRIBUTE, JOINS_ATTRIBUTE
from hsgeo.io.table.text_spectra import Spectra, get_spectrum_name
from hsgeo.messages import get_logger

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

_ASD_HEADER_BYTES = 484
_ASD_REFLECTANCE = 1
_ASD_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_ENVI_TYPES = {"1": "u1", "2": "i2", "3": "i4", "4": "f4", "5": "f8", "12": "u2", "13": "u4"}
_LIBRARY_SUFFIXES = ("", ".sli", ".slb", ".lib", ".spl", ".esl", ".dat", ".img")
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".asc")
_IMAGE_SUFFIXES = (".tif", ".tiff", ".jp2", ".hdr")
# Files with fewer of the longest file's bands come from another instrument.
_MIN_COMMON_BAND_FRACTION = 0.98

type _Reader = Callable[[Path], Spectra]


def find_instrument_files(path: Path) -> list[Path]:
    """Return `path` if it is a spectrometer file, or those that it contains if a directory."""
    if not path.is_dir():
        return [path] if _find_reader(path) else []
    files = _list_files(path)
    instrument_files = [f for f in files if f.suffix.lower() != ".hdr" and _find_reader(f)]
    # The band tables of a satellite product look like spectra.
    if not instrument_files and not any(f.suffix.lower() in _IMAGE_SUFFIXES for f in files):
        instrument_files = list(filter(_is_text_spectrum, files))
    # A text export has the same name as its original, which takes precedence.
    original_names = {get_spectrum_name(f) for f in instrument_files if not _is_text(f)}
    return sorted(
        (
            f
            for f in instrument_files
            if not (_is_text(f) and get_spectrum_name(f) in original_names)
        ),
        key=lambda file: _make_natural_sort_key(get_spectrum_name(file)),
    )


def read_instruments(files: list[Path], directory: Path | None = None) -> pd.DataFrame:
    """Return one row per spectrum: its `id`, then one reflectance column per wavelength.

    Warn of the other text files in the `directory` of `files`.
    """
    import pandas as pd

    parts = {file: _read_spectra(file) for file in files}
    longest_file = max(files, key=lambda file: len(parts[file].axis))
    longest = parts[longest_file]
    blocks = []
    for file, part in parts.items():
        block = part.values
        if not np.array_equal(part.axis, longest.axis):
            band_mask = np.isin(longest.axis, part.axis)
            missing_count = len(longest.axis) - len(part.axis)
            is_similar = missing_count <= 2 or band_mask.mean() >= _MIN_COMMON_BAND_FRACTION
            if not (is_similar and np.array_equal(longest.axis[band_mask], part.axis)):
                raise BandError(
                    t"{file} and {longest_file} have different wavelengths. Put the files of each "
                    t"instrument in a separate directory."
                )
            block = np.full((len(part.names), len(longest.axis)), np.nan)
            block[:, band_mask] = part.values
        blocks.append(block)
    table = pd.DataFrame(np.vstack(blocks), columns=[f"{value:.10g}" for value in longest.axis])
    table.insert(0, "id", [name for part in parts.values() for name in part.names])
    table.attrs = {JOINS_ATTRIBUTE: longest.joins_nm, AXIS_UNIT_ATTRIBUTE: longest.axis_unit}
    if directory:
        names = set(map(get_spectrum_name, files))
        text_files = filter(_is_text, _list_files(directory))
        if skipped := [file.name for file in text_files if get_spectrum_name(file) not in names]:
            file_count, file_list = len(skipped), ", ".join(skipped[:10])
            log.warning(t"{directory}: {file_count} text files are not read: {file_list}.")
            record_decisions(table, skipped_files=skipped)
    return table


def _list_files(directory: Path) -> list[Path]:
    return [f for f in sorted(directory.iterdir()) if f.is_file() and not f.name.startswith(".")]


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES


def _is_text_spectrum(path: Path) -> bool:
    return _is_text(path) and text_spectra.has_spectral_axis(read_start(path))


def _read_spectra(path: Path) -> Spectra:
    reader = _find_reader(path) or text_spectra.read_columns
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            return reader(path)
    except (ValueError, LookupError, struct.error) as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} is truncated, or is not a spectrometer file ({cause}). Copy it again, or "
            t"export it as text."
        ) from error


def _find_reader(path: Path) -> _Reader | None:
    """Return the reader of `path` if its name or its content declares its format."""
    suffix = path.suffix.lower()
    if suffix == ".asd" or re.fullmatch(r"\.\d{3}", suffix):
        return _read_asd
    if suffix in (".sed", ".sig"):
        return text_spectra.read_sed_or_sig
    if suffix == ".sli" or _is_envi_library(path):
        return _read_envi_library
    if re.search(r"(?i)\.(asd|ref)\.txt$", path.name):
        return text_spectra.read_columns
    start = read_start(path) if _is_text(path) and path.is_file() else ""
    if text_spectra.is_envi_plot(start):
        return text_spectra.read_envi_plot
    is_ecostress = text_spectra.is_ecostress_spectrum(start) and ".ancillary." not in path.name
    return text_spectra.read_ecostress_spectrum if is_ecostress else None


def _read_asd(path: Path) -> Spectra:
    """Read a fixed header, the target and, from version 2, a description and white reference."""
    data = path.read_bytes()
    if not re.match(rb"ASD|as\d", data):
        raise ValueError("no ASD signature")
    data_type, first_nm, step_nm, dtype_code, band_count = struct.unpack_from(
        "<B4xffB4xH", data, 186
    )
    values = np.frombuffer(data, _ASD_TYPES[dtype_code], band_count, _ASD_HEADER_BYTES).astype(
        float
    )
    if data[:3] != b"ASD":
        end = _ASD_HEADER_BYTES + band_count * np.dtype(_ASD_TYPES[dtype_code]).itemsize
        (description_bytes,) = struct.unpack_from("<18xH", data, end)
        reference = np.frombuffer(
            data, _ASD_TYPES[dtype_code], band_count, end + 20 + description_bytes
        )
        if reference.any():
            values = values / reference
            data_type = _ASD_REFLECTANCE
        else:
            data_type = 0
    if data_type != _ASD_REFLECTANCE:
        raise CalibrationError(
            t"{path} contains counts or radiance, and no white reference. Divide it by the "
            t"spectrum of the reference panel in ViewSpec, and export the result as text."
        )
    wavelength_nm = (first_nm + step_nm * np.arange(band_count)).round(4)
    joins_nm = struct.unpack_from("<ff", data, 444)
    return Spectra([get_spectrum_name(path)], wavelength_nm, values[None], joins_nm, "nm")


def _is_envi_library(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        header_path = path if path.is_file() else None
    else:
        header_path = find_header(path) if suffix in _LIBRARY_SUFFIXES else None
    file_type = read_header(header_path).get("file type", "") if header_path else ""
    return "spectral library" in file_type.lower()


def _find_library_files(path: Path) -> tuple[Path, Path]:
    """Return the data file and the header of the ENVI library of which `path` is one."""
    if path.suffix.lower() != ".hdr":
        if header_path := find_header(path):
            return path, header_path
        raise MissingFileError(t"{path} has no header. Put {path.stem}.hdr in the same directory.")
    names = [(path.stem + suffix).lower() for suffix in _LIBRARY_SUFFIXES]
    data_files = [file for file in _list_files(path.parent) if file.name.lower() in names]
    if not data_files:
        raise MissingFileError(t"{path} has no data file. Put its .sli file in the same directory.")
    return min(data_files, key=lambda file: names.index(file.name.lower())), path


def _read_envi_library(path: Path) -> Spectra:
    path, header_path = _find_library_files(path)
    header = read_header(header_path)
    if "wavelength" not in header:
        raise BandError(t"{header_path} lists no wavelengths. Add them with Edit ENVI Header.")
    axis = extract_numbers(header["wavelength"])
    dtype = np.dtype("<>"[int(header.get("byte order", 0))] + _ENVI_TYPES[header["data type"]])
    data = path.read_bytes()[int(header.get("header offset", 0)) :]
    spectrum_count = int(header["lines"])
    expected_bytes = spectrum_count * len(axis) * dtype.itemsize
    if len(data) != expected_bytes:
        raise ValueError(f"{len(data)} bytes, but its header declares {expected_bytes}")
    stored = np.frombuffer(data, dtype).reshape(spectrum_count, len(axis))
    values = stored / float(header.get("reflectance scale factor", 1))
    values[np.isclose(stored, float(header.get("data ignore value", "nan")), 1e-6, 0)] = np.nan
    if len(usable_flags := extract_numbers(header.get("bbl", ""))) == len(axis):
        values[:, usable_flags == 0] = np.nan

    names = [f"{path.stem}_{index + 1}" for index in range(spectrum_count)]
    if name_list := header.get("spectra names", "").strip("{} \r\n"):
        names = [name.strip() for name in name_list.split(",")]
    if len(names) != spectrum_count:
        name_count = len(names)
        raise DataError(
            t"{header_path} lists {name_count} spectra names for {spectrum_count} spectra. Remove "
            t"any comma within a name."
        )
    unit = find_axis_unit(header.get("wavelength units", ""))
    return Spectra(names, axis, values.astype(float), axis_unit=unit)


def _make_natural_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
