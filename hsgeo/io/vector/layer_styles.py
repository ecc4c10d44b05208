"""Write the QGIS styles of vector layers."""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree as xml

import pandas as pd
import pyogrio

from hsgeo.core.legend import MapClass


def embed_layer_style(path: Path, layer: str, style_name: str, qml: str) -> None:
    """Store `qml` in the GeoPackage at `path`, as the default style of `layer`."""
    style = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer,
        "f_geometry_column": "geom",
        "styleName": style_name,
        "styleQML": qml,
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "owner": "",
        "ui": "",
        "update_time": pd.NaT,
    }
    pyogrio.write_dataframe(pd.DataFrame([style]), path, layer="layer_styles", driver="GPKG")


def build_polygon_qml(classes: Iterable[MapClass], code_field: str) -> str:
    """Return a style that fills polygons with the color of the class in `code_field`."""
    root = xml.Element("qgis", version="3.22", styleCategories="Symbology")
    renderer = xml.SubElement(root, "renderer-v2", type="categorizedSymbol", attr=code_field)
    categories = xml.SubElement(renderer, "categories")
    symbols = xml.SubElement(renderer, "symbols")
    for index, map_class in enumerate(classes):
        category = {"value": str(map_class.code), "label": map_class.name, "symbol": str(index)}
        xml.SubElement(categories, "category", category, render="true")
        symbol = xml.SubElement(symbols, "symbol", type="fill", name=str(index), alpha="1")
        layer = xml.SubElement(symbol, "layer", {"class": "SimpleFill"})
        properties = xml.SubElement(layer, "Option", type="Map")
        color = ",".join(map(str, (*map_class.rgb, 255)))
        for key, value in {"color": color, "style": "solid", "outline_style": "no"}.items():
            xml.SubElement(properties, "Option", name=key, value=value, type="QString")
    return xml.tostring(root, "unicode")
