"""Apply a user's legend to finished maps, and check that no class is missing from its group."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hsgeo.core.legend import DESERTIFICATION_LEGEND, Legend, MapClass
from hsgeo.errors import DataError
from hsgeo.io.raster.class_map import MapFile
from hsgeo.messages import get_logger

log = get_logger(__name__)


def apply_legend(maps: Sequence[MapFile], legend: Legend | None) -> list[MapFile]:
    """Return `maps` with the names, colors and groups of `legend`.

    A class that has a name is matched by name, and keeps its code. Others are matched by code, as
    are those of another program's map if `legend` has none of its names.
    """
    if legend is None:
        return list(maps)
    matched_maps = [_apply_to_map(map_file, legend) for map_file in maps]
    if not any(matched_maps):
        map_name = maps[0].name
        class_names = ", ".join(map_class.name for map_class in maps[0].classes[:20])
        raise DataError(
            t"`legend` lists no class of {map_name}, which has: {class_names}. Use those names. "
            t'To rename a class, put its present name in a column "aliases".'
        )
    return [matched or map_file for matched, map_file in zip(matched_maps, maps, strict=True)]


def warn_of_ungrouped_classes(legend: Legend) -> None:
    """Warn of each class without a group whose name resembles that of a group's usual member."""
    group_names = legend.groups.keys()
    if not group_names:
        return
    known_legend = Legend(
        tuple(known for known in DESERTIFICATION_LEGEND.classes if group_names & set(known.groups))
    )
    for map_class in legend.classes:
        if not map_class.groups and (similar := known_legend.find_similar_class(map_class.name)):
            group = similar.groups[0]
            log.warning(
                t'The class "{map_class.name}" resembles "{similar.name}", but is not in the total '
                t'of "{group}". If it belongs there, correct its name or set `legend`.'
            )


def _has_name(map_class: MapClass) -> bool:
    return map_class.name != str(map_class.code)


def _apply_to_map(map_file: MapFile, legend: Legend) -> MapFile | None:
    """Return `map_file` with the classes of `legend`, or None if they have none in common."""
    # Any map may have classes such as cloud, which therefore show no relation to the legend.
    surface_classes = [entry for entry in map_file.classes if not entry.is_unobserved]
    has_match = any(_find_match(entry, legend) for entry in surface_classes)
    has_names = any(map(_has_name, surface_classes))
    if has_match and has_names:
        return replace(map_file, classes=_merge_classes(map_file, legend))
    if map_file.has_embedded_legend and has_names:
        return None
    classes = {entry.code: entry for entry in (*map_file.classes, *legend.classes)}
    unclassified_codes = tuple(set(map_file.unclassified_codes) - set(legend.codes))
    return replace(map_file, classes=tuple(classes.values()), unclassified_codes=unclassified_codes)


def _find_match(map_class: MapClass, legend: Legend) -> MapClass | None:
    labels = (map_class.name, *map_class.aliases) if _has_name(map_class) else (map_class.code,)
    return next(filter(None, map(legend.find_class, labels)), None)


def _merge_classes(map_file: MapFile, legend: Legend) -> tuple[MapClass, ...]:
    matches = {map_class: _find_match(map_class, legend) for map_class in map_file.classes}
    match_counts = Counter(matches.values())
    classes = {}
    for map_class, match in matches.items():
        if match is None:
            classes[map_class.code] = map_class
            _warn_of_near_match(map_class, legend)
            continue
        name = match.name if match_counts[match] == 1 else map_class.name
        previous_names = (map_class.name, *map_class.aliases) if _has_name(map_class) else ()
        classes[map_class.code] = MapClass(
            code=map_class.code,
            name=name,
            color=match.color or map_class.color,
            groups=match.groups if legend.groups else map_class.groups,
            aliases=tuple(dict.fromkeys((*match.aliases, *previous_names))),
            role=map_class.role if map_class.is_unobserved else match.role,
        )
    return tuple(classes.values())


def _warn_of_near_match(map_class: MapClass, legend: Legend) -> None:
    if _has_name(map_class) and (similar := legend.find_similar_class(map_class.name)):
        log.warning(
            t'`legend` has "{similar.name}", but not the class "{map_class.name}", which therefore '
            t'does not get its groups. If they are the same, add a column "aliases".'
        )
