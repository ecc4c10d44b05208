"""Compare the class maps of two dates, pixel by pixel."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from rasterio.io import DatasetWriter

from hsgeo.analysis.alignment import Alignment
from hsgeo.analysis.areas import AreaCounter
from hsgeo.analysis.change_matrix import Changes, compute_changes, get_code_base
from hsgeo.analysis.legend_matching import warn_of_ungrouped_classes
from hsgeo.analysis.quicklook import Quicklook
from hsgeo.analysis.stored_results import embed_date_legend
from hsgeo.core.grades import parse_breaks, parse_upper_limit
from hsgeo.core.grid import Grid
from hsgeo.core.legend import MAX_CLASSES, ClassRole, Legend, MapClass
from hsgeo.errors import DataError, NoOverlapError
from hsgeo.io.raster.boundary import embed_boundary
from hsgeo.io.raster.class_map import MapFile, collect_caveats
from hsgeo.io.raster.geotiff import write_cog
from hsgeo.io.raster.styles import CAVEAT_TAG, embed_legend
from hsgeo.language import mark_label
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array, Mask

log = get_logger(__name__)

_UNCHANGED_COLOR = "#e6e6e6"
_OTHER_CHANGE_COLOR = "#9aa5b8"
_RECOVERED_COLOR = "#2e8b3d"
_WORSENED_COLOR = "#8c1d18"
_IMPROVED_COLOR = "#a9d18e"
# For transitions into the first top-level group, the second, and so on.
_GROUP_COLORS = ("#e0662b", "#a23b9c", "#c9a227", "#2b6cd4")
# Stored maps of albedo-MSAVI grades have this phrase in their caveat and in a group's name.
_RELATIVE_GRADES_PHRASE = "relative to the scene"
_ALIGNMENT_CLASS_COUNT = 4


@dataclass(frozen=True, eq=False)
class ClassMapPair:
    """Two class maps. `legend` has the classes of both, and `lookups` convert each map's codes."""

    alignment: Alignment
    legend: Legend
    lookups: list[dict[int, int]]

    @classmethod
    def from_alignment(cls, alignment: Alignment) -> Self:
        _refuse_relative_grades(alignment.before)
        _refuse_relative_grades(alignment.after)
        _check_same_definitions(alignment.before, alignment.after)
        legend, lookups = _merge_legends(alignment.before, alignment.after)
        warn_of_ungrouped_classes(legend)
        return cls(alignment, legend, lookups)

    def read_class_layers(self, tile: Grid) -> tuple[Array, Array]:
        """Return each map's indicator layers of the most frequent classes in a small `tile`."""
        tiles = []
        maps = self.alignment.before, self.alignment.after
        for class_map, lookup in zip(maps, self.lookups, strict=True):
            ((_, codes, valid_mask),) = class_map.iter_windows(tile)
            tiles.append(_remap_codes(codes, valid_mask, lookup))
        pixel_counts = np.bincount(tiles[0].ravel(), minlength=2)[1:]
        classes = 1 + np.argsort(-pixel_counts)[:_ALIGNMENT_CLASS_COUNT, None, None]
        before, after = (np.where(codes, codes == classes, np.float32("nan")) for codes in tiles)
        return before, after


