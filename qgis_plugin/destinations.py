"""Parameter types for the main output of an algorithm."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterVectorDestination,
)

from .parameters import Definition, Execution, Parameter
from .translation import translate_text


@dataclass(frozen=True)
class Destination(Parameter):
    """The main output file."""

    flag: str = "--output"
    required: bool = True

    def get_path(self, execution: Execution) -> Path:
        """Return the absolute path. For a layer, QGIS also schedules loading, if requested."""
        return Path(self._read_destination(execution)).absolute()

    def _read_destination(self, execution: Execution) -> str:
        return execution.algorithm.parameterAsOutputLayer(*self._get_lookup_arguments(execution))


class RasterDestination(Destination):
    """An output GeoTIFF."""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterRasterDestination(self.name, self.label)


class TableDestination(Destination):
    """An output CSV file."""

    def get_path(self, execution: Execution) -> Path:
        path = super().get_path(execution)
        if path.suffix.lower() != ".csv":
            raise QgsProcessingException(
                translate_text(
                    '"{label}" will be a CSV file. Use a file name that ends in .csv.',
                    label=self.label,
                )
            )
        return path

    def _create_base_definition(self) -> Definition:
        table = QgsProcessing.SourceType.TypeVector
        return QgsProcessingParameterVectorDestination(self.name, self.label, table)


@dataclass(frozen=True)
class FileDestination(Destination):
    """An output file that is not a layer."""

    filter: str = ""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterFileDestination(self.name, self.label, self.filter)

    def _read_destination(self, execution: Execution) -> str:
        return execution.algorithm.parameterAsFileOutput(*self._get_lookup_arguments(execution))


class DirectoryDestination(FileDestination):
    """An output directory."""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterFolderDestination(self.name, self.label)
