"""Format the text of exported files."""

import textwrap
from collections.abc import Iterable
from unicodedata import east_asian_width

from hsgeo.messages import Message, Text


def join_sentences(sentences: Iterable[Text | str]) -> str:
    return str(Message.join(sentences, " "))


def measure_width_em(text: str) -> float:
    """Estimate the width of one line, in multiples of the font size."""
    return sum(1.0 if east_asian_width(character) in "WF" else 0.56 for character in text)


def wrap_text(text: str, max_width_em: float) -> str:
    """Break `text` into lines of about `max_width_em`. Chinese breaks at any character.

    >>> wrap_text("saline soil with vegetation", 7), wrap_text("盐生植被盐碱土", 4)
    ('saline soil\\nwith\\nvegetation', '盐生植被\\n盐碱土')
    """
    mean_width_em = measure_width_em(text) / len(text) if text else 1
    return textwrap.fill(text, max(1, int(max_width_em / mean_width_em)))
