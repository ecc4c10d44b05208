"""The provider, and the plugin that registers it."""

from __future__ import annotations

from pathlib import Path

import qgis.core
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import build_info, environment
from .algorithms import COMMANDS
from .command import CommandAlgorithm
from .installer import SetupAlgorithm

_RASTER_FORMAT = "GTiff"
_RASTER_EXTENSIONS = ("tif", "tiff")


class Plugin:
    """Registers the provider, in the desktop and under ``qgis_process``."""

    def __init__(self) -> None:
        self._provider: Provider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider("hsgeo")
        self._provider = None


class Provider(QgsProcessingProvider):
    """hsgeo's algorithms. They write rasters as GeoTIFF and tables as CSV."""

    def id(self) -> str:
        return "hsgeo"

    def name(self) -> str:
        return "hsgeo"

    def versionInfo(self) -> str:
        return build_info.VERSION

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(Path(__file__).parent / "icon.svg")

    def load(self) -> bool:
        environment.add_setting(self.icon())
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        environment.remove_setting()

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(SetupAlgorithm())
        for command in COMMANDS:
            self.addAlgorithm(CommandAlgorithm(command))

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputRasterLayerExtensions(self) -> list[str]:  # QGIS 3
        return list(_RASTER_EXTENSIONS)

    def defaultRasterFileExtension(self) -> str:  # QGIS 3
        return _RASTER_EXTENSIONS[0]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[object]:  # QGIS 4
        pairs = [(_RASTER_FORMAT, extension) for extension in _RASTER_EXTENSIONS]
        # QGIS 4's source has two signatures: a list of tuples, and a list of this class.
        pair_class = getattr(qgis.core, "QgsProcessingFormatExtensionPair", None)
        return [pair_class(*pair) if pair_class else pair for pair in pairs]

    def defaultRasterFileFormat(self) -> str:  # QGIS 4
        return _RASTER_FORMAT

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["csv"]

    def supportedOutputTableExtensions(self) -> list[str]:
        return ["csv"]

    def defaultVectorFileExtension(self, hasGeometry: bool = True) -> str:
        return "csv"
