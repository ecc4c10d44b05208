"""Compare the content or cover maps of two dates, and mark change beyond their uncertainty."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.analysis.alignment import Alignment
from hsgeo.analysis.areas import AreaCounter
from hsgeo.analysis.change import write_change_tags
from hsgeo.analysis.quicklook import Quicklook
from hsgeo.analysis.results import MappedContent, tabulate_contents
from hsgeo.analysis.zonal_statistics import StatisticsAccumulator
from hsgeo.core.grid import Grid
from hsgeo.core.legend import Legend, MapClass
from hsgeo.errors import DataError, NoOverlapError
from hsgeo.io.raster.geotiff import write_cog
from hsgeo.io.raster.quantity_map import QuantityMap, UncertainValues, compute_z_score
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.notebook import TabularResult

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

DIRECTION_LEGEND = Legend(
    (
        MapClass(-1, "decreased", "#b5561c"),
        MapClass(0, "within uncertainty", "#e6e6e6"),
        MapClass(1, "increased", "#1b8a80"),
    )
)

_MIN_LEVEL = 0.9


@dataclass(frozen=True)
class ContentChanges(TabularResult):
    """The difference in each quantity, and the `level` at which a difference counts as change."""

    contents: tuple[MappedContent, ...]
    level: float

    def to_dataframe(self) -> pd.DataFrame:
        """Return the area in which each quantity decreased, increased or did neither."""
        return tabulate_contents(self.contents)


def map_content_change(
    before: QuantityMap,
    after: QuantityMap,
    alignment: Alignment,
    path: Path,
    max_shift: float,
    workers: int | None,
) -> tuple[ContentChanges, Quicklook]:
    """Write two bands for each quantity: its difference, and a code of `DIRECTION_LEGEND`."""
    names = _match_quantities(before, after)
    level = max(
        _MIN_LEVEL, *(source.quantities[name].level for source in (before, after) for name in names)
    )

    def read_tile(tile: Grid) -> tuple[Array, Array]:
        return _read_ranks(before, tile, names[0]), _read_ranks(after, tile, names[0])

    alignment.check_shift(read_tile, max_shift)
    grid, overlay = alignment.grid, alignment.overlay
    zone_names = overlay.names if overlay else ()
    units = [before.quantities[name].unit for name in names]
    counters = [AreaCounter(grid, before.file.name, overlay) for _ in names]
    accumulators = [StatisticsAccumulator(0, len(zone_names)) for _ in names]
    quicklook = Quicklook(grid, [DIRECTION_LEGEND] * len(names))
    with write_cog(path, grid, "float32", np.nan, workers, 2 * len(names)) as dataset:
        write_change_tags(dataset, alignment)
        suffixes = ", change", ", change beyond uncertainty"
        dataset.descriptions = [name + suffix for name in names for suffix in suffixes]
        dataset.units = [band_unit for unit in units for band_unit in (unit, "")]
        pairs = zip(before.iter_windows(grid), after.iter_windows(grid), strict=True)
        for (window, before_bands), (_, after_bands) in pairs:
            coverage = overlay.compute_coverage(window) if overlay else None
            bands = np.empty((len(names), 2, window.height, window.width), np.float32)
            for index, name in enumerate(names):
                earlier = before.select_values(before_bands, name)
                bands[index] = _compare_values(
                    earlier, after.select_values(after_bands, name), level
                )
                accumulators[index].add_window(bands[index, 0], coverage)
            valid_masks = ~np.isnan(bands[:, 1])
            codes = np.nan_to_num(bands[:, 1]).astype(np.int8)
            for counter, layer, valid_mask in zip(counters, codes, valid_masks, strict=True):
                counter.add_window(window, layer, valid_mask, coverage)
            dataset.write(bands.reshape(-1, window.height, window.width), window=window)
            display_codes = np.where(valid_masks, codes, np.int32(DIRECTION_LEGEND.nodata))
            quicklook.add_window(window, display_codes, np.empty((0, *codes.shape[1:])))

    contents = []
    for name, unit, counter, accumulator in zip(names, units, counters, accumulators, strict=True):
        *zone_statistics, statistics = accumulator.compute_statistics()
        zones = dict(zip(zone_names, zone_statistics, strict=True))
        areas = counter.build_table(DIRECTION_LEGEND.classes)
        contents.append(MappedContent(name, unit, statistics, areas, zones))
    if not any(content.statistics.pixels for content in contents):
        raise NoOverlapError(
            t"No pixel has a value in both {before.file.name} and {after.file.name}."
        )
    return ContentChanges(tuple(contents), level), quicklook


def _match_quantities(before: QuantityMap, after: QuantityMap) -> list[str]:
    names = [name for name in before.quantities if name in after.quantities]
    if not names:
        before_names, after_names = ", ".join(before.quantities), ", ".join(after.quantities)
        raise DataError(
            t"{before.file.name} contains {before_names}, but {after.file.name} contains "
            t"{after_names}. Compare maps of the same quantity."
        )
    for name in names:
        before_unit, after_unit = before.quantities[name].unit, after.quantities[name].unit
        if before_unit != after_unit:
            raise DataError(
                t'{name} has the unit "{before_unit}" in {before.file.name}, but "{after_unit}" in '
                t"{after.file.name}. Map both dates with the same model."
            )
    if unmatched_names := ", ".join(sorted(before.quantities.keys() ^ after.quantities.keys())):
        log.warning(t"Only one map has these targets, so they are excluded: {unmatched_names}.")
    return names


def _compare_values(
    before: UncertainValues, after: UncertainValues, level: float
) -> tuple[Array, Array]:
    """Return the difference, and its sign if it exceeds the combined errors that oppose it."""
    difference = after.value - before.value
    error = np.where(
        difference > 0,
        np.hypot(before.error_above, after.error_below),
        np.hypot(before.error_below, after.error_above),
    )
    is_significant = np.abs(difference) > compute_z_score(level) * error
    return difference, np.sign(difference) * is_significant + 0.0  # adding 0.0 converts -0.0


def _read_ranks(source: QuantityMap, tile: Grid, name: str) -> Array:
    """Return one layer of the ranks of a quantity, so that outliers do not dominate."""
    ((_, bands),) = source.iter_windows(tile)
    values = source.select_values(bands, name).value[None]
    ranks = np.searchsorted(np.sort(values, axis=None), values)
    return np.where(np.isnan(values), np.nan, ranks)