def map_change(
    pair: ClassMapPair, path: Path, max_shift: float, workers: int | None
) -> tuple[Changes, Quicklook]:
    """Write ``100 * class before + class after`` on the earlier map's grid."""
    alignment = pair.alignment
    alignment.check_shift(pair.read_class_layers, max_shift)
    before, after = alignment.before, alignment.after
    grid, overlay = alignment.grid, alignment.overlay
    code_base = get_code_base(pair.legend)
    legend = _build_transition_legend(pair.legend, code_base)
    dtype, nodata = legend.dtype, legend.nodata
    counter = AreaCounter(grid, before.name, overlay, len(legend.classes))
    quicklook = Quicklook(grid, [legend])
    unobserved_m2 = 0.0
    with (
        write_cog(path, grid, dtype, nodata, workers) as dataset,
        closing(before.iter_windows(grid)) as before_windows,
        closing(after.iter_windows(grid)) as after_windows,
    ):
        for window, before_codes, before_mask in before_windows:
            _, after_codes, after_mask = next(after_windows)
            from_codes = _remap_codes(before_codes, before_mask, pair.lookups[0])
            to_codes = _remap_codes(after_codes, after_mask, pair.lookups[1])
            valid_mask = (from_codes > 0) & (to_codes > 0)
            codes = np.where(valid_mask, code_base * from_codes + to_codes, nodata).astype(dtype)
            dataset.write(codes, 1, window=window)
            coverage = overlay.compute_coverage(window) if overlay else None
            counter.add_window(window, codes, valid_mask, coverage)
            quicklook.add_window(window, codes[None], np.empty((0, *codes.shape)))
            unobserved_mask = (before_mask | after_mask) & ~valid_mask
            unobserved_m2 += grid.compute_pixel_areas_m2(window)[unobserved_mask].sum()
        if not (present_codes := counter.codes):
            raise NoOverlapError(t"No pixel is observed in both {before.name} and {after.name}.")
        present_legend = Legend(
            tuple(transition for transition in legend.classes if transition.code in present_codes)
        )
        embed_legend(dataset, present_legend)
        embed_date_legend(dataset, pair.legend)
        write_change_tags(dataset, alignment)
    areas = counter.build_table(present_legend.classes, nodata)
    return compute_changes(pair.legend, areas, round(unobserved_m2 / 1e6, 6)), quicklook


def write_change_tags(dataset: DatasetWriter, alignment: Alignment) -> None:
    """Store the caveats and the boundary of the two maps in their change map."""
    if caveats := collect_caveats(alignment.before, alignment.after):
        dataset.update_tags(**{CAVEAT_TAG: " ".join(caveats)})
    if alignment.boundary:
        embed_boundary(dataset, alignment.boundary)


def _refuse_relative_grades(class_map: MapFile) -> None:
    texts = [class_map.caveat, *(group for entry in class_map.classes for group in entry.groups)]
    if any(_RELATIVE_GRADES_PHRASE in text for text in texts):
        raise DataError(
            t"{class_map.name} has albedo-MSAVI grades, which are relative to their scene, so "
            t"unchanged land would appear to change. Map both dates with 'hsgeo cover', or with "
            t"'hsgeo classify' and one model or none."
        )


def _check_same_definitions(before: MapFile, after: MapFile) -> None:
    """Refuse grades with different breaks, and warn of different minimum mapping units."""
    breaks = [parse_breaks(class_map.classes) for class_map in (before, after)]
    is_graded = all(breaks) and before.has_embedded_legend and after.has_embedded_legend
    if is_graded and breaks[0] != breaks[1]:
        before_breaks, after_breaks = (",".join(f"{x:g}" for x in limits) for limits in breaks)
        raise DataError(
            t"{before.name} has grades with the breaks {before_breaks}, but {after.name} has "
            t"{after_breaks}, so unchanged land would appear to change. Map both dates with the "
            t"same breaks."
        )
    if before.min_area_ha != after.min_area_ha:
        log.warning(
            t"The minimum mapping unit is {before.min_area_ha:g} ha in {before.name}, but "
            t"{after.min_area_ha:g} ha in {after.name}, so small patches appear as change. Map "
            t"both dates with the same unit."
        )


