"""Prepare shapefiles for GDAL: extract them, check their sizes and detect their encoding."""

import codecs
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import ZipFile

from hsgeo.errors import FileFormatError, MissingFileError, TruncatedFileError
from hsgeo.io.encoding import decode_text, read_start

_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_HEADER_BYTES = 32
# These name the code page of the computer that wrote the file, which is unknown.
_SYSTEM_CODE_PAGES = ("oem", "ansi", "mbcs", "system")


@contextmanager
def extract_archive(path: Path) -> Iterator[Path]:
    """Extract the shapefiles of a zip to a flat directory. Yield any other `path` unchanged."""
    if path.suffix.lower() != ".zip":
        yield path
        return
    with ZipFile(path) as archive, tempfile.TemporaryDirectory(prefix="hsgeo-") as directory:
        for member in archive.infolist():
            name = Path(member.filename.replace("\\", "/"))
            if name.suffix.lower() in _SUFFIXES and not name.name.startswith("._"):
                target = Path(directory, name.stem + name.suffix.lower())
                if target.exists():
                    raise FileFormatError(
                        t"{path} contains two files named {name.name}. Extract the one to use."
                    )
                target.write_bytes(archive.read(member))
        yield Path(directory) if any(Path(directory).iterdir()) else path


def check_complete(source: Path, name: Path, layer: str | None) -> None:
    """Refuse the shapefiles at `source` if a part is truncated. GDAL omits the missing features."""
    paths = source.iterdir() if source.is_dir() else [source]
    for path in paths:
        if path.suffix.lower() != ".shp" or (layer and path.stem != layer):
            continue
        if _find_part(path, ".shx") is None:
            raise MissingFileError(
                t"{name} lacks {path.stem}.shx. Copy all files of the shapefile together."
            )
        record_counts = set()
        for part in filter(None, (_find_part(path, suffix) for suffix in _SUFFIXES[:3])):
            with part.open("rb") as file:
                header = file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0")
            if part.suffix.lower() == ".dbf":
                record_count, header_bytes, record_bytes = struct.unpack_from("<IHH", header, 4)
                declared_bytes = header_bytes + record_count * record_bytes
                record_counts.add(record_count)
            else:
                declared_bytes = 2 * struct.unpack_from(">I", header, 24)[0]
            if part.suffix.lower() == ".shx":
                record_counts.add((declared_bytes - 100) // 8)
            size_bytes = part.stat().st_size
            if size_bytes < max(declared_bytes, _HEADER_BYTES):
                raise TruncatedFileError(
                    t"{name} is truncated: {part.name} has only {size_bytes:,} bytes. Copy all "
                    t"files of the shapefile again."
                )
        if len(record_counts) > 1:
            raise FileFormatError(
                t"{name}: {path.stem}.shx and {path.stem}.dbf list different numbers of features. "
                t"Copy all files of the shapefile again."
            )


def detect_encoding(path: Path) -> str | None:
    """Return the encoding that the .cpg of the shapefile `path` names, or else that of its text."""
    dbf_path = _find_part(path, ".dbf") if path.suffix.lower() == ".shp" else None
    if dbf_path is None:
        return None
    cpg_path = _find_part(path, ".cpg")
    if cpg_path and (encoding := _parse_code_page(read_start(cpg_path))):
        return encoding
    data = dbf_path.read_bytes()
    records = data[int.from_bytes(data[8:10], "little") :]
    names = [data[start : start + 11] for start in range(32, len(data) - len(records) - 1, 32)]
    words = dict.fromkeys(re.split(rb"[\s\0\x1a]+", b" ".join([*names, records])))
    non_ascii = b" ".join(word for word in words if not word.isascii())
    return decode_text(non_ascii, path)[1].replace("_", "-") if non_ascii else "utf-8"


def _find_part(path: Path, suffix: str) -> Path | None:
    candidates = path.with_suffix(suffix), path.with_suffix(suffix.upper())
    return next((part for part in candidates if part.is_file()), None)


def _parse_code_page(text: str) -> str | None:
    """Return the encoding in the `text` of a .cpg, such as "UTF-8", "ANSI 936" or "88591"."""
    name = re.sub(r"^(ansi|oem) *(?=\d)", "", text.strip().lower())
    name = re.sub(r"^8859-?", "iso-8859-", name)
    if name not in _SYSTEM_CODE_PAGES:
        with suppress(LookupError):
            encoding = codecs.lookup(f"cp{name}" if name.isdigit() else name).name
            # Windows writes all of GBK under the name of its subset.
            return "gbk" if encoding == "gb2312" else encoding.replace("iso8859", "iso-8859")
    return None
