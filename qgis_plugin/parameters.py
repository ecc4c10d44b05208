"""Input parameter types. Each builds its QGIS definition and its command-line arguments."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsRasterLayer,
    QgsVectorLayer,
    QgsWkbTypes,
)

from . import layers
from .translation import translate_text

Definition = QgsProcessingParameterDefinition


@dataclass(frozen=True)
class Execution:
    """One execution of an algorithm.

    `temporary_copies` maps each temporary copy of a layer to that layer's name.
    """

    algorithm: QgsProcessingAlgorithm
    values: dict[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    temporary_copies: dict[Path, str] = field(default_factory=dict)

    def get_vector_layer(self, name: str) -> QgsVectorLayer | None:
        """Return the full layer of the parameter `name`, ignoring any selection."""
        value = self.values.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        return self.algorithm.parameterAsVectorLayer({name: value}, name, self.context)


@dataclass(frozen=True)
class Parameter:
    """An algorithm parameter. Without a `flag`, its value is a positional argument.

    `option` is the name under which hsgeo's messages reference it.
    """

    name: str
    label: str
    help: str
    flag: str = ""
    default: Any = None
    required: bool = False
    advanced: bool = False
    option: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", translate_text(self.label))
        object.__setattr__(self, "help", translate_text(self.help))

    def create_definition(self) -> Definition:
        """Create the QGIS definition, with help, default value and flags."""
        qgis_parameter = self._create_base_definition()
        qgis_parameter.setHelp(self.help)
        if self.default is not None:
            qgis_parameter.setDefaultValue(self.default)
        elif not self.required:
            qgis_parameter.setFlags(qgis_parameter.flags() | Definition.Flag.FlagOptional)
        if self.advanced:
            qgis_parameter.setFlags(qgis_parameter.flags() | Definition.Flag.FlagAdvanced)
        return qgis_parameter

    def is_set(self, values: dict[str, Any]) -> bool:
        """Return whether `values` sets this parameter. An empty one may be a null QVariant."""
        value = values.get(self.name)
        return bool(value) or isinstance(value, (int, float))

    def build_arguments(self, execution: Execution) -> list[str]:
        """Return the command-line arguments. Defaults are omitted: they equal hsgeo's."""
        if not self.is_set(execution.values):
            return []
        values = [value for value in self._read_values(execution) if value != self.default]
        return [self._format_argument(value) for value in values]

    def _format_argument(self, value: object) -> str:
        # With "=", a value that starts with a dash is not parsed as an option.
        return f"{self.flag}={value}" if self.flag else str(value)

    def _get_lookup_arguments(
        self, execution: Execution
    ) -> tuple[dict[str, Any], str, QgsProcessingContext]:
        """Return the arguments common to QGIS's ``parameterAs...`` methods."""
        return execution.values, self.name, execution.context

    def _create_base_definition(self) -> Definition:
        raise NotImplementedError

    def _read_values(self, execution: Execution) -> Sequence[object]:
        raise NotImplementedError


class Raster(Parameter):
    """A file-based raster layer."""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterRasterLayer(self.name, self.label)

    def _read_values(self, execution: Execution) -> list[Path]:
        layer = execution.algorithm.parameterAsRasterLayer(*self._get_lookup_arguments(execution))
        if layer is None:
            raise QgsProcessingException(
                execution.algorithm.invalidRasterError(execution.values, self.name)
            )
        return [self._get_layer_path(layer, execution.feedback)]

    def _get_layer_path(self, layer: QgsRasterLayer, feedback: QgsProcessingFeedback) -> Path:
        return layers.get_raster_path(layer, feedback)


class Scene(Raster):
    """A raster layer, which may be one variable of a product or of a NetCDF or HDF5 file."""

    def _get_layer_path(self, layer: QgsRasterLayer, feedback: QgsProcessingFeedback) -> Path:
        return layers.get_scene_path(layer, feedback)


