"""The algorithm that installs hsgeo in a separate Python environment."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
)

from . import build_info, environment, mirrors, platforms, subprocess_runner
from .installation import Installation
from .parameters import Boolean, Choice, Directory, Execution, File, Text
from .translation import translate_text

_MIRROR = Choice(
    "MIRROR",
    "Download from",
    "All but PyPI are mirrors in China, which are much faster there.",
    default=mirrors.DEFAULT_MIRROR,
    choices=list(mirrors.MIRRORS),
)
_BUNDLE = Directory(
    "BUNDLE",
    "Or install from an offline bundle",
    "The directory of a bundle that was built on a connected computer. Nothing is downloaded.",
)
_EXISTING = Directory(
    "EXISTING",
    "Or use an environment that already has hsgeo",
    "The directory of a virtual or conda environment. Nothing is installed in it.",
)
_DEEP = Boolean(
    "DEEP",
    "Also install PyTorch, for the neural-network recipes",
    "A large download: several gigabytes on Linux. You can add it later by running this again.",
)
_INDEX = Text(
    "INDEX",
    "Package mirror",
    "The URL of a PyPI mirror that is not in the list. It usually ends in /simple.",
    advanced=True,
)
_PYTHON_MIRROR = Text(
    "PYTHON_MIRROR",
    "Python mirror",
    "The URL of a mirror of the releases of python-build-standalone.",
    advanced=True,
)
_DIRECTORY = Directory(
    "FOLDER",
    "Installation directory",
    "The environment is created in a new subdirectory. By default, in the QGIS profile.",
    advanced=True,
)
_BASE_PYTHON = File(
    "BASE_PYTHON",
    "Python to build from",
    translate_text(
        "A 64-bit Python {python_version} executable. By default one is found or downloaded.",
        python_version=build_info.PYTHON_VERSION,
    ),
    advanced=True,
)
_PARAMETERS = (_MIRROR, _BUNDLE, _EXISTING, _DEEP, _INDEX, _PYTHON_MIRROR, _DIRECTORY, _BASE_PYTHON)
_HELP = translate_text(
    "Run this once before the other algorithms, and again after updating the "
    "plugin.\n"
    "It installs hsgeo {version} in a separate environment, and downloads the "
    "libraries for it, and Python {python_version} if the computer has none. That "
    "is about 300 MB of downloads and 1.3 GB of disk space. It needs no "
    "administrator rights, and QGIS's own Python is not changed.\n"
    "You can cancel at any time: the next run continues the downloads. An earlier "
    "environment stays in use until the new one works.",
    version=build_info.VERSION,
    python_version=build_info.PYTHON_VERSION,
)

_TOOLS_DIRECTORY = "hsgeo-tools"
_ENVIRONMENT_PREFIX = "hsgeo-env-"
# A directory is deleted only if it contains this file.
_MARKER_FILE = "made-by-the-hsgeo-plugin"


class SetupAlgorithm(QgsProcessingAlgorithm):
    """Installs hsgeo, or selects an existing environment that has it."""

    def createInstance(self) -> SetupAlgorithm:
        return SetupAlgorithm()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return translate_text("Set up hsgeo")

    def shortHelpString(self) -> str:
        return _HELP

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in _PARAMETERS:
            self.addParameter(parameter.create_definition())
        self.addOutput(QgsProcessingOutputString("PYTHON", translate_text("Python that has hsgeo")))

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, str]:
        execution = Execution(self, values, context, feedback)
        existing = _EXISTING.get_path(execution)
        python = (
            _use_existing_environment(existing) if existing else _install_environment(execution)
        )
        feedback.pushInfo(translate_text("hsgeo {version} is ready.", version=build_info.VERSION))
        return {"PYTHON": str(python)}


def _use_existing_environment(path: Path) -> Path:
    python = environment.get_interpreter_path(path) if path.is_dir() else path
    if error := environment.find_interpreter_error(python):
        raise QgsProcessingException(
            translate_text(
                "{error} Choose another environment, or clear that parameter to create a new one.",
                error=error,
            )
        )
    environment.save_interpreter(python)
    return python


def _install_environment(execution: Execution) -> Path:
    parent = _DIRECTORY.get_path(execution) or Path(QgsApplication.qgisSettingsDirPath())
    installation = _configure_installation(execution, parent)
    directory = _create_marked_directory(parent)
    try:
        python = installation.create_environment(directory)
    except (QgsProcessingException, OSError, zipfile.BadZipFile) as error:
        shutil.rmtree(directory, ignore_errors=True)
        subprocess_runner.raise_if_cancelled(execution.feedback)
        raise QgsProcessingException(
            translate_text(
                "hsgeo could not be installed. {error}\n{hint}",
                error=error,
                hint=_get_hint(installation),
            )
        ) from error
    environment.save_interpreter(python)
    for marker in list(parent.glob(f"{_ENVIRONMENT_PREFIX}*/{_MARKER_FILE}")):
        if marker.parent != directory:
            shutil.rmtree(marker.parent, ignore_errors=True)
    return python


def _configure_installation(execution: Execution, parent: Path) -> Installation:
    try:
        platform = platforms.detect_platform()
    except platforms.UnsupportedPlatformError as error:
        raise QgsProcessingException(
            translate_text("{error} Nothing was downloaded.", error=error)
        ) from error
    mirror_name = execution.algorithm.parameterAsEnumString(
        execution.values, _MIRROR.name, execution.context
    )
    return Installation(
        platform=platform,
        tools_directory=parent / _TOOLS_DIRECTORY,
        mirror=mirrors.select_mirror(
            mirror_name, _INDEX.get_text(execution), _PYTHON_MIRROR.get_text(execution)
        ),
        bundle_directory=_BUNDLE.get_path(execution),
        base_python=_BASE_PYTHON.get_path(execution),
        with_torch=_DEEP.is_checked(execution),
        feedback=execution.feedback,
    )


def _create_marked_directory(parent: Path) -> Path:
    try:
        parent.mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(prefix=_ENVIRONMENT_PREFIX, dir=parent))
        (directory / _MARKER_FILE).touch()
    except OSError as error:
        raise QgsProcessingException(
            translate_text(
                '{parent} cannot be written ({error}). Choose another "{label}".',
                parent=parent,
                error=error,
                label=_DIRECTORY.label,
            )
        ) from error
    return directory


def _get_hint(installation: Installation) -> str:
    if installation.bundle_directory:
        return translate_text(
            "Check the free disk space, and that the bundle was copied completely."
        )
    return translate_text(
        "Check the internet connection and the free disk space, and run this again: it "
        'continues the downloads. Or choose another server under "{label}".',
        label=_MIRROR.label,
    )
