"""Select the command line's language, and apply it to click's own text and layout."""

import gettext
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import click

from hsgeo.language import DOMAIN, LOCALE_DIRECTORY, LOCALES, Language, get_language

_PADDING = "\ue000"  # a private-use character, which no help text contains


def find_language(arguments: Sequence[str]) -> Language | None:
    """Return the last valid --language, which help and usage errors need before parsing."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    values = [value for flag, value in pairwise(words) if flag == "--language"]
    return next((language for language in LOCALES if values[-1:] == [language]), None)


@contextmanager
def translate_click() -> Iterator[None]:
    """Serve hsgeo's catalog to click, which uses gettext's global domain and LANGUAGE."""
    previous_domain, previous_locale = gettext.textdomain(), os.environ.get("LANGUAGE")
    os.environ["LANGUAGE"] = LOCALES[get_language()]
    gettext.bindtextdomain(gettext.textdomain(DOMAIN), LOCALE_DIRECTORY)
    try:
        yield
    finally:
        gettext.textdomain(previous_domain)
        if previous_locale is None:
            del os.environ["LANGUAGE"]
        else:
            os.environ["LANGUAGE"] = previous_locale


class _WideTextFormatter(click.HelpFormatter):
    """Wraps by terminal columns: click counts characters, and a Chinese one fills two."""

    def write_text(self, text: str) -> None:
        super().write_text(_pad_wide_characters(text))

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        padded_rows = [(term, _pad_wide_characters(text)) for term, text in rows]
        super().write_dl(padded_rows, col_max, col_spacing)

    def getvalue(self) -> str:
        return super().getvalue().replace(_PADDING, "")


class HelpContext(click.Context):
    formatter_class = _WideTextFormatter


def _pad_wide_characters(text: str) -> str:
    return text if text.isascii() else re.sub("(?=[\u3000-\u9fff\uff00-\uff60])", _PADDING, text)