class Rasters(Parameter):
    """Any number of file-based raster layers."""

    def _create_base_definition(self) -> Definition:
        source_type = QgsProcessing.SourceType.TypeRaster
        return QgsProcessingParameterMultipleLayers(self.name, self.label, source_type)

    def _read_values(self, execution: Execution) -> list[Path]:
        selected_layers = execution.algorithm.parameterAsLayerList(
            *self._get_lookup_arguments(execution)
        )
        return [layers.get_scene_path(layer, execution.feedback) for layer in selected_layers]


@dataclass(frozen=True)
class Features(Parameter):
    """A vector layer or table, including its selection, filter and unsaved edits."""

    with_geometry: bool = True

    def build_arguments(self, execution: Execution) -> list[str]:
        if not self.is_set(execution.values):
            return []
        source = execution.algorithm.parameterAsSource(*self._get_lookup_arguments(execution))
        if source is None:
            raise QgsProcessingException(
                execution.algorithm.invalidSourceError(execution.values, self.name)
            )
        layer = execution.get_vector_layer(self.name)
        has_geometry = self.with_geometry and source.wkbType() != QgsWkbTypes.Type.NoGeometry
        stored_file = None
        if layer is not None:
            stored_file = layers.find_vector_file(layer, execution.values[self.name], has_geometry)
        if stored_file:
            path, layer_name = stored_file
            return (
                self._format_layer_arguments(path, layer_name)
                if layer_name
                else [self._format_argument(path)]
            )
        copy = layers.create_temporary_path(source, has_geometry)
        execution.temporary_copies[copy] = source.sourceName()
        layers.write_features(
            source, layers.recover_field_names(layer), copy, execution.context, execution.feedback
        )
        return [self._format_argument(copy)]

    def _create_base_definition(self) -> Definition:
        source_types = [QgsProcessing.SourceType.TypeVector]
        return QgsProcessingParameterFeatureSource(self.name, self.label, source_types)

    def _format_layer_arguments(self, path: Path, name: str) -> list[str]:
        return [self._format_argument(path), f"--layer={name}"]


class AuxiliaryFeatures(Features):
    """A layer whose name is appended to the path, as ``--layer`` applies to samples."""

    def _format_layer_arguments(self, path: Path, name: str) -> list[str]:
        return [self._format_argument(f"{path}|layername={name}")]


class Table(AuxiliaryFeatures):
    """A table layer, or a file, which QGIS does not have to be able to read."""

    def build_arguments(self, execution: Execution) -> list[str]:
        value = execution.values.get(self.name)
        # Path.is_file raises for a long layer source before Python 3.14.
        if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113
            return [self._format_argument(Path(value).absolute())]
        return super().build_arguments(execution)


class Polygons(AuxiliaryFeatures):
    """A polygon layer."""

    def _create_base_definition(self) -> Definition:
        source_types = [QgsProcessing.SourceType.TypeVectorPolygon]
        return QgsProcessingParameterFeatureSource(self.name, self.label, source_types)


@dataclass(frozen=True)
class Field(Parameter):
    """A field of the layer in the parameter `parent_name`."""

    parent_name: str = "SAMPLES"
    allow_multiple: bool = False

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterField(
            self.name,
            self.label,
            parentLayerParameterName=self.parent_name,
            allowMultiple=self.allow_multiple,
        )

    def _read_values(self, execution: Execution) -> list[str]:
        field_names = layers.recover_field_names(execution.get_vector_layer(self.parent_name))
        return [
            field_names.get(name, name)
            for name in execution.algorithm.parameterAsFields(
                *self._get_lookup_arguments(execution)
            )
        ]


@dataclass(frozen=True)
class File(Parameter):
    """An input file."""

    filter: str = ""

    def get_path(self, execution: Execution) -> Path | None:
        """Return the absolute path, if set. Symlinks are not resolved: a venv relies on them."""
        text = execution.algorithm.parameterAsFile(*self._get_lookup_arguments(execution))
        return Path(text).absolute() if text else None

    def _create_base_definition(self) -> Definition:
        filters = ";;".join(filter(None, [self.filter, translate_text("All files (*)")]))
        return QgsProcessingParameterFile(self.name, self.label, fileFilter=filters)

    def _read_values(self, execution: Execution) -> list[Path | None]:
        return [self.get_path(execution)]


