"""Write the review of the samples as a table and as a styled point layer."""

import warnings
from pathlib import Path
from xml.etree import ElementTree as xml

import numpy as np

from hsgeo.io.table.writer import write_frame
from hsgeo.language import mark_label, translate_label
from hsgeo.model.review import SampleReview

_LAYER_NAME = "validation"
# The label, filter, RGBA color and size in millimeters of each symbol. The last is drawn on top.
_SYMBOL_RULES = (
    (mark_label("Other samples"), "ELSE", "255,255,255,200", "1.6"),
    (mark_label("Suspect"), '"suspect"', "215,25,28,255", "3.4"),
)


def write_review_table(path: Path, review: SampleReview) -> None:
    """Write the CSV file, with flags as true and false."""
    flags = review.table.select_dtypes(bool)
    texts = {name: np.where(values, "true", "false") for name, values in flags.items()}
    write_frame(path, review.table.assign(**texts))


def write_review_layer(path: Path, review: SampleReview) -> None:
    """Write a GeoPackage of points, with a default style that highlights the suspects."""
    import geopandas as gpd

    from hsgeo.io.vector.layer_styles import embed_layer_style

    assert review.coordinates is not None
    points = gpd.points_from_xy(*review.coordinates.T, crs=review.crs)
    points[~np.isfinite(review.coordinates).all(axis=1)] = None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        # QGIS 3.22 opens version 1.2 without a warning. The user's ids may repeat, unlike an FID.
        gpd.GeoDataFrame(review.table, geometry=points).to_file(
            path, layer=_LAYER_NAME, driver="GPKG", VERSION="1.2", FID="hsgeo_row"
        )
    embed_layer_style(path, _LAYER_NAME, "suspects", _build_qml())


def _build_qml() -> str:
    root = xml.Element("qgis", version="3.22", styleCategories="Symbology")
    renderer = xml.SubElement(root, "renderer-v2", type="RuleRenderer", symbollevels="1")
    rules = xml.SubElement(renderer, "rules", key="root")
    symbols = xml.SubElement(renderer, "symbols")
    for index, (label, condition, color, size) in enumerate(_SYMBOL_RULES):
        name = str(index)
        xml.SubElement(
            rules, "rule", key=name, symbol=name, label=translate_label(label), filter=condition
        )
        symbol = xml.SubElement(symbols, "symbol", type="marker", name=name, alpha="1")
        layer = xml.SubElement(symbol, "layer", {"class": "SimpleMarker", "pass": name})
        properties = xml.SubElement(layer, "Option", type="Map")
        for key, value in {"name": "circle", "color": color, "size": size}.items():
            xml.SubElement(properties, "Option", name=key, value=value, type="QString")
    return xml.tostring(root, "unicode")
