"""List the files of a directory, a .tar, a .tar.gz or a .zip, with random access to each."""

import gzip
import re
import shutil
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from rasterio.io import DatasetReader

from hsgeo.errors import FileFormatError, LimitError, OutputError, TruncatedFileError
from hsgeo.io.encoding import decode_text
from hsgeo.io.raster.dataset import check_not_truncated, create_temporary_path, open_raster
from hsgeo.messages import format_text
from hsgeo.runtime import progress

_MAX_TEXT_BYTES = 8 * 2**20
_MAX_EXTRACTED_GIB = 16
_COPY_BYTES = 8 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"
# The lengths of the name and of the extra field, which precede the data of a zip member.
_ZIP_LOCAL_HEADER = struct.Struct("<26xHH")
# DLR delivers each EnMAP scene as a .zip inside a .tar.gz.
_NESTED_ARCHIVE = re.compile(r"(ENMAP|DESIS).*\.zip", re.I)


@dataclass(frozen=True)
class Member:
    """The file called `name`: `size` bytes at `offset` in `path`. `label` names it in messages."""

    name: str
    label: str
    path: str
    offset: int
    size: int

    @classmethod
    def from_path(cls, path: Path) -> Member:
        """Return a file that is not in an archive."""
        return cls(path.name, str(path), str(path.absolute()), offset=0, size=path.stat().st_size)

    @property
    def gdal_path(self) -> str:
        """The path with which GDAL opens the file."""
        return f"/vsisubfile/{self.offset}_{self.size},{self.path}" if self.offset else self.path

    @contextmanager
    def open_raster(self) -> Iterator[DatasetReader]:
        """Open the file with GDAL, after checking that it is complete."""
        if not self.size:
            raise TruncatedFileError(t"{self.label} is empty. Copy or download it again.")
        with open_raster(self.gdal_path, self.label) as dataset:
            check_not_truncated(dataset, self.label, self.size)
            yield dataset

    def extract_file(self) -> str:
        """Return the path of a file with these contents alone, which may be a temporary copy."""
        if not self.offset:
            return self.path
        with Path(self.path).open("rb") as file:
            file.seek(self.offset)
            return _extract_member(file, self.size, self.name)

    def attach_header(self, header: Member) -> Member:
        """Return this ENVI data file at a path where GDAL finds its `header`."""
        path = self.extract_file()
        if Path(path).name != self.name:  # a temporary copy
            Path(path).with_suffix(".hdr").write_text(header.read_text(), "utf-8")
        return replace(self, path=path, offset=0)

    def read_text(self) -> str:
        """Return the decoded contents of a small text file."""
        if self.size > _MAX_TEXT_BYTES:
            raise LimitError(
                t"{self.label}: size {self.size:,} bytes exceeds the maximum of "
                t"{_MAX_TEXT_BYTES:,} for a metadata file. Check the file."
            )
        with Path(self.path).open("rb") as file:
            file.seek(self.offset)
            return decode_text(file.read(self.size), self.label)[0]


def list_members(path: Path, name_filter: Callable[[str], bool], depth: int = 2) -> list[Member]:
    """List the files that pass `name_filter`, in an archive or in a directory to this `depth`."""
    if path.is_dir():
        files = _list_directory(path, depth)
        return [Member.from_path(file) for file in files if name_filter(file.name)]

    def is_required(name: str) -> bool:
        return not _is_hidden(name) and (name_filter(name) or bool(_NESTED_ARCHIVE.fullmatch(name)))

    iterate_members = _iterate_zip if _is_zip(path) else _iterate_tar
    members = []
    with _report_corrupt_archive(path):
        for member in iterate_members(path, is_required):
            if name_filter(member.name):
                members.append(member)
                continue
            nested_path = member.extract_file()
            for inner in _iterate_zip(Path(nested_path), name_filter):
                # Only `nested_path` itself keeps the temporary file alive.
                inner_path = nested_path if inner.offset else inner.path
                members.append(
                    replace(inner, label=format_text(t"{inner.name} in {path}"), path=inner_path)
                )
    return members