class Directory(File):
    """A directory."""

    def _create_base_definition(self) -> Definition:
        directory = QgsProcessingParameterFile.Behavior.Folder
        return QgsProcessingParameterFile(self.name, self.label, directory)


@dataclass(frozen=True)
class Choice(Parameter):
    """An enum. Models and scripts store the value's name, so choices can be added."""

    choices: Sequence[str] = ()

    def _create_base_definition(self) -> Definition:
        choices = list(self.choices)
        return QgsProcessingParameterEnum(self.name, self.label, choices, usesStaticStrings=True)

    def _read_values(self, execution: Execution) -> list[str]:
        return [execution.algorithm.parameterAsEnumString(*self._get_lookup_arguments(execution))]


class Choices(Choice):
    """An enum of which several values can be selected. The flag is repeated for each."""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterEnum(
            self.name, self.label, list(self.choices), allowMultiple=True, usesStaticStrings=True
        )

    def _read_values(self, execution: Execution) -> list[str]:
        return execution.algorithm.parameterAsEnumStrings(*self._get_lookup_arguments(execution))


class OptionalBoolean(Choice):
    """A choice of "yes", "no" and its default, for an option that has a ``--no-`` form."""

    def _format_argument(self, value: object) -> str:
        return self.flag if value == "yes" else self.flag.replace("--", "--no-")


class Integer(Parameter):
    """A non-negative integer."""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterNumber(self.name, self.label, minValue=0)

    def _read_values(self, execution: Execution) -> list[int]:
        return [execution.algorithm.parameterAsInt(*self._get_lookup_arguments(execution))]


class Number(Parameter):
    """A floating-point number."""

    def _create_base_definition(self) -> Definition:
        double = QgsProcessingParameterNumber.Type.Double
        return QgsProcessingParameterNumber(self.name, self.label, double)

    def _read_values(self, execution: Execution) -> list[float]:
        return [execution.algorithm.parameterAsDouble(*self._get_lookup_arguments(execution))]


@dataclass(frozen=True)
class Boolean(Parameter):
    """A checkbox. Its `flag` is passed if the value differs from `default`."""

    default: bool = False

    def is_set(self, values: dict[str, Any]) -> bool:
        return str(values.get(self.name, self.default)).lower() != str(self.default).lower()

    def is_checked(self, execution: Execution) -> bool:
        """Return whether the checkbox is checked."""
        return execution.algorithm.parameterAsBoolean(*self._get_lookup_arguments(execution))

    def build_arguments(self, execution: Execution) -> list[str]:
        return [self.flag] if self.is_checked(execution) != self.default else []

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterBoolean(self.name, self.label)


class Crs(Parameter):
    """A coordinate system."""

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterCrs(self.name, self.label)

    def _read_values(self, execution: Execution) -> list[str]:
        crs = execution.algorithm.parameterAsCrs(*self._get_lookup_arguments(execution))
        if not crs.isValid():
            return []
        return [crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt()]


class Text(Parameter):
    """A line of text."""

    def get_text(self, execution: Execution) -> str:
        """Return the value without leading or trailing whitespace."""
        return execution.algorithm.parameterAsString(*self._get_lookup_arguments(execution)).strip()

    def _create_base_definition(self) -> Definition:
        return QgsProcessingParameterString(self.name, self.label)

    def _read_values(self, execution: Execution) -> list[str]:
        return [self.get_text(execution)]


class TextList(Text):
    """A semicolon-separated list. The flag is repeated for each item."""

    def _read_values(self, execution: Execution) -> list[str]:
        return [
            item.strip() for item in re.split("[;；]", self.get_text(execution)) if item.strip()
        ]


class ExtraArguments(Text):
    """Command-line arguments, split with shell quoting rules. No shell is invoked."""

    def _read_values(self, execution: Execution) -> list[str]:
        lexer = shlex.shlex(self.get_text(execution), posix=True)
        lexer.whitespace_split = True
        lexer.escape = lexer.commenters = ""  # backslashes and hashes belong to file names
        try:
            return list(lexer)
        except ValueError as error:
            raise QgsProcessingException(
                translate_text('"{label}" has an unclosed quote.', label=self.label)
            ) from error
