"""Decode text files."""

from pathlib import Path

from hsgeo.errors import FileFormatError
from hsgeo.io.paths import check_file_size, require_path
from hsgeo.options.types import PathLike

# The encodings of our users' programs. Without this limit, short GBK text is detected as Korean.
_LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "cp1252"]


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """Read the text of `path`, detecting the `encoding` if it is None."""
    check_file_size(require_path(path))
    return decode_text(Path(path).read_bytes(), path, encoding)[0]


def read_start(path: Path, size_bytes: int = 16_384) -> str:
    """Return the ASCII characters at the start of `path`, to recognize its format."""
    with path.open("rb") as file:
        return file.read(size_bytes).replace(b"\0", b"").decode("ascii", "ignore")


def decode_text(data: bytes, path: PathLike, encoding: str | None = None) -> tuple[str, str]:
    """Return the text of `data`, which was read from `path`, and its encoding."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        data, cp_isolation=[encoding] if encoding else _LIKELY_ENCODINGS, threshold=1
    )
    # Prefer UTF-8, because bytes are rarely valid UTF-8 by chance.
    match = min(matches, key=lambda candidate: candidate.encoding != "utf_8", default=None)
    if match is None and encoding:
        raise FileFormatError(
            t"{path} cannot be read as {encoding}. Save it as UTF-8, or correct `encoding`."
        )
    if match is None:
        raise FileFormatError(
            t"{path} cannot be read as text. Save it as UTF-8, or set `encoding`."
        )
    return str(match), match.encoding
