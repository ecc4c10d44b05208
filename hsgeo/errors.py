"""The exceptions that hsgeo raises for invalid input."""

import difflib
from collections.abc import Iterable

from hsgeo.language import get_language, use_language
from hsgeo.messages import Message, Text


class HsgeoError(Exception):
    """Invalid input. The `message` names the file or option, the cause and the remedy."""

    def __init__(self, text: Text | str) -> None:
        self.message = Message.from_text(text)
        self._language = get_language()
        super().__init__(self.message)

    def __str__(self) -> str:
        # A caller sees the error after the command's `language` has ceased to apply.
        with use_language(self._language):
            return str(self.message)


class OptionError(HsgeoError):
    """An option has an invalid value, is missing, or conflicts with another."""


class MissingFileError(HsgeoError):
    """An input, or a sidecar that it requires, does not exist."""


class FileFormatError(HsgeoError):
    """A file is corrupt, or is not of the expected type or structure."""


class TruncatedFileError(FileFormatError):
    """A file is shorter than its header declares."""


class DataError(HsgeoError):
    """A readable file contains values that are invalid, ambiguous or insufficient."""


class BandError(HsgeoError):
    """Wavelengths are missing or invalid, or do not include those that are required."""


class CalibrationError(HsgeoError):
    """Values are not reflectance on the expected scale."""


class AmbiguousScaleError(CalibrationError):
    """A scene does not declare its scale or offset, and its values do not determine it."""


class GeoreferenceError(HsgeoError):
    """Coordinates or a coordinate reference system are missing or invalid."""


class NoOverlapError(GeoreferenceError):
    """Two inputs have no location with data in common."""


class LimitError(HsgeoError):
    """An input exceeds a documented size limit."""


class RecipeError(HsgeoError):
    """A recipe is invalid, or one of its steps cannot be fitted to the samples."""


class OutputError(HsgeoError):
    """An output cannot be written, or would replace another file."""


class DependencyError(HsgeoError):
    """An optional library, a device or a cluster is unavailable."""


def suggest_choices(name: str, choices: Iterable[str], max_count: int = 20) -> Message:
    """Return a hint that lists `choices`, and the closest to the mistyped `name`.

    >>> print(suggest_choices("levle", ["wavelet", "level"]))
    Did you mean "level"? Choose from: wavelet, level.
    """
    choices = list(choices)
    listed, omitted_count = ", ".join(choices[:max_count]) or "-", len(choices) - max_count
    if omitted_count > 0:
        hint = t"Choose from: {listed} and {omitted_count} more."
    else:
        hint = t"Choose from: {listed}."
    matches = difflib.get_close_matches(name, choices, n=1)
    return Message.join([*(t'Did you mean "{match}"?' for match in matches), hint], " ")
