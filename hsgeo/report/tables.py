"""Write the CSV tables of areas, contents and change."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hsgeo.analysis.areas import AREAS_SIDECAR, AreaTable
from hsgeo.analysis.results import MappedContent
from hsgeo.io.atomic_output import Output, SharedSidecar
from hsgeo.io.table.writer import write_table
from hsgeo.report import columns
from hsgeo.stats.area_estimation import AreaAdjustment

if TYPE_CHECKING:
    from hsgeo.analysis.change_matrix import Changes
    from hsgeo.io.raster.normalization import Normalization

type _Rows = Iterator[tuple[Any, ...]]

ZONAL_STATISTICS_SIDECAR = "{stem}.zones.csv"
NORMALIZATION_SIDECAR = "{stem}.normalization.csv"

_GROUP_AREAS = "{stem}.groups.csv"
_ADJUSTED_AREAS = SharedSidecar("{stem}.adjusted.csv", header="kind,name,mapped_km2")
_ERROR_MATRIX = SharedSidecar("{stem}.matrix.csv", header="points mapped")
AREA_SIDECARS = (_GROUP_AREAS, _ADJUSTED_AREAS, _ERROR_MATRIX)

_TRANSITION_MATRIX = SharedSidecar("{stem}.matrix.csv", header="km2 before")
_NET_CHANGE = "{stem}.net.csv"
_ZONE_TRANSITION_MATRIX = "{stem}.zone_matrix.csv"
_ZONE_NET_CHANGE = "{stem}.zone_net.csv"
_ADJUSTED_CHANGE = SharedSidecar("{stem}.adjusted.csv", header="kind,name,quantity")
CHANGE_SIDECARS = (
    AREAS_SIDECAR,
    _TRANSITION_MATRIX,
    _NET_CHANGE,
    _ZONE_TRANSITION_MATRIX,
    _ZONE_NET_CHANGE,
    _ADJUSTED_CHANGE,
    ZONAL_STATISTICS_SIDECAR,
)

_ESTIMATE_COLUMNS = columns.ADJUSTED_AREA_COLUMNS[2:]
_MAP_ESTIMATE_COLUMNS = ("map_adjusted_km2", "map_lower_km2", "map_upper_km2")


def write_normalizations(stage: Output, normalizations: Sequence[Normalization]) -> None:
    """Write the gain and offset of each band of each corrected scene, if there is any."""
    header = ("scene", "reference", "status", "pixels", "band", "wavelength_nm", "gain", "offset")
    rows = [
        (
            result.scene,
            result.reference,
            result.status.value,
            result.pixel_count,
            int(result.bands.number[index]),
            *np.round(
                [result.bands.axis[index], result.gain[index], result.offset[index]], 6
            ).tolist(),
        )
        for result in normalizations
        if result.is_applied
        for index in result.bands.get_usable_indices()
    ]
    if rows:
        write_table(stage.get_sidecar_path(NORMALIZATION_SIDECAR), header, rows)


def write_area_tables(stage: Output, table: AreaTable) -> None:
    """Write the table of 'hsgeo areas' and its `AREA_SIDECARS`."""
    table.write_csv(stage.path, stage.get_sidecar_path(_GROUP_AREAS))
    if (adjustment := table.adjusted) is None:
        return
    header = [*table.header, *_ESTIMATE_COLUMNS, *(_MAP_ESTIMATE_COLUMNS if table.zones else ())]
    write_table(stage.path, header, _iter_adjusted_rows(table, adjustment))

    areas_by_kind = {"class": adjustment.classes, "group": adjustment.groups}
    rows = (
        (kind, *columns.build_adjusted_area_row(area))
        for kind, areas in areas_by_kind.items()
        for area in areas
    )
    write_table(
        stage.get_sidecar_path(_ADJUSTED_AREAS), ["kind", *columns.ADJUSTED_AREA_COLUMNS], rows
    )
    names = [area.name for area in adjustment.classes]
    rows = ((name, *counts) for name, counts in zip(names, adjustment.counts, strict=True))
    write_table(stage.get_sidecar_path(_ERROR_MATRIX), ["points mapped \\ true", *names], rows)


def write_grade_areas(stage: Output, contents: Sequence[MappedContent]) -> None:
    """Write the areas of each content's grades."""
    rows = ((*row, content.name) for content in contents for row in content.areas.iter_rows())
    write_table(stage.get_sidecar_path(AREAS_SIDECAR), (*contents[0].areas.header, "target"), rows)


