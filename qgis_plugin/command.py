"""A Processing algorithm that runs one hsgeo command."""

from __future__ import annotations

import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)

from . import build_info, environment, results, subprocess_runner
from .destinations import Destination
from .events import EventHandler
from .open_layers import release_layers
from .parameters import Execution
from .results import Sidecar
from .signatures import Inputs
from .translation import get_language, translate_text

# Time for hsgeo to clean up after Cancel, which must complete within one second.
_SHUTDOWN_TIMEOUT_S = 0.5


@dataclass(frozen=True)
class Command:
    """The declaration of one algorithm.

    `name` is the last part of the algorithm id, and `subcommand` is the hsgeo command.
    """

    name: str
    subcommand: str
    title: str
    help: str
    inputs: Inputs
    output: Destination
    sidecars: tuple[Sidecar, ...] = ()


class CommandAlgorithm(QgsProcessingAlgorithm):
    """An algorithm that shows a `Command`'s parameters, runs it and loads its outputs."""

    def __init__(self, command: Command) -> None:
        super().__init__()
        self._command = command

    def createInstance(self) -> CommandAlgorithm:
        return CommandAlgorithm(self._command)

    def name(self) -> str:
        return self._command.name

    def displayName(self) -> str:
        return translate_text(self._command.title)

    def shortHelpString(self) -> str:
        return self._command.help

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in (*self._command.inputs.parameters, self._command.output):
            self.addParameter(parameter.create_definition())
        for sidecar in self._command.sidecars:
            self.addOutput(sidecar.create_definition())

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, str]:
        python = environment.require_interpreter()
        for alternatives in self._command.inputs.alternatives:
            alternatives.check_values(values)
        execution = Execution(self, values, context, feedback)
        output = self._command.output.get_path(execution)
        try:
            files = _run_command(self._command, python, output, execution)
        finally:
            for copy in execution.temporary_copies:
                shutil.rmtree(copy.parent, ignore_errors=True)
        sidecars = results.find_sidecars(files, output, self._command.sidecars)
        results.schedule_loading(output, sidecars, context)
        results.schedule_polygon_layer(output, context)
        sidecar_paths = {sidecar.name: file for sidecar, file in sidecars.items()}
        return {self._command.output.name: str(output), **sidecar_paths}


def _run_command(command: Command, python: Path, output: Path, execution: Execution) -> list[str]:
    """Run hsgeo, and return the paths of its output files."""
    argv = ["hsgeo", command.subcommand]
    for parameter in command.inputs.parameters:
        argv += parameter.build_arguments(execution)
    argv.append(f"{command.output.flag}={output}")
    execution.feedback.pushCommandInfo(shlex.join(argv))

    # Reversed, so that the first of an option's parameters provides its label.
    parameters = reversed((*command.inputs.parameters, command.output))
    labels = {parameter.option: parameter.label for parameter in parameters}
    layer_names = {str(copy): name for copy, name in execution.temporary_copies.items()}
    handler = EventHandler(execution.feedback, labels, layer_names)
    try:
        arguments = ["-m", "hsgeo", f"--language={get_language()}", *argv[1:], "--json"]
        with release_layers(output, command.sidecars, execution.feedback):
            subprocess_runner.run_python(
                python,
                arguments,
                execution.feedback,
                handler.handle_line,
                shutdown_timeout_s=_SHUTDOWN_TIMEOUT_S,
            )
    except QgsProcessingException:
        if handler.error:
            raise QgsProcessingException(handler.error) from None
        _remove_staging_files(output)
        raise
    if not handler.result:
        raise QgsProcessingException(
            translate_text("hsgeo exited without a result. See the log for its output.")
        )
    return handler.result["files"]


def _remove_staging_files(output: Path) -> None:
    """Remove the staging directory and lock file that a killed or crashed hsgeo left behind."""
    directory = output.with_name(build_info.STAGING_PATTERN.format(stem=output.stem))
    # With a journal, it may hold the only copies of files. The next run resolves that commit.
    if not (directory / build_info.JOURNAL_NAME).exists():
        shutil.rmtree(directory, ignore_errors=True)
        with suppress(OSError):
            directory.with_suffix(".lock").unlink()
