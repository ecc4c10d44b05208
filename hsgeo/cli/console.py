"""Make the arguments and output of Windows shells behave as those of other shells."""

import glob
import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hsgeo.io.paths import is_url


def expand_wildcards(arguments: Iterable[str]) -> Iterator[str]:
    """Replace each pattern with its sorted matches, if it has any.

    Only ``*`` and ``?`` are wildcards, since brackets are common in file names.
    """
    for argument in arguments:
        is_pattern = ("*" in argument or "?" in argument) and not is_url(argument)
        matches = glob.glob(argument.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207
        yield from sorted(matches) if matches and not Path(argument).exists() else [argument]


def configure_streams() -> None:
    """Write UTF-8 to redirected streams whose code page has no simplified Chinese."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Chinese Windows decodes pipes as GBK, so its encoding must be kept.
            encoding = stream.encoding if "图".encode(stream.encoding, "ignore") else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
