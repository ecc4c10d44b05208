"""Declare an option once, for the command line, Python and QGIS."""

import math
from annotationlib import get_annotations
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, dataclass, fields
from enum import StrEnum, auto
from functools import cache
from typing import Any, Literal, Self, get_args, get_origin

from hsgeo.errors import OptionError, suggest_choices
from hsgeo.messages import Text


class Kind(StrEnum):
    """The type of an option's value, from which a front end selects its parser or widget."""

    FLAG = auto()
    INTEGER = auto()
    NUMBER = auto()
    NUMBER_LIST = auto()
    CHOICE = auto()
    TEXT = auto()
    COLUMN = auto()
    CRS = auto()
    RECIPE = auto()
    FILE = auto()
    MODEL = auto()
    RASTER = auto()
    SCENE = auto()
    FEATURES = auto()
    POLYGONS = auto()
    OUTPUT = auto()

    @property
    def is_input_file(self) -> bool:
        return self in _INPUT_FILE_KINDS


_INPUT_FILE_KINDS = frozenset(
    (Kind.RECIPE, Kind.FILE, Kind.MODEL, Kind.RASTER, Kind.SCENE, Kind.FEATURES, Kind.POLYGONS)
)


@dataclass(frozen=True)
class Option:
    """The metadata of a field of an `OptionGroup`, as in ``Annotated[int, Option(...)]``.

    Attributes
    ----------
    label, help
        A title for dialogs, and whole sentences that may reference options as messages do.
    metavar
        The value's placeholder on the command line, if not the default for its kind.
    multiple
        Whether the option can be repeated.
    minimum, maximum, exclusive
        The range of a number, and whether its bounds are excluded.
    keywords
        Words that are accepted in place of a list of numbers.
    column_of
        The option that names the table of which this one names a column.
    required_in_cli
        Whether only Python, which returns the result, can do without the option.
    """

    kind: Kind
    label: str
    help: str
    metavar: str = ""
    multiple: bool = False
    minimum: float = -math.inf
    maximum: float = math.inf
    exclusive: bool = False
    keywords: tuple[str, ...] = ()
    column_of: str = ""
    required_in_cli: bool = False


@dataclass(frozen=True)
class OptionField:
    """A declared option. Its `default` is `dataclasses.MISSING` if it is required."""

    name: str
    annotation: Any
    option: Option
    default: Any
    is_positional: bool

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    @property
    def choices(self) -> tuple[str, ...]:
        """The values of the `Literal` in the annotation."""
        members = (self.annotation, *get_args(self.annotation))
        literals = (member for member in members if get_origin(member) is Literal)
        return tuple(choice for literal in literals for choice in get_args(literal))

    def is_default(self, value: object) -> bool:
        """Return whether `value`, which may be a table or an array, equals the default."""
        if isinstance(value, list | tuple):
            return not value
        return isinstance(value, str | int | float | None) and value == self.default

    def check_value(self, value: Any) -> None:
        """Raise `OptionError` if `value` is not among the choices, or is out of range."""
        name, kind = self.name, self.option.kind
        if self.is_default(value):
            return
        if kind is Kind.CHOICE and value not in self.choices:
            hint = suggest_choices(str(value), self.choices)
            raise OptionError(t'`{name}` cannot be "{value}". {hint}')
        if kind in (Kind.INTEGER, Kind.NUMBER):
            self._check_range(value)

    def _check_range(self, value: float) -> None:
        name, minimum, maximum = self.name, self.option.minimum, self.option.maximum
        if not math.isfinite(value):
            raise OptionError(t"`{name}` must be a finite number, not {value}.")
        if self.option.exclusive:
            if value <= minimum:
                raise OptionError(t"`{name}` must be greater than {minimum:,g}, not {value}.")
            if value >= maximum:
                raise OptionError(t"`{name}` must be less than {maximum:,g}, not {value}.")
        elif value < minimum:
            raise OptionError(t"`{name}` must be at least {minimum:,g}, not {value}.")
        elif value > maximum:
            raise OptionError(t"`{name}` must be at most {maximum:,g}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """Related options, validated on construction. Groups are combined by inheritance."""

    def __post_init__(self) -> None:
        for field in self.list_fields():
            field.check_value(getattr(self, field.name))

    @classmethod
    @cache
    def list_fields(cls) -> tuple[OptionField, ...]:
        """Return the positional options, then this group's own, then the inherited ones."""
        annotations: dict[str, Any] = {}
        for group in cls.__mro__:
            for name, annotation in get_annotations(group).items():
                annotations.setdefault(name, annotation)
        dataclass_fields = {field.name: field for field in fields(cls)}
        option_fields = []
        for name, annotation in annotations.items():
            if field := dataclass_fields.get(name):
                value_type, option = get_args(annotation)
                option_fields.append(
                    OptionField(name, value_type, option, field.default, not field.kw_only)
                )
        return tuple(sorted(option_fields, key=lambda field: not field.is_positional))

    @classmethod
    def from_options(cls, source: OptionGroup, **overrides: Any) -> Self:
        """Take this group's values from `source`, with defaults for those that it lacks."""
        names = [field.name for field in cls.list_fields() if hasattr(source, field.name)]
        return cls(**{name: getattr(source, name) for name in names} | overrides)

    def refuse_options(self, options: Iterable[str | type[OptionGroup]], reason: Text) -> None:
        """Raise `OptionError` if any of `options` is set. A group stands for its own options."""
        names = {
            name
            for option in options
            for name in ([option] if isinstance(option, str) else get_annotations(option))
        }
        for field in self.list_fields():
            if field.name in names and not field.is_default(getattr(self, field.name)):
                raise OptionError(t"`{field.name}` does not apply. {reason}")

    def list_input_files(self) -> Iterator[object]:
        """Yield the value of each option that may name an input file."""
        for field in self.list_fields():
            if field.option.kind.is_input_file:
                value = getattr(self, field.name)
                yield from value if isinstance(value, list | tuple) else [value]
