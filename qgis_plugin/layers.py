"""Convert QGIS layers to files that hsgeo can read."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsFields,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from .subprocess_runner import raise_if_cancelled
from .translation import translate_text

_VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# GDAL's CSV driver exposes at most this many columns, and an ASD spectrum has 2151.
_MAX_CSV_COLUMNS = 2000
_HEADER_FEATURE_ID = 1
# GDAL's name of a subdataset: the driver, the path with any drive letter, and the part.
_SUBDATASET = re.compile(
    r'(?:NETCDF|HDF5|ZARR|SENTINEL2_L2A):"?(?:/vsizip/)?'
    r'(?P<path>(?:[a-z]:)?[^:"]+?(?:\.zip)?)(?:(?<=\.zip)/[^:"]*)?"?:.*',
    re.IGNORECASE,
)


def get_raster_path(layer: QgsRasterLayer, feedback: QgsProcessingFeedback) -> Path:
    """Return the absolute path of the file that `layer` reads."""
    path = Path(layer.source())
    if layer.providerType() != "gdal" or not path.is_file():
        raise QgsProcessingException(
            translate_text(
                'The layer "{name}" is not a file on this computer. Save it as a GeoTIFF with '
                "Export > Save As, and choose that.",
                name=layer.name(),
            )
        )
    if _has_assigned_crs(layer):
        feedback.pushWarning(
            translate_text(
                'The layer "{name}" has a coordinate system in QGIS that its file does not '
                'have. hsgeo reads the file. To change the file, run "Assign projection".',
                name=layer.name(),
            )
        )
    return path.absolute()


def get_scene_path(layer: QgsRasterLayer, feedback: QgsProcessingFeedback) -> Path:
    """Return the file of `layer` or, for a subdataset, the file or product that contains it."""
    match = _SUBDATASET.fullmatch(layer.source())
    if match is None or not Path(match["path"]).exists():
        return get_raster_path(layer, feedback)
    path = Path(match["path"]).absolute()
    feedback.pushInfo(
        translate_text(
            'The layer "{name}" is a part of {path}. hsgeo reads the reflectance in that file.',
            name=layer.name(),
            path=path,
        )
    )
    return path


def find_vector_file(
    layer: QgsVectorLayer, parameter_value: object, has_geometry: bool
) -> tuple[Path, str | None] | None:
    """Return the file path and layer name of `layer`, or None if it must be copied.

    A copy is needed if the features in QGIS differ from the file. Otherwise hsgeo reads the file
    directly, because it supports more encodings and table layouts than QGIS.
    """
    if (
        layer.providerType() != "ogr"
        or _is_subset(layer, parameter_value)
        or _differs_from_file(layer)
    ):
        return None
    parts = _decode_source(layer)
    path = Path(parts["path"])
    readable_suffixes = _VECTOR_SUFFIXES if has_geometry else _TABLE_SUFFIXES
    if path.suffix.lower() not in readable_suffixes or not path.is_file():
        return None
    if parts.get("layerId") or parts.get("geometryType"):
        return None
    name = parts.get("layerName") or None
    if path.suffix.lower() == ".gpkg" and not name and layer.dataProvider().subLayerCount() > 1:
        return None  # QGIS opens the first layer, but hsgeo requires a layer name
    return path.absolute(), name


def recover_field_names(layer: QgsVectorLayer | None) -> dict[str, str]:
    """Map the generated field names (field_1, field_2, ...) to those in the CSV header.

    QGIS generates names for a table of spectra, because it parses a numeric header as a data row.
    """
    if layer is None or layer.storageType() != "CSV" or layer.fields().names()[:1] != ["field_1"]:
        return {}
    layer_with_header = QgsVectorLayer(
        f"{_decode_source(layer)['path']}|option:HEADERS=YES", "", "ogr"
    )
    layer_with_header.setProviderEncoding(layer.dataProvider().encoding())
    pairs = zip(layer.fields().names(), layer_with_header.fields().names())
    return {generated: actual for generated, actual in pairs if generated != actual}


def create_temporary_path(source: QgsProcessingFeatureSource, has_geometry: bool) -> Path:
    """Return a path in a new directory for a copy of `source`, named after it for the report."""
    directory = tempfile.mkdtemp(dir=QgsProcessingUtils.tempFolder())
    stem = re.sub(r"\W+", "_", source.sourceName())[:50] or "samples"
    return Path(directory, stem + (".gpkg" if has_geometry else ".csv"))


def write_features(
    source: QgsProcessingFeatureSource,
    field_names: dict[str, str],
    path: Path,
    context: QgsProcessingContext,
    feedback: QgsProcessingFeedback,
) -> None:
    """Copy `source` to a GeoPackage or CSV file. `field_names` is from `recover_field_names`."""
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.fileEncoding = "UTF-8"
    options.layerName = "samples"
    if path.suffix == ".csv":
        if len(source.fields()) == _MAX_CSV_COLUMNS:
            raise QgsProcessingException(
                translate_text(
                    'QGIS has read only {max_csv_columns} columns of "{name}", so a copy would '
                    "truncate the spectra. Use the file without selection, filter or edits, or "
                    "open it with Layer > Add Layer > Add Delimited Text Layer.",
                    max_csv_columns=_MAX_CSV_COLUMNS,
                    name=source.sourceName(),
                )
            )
        options.driverName = "CSV"
        options.layerOptions = ["WRITE_BOM=YES"]
    else:
        options.driverName = "GPKG"
        # Merged layers have repeated values in the default id column, "fid".
        options.layerOptions = ["FID=hsgeo_row", "GEOMETRY_NAME=hsgeo_shape", "SPATIAL_INDEX=NO"]
    fields = QgsFields()
    for field in source.fields():
        field.setName(field_names.get(field.name(), field.name()))
        fields.append(field)
    writer = QgsVectorFileWriter.create(
        str(path), fields, source.wkbType(), source.sourceCrs(), context.transformContext(), options
    )
    # hsgeo handles invalid geometries, as it does when it reads the file itself.
    skip_validity_checks = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    try:
        for feature in source.getFeatures(QgsFeatureRequest(), skip_validity_checks):
            raise_if_cancelled(feedback)
            if field_names and feature.id() == _HEADER_FEATURE_ID:
                continue
            if writer.hasError() or not writer.addFeature(feature):
                raise QgsProcessingException(
                    translate_text(
                        'The layer "{name}" cannot be copied for hsgeo: {error}',
                        name=source.sourceName(),
                        error=writer.errorMessage(),
                    )
                )
    finally:
        del writer  # the only way to close it


def _decode_source(layer: QgsVectorLayer) -> dict[str, Any]:
    return QgsProviderRegistry.instance().decodeUri("ogr", layer.source())


def _is_subset(layer: QgsVectorLayer, parameter_value: object) -> bool:
    if layer.subsetString():
        return True
    return isinstance(parameter_value, QgsProcessingFeatureSourceDefinition) and bool(
        parameter_value.selectedFeaturesOnly
        or parameter_value.featureLimit != -1
        or getattr(parameter_value, "filterExpression", "")  # since QGIS 3.32
    )


def _differs_from_file(layer: QgsVectorLayer) -> bool:
    stored_fields = layer.dataProvider().fields()
    return (
        layer.isModified() or len(layer.fields()) != len(stored_fields) or _has_assigned_crs(layer)
    )


def _has_assigned_crs(layer: QgsMapLayer) -> bool:
    return layer.crs().isValid() and layer.crs() != layer.dataProvider().crs()
