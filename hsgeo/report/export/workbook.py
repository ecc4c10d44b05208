"""Write a map's areas, changes and corrected areas as an Excel workbook."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np
import xlsxwriter

from hsgeo.analysis.areas import OVERLAP_CAVEAT, Area, AreaTable
from hsgeo.analysis.change_matrix import Changes
from hsgeo.analysis.stored_results import Estimates
from hsgeo.errors import LimitError
from hsgeo.language import translate_label
from hsgeo.messages import Text, format_text
from hsgeo.report.export.text import measure_width_em
from hsgeo.stats.area_estimation import PROBABILITY_SAMPLE_CAVEAT

_MAX_ROWS, _MAX_COLUMNS = 1_048_000, 16_384
_HEADER_ROW = 1
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 14, 48
_COUNT_FORMAT, _PERCENT_FORMAT = "#,##0", "0.00"

type _Cell = Text | str | float | None


@dataclass(frozen=True)
class _Unit:
    """A unit of area. Without a `factor` from km2, it is the pixel."""

    label: Text
    factor: float | None
    number_format: str

    def convert_area(self, area: Area) -> float:
        return area.pixels if self.factor is None else self.factor * (area.area_km2 or 0)


_KM2 = _Unit(t"km²", 1, "#,##0.0000")
_AREA_UNITS = (_KM2, _Unit(t"Hectares", 100, "#,##0.00"), _Unit(t"Mu", 1500, "#,##0.0"))
_PIXELS = _Unit(t"Pixels", None, _COUNT_FORMAT)


@dataclass
class _Sheet:
    """A table. Each column has a heading and a number format, which is empty for text."""

    name: Text
    title: Text
    columns: list[tuple[_Cell, str]]
    rows: list[list[_Cell]] = field(default_factory=list)
    total_row_index: int | None = None
    notes: list[Text] = field(default_factory=list)

    def append_total(self, row: list[_Cell]) -> None:
        self.total_row_index = len(self.rows)
        self.rows.append(row)


def write_workbook(
    path: Path,
    title: str,
    areas: AreaTable,
    changes: Changes | None,
    estimates: Estimates,
    caveats: Sequence[Text | str],
) -> None:
    """Write a sheet for each table that the map has, with `caveats` below each."""
    units = (_PIXELS,) if areas.total.area_km2 is None else _AREA_UNITS
    sheets = [_build_zone_sheet(areas, unit) for unit in units if areas.zones]
    sheets.append(_build_map_sheet(areas, units))
    if changes:
        sheets += [_build_net_change_sheet(changes), _build_transition_sheet(changes)]
    if estimates:
        sheets.append(_build_estimate_sheet(estimates))
    if areas.adjusted:
        sheets.append(_build_accuracy_sheet(areas))
    buffer = BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"title": title})
        for sheet in sheets:
            _write_sheet(workbook, sheet, title, caveats)
    path.write_bytes(buffer.getvalue())


def _list_method_notes(areas: AreaTable) -> list[Text]:
    notes: list[Text] = []
    if areas.total.area_km2 is not None:
        notes += [
            t"Areas are measured on the WGS 84 ellipsoid, and are not corrected for map errors.",
            t"1 km² = 100 hectares = 1,500 mu.",
        ]
    if areas.groups:
        notes.append(t"Groups are sums of classes, and may overlap. Do not add them to the total.")
    return notes


def _describe_group(name: str) -> Text:
    group = translate_label(name)
    return t"of which {group}"


def _build_zone_sheet(areas: AreaTable, unit: _Unit) -> _Sheet:
    headings: list[_Cell] = [translate_label(area.name) for area in areas.classes]
    headings += [t"Mapped area", *(_describe_group(group.name) for group in areas.groups)]
    headings += [t"Not covered", t"Zone area"]
    columns = [(t"Zone", ""), *((heading, unit.number_format) for heading in headings)]
    sheet = _Sheet(unit.label, t"Areas by zone ({unit.label})", columns)
    values = []
    for zone in areas.zones.values():
        *classes, uncovered = map(unit.convert_area, zone.classes)
        groups = map(unit.convert_area, zone.groups)
        values.append([*classes, sum(classes), *groups, uncovered, sum(classes) + uncovered])
    sheet.rows = [[name, *row] for name, row in zip(areas.zones, values, strict=True)]
    sheet.notes = _list_method_notes(areas)
    if areas.has_overlapping_zones:
        sheet.notes.append(OVERLAP_CAVEAT)
    else:
        sheet.append_total([t"Total", *np.sum(values, axis=0).tolist()])
    return sheet


def _build_map_sheet(areas: AreaTable, units: Sequence[_Unit]) -> _Sheet:
    def build_row(label: _Cell, area: Area) -> list[_Cell]:
        return [area.code, label, *(unit.convert_area(area) for unit in units), area.percent]

    columns: list[tuple[_Cell, str]] = [(t"Code", "0"), (t"Class", "")]
    columns += [(unit.label, unit.number_format) for unit in units]
    sheet = _Sheet(t"Entire map", t"Areas by class", [*columns, ("%", _PERCENT_FORMAT)])
    sheet.rows = [build_row(translate_label(area.name), area) for area in areas.classes]
    sheet.append_total(build_row(t"Total", areas.total))
    sheet.rows += [build_row(_describe_group(group.name), group) for group in areas.groups]
    sheet.notes = _list_method_notes(areas)
    return sheet


def _iter_regions(changes: Changes) -> Iterator[tuple[_Cell, Changes]]:
    yield t"Entire map", changes
    yield from changes.zones.items()


def _list_present_indices(changes: Changes) -> list[int]:
    """Return the indices of the classes that have an area at either date."""
    return [index for index, row in enumerate(changes.classes) if row.before_km2 or row.after_km2]


def _build_net_change_sheet(changes: Changes) -> _Sheet:
    headings = t"Before (km²)", t"After (km²)", t"Gained (km²)", t"Lost (km²)"
    columns: list[tuple[_Cell, str]] = [(t"Zone", ""), (t"Class", "")]
    columns += [(heading, _KM2.number_format) for heading in headings]
    columns += [(t"Net change ({unit.label})", unit.number_format) for unit in _AREA_UNITS]
    sheet = _Sheet(t"Gains and losses", t"Gains and losses", columns)
    indices = _list_present_indices(changes)
    for zone, region in _iter_regions(changes):
        classes = (region.classes[index] for index in indices)
        members: list = [(translate_label(change.name), change) for change in classes]
        members += [(_describe_group(change.name), change) for change in region.groups]
        for label, change in members:
            areas_km2 = change.before_km2, change.after_km2, change.gained_km2, change.lost_km2
            net_areas = (change.net_km2 * unit.factor for unit in _AREA_UNITS)
            sheet.rows.append([zone, label, *areas_km2, *net_areas])
    sheet.notes.append(t"Only pixels that are observed at both dates are counted.")
    return sheet


def _build_transition_sheet(changes: Changes) -> _Sheet:
    indices = _list_present_indices(changes)
    names: list[_Cell] = [translate_label(changes.names[index]) for index in indices]
    names.append(t"Total")
    columns: list[tuple[_Cell, str]] = [(t"Zone", ""), (t"Earlier class", "")]
    columns += [(heading, _KM2.number_format) for heading in names]
    title = t"Transitions in km², with the later classes in columns"
    sheet = _Sheet(t"Transitions", title, columns)
    for zone, region in _iter_regions(changes):
        matrix = np.array(region.matrix_km2)[np.ix_(indices, indices)]
        rows = np.vstack([matrix, matrix.sum(axis=0)]).tolist()
        for name, row in zip(names, rows, strict=True):
            sheet.rows.append([zone, name, *row, sum(row)])
    return sheet


def _build_estimate_sheet(estimates: Estimates) -> _Sheet:
    quantities = {
        "area": t"area",
        "changed": t"changed",
        "gained": t"gained",
        "lost": t"lost",
        "net": t"net change",
    }
    columns: list[tuple[_Cell, str]] = [(t"Zone", ""), (t"Class", ""), (t"Quantity", "")]
    for unit in _AREA_UNITS:
        headings = (
            t"Mapped ({unit.label})",
            t"Corrected ({unit.label})",
            t"Lower limit ({unit.label})",
            t"Upper limit ({unit.label})",
        )
        columns += [(heading, unit.number_format) for heading in headings]
    title = t"Areas corrected for map errors, with 95% confidence intervals"
    sheet = _Sheet(t"Corrected areas", title, columns, notes=[PROBABILITY_SAMPLE_CAVEAT])
    for zone, rows in estimates.items():
        for row in rows:
            labels = {"total": t"Total", "group": _describe_group(row.name)}
            label = labels.get(row.kind, translate_label(row.name))
            areas_km2 = np.array([row.mapped_km2, row.adjusted_km2, row.lower_km2, row.upper_km2])
            values = np.outer([unit.factor or 0 for unit in _AREA_UNITS], areas_km2).ravel()
            quantity = quantities.get(row.quantity, row.quantity)
            sheet.rows.append([zone or t"Entire map", label, quantity, *values.tolist()])
    return sheet


def _build_accuracy_sheet(areas: AreaTable) -> _Sheet:
    adjustment = areas.adjusted
    assert adjustment is not None
    names = [translate_label(area.name) for area in adjustment.classes]
    columns: list[tuple[_Cell, str]] = [(t"Mapped class", "")]
    columns += [(name, _COUNT_FORMAT) for name in names]
    columns += [(t"User's accuracy", "0.000"), (t"Producer's accuracy", "0.000")]
    title = t"Reference points, with the true classes in columns"
    sheet = _Sheet(t"Accuracy", title, columns)
    for name, counts, area in zip(names, adjustment.counts, adjustment.classes, strict=True):
        sheet.rows.append([name, *counts, area.users_accuracy, area.producers_accuracy])
    accuracy, margin = adjustment.overall_accuracy, adjustment.overall_margin
    sheet.notes.append(t"Accuracies are weighted by area. Overall: {accuracy:.3f} ± {margin:.3f}.")
    return sheet


def _write_sheet(
    workbook: xlsxwriter.Workbook, sheet: _Sheet, title: str, caveats: Sequence[Text | str]
) -> None:
    row_count, column_count = len(sheet.rows), len(sheet.columns)
    if row_count > _MAX_ROWS or column_count > _MAX_COLUMNS:
        raise LimitError(
            t"A table of {row_count:,} rows and {column_count:,} columns is too large for Excel. "
            t"Use fewer zones, or write CSV with 'hsgeo areas'."
        )
    worksheet = workbook.add_worksheet(format_text(sheet.name))

    def write_row(row_index: int, cells: Sequence[_Cell], formats: Sequence[object]) -> None:
        for column_index, (cell, cell_format) in enumerate(zip(cells, formats, strict=True)):
            if cell is None:
                worksheet.write_blank(row_index, column_index, None, cell_format)
            elif isinstance(cell, int | float):
                worksheet.write_number(row_index, column_index, cell, cell_format)
            else:  # never `write`, which converts text to formulas and links
                worksheet.write_string(row_index, column_index, format_text(cell), cell_format)

    def create_formats(**properties: object) -> list[object]:
        return [
            workbook.add_format({"num_format": number_format or "@", **properties})
            for _, number_format in sheet.columns
        ]

    title_format = workbook.add_format({"bold": True, "font_size": 13})
    write_row(0, [t"{title}: {sheet.title}"], [title_format])
    header_formats = [
        workbook.add_format(
            {"bold": True, "text_wrap": True, "bg_color": "#e8edf3", "bottom": 1}
            | {"align": "right" if number_format else "left"}
        )
        for _, number_format in sheet.columns
    ]
    write_row(_HEADER_ROW, [heading for heading, _ in sheet.columns], header_formats)
    body_formats, total_formats = create_formats(), create_formats(bold=True, top=1)
    for index, row in enumerate(sheet.rows):
        formats = total_formats if index == sheet.total_row_index else body_formats
        write_row(_HEADER_ROW + 1 + index, row, formats)
    note_format = workbook.add_format({"italic": True, "font_color": "#555555"})
    for index, note in enumerate([*caveats, *sheet.notes], _HEADER_ROW + row_count + 2):
        write_row(index, [note], [note_format])

    label_count = 0
    for index, (_, number_format) in enumerate(sheet.columns):
        width = float(_MIN_COLUMN_WIDTH)
        if not number_format:
            label_count = index + 1
            texts = (format_text(row[index]) for row in sheet.rows)  # type: ignore[arg-type]
            width = max([width, *(2 * measure_width_em(text) for text in texts)])
        worksheet.set_column(index, index, min(width, _MAX_COLUMN_WIDTH))
    worksheet.freeze_panes(_HEADER_ROW + 1, label_count)
    worksheet.set_landscape()
    worksheet.set_paper(9)  # A4
    worksheet.fit_to_pages(1, 0)
    worksheet.repeat_rows(_HEADER_ROW)
