"""Explain what a file is, when no reader takes it."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from hsgeo.errors import FileFormatError
from hsgeo.io.input_type import InputType, detect_input_type, is_container
from hsgeo.messages import Text
from hsgeo.readers.archive import iterate_member_names

_HEAD_BYTES = 512
_LISTED_NAME_COUNT = 3


def explain_unsupported_file(path: Path, titles: Sequence[str]) -> FileFormatError | None:
    """Return the error for `path`, or None if it looks like a raster, which then is corrupt."""
    diagnosis = _diagnose_file(path)
    if diagnosis is None:
        return None
    formats = ", ".join(titles)
    return FileFormatError(t"{diagnosis} These scene formats are supported: {formats}.")


def _diagnose_file(path: Path) -> Text | None:
    input_type = detect_input_type(path)
    if input_type is InputType.MODEL:
        return t"{path} is a model, not a scene. Pass it as `model`."
    if input_type.is_table:
        return t"{path} is a table or a set of spectra, not a scene. Use 'hsgeo predict'."
    if is_container(path):
        names = ", ".join(islice(iterate_member_names(path), _LISTED_NAME_COUNT)) or "-"
        return (
            t"{path} is a directory or an archive, but not of a known product (it contains: "
            t"{names}). If it contains a cube, unpack it and pass that file."
        )
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head:
        return t"{path} is empty. Copy or download it again."
    signatures = {
        rb"\x0e\x03\x13\x01": t"{path} is an HDF4 file. Export it as a GeoTIFF from QGIS or ENVI.",
        rb"Rar!|7z\xbc\xaf|BZh\d|\xfd7zXZ|PK\x03\x04": t"{path} is an archive. Unpack it first.",
        rb"(?i)\s*<(!doctype )?html": t"{path} is a web page, as from a failed download or login.",
        rb"%PDF": t"{path} is a PDF document.",
        rb"\x93NUMPY": t"{path} is a NumPy array. In Python, pass it as an xarray DataArray.",
        rb"\x89HDF|CDF[\x01\x02]": t"{path} is a NetCDF or HDF5 file. Name it .nc or .h5.",
    }
    for signature, diagnosis in signatures.items():
        if re.match(signature, head):
            return diagnosis
    if input_type is InputType.RASTER:
        return None
    if re.match(rb"(\xef\xbb\xbf)?\s*(<\?xml|\{)", head):
        return t"{path} is an XML or JSON file, but not the metadata of a known product."
    if input_type is InputType.VECTOR:
        return t"{path} is a vector file, not a scene. Pass it as `samples`, `zones` or `clip`."
    if b"\0" not in head:
        return t"{path} is a text file, not a scene."
    return t"{path} is a binary file of an unknown format. A raw cube needs its ENVI .hdr file."
