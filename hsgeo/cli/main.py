"""The entry point, and the translation of exceptions into exit statuses."""

import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from hsgeo.cli.commands import build_command_group
from hsgeo.cli.console import configure_streams, expand_wildcards
from hsgeo.cli.localization import find_language, translate_click
from hsgeo.cli.parent_monitor import start_parent_monitor
from hsgeo.cli.reporters import JsonReporter, Reporter, TerminalReporter
from hsgeo.cli.results import Summary
from hsgeo.errors import HsgeoError
from hsgeo.language import use_language

_EXIT_FAILURE = 1
_EXIT_USAGE = 2
_EXIT_INTERRUPTED = 130
_GC_THRESHOLD = 500_000


def run_command_line(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    with use_language(find_language(arguments)), translate_click():
        return _run_command(arguments)


def _run_command(arguments: Sequence[str]) -> int:
    # Detected before parsing, so that usage errors are also reported as JSON.
    reporter = JsonReporter() if "--json" in arguments else TerminalReporter()
    try:
        with reporter.capture_events():
            summary = build_command_group().main(
                list(expand_wildcards(arguments)), "hsgeo", standalone_mode=False
            )
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        cause = error.format_message()
        reporter.emit_error(t"{cause} Add --help to list the options.", "UsageError")
        return _EXIT_USAGE
    except HsgeoError as error:
        reporter.emit_error(error.message, type(error).__name__)
        return _EXIT_FAILURE
    except OSError as error:
        reporter.emit_error(str(error), "OSError")
        return _EXIT_FAILURE
    except MemoryError:
        message = t"The computer ran out of memory. Reduce `workers`, or use fewer samples."
        reporter.emit_error(message, "MemoryError")
        return _EXIT_FAILURE
    except click.Abort:
        reporter.emit_error(t"Stopped. No file was left partly written.", "KeyboardInterrupt")
        return _EXIT_INTERRUPTED
    return _report_summary(summary, reporter) if isinstance(summary, dict) else 0


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    start_parent_monitor()
    configure_streams()
    # Imports allocate many objects and little garbage. Collecting during them, and again on exit,
    # would take a fifth of a small scene's run time.
    gc.set_threshold(_GC_THRESHOLD)
    status = run_command_line(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _report_summary(summary: Summary, reporter: Reporter) -> int:
    failures = summary.get("failures")
    if not failures:
        reporter.emit_result(summary)
        return 0
    failure_count, scene_count = len(failures), len(summary["scenes"])
    names = ", ".join(failure["scene"] for failure in failures)
    message = t"{failure_count} of {scene_count} scenes failed: {names}."
    reporter.emit_error(message, "BatchError", summary)
    return _EXIT_FAILURE
