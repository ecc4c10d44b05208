"""Suppress the warnings of a library call that runs in several threads."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_context = ExitStack()
_entry_count = 0


@contextmanager
def suppress_library_warnings() -> Iterator[None]:
    """Discard Python warnings while any thread is inside this context.

    `warnings.catch_warnings` replaces process-wide state, so threads that each entered it would
    restore one another's filters. Here the first thread enters it, and the last one exits it.
    """
    global _entry_count
    with _lock:
        if not _entry_count:
            # Recording also discards warnings if the library resets the filters.
            _context.enter_context(warnings.catch_warnings(record=True, action="ignore"))
        _entry_count += 1
    try:
        yield
    finally:
        with _lock:
            _entry_count -= 1
            if not _entry_count:
                _context.close()
