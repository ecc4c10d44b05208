"""Compare a map with reference points, at which the true class was recorded."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.reference_points import ReferencePoints, SampleDesign
from hsgeo.core.legend import Label, Legend
from hsgeo.errors import DataError
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.stats.area_estimation import estimate_adjusted_areas

if TYPE_CHECKING:
    from hsgeo.analysis.overlay import Overlay

log = get_logger(__name__)


def adjust_areas(
    areas: AreaTable, points: ReferencePoints, target: str, overlay: Overlay | None
) -> AreaTable:
    """Return `areas` with estimates for the map, and for each zone that contains a point.

    The estimates end with any class in the column `target` that the map's legend lacks.
    """
    legend = areas.legend
    labels = points.parse_labels(target)
    usable_mask = points.select_usable(pd.notna(labels))
    names = legend.names
    reference_index = np.zeros(len(labels), int)
    reference_index[usable_mask] = index_labels(
        labels[usable_mask], legend, names, target, points.name
    )
    groups = {
        group: [legend.codes.index(code) for code in codes]
        for group, codes in legend.groups.items()
    }

    def list_areas_km2(table: AreaTable) -> Array:
        areas_km2 = np.zeros(len(names))
        class_count = len(legend.classes)
        areas_km2[:class_count] = [area.area_km2 for area in table.classes[:class_count]]
        return areas_km2

    map_index = np.searchsorted(legend.codes, points.codes)
    mapped_km2 = list_areas_km2(areas)
    design = SampleDesign.from_points(points, usable_mask, map_index, reference_index, mapped_km2)
    zones = dict(areas.zones)
    for name, zone_mask in design.list_zone_masks(overlay).items() if overlay else ():
        sample = design.build_zone_sample(list_areas_km2(zones[name]), zone_mask)
        zones[name] = replace(zones[name], adjusted=estimate_adjusted_areas(names, sample, groups))
    adjusted = estimate_adjusted_areas(names, design.build_map_sample(mapped_km2), groups)
    return replace(areas, adjusted=adjusted, zones=zones)


def index_labels(
    labels: Array, legend: Legend, names: list[str], column: str, source_name: str
) -> Indices:
    """Return the index in `names` of each label's class. Labels that `legend` lacks are appended.

    `names` starts with the names of `legend`.
    """
    class_by_label = {label: legend.find_class(label) for label in dict.fromkeys(labels)}
    if not any(class_by_label.values()):
        class_names = ", ".join(legend.names[:20])
        raise DataError(
            t'No label in "{column}" of {source_name} is a class of the map, which has: '
            t"{class_names}. Use those names or codes, or set `legend`."
        )
    class_count = len(legend.classes)
    index_by_label: dict[Label, int] = {}
    for label, map_class in class_by_label.items():
        if map_class:
            index_by_label[label] = legend.classes.index(map_class)
            continue
        log.warning(t'The map has no class "{label}", so it is counted as a separate class.')
        if str(label) not in names[class_count:]:
            names.append(str(label))
        index_by_label[label] = names.index(str(label), class_count)
    return np.array([index_by_label[label] for label in labels])
