"""Write a map's patches as a styled GeoPackage or shapefile."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from hsgeo.analysis.patch_polygons import PatchPolygons
from hsgeo.core.legend import Legend
from hsgeo.errors import NoOverlapError
from hsgeo.io.atomic_output import Output
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.raster.styles import QML_SIDECAR
from hsgeo.io.vector.layer_styles import build_polygon_qml, embed_layer_style
from hsgeo.language import translate_label
from hsgeo.messages import Text, get_logger
from hsgeo.report.export.text import join_sentences

log = get_logger(__name__)

_LAYER_NAME = "patches"
_FIELD_NAMES = ("code", "class", "zone", "area_km2")
_GEOPACKAGE_SIDECARS = ("{name}-wal", "{name}-shm")
# Spatial indices are listed so that those of a replaced shapefile are removed.
_SHAPEFILE_SIDECARS = tuple(
    f"{{stem}}.{suffix}" for suffix in ("shx", "dbf", "prj", "cpg", "qix", "sbn", "sbx")
)
_ALTERNATIVE_QML_SIDECAR = "{name}.qml"


def list_polygon_sidecars(path: Path, map_file: MapFile) -> tuple[str, ...]:
    """Return the sidecar patterns of the layer at `path`."""
    if _is_geopackage(path):
        return _GEOPACKAGE_SIDECARS
    raster_suffixes = {".tif", ".tiff", Path(map_file.source).suffix} - {""}
    has_raster = any(path.with_name(path.stem + suffix).exists() for suffix in raster_suffixes)
    return (*_SHAPEFILE_SIDECARS, _ALTERNATIVE_QML_SIDECAR if has_raster else QML_SIDECAR)


def write_polygon_layer(
    stage: Output,
    map_file: MapFile,
    legend: Legend,
    batches: Iterable[PatchPolygons],
    caveats: Sequence[Text | str],
) -> None:
    """Write a feature for each patch of `batches`, and a style with the colors of `legend`."""
    names = dict(zip(legend.codes, legend.names, strict=True))
    columns = [
        (
            batch.wkb,
            batch.codes.astype(np.int32),
            np.array([names[code] for code in batch.codes.tolist()], object),
            np.full(len(batch.codes), batch.zone, object),
            batch.areas_m2 / 1e6,
        )
        for batch in batches
    ]
    if not columns:
        raise NoOverlapError(t"{map_file.name} has no mapped pixel to export. Check `zones`.")
    geometries, *fields = map(np.concatenate, zip(*columns, strict=True))
    present_codes = set(np.unique(fields[0]).tolist())
    classes = [
        replace(map_class, name=translate_label(map_class.name))
        for map_class in legend.classes
        if map_class.code in present_codes
    ]
    qml = build_polygon_qml(classes, _FIELD_NAMES[0])

    assert map_file.grid.crs is not None
    settings = {"geometry_type": "MultiPolygon", "crs": map_file.grid.crs.to_wkt()}
    if _is_geopackage(stage.path):
        # QGIS 3.22 opens version 1.2 without a warning.
        description = join_sentences(caveats)
        settings |= {"layer": _LAYER_NAME, "VERSION": "1.2", "DESCRIPTION": description}
    else:
        settings["encoding"] = "UTF-8"
    try:
        raw.write(str(stage.path), geometries, fields, _FIELD_NAMES, **settings)
    except (DataLayerError, DataSourceError) as error:
        raise OSError(str(error)) from None
    _write_style(stage, qml)


def _write_style(stage: Output, qml: str) -> None:
    if _is_geopackage(stage.path):
        embed_layer_style(stage.path, _LAYER_NAME, "classes", qml)
        return
    style_path = stage.get_sidecar_path(stage.sidecars[-1])
    style_path.write_text(qml, encoding="utf-8")
    if _ALTERNATIVE_QML_SIDECAR in stage.sidecars:
        log.warning(
            t"A raster has the same name as {stage.path.name}, so the style is in "
            t"{style_path.name}, which QGIS does not load automatically. Load it in the layer's "
            t"properties, or choose another `output`."
        )


def _is_geopackage(path: Path) -> bool:
    return path.suffix.lower() == ".gpkg"
