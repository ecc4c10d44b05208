"""Recover the results that earlier commands stored in and beside a map."""

import csv
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from rasterio.io import DatasetWriter

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.change_matrix import AdjustedChange, Changes, compute_changes, get_code_base
from hsgeo.core.legend import Legend, MapClass
from hsgeo.core.legend_schema import StoredLegend
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.dataset import open_raster
from hsgeo.io.raster.styles import read_embedded_legend
from hsgeo.messages import get_logger

log = get_logger(__name__)

# Corrected areas by zone name. Those of the entire map are under None.
type Estimates = Mapping[str | None, Sequence[AdjustedChange]]

_DATE_LEGEND_TAG = "HSGEO_DATE_LEGEND"
_ESTIMATE_SUFFIXES = (".adjusted.csv", ".areas.adjusted.csv")
_AREA_COLUMNS = ("mapped_km2", "adjusted_km2", "lower_km2", "upper_km2")


def embed_date_legend(dataset: DatasetWriter, legend: Legend) -> None:
    """Store in a change map the `legend` of the two maps that were compared."""
    legend_json = msgspec.json.encode(StoredLegend.from_legend(legend)).decode()
    dataset.update_tags(**{_DATE_LEGEND_TAG: legend_json})


def recover_changes(map_file: MapFile, areas: AreaTable) -> Changes | None:
    """Return the changes in a map from 'hsgeo change', or None if it is another type of map."""
    with open_raster(map_file.source, map_file.name) as dataset:
        transitions = read_embedded_legend(dataset)
        legend_json = dataset.tags().get(_DATE_LEGEND_TAG, "")
    try:
        legend: Legend | None = msgspec.json.decode(legend_json, type=StoredLegend).to_legend()
    except msgspec.DecodeError, ValueError:
        legend = _parse_transition_names(transitions) if transitions else None
    if legend is None or areas.total.area_km2 is None:
        return None
    code_base, codes = get_code_base(legend), set(legend.codes)
    if all(codes.issuperset(divmod(code, code_base)) for code in areas.legend.codes):
        return compute_changes(legend, areas, unobserved_km2=0)
    return None


def list_area_estimates(areas: AreaTable) -> Estimates:
    """Return the corrected areas in `areas` and its zones."""
    return {
        name: [
            AdjustedChange(
                kind, area.name, "area", *(getattr(area, column) for column in _AREA_COLUMNS)
            )
            for kind, members in (("class", adjusted.classes), ("group", adjusted.groups))
            for area in members
        ]
        for name, table in [(None, areas), *areas.zones.items()]
        if (adjusted := table.adjusted)
    }


def read_stored_estimates(
    map_file: MapFile, areas: AreaTable, changes: Changes | None
) -> Estimates:
    """Read the corrected areas beside `map_file`, for the regions whose mapped areas match."""
    paths = (Path(map_file.source).with_suffix(suffix) for suffix in _ESTIMATE_SUFFIXES)
    for path in filter(Path.is_file, paths):
        estimates = _read_estimates(path)
        mapped_km2 = {None: _list_mapped_areas(areas, changes)} | {
            name: _list_mapped_areas(zone, changes and changes.zones[name])
            for name, zone in areas.zones.items()
        }
        matches = {
            zone: rows
            for zone, rows in estimates.items()
            if zone in mapped_km2 and _has_mapped_areas(rows, mapped_km2[zone])
        }
        if None in matches:
            return matches
        log.warning(t"{path} does not match {map_file.name}, so its corrected areas are omitted.")
    return {}


def _parse_transition_names(transitions: Legend) -> Legend | None:
    """Return the classes of a change map that stores only their transitions."""
    names: dict[int, str] = {}
    for transition in transitions.classes:
        before, after = divmod(transition.code, 100)
        if before == after and transition.name.endswith(", unchanged"):
            names[before] = transition.name.removesuffix(", unchanged")
        elif 0 < before < 100 and len(pair := transition.name.split(" → ")) == 2:
            names[before], names[after] = pair
        else:
            return None
    codes = range(1, max(names, default=0) + 1)
    return Legend(tuple(MapClass(code, names.get(code, str(code))) for code in codes))


def _read_estimates(path: Path) -> Estimates:
    """Return the rows of `path`, or nothing if it is not as hsgeo wrote it."""
    estimates = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                name, zone = (row.get(key, "").removeprefix("'") for key in ("name", "zone"))
                areas_km2 = (float(row[column]) for column in _AREA_COLUMNS)
                quantity = row.get("quantity", "area")
                estimate = AdjustedChange(row["kind"], name, quantity, *areas_km2)
                estimates[zone or None].append(estimate)
    except AttributeError, KeyError, TypeError, ValueError, csv.Error:
        return {}
    return estimates


def _list_mapped_areas(areas: AreaTable, changes: Changes | None) -> dict[tuple[str, str], float]:
    """Return the km2 of each class and quantity."""
    if changes is None:
        return {(area.name, "area"): area.area_km2 or 0 for area in areas.classes}
    return {
        (change.name, quantity): area_km2
        for change in changes.classes
        for quantity, area_km2 in (("gained", change.gained_km2), ("lost", change.lost_km2))
    }


def _has_mapped_areas(
    rows: Sequence[AdjustedChange], mapped_km2: Mapping[tuple[str, str], float]
) -> bool:
    stored_km2 = {
        (row.name, row.quantity): row.mapped_km2
        for row in rows
        if row.kind == "class" and row.quantity != "net"
    }
    return all(
        math.isclose(stored_km2.get(key, 0), mapped_km2.get(key, 0), rel_tol=1e-6, abs_tol=2e-5)
        for key in stored_km2.keys() | mapped_km2.keys()
    )
