"""Read the class names and colors that a class raster declares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.io import DatasetReader, MemoryFile

from hsgeo.core.legend import Legend, MapClass
from hsgeo.io.encoding import decode_text
from hsgeo.io.raster.dataset import open_raster, read_envi_fields, resolve_raster_path
from hsgeo.io.raster.styles import read_embedded_legend
from hsgeo.options.types import PathLike
from hsgeo.runtime.library_warnings import suppress_library_warnings

_UNCLASSIFIED_NAME = re.compile(
    r"un(classified|labell?ed|defined)|no[ _]?data|masked pixels|未分类|无数据", re.I
)
_BACKGROUND_NAME = re.compile(r"background|背景", re.I)
# GDAL's field usages and its type for text.
_NAME_USAGE = "2"
_VALUE_USAGE = "5"
_COLOR_USAGES = {"red": "6", "green": "7", "blue": "8"}
_TEXT_TYPE = "2"


@dataclass(frozen=True)
class DeclaredClasses:
    """The named `classes` of a raster, and the codes whose names say that they are no class."""

    classes: tuple[MapClass, ...]
    unclassified_codes: frozenset[int] = frozenset()


def read_declared_classes(dataset: DatasetReader) -> DeclaredClasses:
    """Read hsgeo's legend, an ENVI header, an attribute table or GDAL's category names."""
    if legend := read_embedded_legend(dataset):
        return DeclaredClasses(legend.display_classes)
    entries = _read_envi_classes(dataset) or _read_gdal_classes(dataset)
    unclassified_codes = frozenset(
        entry.code
        for entry in entries
        if _UNCLASSIFIED_NAME.fullmatch(entry.name)
        or (entry.code == 0 and _BACKGROUND_NAME.fullmatch(entry.name))
    )
    if entries and all(entry.code for entry in entries):
        unclassified_codes |= {0}  # ERDAS and ArcGIS leave the background without a name
    excluded_codes = {*unclassified_codes, dataset.nodata}
    classes = {entry.code: entry for entry in entries if entry.code not in excluded_codes}
    return DeclaredClasses(tuple(classes.values()), unclassified_codes)


def read_label_legend(path: PathLike) -> Legend | None:
    """Return the classes that the label raster at `path` names, if any."""
    source = resolve_raster_path(path)
    with open_raster(source, str(path)) as dataset:
        classes = read_declared_classes(dataset).classes if dataset.count == 1 else ()
    return Legend(classes) if classes else None


def _read_envi_classes(dataset: DatasetReader) -> list[MapClass]:
    header = read_envi_fields(dataset)
    names = header.get("class names", "").strip("{}").split(",")
    lookup = re.findall(r"\d+", header.get("class lookup", ""))
    return [
        MapClass(code, " ".join(name.split()), _format_color(lookup[3 * code : 3 * code + 3]))
        for code, name in enumerate(names)
        if name.strip()
    ]


def _read_gdal_classes(dataset: DatasetReader) -> list[MapClass]:
    # rasterio exposes neither attribute tables nor category names, but a VRT lists both.
    with suppress_library_warnings(), MemoryFile(ext="vrt") as file:
        rasterio.shutil.copy(dataset, file.name, driver="VRT")
        data = file.read()
    root = ElementTree.fromstring(data if data.isascii() else decode_text(data, dataset.name)[0])
    palette = {
        code: _format_color([entry.get(key, "0") for key in ("c1", "c2", "c3")])
        for code, entry in enumerate(root.iterfind(".//ColorTable/Entry"))
    }
    table = root.find(".//GDALRasterAttributeTable")
    if table is not None and (classes := _parse_attribute_table(table, palette)):
        return classes
    names = [(category.text or "").strip() for category in root.iterfind(".//Category")]
    return [MapClass(code, name, palette.get(code, "")) for code, name in enumerate(names) if name]


def _parse_attribute_table(table: ElementTree.Element, palette: dict[int, str]) -> list[MapClass]:
    fields = table.findall("FieldDefn")

    def find_field(usage: str, name: str) -> int | None:
        matches = (
            index
            for index, field in enumerate(fields)
            if field.findtext("Usage") == usage or field.findtext("Name", "").lower() == name
        )
        return next(matches, None)

    name_index = find_field(_NAME_USAGE, "class_name")
    if name_index is None:
        types = [field.findtext("Type") for field in fields]
        if _TEXT_TYPE not in types:
            return []
        name_index = types.index(_TEXT_TYPE)
    value_index = find_field(_VALUE_USAGE, "value")
    color_indices = [find_field(usage, name) for name, usage in _COLOR_USAGES.items()]
    first_value, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
    classes = []
    for row_index, row in enumerate(table.iterfind("Row")):
        cells = [(cell.text or "").strip() for cell in row]
        value = first_value + row_index * step if value_index is None else float(cells[value_index])
        color = _format_color([cells[index] for index in color_indices if index is not None])
        if cells[name_index]:
            code = round(value)
            classes.append(MapClass(code, cells[name_index], color or palette.get(code, "")))
    return classes


def _format_color(channels: Sequence[str]) -> str:
    """Return "#rrggbb" for three channels from 0 to 255, or from 0.0 to 1.0, and otherwise ""."""
    values = [float(channel or 0) for channel in channels]
    if len(values) != 3 or not all(0 <= value <= 255 for value in values):
        return ""
    factor = 255 if max(values) <= 1 else 1
    return "#" + bytes(round(value * factor) for value in values).hex()
