"""The language of everything that users read, and its gettext catalog.

Text that is stored or matched, such as a built-in class name or a chart title, is a *label*. A
label is English in files, JSON and CSV, and is translated only where it is displayed.
"""

import gettext
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Literal, Self

Language = Literal["en", "zh"]

DOMAIN = "hsgeo"
LABEL_CONTEXT = "label"
LOCALE_DIRECTORY = Path(__file__).with_name("locale")
LOCALES: dict[Language, str] = {"en": "en", "zh": "zh_CN"}

_LABEL_PREFIX = f"{LABEL_CONTEXT}\x04"  # of a key in a compiled catalog
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # gettext's order
_NUMBER_PATTERN = r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?%?"
_TEXT_PATTERN = "[^→]*?"  # the arrow separates the two classes of a transition
_WINDOWS_PRIMARY_LANGUAGE_MASK = 0x3FF
_WINDOWS_CHINESE = 0x04

_language: ContextVar[Language | None] = ContextVar("language", default=None)


def get_language() -> Language:
    """Return the language of `use_language`, or else of HSGEO_LANGUAGE, or else the system's."""
    return _language.get() or parse_language(
        os.environ.get("HSGEO_LANGUAGE") or _get_system_locale()
    )


def parse_language(locale_name: str) -> Language:
    """Return the language for a locale. One without a translation gets English.

    >>> parse_language("zh_CN.UTF-8"), parse_language("de_DE")
    ('zh', 'en')
    """
    return "zh" if locale_name.strip().lower().startswith("zh") else "en"


@contextmanager
def use_language(language: Language | None) -> Iterator[None]:
    """Translate into `language` inside the block. None keeps the current language."""
    with _language.set(language or get_language()):
        yield


def translate_template(template: str) -> str:
    """Return the translation of a message's `template`, or `template` if it has none."""
    language = get_language()
    return template if language == "en" else _load_catalog(language).get(template, template)


def mark_label(text: str) -> str:
    """Return `text`, a literal or an f-string, and mark it for extraction as a label."""
    return text


def translate_label(label: str) -> str:
    """Return a stored `label` for display. Other text, such as a user's class, is unchanged.

    >>> with use_language("zh"):
    ...     translate_label("severe (10-25% cover)"), translate_label("plot 7")
    ('重度（覆盖度 10-25%）', 'plot 7')
    """
    language = get_language()
    if language == "en":
        return label
    if translation := _load_catalog(language).get(_LABEL_PREFIX + label):
        return translation
    for pattern in _compile_label_patterns(language):
        if translation := pattern.translate_label(label):
            return translation
    return label


@cache
def _load_catalog(language: Language) -> Mapping[str, str]:
    translations = gettext.translation(DOMAIN, LOCALE_DIRECTORY, [LOCALES[language]])
    catalog = vars(translations)["_catalog"]  # gettext has no public way to list the labels
    return {
        key: text for key, text in catalog.items() if key and isinstance(key, str)
    }  # no plurals


@dataclass(frozen=True)
class _LabelPattern:
    """Matches the labels that one f-string produces.

    One with hardly any text of its own, such as ``{first} or {second}``, also matches users'
    names. It is not `is_distinctive`, and applies only if one of its values is itself a label.
    """

    regex: re.Pattern[str]
    translation: str
    literal_text: str
    is_distinctive: bool

    @classmethod
    def from_template(cls, template: str, translation: str) -> Self:
        regex, literal_text, has_number = "", "", False
        for literal, name, format_spec, _ in Formatter().parse(template):
            regex += re.escape(literal)
            literal_text += literal
            if name:
                regex += f"(?P<{name}>{_NUMBER_PATTERN if format_spec else _TEXT_PATTERN})"
                has_number |= bool(format_spec)
        has_word = bool(re.search("[A-Za-z]{3}", literal_text))
        return cls(re.compile(regex), translation, literal_text, has_word or has_number)

    def translate_label(self, label: str) -> str | None:
        """Return the translation of `label`, or None if it does not match."""
        if not (match := self.regex.fullmatch(label)):
            return None
        values = {name: translate_label(value) for name, value in match.groupdict().items()}
        if not self.is_distinctive and values == match.groupdict():
            return None
        parts = Formatter().parse(self.translation)
        return "".join(literal + values.get(name or "", "") for literal, name, _, _ in parts)


@cache
def _compile_label_patterns(language: Language) -> list[_LabelPattern]:
    """Return a pattern for each label with placeholders, the most specific first."""
    patterns = [
        _LabelPattern.from_template(key.removeprefix(_LABEL_PREFIX), translation)
        for key, translation in _load_catalog(language).items()
        if key.startswith(_LABEL_PREFIX) and "{" in key
    ]
    return sorted(patterns, key=lambda pattern: -len(pattern.literal_text))


def _get_system_locale() -> str:
    if sys.platform == "win32":
        import ctypes

        # The display language. Python's locale module gives only the regional format.
        identifier = ctypes.windll.kernel32.GetUserDefaultUILanguage()
        return "zh" if identifier & _WINDOWS_PRIMARY_LANGUAGE_MASK == _WINDOWS_CHINESE else "en"
    return next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), "")
