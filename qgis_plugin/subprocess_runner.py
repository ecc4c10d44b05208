"""Run an external program, isolated from QGIS's libraries."""

from __future__ import annotations

import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from qgis.core import QgsFeedback, QgsProcessingException
from qgis.PyQt.QtCore import QCoreApplication

from .translation import translate_text

IS_WINDOWS = sys.platform == "win32"

# These would make another Python, GDAL or PROJ load QGIS's modules, drivers and databases.
_QGIS_VARIABLE_PREFIXES = (
    *("PYTHON", "__PYVENV_LAUNCHER__"),
    *("GDAL_", "OGR_", "CPL_", "GEOTIFF_", "PROJ_"),
    *("LD_LIBRARY_PATH", "DYLD_", "QT_", "OSGEO4W_"),
)
_CREATION_FLAGS = subprocess.CREATE_NO_WINDOW if IS_WINDOWS else 0
_POLL_INTERVAL_S = 0.05
_SNIPPET_TIMEOUT_S = 30
_MAX_ERROR_LINES = 15


def run_python(
    python: Path,
    arguments: Sequence[str],
    feedback: QgsFeedback,
    handle_line: Callable[[str], None],
    *,
    shutdown_timeout_s: float = 0,
) -> None:
    """Run `python` in isolated mode, as `run_program` does."""
    command = _build_isolated_command(python, arguments)
    run_program(command, feedback, handle_line, shutdown_timeout_s=shutdown_timeout_s)


def run_program(
    command: Sequence[str],
    feedback: QgsFeedback,
    handle_line: Callable[[str], None],
    *,
    variables: Mapping[str, str] | None = None,
    shutdown_timeout_s: float = 0,
) -> None:
    """Run `command` with the extra `variables`, and call `handle_line` for each line of output.

    Cancel closes its stdin, and kills it if it has not exited after `shutdown_timeout_s`.
    """
    lines: queue.Queue[str | None] = queue.Queue()
    last_lines: deque[str] = deque(maxlen=_MAX_ERROR_LINES)
    with _start_process(command, variables or {}, shutdown_timeout_s) as process:
        threading.Thread(target=_enqueue_lines, args=(process.stdout, lines), daemon=True).start()
        while (line := _wait_for_line(lines, feedback)) is not None:
            last_lines.append(line)
            handle_line(line)
        process.wait()
    if process.returncode:
        heading = translate_text(
            "{command} exited with status {status}. Its last lines were:",
            command=command[0],
            status=process.returncode,
        )
        raise QgsProcessingException("\n".join([heading, *last_lines]))


def raise_if_cancelled(feedback: QgsFeedback) -> None:
    """Fail the algorithm on Cancel, so that a Processing model does not continue without it."""
    if feedback.isCanceled():
        # Not a subclass: QGIS would show that with a traceback.
        raise QgsProcessingException(translate_text("Cancelled."))


def run_snippet(python: Path, code: str) -> str | None:
    """Return the standard output of `code`, or None if `python` cannot run it."""
    try:
        return subprocess.check_output(
            _build_isolated_command(python, ["-c", code]),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=_build_environment(),
            encoding="utf-8",
            errors="replace",
            creationflags=_CREATION_FLAGS,
            timeout=_SNIPPET_TIMEOUT_S,
        ).strip()
    except (OSError, subprocess.SubprocessError):
        return None


@contextmanager
def _start_process(
    command: Sequence[str], variables: Mapping[str, str], shutdown_timeout_s: float
) -> Iterator[subprocess.Popen]:
    """Start a process. When the block exits, stop it and remove its temporary files."""
    with ExitStack() as stack:
        try:
            temporary_directory = tempfile.mkdtemp(prefix="hsgeo-")
            stack.callback(shutil.rmtree, temporary_directory, ignore_errors=True)
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={
                    **_build_environment(),
                    **variables,
                    "HSGEO_LIFELINE": "stdin",
                    "TMPDIR": temporary_directory,
                },
                encoding="utf-8",
                errors="replace",
                creationflags=_CREATION_FLAGS,
                start_new_session=True,
            )
        except OSError as error:
            raise QgsProcessingException(
                translate_text(
                    "{command} cannot be started: {error}", command=command[0], error=error
                )
            ) from error
        stack.callback(_stop_process, process, shutdown_timeout_s)
        yield process


def _build_isolated_command(python: Path, arguments: Sequence[str]) -> list[str]:
    return [str(python), "-I", "-u", "-X", "utf8", *arguments]


def _build_environment() -> dict[str, str]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_QGIS_VARIABLE_PREFIXES)
    }
    if root := os.environ.get("OSGEO4W_ROOT"):  # on Windows, PATH includes QGIS's DLLs
        directories = [
            entry for entry in os.get_exec_path() if Path(root) not in Path(entry).parents
        ]
        variables["PATH"] = os.pathsep.join(directories)
    return variables


def _enqueue_lines(stream: IO[str], lines: queue.Queue[str | None]) -> None:
    with stream:
        for line in stream:
            if line.strip():
                lines.put(line.rstrip())
    lines.put(None)


def _wait_for_line(lines: queue.Queue[str | None], feedback: QgsFeedback) -> str | None:
    while True:
        raise_if_cancelled(feedback)
        with suppress(queue.Empty):
            return lines.get(timeout=_POLL_INTERVAL_S)
        # Batch mode and qgis_process run algorithms in the thread that handles the Cancel event.
        QCoreApplication.processEvents()


def _stop_process(process: subprocess.Popen, shutdown_timeout_s: float) -> None:
    process.stdin.close()
    try:
        process.wait(shutdown_timeout_s)
    except subprocess.TimeoutExpired:
        _kill_process_tree(process)
        process.wait()


def _kill_process_tree(process: subprocess.Popen) -> None:
    if IS_WINDOWS:
        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        command = [str(taskkill), "/F", "/T", "/PID", str(process.pid)]
        subprocess.run(command, capture_output=True, creationflags=_CREATION_FLAGS)
    else:
        with suppress(ProcessLookupError, PermissionError):  # it has already exited
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
