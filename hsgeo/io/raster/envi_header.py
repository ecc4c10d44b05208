"""Parse ENVI headers, and rewrite those that GDAL would misread."""

import re
import unicodedata
from pathlib import Path

from hsgeo.errors import FileFormatError
from hsgeo.io.encoding import decode_text

# GDAL stops reading a header at a line of 10,000 bytes.
_MAX_LINE_BYTES = 9000
_FIELD = re.compile(r"^[ \t]*(\w[\w ]*?)[ \t]*=\s*?(\s*\{[^}]*\}|.*)", re.M)
_NUMBER = r"\s*[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?\s*"
# The column, row, x and y of the tie point, and the pixel's width and height.
_PLACEMENT = rf"(?:,{_NUMBER}){{6}}"
# Resonon writes a latitude band for the hemisphere. GDAL reads every letter as north.
_UTM_INFO = rf"\s*UTM\s*{_PLACEMENT},{_NUMBER},\s*(?:North|South|[NP-RT-X])\s*"
_OTHER_INFO = rf"(?!\s*UTM\s*,)[^,]*{_PLACEMENT}"
_MAP_INFO = re.compile(rf"\{{(?:{_UTM_INFO}|{_OTHER_INFO})(?:,[^}}]*)?\}}", re.I)


def read_header(header: Path) -> dict[str, str]:
    """Parse the fields of an ENVI `header`. Keys are in lower case."""
    text = _normalize_text(_read_text(header))
    return {key.lower(): value.strip() for key, value in _FIELD.findall(text)}


def rewrite_for_gdal(header: Path) -> bytes | None:
    """Return `header` in a form that GDAL reads correctly, or None if it has that form."""
    text = _read_text(header)
    normalized = _normalize_text(text)
    lines = normalized.encode().splitlines()
    if normalized == text and max(map(len, lines), default=0) <= _MAX_LINE_BYTES:
        return None
    return b"".join(part + b"\n" for line in lines for part in _wrap_line(line))


def check_map_info(header: Path) -> None:
    """Refuse a malformed ``map info``, in which GDAL would read any other text as 0."""
    map_info = read_header(header).get("map info", "")
    if map_info.strip("{} ") and not _MAP_INFO.fullmatch(map_info):
        raise FileFormatError(
            t'{header} has a malformed "map info". It must list the projection, the column, row, x '
            t"and y of a pixel, the pixel width and height, and for UTM the zone and North or "
            t"South. Correct it, with commas between the values and decimal points."
        )


def _read_text(header: Path) -> str:
    data = header.read_bytes()
    text = data.decode() if data.isascii() else decode_text(data, header)[0]
    return re.sub(r"\r\n?", "\n", text)


def _normalize_text(text: str) -> str:
    """Replace the spaces and punctuation of word processors and input methods by ASCII."""
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # the colors of a terminal
    if text.isascii():
        return text
    text = re.sub(r"[^\S\n\t]", " ", re.sub("[\u200b-\u200d\ufeff]", "", text))

    def normalize_field(field: re.Match[str]) -> str:
        # A full-width comma in a name is not a separator.
        if field[1].lower().endswith(("names", "description")):
            return field[0]
        return unicodedata.normalize("NFKC", field[0]).replace("\u2212", "-")

    return _FIELD.sub(normalize_field, text)


def _wrap_line(line: bytes) -> list[bytes]:
    """Break a long `line` of a list at its commas, and truncate any other."""
    if len(line) <= _MAX_LINE_BYTES:
        return [line]
    if b"{" in line or b"=" not in line:
        return re.findall(rb".{1,4000}(?:,|$)|.{4000}", line)
    return [line[:4000].decode("ascii", "ignore").encode()]
