"""Terminate when the parent process closes hsgeo's stdin, or exits.

The parent requests this by setting ``HSGEO_LIFELINE=stdin`` and keeping a pipe to stdin open.
Unlike a signal, that works on Windows, and after the parent has crashed.
"""

import _thread
import os
import signal
import threading
import time

# The maximum wait for the main thread to return from compiled code and clean up.
_SHUTDOWN_TIMEOUT_S = 10


def start_parent_monitor() -> None:
    """If the parent requested it, treat end-of-file on stdin as SIGTERM."""
    if os.environ.get("HSGEO_LIFELINE") != "stdin":
        return
    # On Windows, importing NumPy hangs while descriptor 0 itself is being read:
    # https://github.com/numpy/numpy/issues/24290
    pipe_descriptor = os.dup(0)
    null_descriptor = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null_descriptor, 0)
    os.close(null_descriptor)
    arguments = pipe_descriptor, threading.get_ident()
    threading.Thread(target=_terminate_at_eof, args=arguments, daemon=True).start()


def _terminate_at_eof(pipe_descriptor: int, main_thread_id: int) -> None:
    while os.read(pipe_descriptor, 1024):
        pass
    if hasattr(signal, "pthread_kill"):  # only a real signal interrupts a wait for a lock
        signal.pthread_kill(main_thread_id, signal.SIGTERM)
    else:
        _thread.interrupt_main(signal.SIGTERM)
    time.sleep(_SHUTDOWN_TIMEOUT_S)
    os._exit(128 + signal.SIGTERM)
