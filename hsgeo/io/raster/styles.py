"""Write a map's class names and colors in the formats that GIS programs read."""

from pathlib import Path
from xml.etree import ElementTree as xml

import msgspec
from rasterio.io import DatasetReader, DatasetWriter

from hsgeo.core.grades import COLOR_RAMP
from hsgeo.core.legend import Legend
from hsgeo.core.legend_schema import StoredLegend
from hsgeo.errors import FileFormatError
from hsgeo.language import translate_label

QML_SIDECAR = "{stem}.qml"
AUX_SIDECAR = "{name}.aux.xml"
CAVEAT_TAG = "HSGEO_CAVEAT"
MIN_AREA_TAG = "HSGEO_MIN_AREA_HA"

_LEGEND_TAG = "HSGEO_LEGEND"
# Name, GDAL field type (0 integer, 2 text) and field usage of the attribute table's columns.
_ATTRIBUTE_FIELDS = (
    ("Value", 0, 5), ("Class", 2, 2), ("R", 0, 6), ("G", 0, 7), ("B", 0, 8), ("A", 0, 9),
)  # fmt: skip


def embed_legend(dataset: DatasetWriter, legend: Legend) -> None:
    """Store `legend` in the GeoTIFF itself, so that a copy without sidecars keeps it."""
    legend_json = msgspec.json.encode(StoredLegend.from_legend(legend)).decode()
    dataset.update_tags(**{_LEGEND_TAG: legend_json})
    dataset.set_band_description(1, "class")
    if dataset.dtypes[0] != "int32":  # TIFF has no color table for int32
        colormap = {map_class.code: (*map_class.rgb, 255) for map_class in legend.display_classes}
        dataset.write_colormap(1, colormap)


def read_embedded_legend(dataset: DatasetReader) -> Legend | None:
    """Return the legend that hsgeo stored in `dataset`, or None if it has no legend tag."""
    legend_json = dataset.tags().get(_LEGEND_TAG)
    if not legend_json:
        return None
    try:
        return msgspec.json.decode(legend_json, type=StoredLegend).to_legend()
    except (msgspec.DecodeError, ValueError) as error:
        filename = Path(dataset.name.partition("?")[0]).name  # a URL's query may be a secret
        cause = str(error)
        raise FileFormatError(
            t"The legend in {filename} is damaged, or is from a newer hsgeo ({cause}). Copy the "
            t"map again or upgrade hsgeo. To use the map without class names, delete its "
            t"HSGEO_LEGEND metadata item."
        ) from error


def write_qml(path: Path, legend: Legend, band_number: int = 1) -> None:
    """Write the style that QGIS loads with a class map."""
    root, renderer = _create_qml_renderer("paletted")
    renderer.set("band", str(band_number))
    palette = xml.SubElement(renderer, "colorPalette")
    for map_class in legend.display_classes:
        label = translate_label(map_class.name)
        entry = {"value": str(map_class.code), "label": label, "color": map_class.color}
        xml.SubElement(palette, "paletteEntry", entry, alpha="255")
    _write_xml(path, root)


def write_ramp_qml(path: Path, low: float, high: float, unit: str) -> None:
    """Write the style that QGIS loads with a content map: a color ramp from `low` to `high`."""
    root, renderer = _create_qml_renderer("singlebandpseudocolor")
    renderer.attrib |= {"classificationMin": f"{low:g}", "classificationMax": f"{high:g}"}
    ramp = xml.SubElement(xml.SubElement(renderer, "rastershader"), "colorrampshader")
    ramp.attrib |= {
        "colorRampType": "INTERPOLATED",
        "minimumValue": f"{low:g}",
        "maximumValue": f"{high:g}",
    }
    for index, color in enumerate(COLOR_RAMP):
        value = low + (high - low) * index / (len(COLOR_RAMP) - 1)
        label = f"{value:.3g} {unit}".strip()
        xml.SubElement(ramp, "item", value=f"{value:g}", color=color, label=label, alpha="255")
    _write_xml(path, root)


def write_composite_qml(path: Path, band_numbers: tuple[int, int, int]) -> None:
    """Write the style that shows three bands of fractions, 0 to 1, in red, green and blue."""
    root, renderer = _create_qml_renderer("multibandcolor")
    for channel, band_number in zip(("red", "green", "blue"), band_numbers, strict=True):
        renderer.set(f"{channel}Band", str(band_number))
        stretch = xml.SubElement(renderer, f"{channel}ContrastEnhancement")
        xml.SubElement(stretch, "minValue").text = "0"
        xml.SubElement(stretch, "maxValue").text = "1"
        xml.SubElement(stretch, "algorithm").text = "StretchToMinimumMaximum"
    _write_xml(path, root)


def write_aux(path: Path, legend: Legend) -> None:
    """Write GDAL's sidecar, with category names and a raster attribute table."""
    root = xml.Element("PAMDataset")
    band = xml.SubElement(root, "PAMRasterBand", band="1")
    if legend.dtype != "int32":  # category names are a list that is indexed by code
        _add_category_names(band, legend)
    _add_attribute_table(band, legend)
    _write_xml(path, root)


def _add_category_names(band: xml.Element, legend: Legend) -> None:
    classes = legend.display_classes if legend.dtype == "uint8" else legend.classes
    names = {map_class.code: map_class.name for map_class in classes}
    categories = xml.SubElement(band, "CategoryNames")
    for code in range(max(names) + 1):
        xml.SubElement(categories, "Category").text = names.get(code, "")


def _add_attribute_table(band: xml.Element, legend: Legend) -> None:
    table = xml.SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    for index, definition in enumerate(_ATTRIBUTE_FIELDS):
        field = xml.SubElement(table, "FieldDefn", index=str(index))
        for tag, text in zip(("Name", "Type", "Usage"), definition, strict=True):
            xml.SubElement(field, tag).text = str(text)
    for index, map_class in enumerate(legend.display_classes):
        row = xml.SubElement(table, "Row", index=str(index))
        for value in (map_class.code, map_class.name, *map_class.rgb, 255):
            xml.SubElement(row, "F").text = str(value)


def _create_qml_renderer(renderer_type: str) -> tuple[xml.Element, xml.Element]:
    """Return the root of a QML document, and its raster renderer."""
    root = xml.Element("qgis", version="3.22", styleCategories="Symbology")
    pipe = xml.SubElement(root, "pipe")
    return root, xml.SubElement(pipe, "rasterrenderer", type=renderer_type, band="1", opacity="1")


def _write_xml(path: Path, root: xml.Element) -> None:
    xml.indent(root)
    path.write_text(xml.tostring(root, encoding="unicode") + "\n", encoding="utf-8")
