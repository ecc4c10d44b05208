"""The classes of a map: their codes, names, colors, groups and roles."""

import colorsys
import difflib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from itertools import count
from typing import cast

from hsgeo.language import mark_label
from hsgeo.messages import Message

MAX_CLASSES = 250
MAX_CLASS_CODE = 2**31 - 3
UNRECOGNIZED_NAME = mark_label("unrecognised")

Label = int | str

_PALETTE = (
    "#4e79a7", "#f28e2b", "#b07aa1", "#76b7b2", "#e15759", "#edc948",
    "#59a14f", "#ff9da7", "#9c755f", "#bab0ac", "#1b3a6b", "#8cd17d",
)  # fmt: skip
# A class whose name matches one of these patterns gets the conventional color.
_CONVENTIONAL_COLORS = {
    r"\bwater\b|\blake\b|\briver\b|水体|水域": "#2b6cd4",
    r"\btrees?\b|\bforest\b|林": "#1e6b34",
    r"vegetation|\bgrass|草|植被": "#9acd5a",
    r"\bsand\b|沙": "#e8c872",
    r"\bsoil\b|\bbare\b|裸": "#a87c4f",
    r"impervious|\bbuilt|\burban\b|\broofs?\b|建设|建筑": "#d1403f",
    r"pavement|\broads?\b|道路": "#8d8d8d",
}
_MIN_NAME_SIMILARITY = 0.78
_UNRECOGNIZED_COLOR = "#3a3a3a"
_OCCLUDED_NAME_PATTERN = r"clouds?|(cloud )?shadows?|snow|云|云影|阴影|积?雪"


class ClassRole(Enum):
    """What a class says about the land surface."""

    SURFACE = auto()  # the surface was observed and classified
    OCCLUDED = auto()  # cloud, shadow or snow covers it
    UNRECOGNIZED = auto()  # its spectrum is outside the training distribution

    @classmethod
    def from_name(cls, name: str) -> ClassRole:
        """Infer the role from a class name, in any letter case, in English or Chinese.

        >>> ClassRole.from_name("Cloud_Shadow").name, ClassRole.from_name("cloud forest").name
        ('OCCLUDED', 'SURFACE')
        """
        normalized_name = _normalize_name(name)
        if normalized_name == UNRECOGNIZED_NAME:
            return cls.UNRECOGNIZED
        if re.fullmatch(_OCCLUDED_NAME_PATTERN, normalized_name):
            return cls.OCCLUDED
        return cls.SURFACE


@dataclass(frozen=True)
class MapClass:
    """One class of a map. `aliases` are its other names; `groups` are the totals that include it.

    An omitted `role` is inferred from `name` on construction. Copies keep it, whatever their name.
    """

    code: int
    name: str
    color: str = ""
    groups: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    role: ClassRole = cast(ClassRole, None)  # noqa: RUF009

    def __post_init__(self) -> None:
        if self.role is None:
            object.__setattr__(self, "role", ClassRole.from_name(self.name))
        # Readers add the file and line to these messages.
        color, code = self.color, self.code
        if not re.fullmatch(r"(#[0-9a-fA-F]{6})?", color):
            raise ValueError(Message.from_text(t'"{color}" is not a colour like #e8c872'))
        max_code = MAX_CLASS_CODE + 1 if self.role is ClassRole.UNRECOGNIZED else MAX_CLASS_CODE
        if abs(code) > max_code:
            raise ValueError(Message.from_text(t"the code {code} is too large for a map"))

    @property
    def is_unobserved(self) -> bool:
        """Whether the class gives no information about the land surface."""
        return self.role is not ClassRole.SURFACE

    @property
    def rgb(self) -> tuple[int, ...]:
        """Red, green and blue from 0 to 255."""
        return tuple(bytes.fromhex(self.color[1:]))


