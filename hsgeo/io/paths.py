"""Validate paths, and decode text files."""

import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from hsgeo.errors import LimitError, MissingFileError
from hsgeo.options.types import PathLike

MAX_FILE_BYTES = 2 * 2**30

_MAX_WINDOWS_PATH_LENGTH = 247  # of a directory, unless an administrator has lifted the limit
_EXTENDED_PREFIX = "\\\\?\\"
# What the staging directory and a sidecar's suffix add to a path, apart from repeating its name.
_RESERVED_PATH_LENGTH = 40


def require_path(path: PathLike) -> Path:
    """Return `path` as a `Path`, or raise `MissingFileError` if it does not exist."""
    extended_path = Path(extend_long_path(path))
    if not extended_path.exists():
        raise MissingFileError(t"{path} does not exist. Check the name and the directory.")
    return extended_path


def extend_long_path(path: PathLike) -> PathLike:
    """Return `path`, in Windows's extended form if it or a derived path may exceed the limit."""
    if os.name != "nt" or is_url(path) or str(path).startswith(_EXTENDED_PREFIX):
        return path
    absolute = os.path.abspath(path)  # noqa: PTH100, since the extended form allows no ".."
    if len(absolute) + len(Path(path).name) + _RESERVED_PATH_LENGTH <= _MAX_WINDOWS_PATH_LENGTH:
        return path
    if absolute.startswith("\\\\"):  # a network share
        absolute = f"UNC{absolute[1:]}"
    return _EXTENDED_PREFIX + absolute + ("\\" if str(path).endswith(("/", "\\")) else "")


def is_url(path: object) -> bool:
    """Return whether GDAL fetches `path` itself, as for ``https://`` or ``/vsicurl/``."""
    return isinstance(path, str) and bool(re.match(r"\w\w+(\+\w+)?://|/vsi\w+/", path))


def redact_url(path: PathLike) -> str:
    """Return `path` for messages and reports, without the credentials or query of a URL."""
    return re.sub(r"(?<=//)[^/@]*@|\?.*", "", str(path)) if is_url(path) else str(path)


def get_file_signature(path: PathLike) -> tuple[int, int] | None:
    """Return the size and modification time of `path`, or None if it is not a local file."""
    status = Path(path).stat() if not is_url(path) and Path(path).is_file() else None
    return (status.st_size, status.st_mtime_ns) if status else None


def check_file_size(path: Path) -> None:
    """Raise `LimitError` if `path`, or its unzipped content, is too large to read into memory."""
    size_bytes = path.stat().st_size
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size_bytes = sum(member.file_size for member in archive.infolist())
    if size_bytes > MAX_FILE_BYTES:
        max_gib = MAX_FILE_BYTES / 2**30
        raise LimitError(t"{path} contains over {max_gib:g} GiB. Subset the input.")


def split_layer(source: PathLike) -> tuple[Path, str | None]:
    """Split QGIS's ``FILE|layername=NAME`` into the path and the layer or sheet, if any."""
    path, _, layer = str(source).partition("|layername=")
    return Path(path), layer or None
