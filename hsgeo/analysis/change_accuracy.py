"""Correct areas of change for the errors of both maps, from points with two true classes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hsgeo.analysis.accuracy import index_labels
from hsgeo.analysis.change import ClassMapPair
from hsgeo.analysis.change_matrix import AdjustedChange, Changes, get_code_base
from hsgeo.analysis.reference_points import ReferencePoints, SampleDesign
from hsgeo.analysis.sample_design import CHANGE_LABEL_COLUMNS
from hsgeo.core.legend import ClassRole, Legend
from hsgeo.errors import OptionError
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.stats.area_estimation import MapSample
from hsgeo.stats.stratified import Estimate


def adjust_changes(
    changes: Changes, pair: ClassMapPair, points: ReferencePoints, columns: Sequence[str]
) -> Changes:
    """Return `changes` with estimates for the map, and for each zone that contains a point.

    `columns` contain the true class at each date. Each transition is a class of the estimator.
    """
    columns = columns or _find_label_columns(points)
    labels = [points.parse_labels(column) for column in columns]
    usable_mask = points.select_usable(_is_surface(labels[0]) & _is_surface(labels[1]))
    names = pair.legend.names
    before_index, after_index = (
        index_labels(
            _name_codes(date_labels[usable_mask], pair.legend, lookup),
            pair.legend,
            names,
            column,
            points.name,
        )
        for date_labels, lookup, column in zip(labels, pair.lookups, columns, strict=True)
    )
    reference_index = np.zeros(len(usable_mask), int)
    reference_index[usable_mask] = before_index * len(names) + after_index
    before_codes, after_codes = np.divmod(np.nan_to_num(points.codes), get_code_base(pair.legend))
    map_index = ((before_codes - 1) * len(names) + after_codes - 1).astype(int)

    def list_areas_km2(region: Changes) -> Array:
        return np.pad(region.matrix_km2, (0, len(names) - len(region.names))).ravel()

    mapped_km2 = list_areas_km2(changes)
    design = SampleDesign.from_points(points, usable_mask, map_index, reference_index, mapped_km2)
    zones = dict(changes.zones)
    overlay = pair.alignment.overlay
    for name, zone_mask in design.list_zone_masks(overlay).items() if overlay else ():
        sample = design.build_zone_sample(list_areas_km2(zones[name]), zone_mask)
        estimates = tuple(_estimate_changes(sample, names, pair.legend))
        zones[name] = replace(zones[name], adjusted=estimates)
    estimates = tuple(_estimate_changes(design.build_map_sample(mapped_km2), names, pair.legend))
    return replace(changes, adjusted=estimates, zones=zones)


def _find_label_columns(points: ReferencePoints) -> list[str]:
    for names in (CHANGE_LABEL_COLUMNS, ("before", "after")):
        columns = list(filter(None, map(points.find_column, names)))
        if len(columns) == len(names):
            return columns
    raise OptionError(
        t'{points.name} has no columns "label_before" and "label_after". Set `target` to its two '
        t"columns of true classes, the earlier first."
    )


def _is_surface(labels: Array) -> Mask:
    """Return the mask of the labels that are neither missing nor a class such as cloud."""
    roles = [ClassRole.from_name(str(label)) for label in labels]
    return pd.notna(labels) & np.array([role is ClassRole.SURFACE for role in roles], bool)


def _name_codes(labels: Array, legend: Legend, lookup: dict[int, int]) -> Array:
    """Replace integer labels, which are codes of an input map, by their names in `legend`."""
    names = {code: legend.classes[merged_code - 1].name for code, merged_code in lookup.items()}
    return np.array([names.get(label, str(label)) for label in labels], object)


def _estimate_changes(
    sample: MapSample, names: list[str], legend: Legend
) -> Iterator[AdjustedChange]:
    """Yield the total change, the gain, loss and net of each class and group, and transitions."""

    def build_row(labels: tuple[str, str, str], signs: Array, estimate: Estimate) -> AdjustedChange:
        areas_km2 = np.round([sample.mapped_km2 @ signs, *estimate], 6) + 0.0
        return AdjustedChange(*labels, *areas_km2.tolist())

    before, after = np.indices((len(names),) * 2).reshape(2, -1)
    changed_mask = before != after
    yield build_row(("total", "all", "changed"), changed_mask, sample.estimate_area(changed_mask))

    members = [("class", name, [index + 1]) for index, name in enumerate(names)]
    members += [("group", name, codes) for name, codes in legend.groups.items()]
    for kind, name, codes in members:
        signs = np.isin(after + 1, codes).astype(int) - np.isin(before + 1, codes)
        gained_mask, lost_mask = signs > 0, signs < 0
        yield build_row((kind, name, "gained"), gained_mask, sample.estimate_area(gained_mask))
        yield build_row((kind, name, "lost"), lost_mask, sample.estimate_area(lost_mask))
        net = sample.estimate_difference(gained_mask, lost_mask)
        yield build_row((kind, name, "net"), signs, net)

    # A transition that no point shows on the map or on the ground has no useful estimate.
    for index in np.union1d(sample.map_index, sample.reference_index):
        if changed_mask[index]:
            name = f"{names[before[index]]} → {names[after[index]]}"
            mask = np.arange(len(before)) == index
            yield build_row(("transition", name, "area"), mask, sample.estimate_area(mask))