def _merge_legends(before: MapFile, after: MapFile) -> tuple[Legend, list[dict[int, int]]]:
    """Return the classes of both maps, coded from 1, and each map's lookup to those codes."""
    merged_classes: list[MapClass] = []
    lookups: list[dict[int, int]] = []
    for class_map in (before, after):
        lookup: dict[int, int] = {}
        for map_class in _list_classes(class_map):
            if map_class.is_unobserved:
                continue
            names = (map_class.name, *map_class.aliases)
            matches = (Legend(tuple(merged_classes)).find_class(name) for name in names)
            merged_class = next(filter(None, matches), None)
            if merged_class is None:
                merged_class = replace(map_class, code=len(merged_classes) + 1)
                merged_classes.append(merged_class)
            lookup[map_class.code] = merged_class.code
        lookups.append(lookup)
    before_codes, after_codes = (set(lookup.values()) for lookup in lookups)
    if not before_codes & after_codes:
        raise DataError(
            t"{before.name} and {after.name} have no class of the same name. Set `legend` to name "
            t"the codes of a map that hsgeo did not create."
        )
    if unmatched_codes := before_codes ^ after_codes:
        class_names = ", ".join(
            map_class.name for map_class in merged_classes if map_class.code in unmatched_codes
        )
        log.warning(
            t"Only one map has these classes, so all their area counts as change: {class_names}."
        )
    return Legend(tuple(merged_classes)), lookups


def _list_classes(class_map: MapFile) -> list[MapClass]:
    """Return the named classes of `class_map`, and one class for every other code in it."""
    classes = {map_class.code: map_class for map_class in class_map.classes}
    unobserved_count = sum(map_class.is_unobserved for map_class in class_map.classes)
    for _, codes, valid_mask in class_map.iter_windows():
        present_codes = np.unique(codes[valid_mask])
        class_count = len(classes.keys() | set(present_codes.tolist()))
        if np.any(present_codes % 1) or class_count > MAX_CLASSES + unobserved_count:
            raise DataError(
                t"{class_map.name} is not a class map with at most {MAX_CLASSES} integer codes."
            )
        for code in map(int, present_codes):
            classes.setdefault(code, MapClass(code, str(code)))
    return [classes[code] for code in sorted(classes)]


def _remap_codes(codes: Array, valid_mask: Mask, lookup: dict[int, int]) -> Array:
    """Return each pixel's code in the merged legend, or 0 where the surface was not observed."""
    source_codes, merged_codes = np.array(sorted(lookup.items())).T
    index = np.searchsorted(source_codes, codes).clip(max=len(source_codes) - 1)
    return np.where(valid_mask & (source_codes[index] == codes), merged_codes[index], 0)


def _build_transition_legend(legend: Legend, code_base: int) -> Legend:
    """Return a class for each pair, colored by whether it enters or leaves a top-level group."""
    top_groups = list(
        dict.fromkeys(map_class.groups[0] for map_class in legend.classes if map_class.groups)
    )

    def categorize_transition(before: MapClass, after: MapClass) -> tuple[str, str]:
        if before == after:
            return mark_label("unchanged"), _UNCHANGED_COLOR
        if not top_groups:
            return mark_label(f"became {after.name}"), after.color
        if before.groups == after.groups == ("desertified",):
            before_cover, after_cover = parse_upper_limit(before), parse_upper_limit(after)
            if before_cover and after_cover and after_cover < before_cover:
                return mark_label("more severe"), _WORSENED_COLOR
            if before_cover and after_cover:
                return mark_label("less severe"), _IMPROVED_COLOR
        if before.groups[:1] == after.groups[:1]:
            return mark_label("other change"), _OTHER_CHANGE_COLOR
        if not after.groups:
            any_top_group = reduce(
                lambda first, second: mark_label(f"{first} or {second}"), top_groups
            )
            return mark_label(f"no longer {any_top_group}"), _RECOVERED_COLOR
        color_index = top_groups.index(after.groups[0]) % len(_GROUP_COLORS)
        return mark_label(f"became {after.groups[0]}"), _GROUP_COLORS[color_index]

    transitions = []
    for before, after in product(legend.assign_colors().classes, repeat=2):
        category, color = categorize_transition(before, after)
        name = (
            mark_label(f"{before.name}, unchanged")
            if before == after
            else mark_label(f"{before.name} → {after.name}")
        )
        code = code_base * before.code + after.code
        transitions.append(MapClass(code, name, color, (category,), role=ClassRole.SURFACE))
    return Legend(tuple(transitions))
