"""Named polygons within which areas and contents are summarized."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hsgeo.core.grid import Grid
from hsgeo.errors import LimitError
from hsgeo.io.table.labels import normalize_values
from hsgeo.io.table.reader import find_column
from hsgeo.io.vector.polygons import Polygons
from hsgeo.options.mapping import ZoneOptions
from hsgeo.runtime.array_types import Indices

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Overlay

MAX_ZONES = 200_000


@dataclass(frozen=True, eq=False)
class Zones:
    """Polygons, each with an index into `names`. Polygons with the same name form one zone."""

    polygons: Polygons
    names: tuple[str, ...]
    zone_index: Indices

    @classmethod
    def from_options(cls, options: ZoneOptions) -> "Zones | None":
        """Read the zones in `options`. A zone with no `zone_field` value is named by its row."""
        if options.zones is None:
            return None
        import pandas as pd

        polygons = Polygons.from_source(options.zones, options.encoding, requires_geometry=True)
        table = polygons.features
        if len(table) > MAX_ZONES:
            zone_count = len(table)
            raise LimitError(
                t"{polygons.name}: zone count {zone_count:,} exceeds the maximum of "
                t"{MAX_ZONES:,}. Subset the input."
            )
        names = np.array([f"feature {row + 1}" for row in table.index], object)
        if options.zone_field:
            column = find_column(table, options.zone_field, polygons.name)
            field_values = normalize_values(table[column])
            names = np.where(pd.isna(field_values), names, field_values)
        zone_index, unique_names = pd.factorize(names)
        return cls(polygons, tuple(unique_names), zone_index)

    @property
    def signature(self) -> list[object]:
        """Values that identify these zones, for fingerprints."""
        return [self.polygons.signature, self.names, self.zone_index.tolist()]

    def to_overlay(self, grid: Grid, boundary: Any = None) -> "Overlay":
        """Return the zones on `grid`, for a map that is clipped to any `boundary` in pixels."""
        from hsgeo.analysis.overlay import Overlay

        shapes = self.polygons.to_pixel_coordinates(grid)
        return Overlay(self.names, self.zone_index, shapes, grid, boundary)


def read_overlay(grid: Grid, options: ZoneOptions, boundary: Any = None) -> "Overlay | None":
    """Return the zones in `options` projected onto `grid`, or None if there are none."""
    zones = Zones.from_options(options)
    return zones.to_overlay(grid, boundary) if zones else None


def project_boundary(polygons: Polygons, grid: Grid) -> Any:
    """Return the union of `polygons` within `grid`, in pixel coordinates."""
    import shapely

    shapes = shapely.make_valid(polygons.to_pixel_coordinates(grid), method="structure")
    outline = shapely.box(0, 0, grid.width, grid.height)
    return (shapely.union_all(shapes[shapely.intersects(shapes, outline)]) & outline).buffer(0)