def write_zonal_statistics(stage: Output, contents: Sequence[MappedContent]) -> None:
    """Write the statistics of each content in each zone, if there are zones."""
    if contents and contents[0].zones:
        header = "zone", "target", "unit", *columns.STATISTICS_COLUMNS
        rows = (
            (zone, content.name, content.unit, *columns.build_statistics_row(statistics))
            for content in contents
            for zone, statistics in content.zones.items()
        )
        write_table(stage.get_sidecar_path(ZONAL_STATISTICS_SIDECAR), header, rows)


def write_change_tables(stage: Output, changes: Changes) -> None:
    """Write the transitions and net changes of the map and of any zones."""
    areas = changes.areas
    write_table(stage.get_sidecar_path(AREAS_SIDECAR), areas.header, areas.iter_rows())
    matrix_header = ["km2 before \\ after", *changes.names]
    net_header = ["kind", *columns.NET_CHANGE_COLUMNS]
    for pattern, zone_pattern, header, iter_rows in (
        (_TRANSITION_MATRIX, _ZONE_TRANSITION_MATRIX, matrix_header, _iter_matrix_rows),
        (_NET_CHANGE, _ZONE_NET_CHANGE, net_header, _iter_net_rows),
    ):
        write_table(stage.get_sidecar_path(pattern), header, iter_rows(changes))
        if changes.zones:
            rows = ((name, *row) for name, zone in changes.zones.items() for row in iter_rows(zone))
            write_table(stage.get_sidecar_path(zone_pattern), ["zone", *header], rows)
    if changes.adjusted:
        rows = (
            (*columns.build_adjusted_change_row(estimate), name)
            for name, region in [(None, changes), *changes.zones.items()]
            for estimate in region.adjusted
        )
        header = [*columns.ADJUSTED_CHANGE_COLUMNS, "zone"]
        write_table(stage.get_sidecar_path(_ADJUSTED_CHANGE), header, rows)


def _iter_adjusted_rows(table: AreaTable, adjustment: AreaAdjustment) -> _Rows:
    """Yield the class rows with their estimates. A zone's rows end with those of the map."""
    class_count = len(table.classes)
    unmapped_rows = [(None, area.name, 0, 0, 0) for area in adjustment.classes[class_count:]]
    map_estimates = [columns.build_adjusted_area_row(area)[2:] for area in adjustment.classes]
    if not table.zones:
        for row, estimate in zip([*table.iter_rows(), *unmapped_rows], map_estimates, strict=True):
            yield *row, *estimate
    no_estimate = (None,) * len(_ESTIMATE_COLUMNS)
    for name, zone in table.zones.items():
        *rows, uncovered_row = zone.iter_rows()
        for index, row in enumerate([*rows, *unmapped_rows]):
            estimate = no_estimate
            if zone.adjusted:
                estimate = columns.build_adjusted_area_row(zone.adjusted.classes[index])[2:]
            yield *row, name, *estimate, *map_estimates[index][: len(_MAP_ESTIMATE_COLUMNS)]
        yield *uncovered_row, name, *no_estimate, *[None] * len(_MAP_ESTIMATE_COLUMNS)


def _iter_matrix_rows(changes: Changes) -> _Rows:
    for name, row in zip(changes.names, changes.matrix_km2, strict=True):
        yield name, *row


def _iter_net_rows(changes: Changes) -> _Rows:
    for kind, net_changes in (("class", changes.classes), ("group", changes.groups)):
        for net_change in net_changes:
            yield kind, *columns.build_net_change_row(net_change)
