"""Recognize the variables of a file that contains several arrays."""

import re
from collections.abc import Sequence

from hsgeo.errors import FileFormatError, OptionError, suggest_choices
from hsgeo.messages import get_logger

log = get_logger(__name__)

_WAVELENGTH_NAME = re.compile(r"\w*wave_?lengths?(_[nu]m)?|wa?vl?s?|wl|wave|lambda", re.I)
_LENGTH_UNIT = re.compile(r"[nuµμ]m|nanomet\w+|micro\w+", re.I)
_REFLECTANCE_NAME = re.compile(r"(?!.*(uncert|error|std|mask|quality|toa)).*(refl|rfl).*", re.I)


def is_wavelength(name: str) -> bool:
    """Return whether a variable called `name` contains band centers."""
    return bool(_WAVELENGTH_NAME.fullmatch(name)) and not name.lower().startswith(("good", "bad"))


def is_length_unit(units: str) -> bool:
    return bool(_LENGTH_UNIT.fullmatch(units))


def select_cube_name(names: Sequence[str], variable: str | None, file_name: str) -> str:
    """Return the one of the cubes' `names` that is `variable`, the only one, or the reflectance."""
    if not names:
        raise FileFormatError(
            t"{file_name} contains no variable with bands, rows and columns, so it is not a scene."
        )
    if variable is not None:
        if variable.strip("/") not in names:
            hint = suggest_choices(variable, names)
            raise OptionError(t'{file_name} has no cube called "{variable}". {hint}')
        return variable.strip("/")
    if len(names) == 1:
        return names[0]
    candidates = [name for name in names if _REFLECTANCE_NAME.fullmatch(name.rpartition("/")[2])]
    if len(candidates) != 1:
        hint = suggest_choices("", names)
        raise OptionError(t"{file_name} contains several cubes. Set `variable`. {hint}")
    (name,) = candidates
    log.info(t"{file_name}: reading the variable {name}. For another, set `variable`.")
    return name