@dataclass(frozen=True)
class Legend:
    """The classes of a model or a map.

    With `has_unrecognized_class`, one more code is reserved for unrecognized pixels.
    """

    classes: tuple[MapClass, ...]
    has_unrecognized_class: bool = False

    def __post_init__(self) -> None:
        if len(set(self.codes)) < len(self.classes):
            raise ValueError(Message.from_text(t"two classes have the same code"))

    @property
    def codes(self) -> list[int]:
        return [map_class.code for map_class in self.classes]

    @property
    def names(self) -> list[str]:
        return [map_class.name for map_class in self.classes]

    @property
    def display_classes(self) -> tuple[MapClass, ...]:
        """The classes, followed by the unrecognized class if the map has one."""
        if not self.has_unrecognized_class:
            return self.classes
        unrecognized_class = MapClass(
            self.nodata - 1, UNRECOGNIZED_NAME, _UNRECOGNIZED_COLOR, role=ClassRole.UNRECOGNIZED
        )
        return (*self.classes, unrecognized_class)

    @property
    def groups(self) -> dict[str, list[int]]:
        """The class codes of each group. Groups with the same top-level group are adjacent."""
        families: dict[str, dict[str, list[int]]] = {}
        for map_class in self.classes:
            for group in map_class.groups:
                family = next((family for family in families.values() if group in family), None)
                if family is None:
                    family = families.setdefault(map_class.groups[0], {})
                family.setdefault(group, []).append(map_class.code)
        return {group: codes for family in families.values() for group, codes in family.items()}

    @property
    def dtype(self) -> str:
        """The smallest pixel type whose two highest values are not class codes."""
        if min(self.codes) < 0 or max(self.codes) > 2**16 - 3:
            return "int32"
        return "uint16" if max(self.codes) > 2**8 - 3 else "uint8"

    @property
    def nodata(self) -> int:
        """The maximum of `dtype`. The value below it is reserved for unrecognized pixels."""
        return {"uint8": 2**8, "uint16": 2**16, "int32": 2**31}[self.dtype] - 1

    def find_class(self, label: Label) -> MapClass | None:
        """Return the class whose code, name or alias is `label`.

        Letter case is ignored. So are spaces and plurals, if no name matches without that.

        >>> DESERTIFICATION_LEGEND.find_class("Yellowsands").name
        'yellow sand'
        """
        if not isinstance(label, str):
            return next((entry for entry in self.classes if entry.code == label), None)
        for normalize in (_normalize_name, _reduce_name):
            for map_class in self.classes:
                if normalize(label) in map(normalize, (map_class.name, *map_class.aliases)):
                    return map_class
        return None

    def find_similar_class(self, name: str) -> MapClass | None:
        """Return a class of which `name` may be a misspelling or a variant.

        >>> DESERTIFICATION_LEGEND.find_similar_class("fine yelow sand").name
        'yellow sand'
        """
        key = _reduce_name(name)
        classes = {
            _reduce_name(known_name): map_class
            for map_class in self.classes
            for known_name in (map_class.name, *map_class.aliases)
        }
        matches = difflib.get_close_matches(key, classes, n=1, cutoff=_MIN_NAME_SIMILARITY)
        matches += [known_key for known_key in classes if len(known_key) > 1 and known_key in key]
        return classes[matches[0]] if matches else None

    def assign_colors(self) -> Legend:
        """Return a copy with a distinct color for each class that has none."""
        used_colors = {map_class.color for map_class in self.classes}
        colored_classes = []
        for map_class in self.classes:
            color = map_class.color or _select_color(map_class.name, used_colors)
            used_colors.add(color)
            colored_classes.append(
                MapClass(
                    map_class.code,
                    map_class.name,
                    color,
                    map_class.groups,
                    map_class.aliases,
                    map_class.role,
                )
            )
        return Legend(tuple(colored_classes), self.has_unrecognized_class)


def assign_classes(labels: Sequence[Label], reference_legend: Legend | None) -> list[MapClass]:
    """Return the class of each distinct label, with its properties from `reference_legend`.

    An integer label is its own code. A text label takes its code from `reference_legend`, or else
    the next unused code. Labels that are two names of one class become one class.

    >>> classes = assign_classes(["water", "黄沙"], DESERTIFICATION_LEGEND)
    >>> [(map_class.code, map_class.name) for map_class in classes]
    [(8, 'water'), (2, '黄沙')]
    """
    matches = {
        label: reference_legend.find_class(label) if reference_legend else None for label in labels
    }
    reserved_codes = reference_legend.codes if reference_legend and any(matches.values()) else []
    unused_codes = (code for code in count(1) if code not in reserved_codes)
    classes_by_code: dict[int, MapClass] = {}
    label_classes = []
    for label, match in matches.items():
        if isinstance(label, int):
            map_class = match or MapClass(label, str(label))
        elif match:
            role = match.role if match.is_unobserved else ClassRole.from_name(label)
            map_class = replace(match, name=label, role=role)
        else:
            map_class = MapClass(next(unused_codes), label)
        label_classes.append(classes_by_code.setdefault(map_class.code, map_class))
    return label_classes


@lru_cache(maxsize=4096)
def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_\-–]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


@lru_cache(maxsize=4096)
def _reduce_name(name: str) -> str:
    """Normalize `name`, and remove English plurals and the spaces that do not separate digits."""
    singular = re.sub(r"(?<=[a-z]{3})s\b", "", _normalize_name(name))
    return re.sub(r"(?<!\d) | (?!\d)", "", singular)


def _select_color(name: str, used_colors: set[str]) -> str:
    """Return an unused color: conventional for `name`, from the palette, or generated."""
    conventional_colors = [
        color
        for pattern, color in _CONVENTIONAL_COLORS.items()
        if re.search(pattern, _normalize_name(name))
    ]
    for color in (*conventional_colors, *_PALETTE):
        if color not in used_colors:
            return color
    hue = len(used_colors) * 0.618034 % 1  # steps of the golden ratio keep hues apart
    lightness = 0.35 + 0.15 * (len(used_colors) % 3)
    rgb = colorsys.hls_to_rgb(hue, lightness, 0.65)
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()


_SEVERE_GROUPS = (mark_label("sandified land"), mark_label("severely or extremely sandified"))
_LIGHT_GROUPS = (mark_label("sandified land"), mark_label("lightly or moderately sandified"))
_SALINE_GROUPS = (mark_label("saline land"),)

# The desertification paper's classes, grouped as in its section 4.3.4.
DESERTIFICATION_LEGEND = Legend(
    (
        MapClass(1, "lush vegetation", "#2e8b3d", (), ("茂密植被", "dense vegetation")),
        MapClass(2, "yellow sand", "#e9b937", _SEVERE_GROUPS, ("黄沙",)),
        MapClass(3, "white sand", "#f6e9bd", _SEVERE_GROUPS, ("白沙",)),
        MapClass(4, "saline soil", "#b58fc9", _SALINE_GROUPS, ("盐碱土", "盐碱地", "盐渍土")),
        MapClass(5, "salt crust", "#d6336c", _SALINE_GROUPS, ("盐壳", "盐结皮", "salt shell")),
        MapClass(
            6,
            "saline soil with salt-tolerant vegetation",
            "#4fb3a9",
            _SALINE_GROUPS,
            ("盐生植被盐碱土", "盐生植被", "saline soil with saline vegetation"),
        ),
        MapClass(7, "sandy soil", "#b0885a", _LIGHT_GROUPS, ("沙质土壤", "沙质土", "沙土")),
    )
)
