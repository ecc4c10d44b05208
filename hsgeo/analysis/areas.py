"""The ellipsoidal area of each class in a map: overall, and in each zone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.windows import Window

from hsgeo.core.grid import Grid
from hsgeo.core.legend import ClassRole, Legend, MapClass
from hsgeo.errors import DataError, LimitError
from hsgeo.io.table.writer import write_table
from hsgeo.language import mark_label
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.runtime.notebook import TabularResult, build_dataframe
from hsgeo.stats.area_estimation import AreaAdjustment

if TYPE_CHECKING:
    import pandas as pd

    from hsgeo.analysis.overlay import Coverage, Overlay

log = get_logger(__name__)

AREAS_SIDECAR = "{stem}.areas.csv"
GROUP_AREAS_SIDECAR = "{stem}.areas.groups.csv"
NOT_COVERED_NAME = mark_label("not covered")
OVERLAP_CAVEAT = t"Some zones overlap, so the sum of their areas counts land more than once."

_CLASS_COLUMNS = ("code", "class", "pixels", "area_km2", "percent")
_GROUP_COLUMNS = ("group", "pixels", "area_km2", "percent")
_MAX_DISTINCT_VALUES = 10_000
# Digitized borders leave slivers of overlap, which do not affect a total.
_MAX_OVERLAP_FRACTION = 0.001


@dataclass(frozen=True)
class Area:
    """The area of a class or a group. `percent` is of the mapped area, or of an entire zone.

    A group has no `code`, and a map that is not georeferenced has no `area_km2`. In a zone,
    `pixels` includes fractions of pixels.
    """

    code: int | None
    name: str
    pixels: float
    area_km2: float | None
    percent: float


@dataclass(frozen=True)
class AreaTable(TabularResult):
    """The areas of a map's classes, and the totals of their groups, which may overlap.

    The `classes` of each of the `zones` end with the part of the zone that the map does not cover.
    """

    legend: Legend
    classes: tuple[Area, ...]
    groups: tuple[Area, ...]
    total: Area
    zones: Mapping[str, "AreaTable"] = field(default_factory=dict)
    adjusted: AreaAdjustment | None = None
    has_overlapping_zones: bool = False

    @property
    def header(self) -> tuple[str, ...]:
        """The columns of `iter_rows`."""
        return (*_CLASS_COLUMNS, "zone") if self.zones else _CLASS_COLUMNS

    @property
    def unrecognized_percent(self) -> float:
        """The percentage of the area that is outside the training distribution."""
        return sum(
            area.percent
            for map_class, area in zip(self.legend.classes, self.classes, strict=False)
            if map_class.role is ClassRole.UNRECOGNIZED
        )

    def iter_rows(self) -> Iterator[tuple[Any, ...]]:
        """Yield a row for each class: of each zone if there are zones, or else of the map."""
        for zone_name, zone in self.zones.items():
            yield from ((*row, zone_name) for row in zone.iter_rows())
        if not self.zones:
            for area in self.classes:
                yield area.code, area.name, area.pixels, area.area_km2, area.percent

    def write_csv(self, path: Path, groups_path: Path) -> None:
        """Write classes to `path` and any groups to `groups_path`, so that columns add up."""
        write_table(path, self.header, self.iter_rows())
        if self.groups:
            header = (*_GROUP_COLUMNS, "zone") if self.zones else _GROUP_COLUMNS
            write_table(groups_path, header, self._iter_group_rows())

    def _iter_group_rows(self) -> Iterator[tuple[Any, ...]]:
        for zone_name, zone in self.zones.items():
            yield from ((*row, zone_name) for row in zone._iter_group_rows())
        if not self.zones:
            for area in self.groups:
                yield area.name, area.pixels, area.area_km2, area.percent

    def to_dataframe(self) -> pd.DataFrame:
        """Return a row for each class, in each zone if there are zones, with any adjusted areas."""
        if not self.zones:
            return build_dataframe(self._build_records())
        return build_dataframe(
            record | {"zone": name}
            for name, zone in self.zones.items()
            for record in zone._build_records()
        )

    def _build_records(self) -> list[dict[str, Any]]:
        records = [dict(zip(self.header, row, strict=True)) for row in self.iter_rows()]
        class_count = len(self.legend.classes)
        for index, area in enumerate(self.adjusted.classes if self.adjusted else ()):
            if index >= class_count:  # only the reference points have this class
                records.insert(
                    index, {"class": area.name, "pixels": 0, "area_km2": 0, "percent": 0}
                )
            records[index] |= {
                "adjusted_km2": area.adjusted_km2,
                "lower_km2": area.lower_km2,
                "upper_km2": area.upper_km2,
            }
        return records


class AreaCounter:
    """Sums the pixels and area of each code, one window at a time. `name` appears in messages."""

    def __init__(
        self,
        grid: Grid,
        name: str,
        overlay: "Overlay | None" = None,
        named_code_count: int = 0,
    ) -> None:
        self._max_code_count = max(named_code_count, _MAX_DISTINCT_VALUES)
        self._grid = grid
        self._name = name
        self._overlay = overlay
        zone_count = len(overlay.names) if overlay else 0
        # The pixel count and square meters of each code. In zones, None is the unmapped part.
        self._map_sums = defaultdict[int, Array](lambda: np.zeros(2))
        self._zone_sums = defaultdict[int | None, Array](lambda: np.zeros((2, zone_count)))
        self._covered_pixels = 0.0  # by any zone

    @property
    def codes(self) -> set[int]:
        """The codes that have been counted."""
        return set(self._map_sums)

    def add_window(
        self, window: Window, values: Array, valid_mask: Mask, coverage: "Coverage | None"
    ) -> None:
        """Count the `values` of `window` where `valid_mask` is true."""
        codes, code_indices = _factorize_codes(values[valid_mask], self._name)
        pixel_counts = np.bincount(code_indices, minlength=len(codes))
        areas_m2 = (
            self._grid.compute_pixel_areas_m2(window)[valid_mask]
            if self._grid.is_georeferenced
            else None
        )
        sums = np.array([pixel_counts, np.bincount(code_indices, areas_m2, len(codes))])
        present_indices = np.flatnonzero(pixel_counts)
        for index in present_indices:
            self._map_sums[int(codes[index])] += sums[:, index]
        if len(self._map_sums) > self._max_code_count:
            name, max_count = self._name, self._max_code_count
            raise LimitError(t"{name} has over {max_count:,} distinct values. Use a class map.")
        if coverage:
            code_numbers = np.zeros(values.shape, int)
            code_numbers[valid_mask] = np.cumsum(pixel_counts > 0)[code_indices]
            self._add_zone_sums(codes[present_indices], code_numbers, coverage)

    def build_table(
        self, named_classes: Iterable[MapClass], nodata: int | None = None
    ) -> AreaTable:
        """Return a table with a row for each of `named_classes`, and for any other code counted."""
        name = self._name
        if not self._grid.is_georeferenced:
            log.warning(t"{name} is not georeferenced, so pixels are counted but have no area.")
        classes = {code: MapClass(code, str(code)) for code in self._map_sums}
        classes |= {map_class.code: map_class for map_class in named_classes}
        legend = Legend(tuple(classes[code] for code in sorted(classes))).assign_colors()
        map_sums = np.reshape([self._map_sums[code] for code in legend.codes], (-1, 2))
        table = self._tabulate_sums(legend, map_sums)
        if self._overlay is None:
            return table
        zone_sums = np.array([self._zone_sums[code] for code in (*legend.codes, None)])
        max_pixels = (1 + _MAX_OVERLAP_FRACTION) * self._covered_pixels
        has_overlap = bool(zone_sums[:, 0].sum() > max_pixels)
        zone_sums[-1] += self._overlay.compute_areas_outside_grid()
        if not zone_sums[:-1].any():
            log.warning(t"No zone overlaps the mapped part of {name}. Check `zones`.")
        if has_overlap:
            log.warning(OVERLAP_CAVEAT)
        tables = (self._tabulate_sums(legend, s, nodata) for s in zone_sums.transpose(2, 0, 1))
        zones = dict(zip(self._overlay.names, tables, strict=True))
        return replace(table, zones=zones, has_overlapping_zones=has_overlap)

    def _add_zone_sums(self, codes: Array, code_numbers: Array, coverage: "Coverage") -> None:
        """Add a window whose `code_numbers` index `codes` from 1, and are 0 where unmapped."""
        self._covered_pixels += (
            np.bincount(coverage.pixel_index, coverage.fraction).clip(0, 1).sum()
        )
        shape = len(codes) + 1, len(coverage.zones)
        cell_indices = code_numbers.ravel()[coverage.pixel_index] * shape[1] + coverage.zone_index
        cell_sums = [
            np.bincount(cell_indices, weights, np.prod(shape))
            for weights in (coverage.fraction, coverage.area_m2)
        ]
        sums_by_code = np.reshape(cell_sums, (2, *shape)).swapaxes(0, 1)
        for code, sums in zip([None, *map(int, codes)], sums_by_code, strict=True):
            self._zone_sums[code][:, coverage.zones] += sums

    def _tabulate_sums(self, legend: Legend, sums: Array, nodata: int | None = None) -> AreaTable:
        """Tabulate ``(class, 2)`` `sums`. A zone has one more row, for its unmapped part."""
        rows = sums.tolist()
        total_m2 = float(sums[:, 1].sum()) or 1
        km2_decimals = 9 if total_m2 < 1e6 else 6

        def build_area(code: int | None, name: str, member_rows: list[list[float]]) -> Area:
            pixel_count = round(sum(row[0] for row in member_rows), 2)
            area_m2 = sum(row[1] for row in member_rows)
            return Area(
                code=code,
                name=name,
                pixels=pixel_count if pixel_count % 1 else round(pixel_count),
                area_km2=round(area_m2 / 1e6, km2_decimals)
                if self._grid.is_georeferenced
                else None,
                percent=round(100 * area_m2 / total_m2, 4),
            )

        rows_by_code = dict(zip(legend.codes, rows, strict=False))
        classes = [
            build_area(map_class.code, map_class.name, [rows_by_code[map_class.code]])
            for map_class in legend.classes
        ]
        classes += [build_area(nodata, NOT_COVERED_NAME, [row]) for row in rows[len(classes) :]]
        groups = [
            build_area(None, group, [rows_by_code[code] for code in codes])
            for group, codes in legend.groups.items()
        ]
        return AreaTable(legend, tuple(classes), tuple(groups), build_area(None, "total", rows))


def _factorize_codes(values: Array, name: str) -> tuple[Array, Array]:
    """Return sorted candidate codes, and the index of each of `values` among them."""
    if values.dtype in (np.uint8, np.uint16):  # small integers are their own indices
        return np.arange(int(values.max(initial=0)) + 1), values
    if values.dtype == np.int8:
        return np.arange(-128, 128), values.astype(np.int16) + 128
    codes, code_indices = np.unique(values, return_inverse=True)
    if np.any(codes % 1):
        raise DataError(t"{name} contains fractions, not class codes. Use a class map.")
    return codes, code_indices
