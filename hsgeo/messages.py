"""Messages for users, kept as a template and its values until a front end formats them.

Write a message as a template string whose interpolations are names or attributes. An option is
referenced in backticks by its Python name, as in ``Set `scale` `` or ``Set `sensor=gf5b` ``, so
that each front end can show it as its own users type it. The template is also the key of its
translation, so write whole sentences.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from string import Formatter
from string.templatelib import Template
from typing import Any, Self

from hsgeo.language import translate_template


@dataclass(frozen=True)
class OptionReference:
    """An option that a message names, and the `value` that it suggests, if any."""

    name: str
    value: str = ""

    def __str__(self) -> str:
        return f"`{self.name}={self.value}`" if self.value else f"`{self.name}`"


@dataclass(frozen=True)
class Message:
    """A `template` in the syntax of `str.format`, and the `values` of its placeholders.

    Values are never parsed, so a file name with braces or backticks stays text. A value may be
    another message.

    >>> path, band_count = "scene.tif", 1200
    >>> message = Message.from_text(t"{path} has {band_count:,} bands. Set `sensor=gf5b`.")
    >>> message.template
    '{path} has {band_count:,} bands. Set `sensor=gf5b`.'
    >>> message.format(lambda option: f"--{option.name} {option.value}")
    'scene.tif has 1,200 bands. Set --sensor gf5b.'
    """

    template: str
    values: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_text(cls, text: Text | str) -> Message:
        """Convert a template string. A `str` is verbatim text, such as a library's message."""
        if isinstance(text, Message):
            return text
        if isinstance(text, str):
            return cls("{text}", {"text": text})
        template, values = "", {}
        for item in text:
            if isinstance(item, str):
                template += item.replace("{", "{{").replace("}", "}}")
                continue
            format_spec = f":{item.format_spec}" if item.format_spec else ""
            template += f"{{{item.expression}{format_spec}}}"
            values[item.expression] = item.value
        return cls(template, values)

    @classmethod
    def join(cls, texts: Iterable[Text | str], separator: str = ", ") -> Self:
        """Concatenate `texts`, each of which is translated on its own, as is `separator`."""
        values = {str(index): text for index, text in enumerate(texts)}
        template = "{separator}".join(f"{{{index}}}" for index in values)
        return cls(template, {**values, "separator": cls(separator)})

    def split_parts(self) -> Iterator[str | OptionReference]:
        """Yield the translated text and the option references, in order."""
        for index, segment in enumerate(translate_template(self.template).split("`")):
            parts = self._substitute_values(segment)
            if index % 2:  # between two backticks
                yield OptionReference(*"".join(map(str, parts)).split("=", 1))
            else:
                yield from parts

    def format(self, format_option: Callable[[OptionReference], str] = str) -> str:
        """Return the text, with each option reference as `format_option` writes it."""
        parts = self.split_parts()
        return "".join(part if isinstance(part, str) else format_option(part) for part in parts)

    def __str__(self) -> str:
        return self.format()

    def _substitute_values(self, segment: str) -> Iterator[str | OptionReference]:
        for literal, name, format_spec, _ in Formatter().parse(segment):
            yield literal
            if name is None:
                continue
            value = self.values[name]
            if isinstance(value, Template | Message):
                yield from Message.from_text(value).split_parts()
            else:
                yield format(value, format_spec or "")


type Text = Template | Message


def format_text(text: Text | str) -> str:
    """Return `text` in the current language, for a table, a chart or a page."""
    return Message.from_text(text).format()


class _MessageLogger(logging.LoggerAdapter[logging.Logger]):
    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Message, Any]:
        return Message.from_text(msg), kwargs


def get_logger(name: str) -> logging.LoggerAdapter[logging.Logger]:
    """Return a logger that takes template strings. Each record's ``msg`` is a `Message`."""
    return _MessageLogger(logging.getLogger(name))
