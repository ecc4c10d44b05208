"""Locate reference points on a map, and weight them by the strata from which they were drawn."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import shapely

from hsgeo.analysis.sample_design import MAPPED_CLASS_COLUMN, STRATUM_AREA_COLUMN, STRATUM_COLUMN
from hsgeo.errors import DataError, GeoreferenceError
from hsgeo.io.drop_reasons import DropReason, format_drop_counts
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.sources import get_source_name, is_raster, read_frame
from hsgeo.io.table.labels import normalize_values, parse_class_labels
from hsgeo.io.table.numbers import parse_numbers
from hsgeo.io.table.reader import find_column
from hsgeo.io.table.text import normalize_name
from hsgeo.io.vector import features
from hsgeo.messages import get_logger
from hsgeo.options.samples import SampleOptions
from hsgeo.options.types import TableSource
from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.stats.area_estimation import MapSample
from hsgeo.stats.stratified import Selection, StratifiedSample

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Overlay

log = get_logger(__name__)

_SHAPEFILE_NAME_LENGTH = 10


@dataclass(frozen=True, eq=False)
class ReferencePoints:
    """The points of the source `name`, with a row of `table` for each.

    Attributes
    ----------
    centers
        The column and row of the center of each point's pixel, as ``(point, 2)``.
    codes
        The map's code at each point, or NaN where it has none.
    """

    name: str
    table: pd.DataFrame
    centers: Array
    codes: Array

    @classmethod
    def from_source(cls, source: TableSource, class_map: MapFile, options: SampleOptions) -> Self:
        """Read `source`, and the code of `class_map` at each of its points."""
        name = get_source_name(source)
        if not class_map.grid.is_georeferenced:
            raise GeoreferenceError(
                t"{class_map.name} is not georeferenced, so it has no areas to adjust."
            )
        if is_raster(source):
            raise DataError(t"{name} is a raster. Set `reference` to randomly sampled points.")
        table = features.ensure_geometry(read_frame(source, options), name)
        shapes = features.project_features(table, class_map.grid, name, options)
        if np.any(shapely.get_dimensions(shapes) > 0):
            raise DataError(
                t"{name} contains polygons or lines, whose pixels are not independent samples. "
                t"Set `reference` to randomly sampled points."
            )
        xy, feature_index = shapely.get_coordinates(shapes, return_index=True)
        if missing_count := len(table) - len(set(feature_index)):
            log.warning(t"{name}: {missing_count:,} rows have no location, and are excluded.")
        positions = np.nan_to_num(class_map.grid.to_pixel(*xy.T), nan=-1).clip(-1, 2**30)
        rows, columns = np.floor(positions).astype(int)
        codes = _read_codes(class_map, rows, columns)
        return cls(name, table.iloc[feature_index], np.c_[columns, rows] + 0.5, codes)

    def find_column(self, name: str) -> str | None:
        """Return the column called `name`, or by the part of `name` that a shapefile keeps."""
        keys = {normalize_name(name), normalize_name(name[:_SHAPEFILE_NAME_LENGTH])}
        return next((column for column in self.table if normalize_name(column) in keys), None)

    def parse_labels(self, column: str) -> Array:
        """Return the class labels in `column`, with None for missing values."""
        return parse_class_labels(self.table[find_column(self.table, column, self.name)], self.name)

    def select_usable(self, labeled_mask: Mask) -> Mask:
        """Return the mask of the labeled points that are on the map, and report the others."""
        usable_mask = labeled_mask & ~np.isnan(self.codes)
        drop_counts = +Counter[str](
            {
                DropReason.NO_LABEL: int(np.sum(~labeled_mask)),
                DropReason.OUTSIDE_MAP: int(np.sum(labeled_mask & ~usable_mask)),
            }
        )
        point_count, exclusions = int(usable_mask.sum()), format_drop_counts(drop_counts)
        if not point_count:
            raise DataError(t"{self.name} has no usable point: {exclusions}.")
        if drop_counts:
            log.warning(t"{self.name}: {point_count} points used (excluded: {exclusions}).")
        return usable_mask


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """The points' mapped and true class indices, which are valid where `usable_mask` is true.

    `strata` has each point's stratum index and each stratum's km2, or is None if the strata are
    the map's classes.
    """

    points: ReferencePoints
    usable_mask: Mask
    map_index: Indices
    reference_index: Indices
    strata: tuple[Indices, Array] | None

    @classmethod
    def from_points(
        cls,
        points: ReferencePoints,
        usable_mask: Mask,
        map_index: Indices,
        reference_index: Indices,
        mapped_km2: Array,
    ) -> Self:
        """Find the strata of `points` on a map whose classes have the areas `mapped_km2`."""
        strata = _read_strata(points, map_index, mapped_km2)
        return cls(points, usable_mask, map_index, reference_index, strata)

    def build_map_sample(self, mapped_km2: Array) -> MapSample:
        """Return the sample of the entire map, and warn if it does not represent all of it."""
        sample = self._build_sample(mapped_km2, ~np.isnan(self.points.codes))
        name, total_km2 = self.points.name, mapped_km2.sum()
        frame = sample.strata.estimate_area(Selection(np.ones(len(sample.map_index), bool)))
        if self.strata and total_km2 < frame.lower and not sample.strata.outside_counts.any():
            log.warning(
                t"{name} was drawn from {frame.value:.4g} km2, but all its points are in the "
                t"{total_km2:.4g} km2 of this map. If points outside the map were deleted, restore "
                t"them: the weights depend on them. They need no label."
            )
        if unsampled_km2 := sample.unsampled_km2.sum():
            log.warning(
                t"{name} has no point in strata of {unsampled_km2:.4g} km2. That area is not "
                t"corrected, and widens every confidence interval."
            )
        return sample

    def list_zone_masks(self, overlay: Overlay) -> dict[str, Mask]:
        """Return the mask of the points on the map in each zone that has a usable point."""
        point_index, zone_index = overlay.find_zones(self.points.centers)
        masks = {}
        for zone in np.unique(zone_index[self.usable_mask[point_index]]):
            zone_mask = np.isin(np.arange(len(self.usable_mask)), point_index[zone_index == zone])
            masks[overlay.names[zone]] = zone_mask & ~np.isnan(self.points.codes)
        return masks

    def build_zone_sample(self, mapped_km2: Array, zone_mask: Mask) -> MapSample:
        """Return the sample of a zone, from only the points in `zone_mask`."""
        return self._build_sample(mapped_km2, zone_mask)

    def _build_sample(self, mapped_km2: Array, region_mask: Mask) -> MapSample:
        used_mask = region_mask & self.usable_mask
        map_index, reference_index = self.map_index[used_mask], self.reference_index[used_mask]
        if self.strata is None:
            return MapSample.from_map_strata(mapped_km2, map_index, reference_index)
        stratum_index, stratum_km2 = self.strata
        used_counts, inside_counts, outside_counts = (
            np.bincount(stratum_index[mask], minlength=len(stratum_km2))
            for mask in (used_mask, region_mask, ~region_mask)
        )
        # Points outside the region need no label. They count in the proportion that is labeled.
        labeled_fraction = np.where(inside_counts, used_counts / np.maximum(inside_counts, 1), 1)
        sampled = np.flatnonzero(labeled_fraction)
        strata = StratifiedSample(
            stratum_index=np.searchsorted(sampled, stratum_index[used_mask]),
            stratum_km2=stratum_km2[sampled],
            outside_counts=(outside_counts * labeled_fraction)[sampled],
        )
        return MapSample(mapped_km2, map_index, reference_index, strata)


def _read_codes(class_map: MapFile, rows: Indices, columns: Indices) -> Array:
    codes = np.full(len(rows), np.nan)
    for window, values, valid_mask in class_map.iter_windows():
        row, column = rows - window.row_off, columns - window.col_off
        in_window = (row >= 0) & (row < window.height) & (column >= 0) & (column < window.width)
        pixels = row[in_window], column[in_window]
        codes[in_window] = np.where(valid_mask[pixels], values[pixels], np.nan)
    return codes


def _read_strata(
    points: ReferencePoints, map_index: Indices, mapped_km2: Array
) -> tuple[Indices, Array] | None:
    """Return each point's stratum index and each stratum's km2, unless they are the map's own."""
    name = points.name
    column = points.find_column(STRATUM_COLUMN) or points.find_column(MAPPED_CLASS_COLUMN)
    if column is None:
        return None
    stratum_index, stratum_names = pd.factorize(normalize_values(points.table[column]))
    if missing_count := int(np.sum(stratum_index < 0)):
        raise DataError(
            t'{name}: {missing_count:,} points have no "{column}". Points that were added by hand '
            t"are not part of the random sample. Remove them."
        )
    on_map = ~np.isnan(points.codes)
    strata, classes = stratum_index[on_map], map_index[on_map]
    pair_count = len(set(zip(strata, classes, strict=True)))
    matches_classes = pair_count == len(set(strata)) == len(set(classes))

    area_column = points.find_column(STRATUM_AREA_COLUMN)
    if area_column is None:
        if matches_classes:
            return None
        raise DataError(
            t'"{column}" in {name} differs from the map, so the points were drawn from another '
            t'map. Add a column "stratum_km2" with the area of each "{column}" in that map.'
        )
    point_km2 = parse_numbers(points.table[[area_column]], name)[:, 0]
    stratum_km2 = np.zeros(len(stratum_names))
    stratum_km2[stratum_index] = point_km2
    if not (np.all(point_km2 > 0) and np.allclose(point_km2, stratum_km2[stratum_index])):
        raise DataError(
            t'{name}: all points with the same "{column}" need the same positive "{area_column}". '
            t"Do not merge samples that were drawn from different maps."
        )
    if matches_classes and np.allclose(point_km2[on_map], mapped_km2[classes], rtol=1e-3):
        return None
    return stratum_index, stratum_km2
