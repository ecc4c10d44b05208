"""Close the project's layers of an output while hsgeo replaces their files.

Windows cannot replace an open file, and QGIS keeps the file of each layer open.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qgis.core import (
    QgsFeedback,
    QgsMapLayer,
    QgsProject,
    QgsReadWriteContext,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot
from qgis.PyQt.QtXml import QDomDocument

from .results import Sidecar, apply_style, set_layer_source
from .subprocess_runner import raise_if_cancelled

_POLL_INTERVAL_S = 0.05
_PLACEHOLDER_SUFFIX = ".closed-by-hsgeo"


class _MainThreadDispatcher(QObject):
    """Calls each submitted function in the main thread, which owns the layers."""

    submitted = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.submitted.connect(self._call_function)

    @pyqtSlot(object)
    def _call_function(self, function: Callable[[], None]) -> None:
        function()


_dispatcher = _MainThreadDispatcher()  # QGIS imports plugins in the main thread


@contextmanager
def release_layers(
    output: Path, sidecars: Sequence[Sidecar], feedback: QgsFeedback
) -> Iterator[None]:
    """Close the layers of `output` and its `sidecars`, and reopen them when the block exits.

    They keep their ids and their positions in the layer tree and in layouts.
    """
    sources_by_id: dict[str, str] = {}
    closed = threading.Event()
    is_replaced = False

    def close_layers() -> None:
        try:
            for layer in QgsProject.instance().mapLayers().values():
                if _reads_output(layer, output, sidecars):
                    sources_by_id[layer.id()] = layer.source()
                    _close_layer(layer)
        finally:
            closed.set()

    def reopen_layers() -> None:
        for layer_id, source in sources_by_id.items():
            if (layer := QgsProject.instance().mapLayer(layer_id)) is not None:
                set_layer_source(layer, source)
                if is_replaced and not isinstance(layer, QgsVectorLayer):
                    apply_style(layer)  # the previous legend would mislabel the new map

    _dispatcher.submitted.emit(close_layers)
    try:
        while not closed.wait(_POLL_INTERVAL_S):
            raise_if_cancelled(feedback)
        yield
        is_replaced = True
    finally:
        _dispatcher.submitted.emit(reopen_layers)


def _reads_output(layer: QgsMapLayer, output: Path, sidecars: Sequence[Sidecar]) -> bool:
    if layer.providerType() not in ("gdal", "ogr") or not layer.isValid():
        return False
    if isinstance(layer, QgsVectorLayer) and layer.isEditable():
        return False  # closing it would discard the edits
    path = Path(layer.source().partition("|")[0]).absolute()
    is_sidecar = path.name.startswith(f"{output.stem}.") and path.name.endswith(
        tuple(sidecar.suffix for sidecar in sidecars)
    )
    return path == output or (is_sidecar and path.parent == output.parent)


def _close_layer(layer: QgsMapLayer) -> None:
    # For an unavailable layer, QGIS saves this XML in the project, and restores the style from it.
    document = QDomDocument()
    element = document.createElement("maplayer")
    context = QgsReadWriteContext()
    context.setPathResolver(QgsProject.instance().pathResolver())
    layer.writeLayerXml(element, document, context)
    document.appendChild(element)
    layer.setOriginalXmlProperties(document.toString())
    set_layer_source(layer, layer.source().partition("|")[0] + _PLACEHOLDER_SUFFIX)
