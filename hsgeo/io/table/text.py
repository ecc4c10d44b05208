"""Normalize the text of cells and headings."""

import re
import unicodedata
from functools import lru_cache


def normalize_text(text: str) -> str:
    """Normalize whitespace and full-width characters in `text`, and remove invisible ones."""
    if text.isascii() and text.isalnum():
        return text
    visible = re.sub(
        "[\0-\b\x0e-\x1b\u200b-\u200d\ufeff\ufffe\uffff]", "", unicodedata.normalize("NFKC", text)
    )
    return re.sub(r"^'(?=[=+@\d-])", "", " ".join(visible.split()))


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Return a key for comparing `name` regardless of case, spacing and underscores."""
    return re.sub(r"[\s_]+", " ", normalize_text(name)).casefold()


def strip_instrument_suffixes(name: str) -> str:
    """Remove the suffixes of spectrometer files and their exports from `name`."""
    return re.sub(r"(?i)(\.(asd|sed|sig|ref|spectrum|txt|csv|tsv|asc))+$", "", name)
