"""Declare hsgeo's sidecar files as outputs, and load outputs with their styles."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsDataProvider,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingOutputDefinition,
    QgsProcessingOutputHtml,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProject,
    QgsRasterLayer,
)

from .translation import translate_text

VALIDATION_LAYER_SUFFIX = ".validation.gpkg"

_OUTPUT_TYPES = {
    ".csv": QgsProcessingOutputVectorLayer,
    ".gpkg": QgsProcessingOutputVectorLayer,
    ".tif": QgsProcessingOutputRasterLayer,
    ".html": QgsProcessingOutputHtml,  # which the dialog lists in the results viewer
}
# Otherwise a header with wavelengths is parsed as data, and areas sort as text: 1, 10, 2.
_CSV_OPTIONS = "|option:HEADERS=YES|option:AUTODETECT_TYPE=YES|option:AUTODETECT_SIZE_LIMIT=0"
_RED_GREEN_BLUE_NM = (640, 550, 470)


@dataclass(frozen=True)
class Sidecar:
    """A file written with the main output, identified by the `suffix` of its name."""

    name: str
    label: str
    suffix: str

    def create_definition(self) -> QgsProcessingOutputDefinition:
        """Create the QGIS output definition."""
        return _OUTPUT_TYPES[Path(self.suffix).suffix](self.name, translate_text(self.label))


def find_sidecars(
    files: Sequence[str], main_output: Path, sidecars: Iterable[Sidecar]
) -> dict[Sidecar, str]:
    """Map each of `sidecars` that is among `files` to its path."""
    other_files = [file for file in files if Path(file) != main_output]
    return {
        sidecar: file
        for sidecar in sidecars
        for file in other_files
        if file.endswith(sidecar.suffix)
    }


def schedule_loading(
    main_output: Path, sidecars: dict[Sidecar, str], context: QgsProcessingContext
) -> None:
    """If QGIS will load `main_output`, schedule its styling and the loading of `sidecars`.

    A model is not a layer, so the layer of its samples is loaded in its place.
    """
    for source, details in context.layersToLoadOnCompletion().items():
        if Path(source).absolute() != main_output:
            continue
        _attach_post_processor(source, context)
        for sidecar, file in sidecars.items():
            if not file.endswith(".html"):
                _schedule_layer(sidecar, file, details.project, context)
    for sidecar, file in sidecars.items():
        if sidecar.suffix == VALIDATION_LAYER_SUFFIX and context.project():
            _schedule_layer(sidecar, file, context.project(), context)


def schedule_polygon_layer(path: Path, context: QgsProcessingContext) -> None:
    """Load `path` if it is exported polygons. QGIS does not load a file destination by itself."""
    if path.suffix.lower() in (".gpkg", ".shp") and context.project():
        layer = Sidecar("OUTPUT", path.stem, path.suffix)
        _schedule_layer(layer, str(path), context.project(), context)


def _schedule_layer(
    sidecar: Sidecar, file: str, project: QgsProject, context: QgsProcessingContext
) -> None:
    details = QgsProcessingContext.LayerDetails(
        translate_text(sidecar.label), project, sidecar.name
    )
    context.addLayerToLoadOnCompletion(file, details)
    _attach_post_processor(file, context)


class _LayerPostProcessor(QgsProcessingLayerPostProcessorInterface):
    """Styles an output layer. Processing itself ignores a .qml sidecar."""

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        if not isinstance(layer, QgsRasterLayer):
            options = _CSV_OPTIONS if layer.source().endswith(".csv") else ""
            set_layer_source(layer, layer.source() + options)
            layer.loadDefaultStyle()  # from inside a GeoPackage
            style = Path(f"{layer.source()}.qml")  # of a shapefile that has a raster's name
            if style.suffixes[-2:] == [".shp", ".qml"] and style.exists():
                layer.loadNamedStyle(str(style))
        else:
            apply_style(layer)


def set_layer_source(layer: QgsMapLayer, source: str) -> None:
    """Close the file of `layer`, and open `source`."""
    layer.reload()  # closes pooled OGR connections, which would otherwise outlive the provider
    options = QgsDataProvider.ProviderOptions()
    layer.setDataSource(source, layer.name(), layer.providerType(), options)
    layer.triggerRepaint()


def apply_style(layer: QgsRasterLayer) -> None:
    """Load the .qml sidecar of `layer`. A scene has none, and is rendered in true color."""
    style = Path(layer.source()).with_suffix(".qml")
    if style.exists():
        layer.loadNamedStyle(str(style))
    else:
        _render_true_color(layer)


def _render_true_color(layer: QgsRasterLayer) -> None:
    """Render in true color. QGIS defaults to the first three bands: violet, and often empty."""
    wavelength_nm = {
        band: float(match[1])
        for band in range(1, layer.bandCount() + 1)
        if (match := re.search(r"([\d.]+) Nanometers", layer.bandName(band)))
    }
    bands = [
        min(wavelength_nm, key=lambda band: abs(wavelength_nm[band] - target_nm), default=None)
        for target_nm in _RED_GREEN_BLUE_NM
    ]
    if len(set(bands)) == len(bands):
        layer.setRenderer(QgsMultiBandColorRenderer(layer.dataProvider(), *bands))
        layer.setDefaultContrastEnhancement()


# Hold references: a post-processor does nothing once its Python wrapper is garbage-collected.
_post_processors: list[_LayerPostProcessor] = []


def _attach_post_processor(source: str, context: QgsProcessingContext) -> None:
    _post_processors.append(_LayerPostProcessor())
    context.layerToLoadOnCompletionDetails(source).setPostProcessor(_post_processors[-1])
