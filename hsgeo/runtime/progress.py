"""Progress reporting for long tasks. Warnings go to the ``hsgeo`` logger instead."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hsgeo.messages import Text, format_text

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda task, done, total: None)


@contextmanager
def use_listener(listener: Listener) -> Iterator[None]:
    """Call ``listener(task, done, total)`` as work inside the block advances."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def report_task(name: Text | str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` steps. An early exit completes the task."""
    listener = _listener.get()
    task = format_text(name)
    done = 0

    def advance_progress() -> None:
        nonlocal done
        done += 1
        listener(task, done, total)

    listener(task, 0, total)
    yield advance_progress
    if done < total:
        listener(task, total, total)


def track_items[Item](name: Text | str, items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`, reporting each as one step of the task `name`."""
    items = list(items)
    with report_task(name, len(items)) as advance_progress:
        for item in items:
            yield item
            advance_progress()
