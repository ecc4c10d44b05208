"""The stored form of a legend, in model files and in a GeoTIFF's ``HSGEO_LEGEND`` tag.

The keys are a file format: users' files contain them, so they never change.
"""

from typing import Literal, Self

from msgspec import Struct, field

from hsgeo.core.legend import ClassRole, Legend, MapClass

_RoleKey = Literal["surface", "occluded", "unrecognised"]
_ROLES: dict[_RoleKey, ClassRole] = {
    "surface": ClassRole.SURFACE,
    "occluded": ClassRole.OCCLUDED,
    "unrecognised": ClassRole.UNRECOGNIZED,
}
_ROLE_KEYS = {role: key for key, role in _ROLES.items()}


class StoredClass(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A class. Its `role` is stored only if its `name` implies a different one."""

    code: int
    name: str
    color: str = field(name="colour")
    groups: tuple[str, ...] = field(name="groups")
    aliases: tuple[str, ...] = field(name="aliases")
    role: _RoleKey | None = None

    @classmethod
    def from_class(cls, map_class: MapClass) -> Self:
        is_implied = map_class.role is ClassRole.from_name(map_class.name)
        return cls(
            code=map_class.code,
            name=map_class.name,
            color=map_class.color,
            groups=map_class.groups,
            aliases=map_class.aliases,
            role=None if is_implied else _ROLE_KEYS[map_class.role],
        )

    def to_class(self) -> MapClass:
        role = _ROLES[self.role] if self.role else ClassRole.from_name(self.name)
        return MapClass(self.code, self.name, self.color, self.groups, self.aliases, role)


class StoredLegend(Struct, forbid_unknown_fields=True):
    classes: tuple[StoredClass, ...] = field(name="covers")
    has_unrecognized_class: bool = field(name="checked")

    @classmethod
    def from_legend(cls, legend: Legend) -> Self:
        return cls(
            tuple(map(StoredClass.from_class, legend.classes)), legend.has_unrecognized_class
        )

    def to_legend(self) -> Legend:
        """Return the legend, or raise `ValueError` if a code or color is invalid."""
        classes = tuple(stored.to_class() for stored in self.classes)
        return Legend(classes, self.has_unrecognized_class)
