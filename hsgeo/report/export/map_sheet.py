"""Draw a class map on an A4 page. Positions on the page are in millimeters from the bottom left."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon, Rectangle
from matplotlib.patheffects import withStroke
from pyproj import CRS
from rasterio import Affine

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.zones import Zones
from hsgeo.core.grades import floor_to_round_number
from hsgeo.core.grid import Grid
from hsgeo.core.legend import Legend
from hsgeo.io.raster.class_map import MapFile
from hsgeo.language import translate_label
from hsgeo.messages import Text, format_text
from hsgeo.report.export.graticule import Graticule
from hsgeo.report.export.plotting import MM_PER_INCH, create_figure, save_figure
from hsgeo.report.export.text import (
    join_sentences,
    measure_width_em,
    wrap_text,
)
from hsgeo.runtime.array_types import Array

_A4_MM = (297.0, 210.0)
_MM_PER_POINT = MM_PER_INCH / 72
_MARGIN_MM = 12
_TITLE_HEIGHT_MM, _NOTES_HEIGHT_MM = 16, 18
_PANEL_WIDTH_MM, _PANEL_GAP_MM = 64, 10
_SCALE_HEIGHT_MM = 24
_LABEL_MARGIN_MM = 5  # for the graticule's labels
_MAX_IMAGE_PIXELS = 2300  # the widest frame at 300 dpi
_GRATICULE_SPACING_MM = 28
_LEGEND_FONT_SIZES = (8.5, 7.5, 6.5, 5.5)
_ZONE_FONT_SIZE = 8
_MAX_ZONE_LABELS = 300
_INK = "#1a1a1a"


@dataclass(frozen=True)
class _LegendEntry:
    label: str
    color: str
    area_km2: float


@dataclass(frozen=True)
class _Layout:
    """The page's size, and the position and size of the map's frame."""

    page_width: float
    page_height: float
    left: float
    bottom: float
    width: float
    height: float

    @classmethod
    def from_aspect(cls, aspect: float) -> Self:
        """Select the orientation in which a map with this ratio of width to height is largest."""
        layouts = []
        for page_width, page_height in (_A4_MM, _A4_MM[::-1]):
            left, bottom = _MARGIN_MM + _LABEL_MARGIN_MM, _MARGIN_MM + _NOTES_HEIGHT_MM
            max_width = page_width - left - _PANEL_GAP_MM - _PANEL_WIDTH_MM - _MARGIN_MM
            max_height = page_height - bottom - _TITLE_HEIGHT_MM - _MARGIN_MM
            width = min(max_width, max_height * aspect)
            height = width / aspect
            corner = left + (max_width - width) / 2, bottom + (max_height - height) / 2
            layouts.append(cls(page_width, page_height, *corner, width, height))
        return max(layouts, key=lambda layout: layout.width)

    @property
    def panel_left(self) -> float:
        return self.left + self.width + _PANEL_GAP_MM


def write_map_sheet(
    path: Path,
    title: str,
    map_file: MapFile,
    areas: AreaTable,
    zones: Zones | None,
    caveats: Sequence[Text | str],
    is_change_map: bool,
) -> None:
    """Draw the map with its title, legend, scale bar, north arrow, graticule and `zones`."""
    grid = _build_display_grid(map_file.grid)
    pixel_width, pixel_height = _measure_pixel(grid)
    layout = _Layout.from_aspect(grid.width * pixel_width / (grid.height * pixel_height))
    with create_figure(layout.page_width, layout.page_height) as figure:
        page = figure.add_axes((0, 0, 1, 1), zorder=1)
        page.set(xlim=(0, layout.page_width), ylim=(0, layout.page_height))
        page.set_axis_off()
        frame = figure.add_axes(
            (
                layout.left / layout.page_width,
                layout.bottom / layout.page_height,
                layout.width / layout.page_width,
                layout.height / layout.page_height,
            )
        )
        image = _render_classes(map_file, grid, areas.legend)
        extent = 0, grid.width, grid.height, 0
        frame.imshow(image, extent=extent, aspect="auto", interpolation="none")
        frame.set(xticks=[], yticks=[], autoscale_on=False)
        if zones:
            _draw_zones(frame, zones, grid, layout)
        notes = list(caveats)
        if grid.is_georeferenced:
            graticule = Graticule(grid)
            _draw_graticule(frame, graticule, grid, layout)
            north = graticule.compute_north_direction() * [pixel_width, -pixel_height]
            _draw_north_arrow(page, north / np.hypot(*north), layout)
            _draw_scale_bar(page, pixel_width * grid.width / layout.width, layout)
            crs_name = CRS.from_user_input(grid.crs).name
            notes.append(
                t"Coordinate system: {crs_name}. Areas are those of the entire map, on the WGS 84 "
                t"ellipsoid, and are not corrected for map errors."
            )
        entries = _list_legend_entries(areas, is_change_map)
        _draw_legend(page, entries, layout, has_areas=grid.is_georeferenced, has_zones=bool(zones))
        _draw_title_and_notes(page, title, join_sentences(notes), layout)
        save_figure(figure, path)


def _build_display_grid(grid: Grid) -> Grid:
    """Return an unrotated grid that covers `grid`, with no more pixels than can be printed."""
    transform = grid.transform
    if grid.is_georeferenced and (
        not transform.is_rectilinear or transform.a <= 0 or transform.e > 0
    ):
        west, south, east, north = grid.bounds
        size = abs(transform.determinant) ** 0.5
        height, width = (int(np.ceil(length / size)) for length in (north - south, east - west))
        grid = Grid(height, width, Affine(size, 0, west, 0, -size, north), grid.crs)
    step = max(grid.height, grid.width) / _MAX_IMAGE_PIXELS
    if step <= 1 or not grid.is_georeferenced:
        return grid
    height, width = (int(np.ceil(length / step)) for length in (grid.height, grid.width))
    return Grid(height, width, grid.transform @ Affine.scale(step), grid.crs)


def _measure_pixel(grid: Grid) -> tuple[float, float]:
    """Return the ground width and height of the center pixel in meters, or 1 by 1."""
    if (width_m := grid.pixel_width_m) is None:
        return 1, 1
    if grid.crs and grid.crs.is_projected:
        return width_m, width_m * abs(grid.transform.e / grid.transform.a)
    row, column = grid.height // 2, grid.width // 2
    area_m2 = grid.compute_pixel_areas_m2(grid.snap_bounds((column, row, column + 1, row + 1)))
    return width_m, area_m2.item() / width_m


def _render_classes(map_file: MapFile, grid: Grid, legend: Legend) -> Array:
    """Return a ``(y, x, 4)`` image that is white where there is no data."""
    colors = np.array([(*map_class.rgb, 255) for map_class in legend.classes], np.uint8)
    image = np.full((grid.height, grid.width, 4), 255, np.uint8)
    for window, codes, valid_mask in map_file.iter_windows(grid):
        class_indices = np.searchsorted(legend.codes, codes[valid_mask])
        image[window.toslices()][valid_mask] = colors[class_indices]
    return image


def _draw_zones(frame: Axes, zones: Zones, grid: Grid, layout: _Layout) -> None:
    """Outline the zones, and label them from the largest, omitting labels that would overlap."""
    shapes = zones.to_overlay(grid).shapes
    visible_shapes = shapely.intersection(shapes, shapely.box(0, 0, grid.width, grid.height))
    visible_areas = shapely.area(visible_shapes)
    rings = shapely.get_rings(shapely.get_parts(shapes[visible_areas > 0]))
    lines = [shapely.get_coordinates(ring) for ring in rings]
    frame.add_collection(LineCollection(lines, colors="white", linewidths=1.8, alpha=0.7))
    frame.add_collection(LineCollection(lines, colors=_INK, linewidths=0.7))

    pixels_per_em = (
        _ZONE_FONT_SIZE
        * _MM_PER_POINT
        * np.array([grid.width / layout.width, grid.height / layout.height])
    )
    label_boxes: list[shapely.Polygon] = []
    for index in np.argsort(-visible_areas)[
        : min(_MAX_ZONE_LABELS, len(visible_areas.nonzero()[0]))
    ]:
        name = str(zones.names[index])
        circle = shapely.maximum_inscribed_circle(visible_shapes[index].buffer(0))
        half_size = pixels_per_em * [measure_width_em(name) / 2 + 0.3, 0.7]
        center = shapely.get_coordinates(circle)[0]
        center = center.clip(half_size, [grid.width, grid.height] - half_size)
        box = shapely.box(*(center - half_size), *(center + half_size))
        if not shapely.intersects(label_boxes, box).any():
            label_boxes.append(box)
            # The halo is a separate artist, since a path effect converts text to outlines.
            for effects in ([withStroke(linewidth=2.2, foreground="white")], []):
                frame.text(
                    center[0],
                    center[1],
                    name,
                    size=_ZONE_FONT_SIZE,
                    color=_INK,
                    ha="center",
                    va="center",
                    path_effects=effects,
                )


def _draw_graticule(frame: Axes, graticule: Graticule, grid: Grid, layout: _Layout) -> None:
    counts = (max(2, int(size / _GRATICULE_SPACING_MM)) for size in (layout.width, layout.height))
    bottom_edge = shapely.LineString([(0, grid.height), (grid.width, grid.height)])
    left_edge = shapely.LineString([(0, 0), (0, grid.height)])
    x_labels: dict[float, str] = {}
    y_labels: dict[float, str] = {}
    for line in graticule.iter_lines(*counts):
        if len(line.xy) < 2:
            continue
        frame.plot(*line.xy.T, color=_INK, linewidth=0.3, alpha=0.45)
        edge = bottom_edge if line.is_meridian else left_edge
        for x, y in shapely.get_coordinates(edge & shapely.LineString(line.xy))[:1]:
            if line.is_meridian:
                x_labels[x] = line.label
            else:
                y_labels[y] = line.label
    frame.set_xticks(list(x_labels), list(x_labels.values()))
    frame.set_yticks(list(y_labels), list(y_labels.values()), rotation=90, va="center")


def _get_panel_range(layout: _Layout) -> tuple[float, float]:
    """Return the bottom and top of the panel beside the map."""
    return _MARGIN_MM + _NOTES_HEIGHT_MM, layout.page_height - _MARGIN_MM - _TITLE_HEIGHT_MM


def _draw_north_arrow(page: Axes, direction: Array, layout: _Layout) -> None:
    center = np.array([layout.panel_left + _PANEL_WIDTH_MM - 5, _get_panel_range(layout)[0] + 6])
    side = np.array([direction[1], -direction[0]])
    tip, notch = center + 6 * direction, center - 3 * direction
    for sign, color in ((-1, _INK), (1, "white")):
        corner = center - 6 * direction + sign * 3 * side
        page.add_patch(Polygon([tip, corner, notch], fc=color, ec=_INK, linewidth=0.6))
    x, y = center + 9 * direction
    page.text(x, y, "N", size=10, ha="center", va="center")


def _draw_scale_bar(page: Axes, meters_per_mm: float, layout: _Layout) -> None:
    length_m = floor_to_round_number(meters_per_mm * (_PANEL_WIDTH_MM - 20))
    length_mm = length_m / meters_per_mm
    left, bottom = layout.panel_left, _get_panel_range(layout)[0] + 5
    for index, color in enumerate((_INK, "white")):
        corner = left + index * length_mm / 2, bottom
        page.add_patch(Rectangle(corner, length_mm / 2, 1.5, fc=color, ec=_INK, linewidth=0.6))
    length = length_m / 1000 if length_m >= 1000 else length_m
    labels = "0", f"{length / 2:g}", f"{length:g} {'km' if length_m >= 1000 else 'm'}"
    for index, label in enumerate(labels):
        page.text(left + index * length_mm / 2, bottom + 2.7, label, ha="center")
    denominator = float(f"{1000 * meters_per_mm:.3g}")
    page.text(left, bottom - 5, format_text(t"Scale 1:{denominator:,.0f} on A4 paper"))


def _list_legend_entries(areas: AreaTable, is_change_map: bool) -> list[_LegendEntry]:
    """Return the classes on the map. Transitions of one category have one color and one entry."""
    areas_km2: dict[tuple[str, str], float] = {}
    for map_class, area in zip(areas.legend.classes, areas.classes, strict=True):
        if area.pixels:
            name = map_class.groups[0] if is_change_map and map_class.groups else map_class.name
            key = translate_label(name), map_class.color
            areas_km2[key] = areas_km2.get(key, 0) + (area.area_km2 or 0)
    return [_LegendEntry(*key, area_km2) for key, area_km2 in areas_km2.items()]


def _draw_legend(
    page: Axes, entries: list[_LegendEntry], layout: _Layout, has_areas: bool, has_zones: bool
) -> None:
    """List `entries` in the largest font that fits, omitting any beyond the panel."""
    bottom, top = _get_panel_range(layout)
    bottom += _SCALE_HEIGHT_MM + 8
    left, right = layout.panel_left, layout.panel_left + _PANEL_WIDTH_MM
    page.text(left, top, format_text(t"Legend"), size=11, va="top")
    if has_areas:
        page.text(right, top - 0.8, "km²", size=8.5, ha="right", va="top")
    page.plot([left, right], [top - 6] * 2, color=_INK, linewidth=0.6)
    y = top - 8
    for size in _LEGEND_FONT_SIZES:
        em = size * _MM_PER_POINT
        labels = [wrap_text(entry.label, _PANEL_WIDTH_MM / em - 7.5) for entry in entries]
        heights = [em * (1.9 + 1.2 * label.count("\n")) for label in labels]
        if sum(heights) <= y - bottom:
            break
    total_km2 = sum(entry.area_km2 for entry in entries)
    decimals = 2 if total_km2 >= 10 else 4 if total_km2 >= 0.1 else 6
    for index, (entry, label, height) in enumerate(zip(entries, labels, heights, strict=True)):
        if y - height < bottom:
            omitted_count = len(entries) - index
            note = format_text(t"Classes that are not listed: {omitted_count}")
            page.text(left, y - em, note, size=size, va="center")
            y -= 2 * em
            break
        middle = y - height / 2
        corner = left, middle - 0.6 * em
        page.add_patch(Rectangle(corner, 2 * em, 1.2 * em, fc=entry.color, ec=_INK, linewidth=0.3))
        page.text(left + 2.7 * em, middle, label, size=size, va="center")
        if has_areas:
            area_text = f"{entry.area_km2:,.{decimals}f}"
            page.text(right, middle, area_text, size=size, ha="right", va="center")
        y -= height
    if has_zones:
        page.plot([left, left + 2 * em], [y - em] * 2, color=_INK, linewidth=0.7)
        page.text(left + 2.7 * em, y - em, format_text(t"Zone boundary"), size=size, va="center")


def _draw_title_and_notes(page: Axes, title: str, notes: str, layout: _Layout) -> None:
    text_width = layout.page_width - 2 * _MARGIN_MM
    title_size = np.clip(0.9 * text_width / _MM_PER_POINT / measure_width_em(title), 11, 18)
    page.text(
        layout.page_width / 2,
        layout.page_height - _MARGIN_MM - 5,
        wrap_text(title, text_width / (title_size * _MM_PER_POINT)),
        size=title_size,
        ha="center",
        va="center",
    )
    notes = wrap_text(notes, text_width / (6.5 * _MM_PER_POINT))
    page.text(_MARGIN_MM, _MARGIN_MM + _NOTES_HEIGHT_MM - 9, notes, size=6.5, va="top")
