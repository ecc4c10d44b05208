"""Report a command's progress, warnings and result: on a terminal, or as JSON lines."""

import json
import logging
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

from hsgeo.cli.options import format_message
from hsgeo.cli.results import Summary
from hsgeo.messages import Message, Text
from hsgeo.runtime import progress
from hsgeo.runtime.library_warnings import suppress_library_warnings

_JSON_PROGRESS_INTERVAL_S = 0.2


class Reporter(logging.Handler, ABC):
    """Receives the library's log records and progress, and the command's outcome."""

    @contextmanager
    def capture_events(self) -> Iterator[None]:
        logger = logging.getLogger("hsgeo")
        previous_level = logger.level
        logger.setLevel(logging.INFO)
        logger.addHandler(self)
        # Without a handler, Python prints the log records of other libraries.
        null_handler = logging.NullHandler()
        logging.root.addHandler(null_handler)
        try:
            # Library warnings address programmers, who can show them with Python's -W option.
            with (
                nullcontext() if sys.warnoptions else suppress_library_warnings(),
                progress.use_listener(self.emit_progress),
            ):
                yield
        finally:
            logging.root.removeHandler(null_handler)
            logger.removeHandler(self)
            logger.setLevel(previous_level)
            self.flush()

    @abstractmethod
    def emit_progress(self, task: str, done: int, total: int) -> None: ...

    @abstractmethod
    def emit_result(self, summary: Summary) -> None: ...

    @abstractmethod
    def emit_error(self, text: Text | str, error_type: str, summary: Summary | None = None) -> None:
        """Report a failure, with the `summary` of any part that succeeded."""


class JsonReporter(Reporter):
    """Prints one JSON object on each line of stdout. The last is the result or the error."""

    def __init__(self) -> None:
        super().__init__()
        self._progress: dict[str, Any] = {
            "task": format_message(t"Starting"),
            "done": 0,
            "total": 1,
        }
        self._last_event_time = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        message = _serialize_message(_get_record_text(record))
        if record.levelno >= logging.WARNING:
            self._emit_event("warning", message)
        else:
            self._emit_event("progress", self._progress | message)

    def emit_progress(self, task: str, done: int, total: int) -> None:
        self._progress = {"task": task, "done": done, "total": total}
        is_due = time.monotonic() - self._last_event_time > _JSON_PROGRESS_INTERVAL_S
        if is_due or done in (0, total):
            self._emit_event("progress", self._progress)

    def emit_result(self, summary: Summary) -> None:
        self._emit_event("result", summary)

    def emit_error(self, text: Text | str, error_type: str, summary: Summary | None = None) -> None:
        fields = _serialize_message(text) | {"error_type": error_type} | (summary or {})
        self._emit_event("error", fields)

    def _emit_event(self, event: str, fields: dict[str, Any]) -> None:
        print(json.dumps({"event": event, **fields}), flush=True)  # noqa: T201
        self._last_event_time = time.monotonic()


class TerminalReporter(Reporter):
    """Prints results on stdout, and progress bars, warnings and errors on stderr."""

    def __init__(self) -> None:
        super().__init__()
        self._task_ids: dict[str, Any] = {}

    def emit(self, record: logging.LogRecord) -> None:
        prefix = t"Warning: " if record.levelno >= logging.WARNING else ""
        self._print_message(prefix, "yellow", _get_record_text(record))

    def emit_progress(self, task: str, done: int, total: int) -> None:
        if not self._stderr.is_terminal:
            return
        if task not in self._task_ids:
            self._progress_bars.start()
            self._task_ids[task] = self._progress_bars.add_task(task, total=total)
        self._progress_bars.update(self._task_ids[task], completed=done)
        if done == total:
            self._progress_bars.remove_task(self._task_ids.pop(task))

    def emit_result(self, summary: Summary) -> None:
        from hsgeo.cli.formatters import print_result

        print_result(summary)

    def emit_error(self, text: Text | str, error_type: str, summary: Summary | None = None) -> None:
        if summary:
            self.emit_result(summary)
        self._print_message(t"Error: ", "red", text)

    def flush(self) -> None:
        if "_progress_bars" in vars(self):
            self._progress_bars.stop()

    def _print_message(self, prefix: Text | str, prefix_color: str, text: Text | str) -> None:
        import rich.text

        line = rich.text.Text.assemble((format_message(prefix), prefix_color), format_message(text))
        self._stderr.print(line, soft_wrap=True)

    @cached_property
    def _stderr(self) -> Any:
        from rich.console import Console

        return Console(stderr=True)

    @cached_property
    def _progress_bars(self) -> Any:
        from rich.progress import Progress

        return Progress(console=self._stderr, transient=True, refresh_per_second=5)


def _get_record_text(record: logging.LogRecord) -> Message | str:
    return record.msg if isinstance(record.msg, Message) else record.getMessage()


def _serialize_message(text: Text | str) -> dict[str, Any]:
    """Return the `message`, and its `parts` for a front end that has its own option names."""
    parts = [
        part if isinstance(part, str) else {"option": part.name, "value": part.value}
        for part in Message.from_text(text).split_parts()
        if part
    ]
    return {"message": format_message(text), "parts": parts}