def iterate_member_names(path: Path) -> Iterator[str]:
    """Yield the file names in a directory or archive, decompressing no more than is consumed."""
    if path.is_dir():
        yield from (file.name for file in _list_directory(path, depth=2))
        return
    with _report_corrupt_archive(path):
        if _is_zip(path):
            with zipfile.ZipFile(path) as zip_file:
                yield from (PurePosixPath(name).name for name in zip_file.namelist())
        else:
            with tarfile.open(path, errors="replace") as archive:
                yield from (PurePosixPath(entry.name).name for entry in archive)


def _list_directory(path: Path, depth: int) -> list[Path]:
    entries = (entry for level in range(depth) for entry in path.glob("*/" * level + "*"))
    return sorted(entry for entry in entries if not _is_hidden(entry.name) and entry.is_file())


def _is_hidden(name: str) -> bool:
    return name.startswith("._")  # macOS adds an AppleDouble file for each file that it archives


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


@contextmanager
def _report_corrupt_archive(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
        struct.error,
    ) as error:
        raise FileFormatError(
            t"{path} is truncated or corrupt ({error}). Copy or download it again."
        ) from error
    except RuntimeError as error:  # a password, or a compression method that Python lacks
        cause = str(error)
        raise FileFormatError(t"{path} cannot be unpacked ({cause}). Unpack it first.") from error


def _iterate_zip(path: Path, name_filter: Callable[[str], bool]) -> Iterator[Member]:
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            name = PurePosixPath(entry.filename).name
            if entry.is_dir() or not name_filter(name):
                continue
            with archive.open(entry) as contents:
                if entry.compress_type == zipfile.ZIP_STORED:
                    file.seek(entry.header_offset)
                    lengths = _ZIP_LOCAL_HEADER.unpack(file.read(_ZIP_LOCAL_HEADER.size))
                    data_path, offset = str(path.absolute()), file.tell() + sum(lengths)
                else:
                    data_path, offset = _extract_member(contents, entry.file_size, name), 0
            yield Member(name, format_text(t"{name} in {path}"), data_path, offset, entry.file_size)


def _iterate_tar(path: Path, name_filter: Callable[[str], bool]) -> Iterator[Member]:
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(_GZIP_MAGIC)  # regardless of the suffix
        stream = gzip.GzipFile(fileobj=file) if is_gzip else file
        with tarfile.open(fileobj=stream, mode="r:", errors="replace") as archive:
            for entry in archive:
                name = PurePosixPath(entry.name).name
                if not (entry.isfile() and name_filter(name)):
                    continue
                data_path, offset = str(path.absolute()), entry.offset_data
                if (is_gzip or entry.issparse()) and (contents := archive.extractfile(entry)):
                    data_path, offset = _extract_member(contents, entry.size, name), 0
                yield Member(name, format_text(t"{name} in {path}"), data_path, offset, entry.size)
            # tarfile accepts truncation between two members, without the final empty block.
            if stream.tell() < archive.offset + tarfile.BLOCKSIZE:
                raise EOFError("missing end-of-archive block")
        while is_gzip and stream.read(_COPY_BYTES):  # gzip verifies its checksum at the end
            pass


def _extract_member(contents: IO[bytes], size: int, name: str) -> str:
    """Copy `contents` to a temporary file, and return its path.

    Compressed data cannot seek, so each window would otherwise decompress all the data before it.
    """
    if size > _MAX_EXTRACTED_GIB * 2**30:
        raise LimitError(
            t"{name}: uncompressed size exceeds the maximum of {_MAX_EXTRACTED_GIB} GiB, which "
            t"no scene reaches. Check the archive."
        )
    temporary_path = create_temporary_path("member")
    if shutil.disk_usage(Path(temporary_path).parent).free < size:
        size_gb = size / 1e9
        directory = Path(temporary_path).parents[1]
        raise OutputError(
            t"Insufficient disk space in {directory}: {name} requires {size_gb:.1f} GB. Extract "
            t"the archive on another disk, and use that directory as the input."
        )
    with Path(temporary_path).open("wb") as file:
        for start in progress.track_items(t"Unpacking {name}", range(0, size, _COPY_BYTES)):
            file.write(contents.read(min(_COPY_BYTES, size - start)))
    return temporary_path
