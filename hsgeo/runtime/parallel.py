"""Run independent tasks with Dask, on threads or on a cluster."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue

from hsgeo.messages import Text
from hsgeo.runtime import cluster, progress

# Each worker holds a chunk in memory, and with more workers the disk is the bottleneck.
_MAX_DEFAULT_WORKERS = 8
_POLL_INTERVAL_S = 0.1

_thread_limit_lock = threading.Lock()


def resolve_worker_count(workers: int | None) -> int:
    """Return the thread count: `workers`, or by default the CPU count up to a limit."""
    from dask.system import CPU_COUNT

    return workers or min(CPU_COUNT, _MAX_DEFAULT_WORKERS)


@contextmanager
def limit_library_threads() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, so that they do not oversubscribe the processor."""
    from threadpoolctl import threadpool_limits

    if not _thread_limit_lock.acquire(blocking=False):  # an outer call has set the limit
        yield
        return
    try:
        with threadpool_limits(1):
            yield
    finally:
        _thread_limit_lock.release()


def map_items[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], workers: int | None
) -> list[Result]:
    """Return ``function(item)`` for each item, in order."""
    if len(items) == 1 or workers == 1:
        return [function(item) for item in items]
    with limit_library_threads():
        return _compute_on_threads(function, items, resolve_worker_count(workers))


def stream_results[Item, Result](
    name: Text | str,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    on_result: Callable[[Item, Result], None],
    workers: int | None,
    scheduler: str | None = None,
) -> None:
    """Call ``on_result(item, function(item))`` as tasks finish, reporting progress as `name`.

    `on_result` runs in the calling thread. With a `scheduler`, `function` is pickled and runs on
    that cluster. Either way, tasks wait for the caller, so results do not accumulate.
    """
    if scheduler:
        results = cluster.iterate_results(function, items, scheduler)
    else:
        results = _iterate_results(function, items, resolve_worker_count(workers))
    with (
        limit_library_threads(),
        closing(results),
        progress.report_task(name, len(items)) as advance,
    ):
        for index, result in results:
            on_result(items[index], result)
            del result  # release it before waiting for the next
            advance()


def _compute_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int
) -> list[Result]:
    import dask.threaded

    graph = {("task", index): (partial(function, item),) for index, item in enumerate(items)}
    # Dask would keep a pool for each calling thread, and each idle thread its allocator's memory.
    pool = dask.threaded.ContextAwareThreadPoolExecutor(worker_count)
    try:
        return list(dask.threaded.get(graph, list(graph), pool=pool))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _iterate_results[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], worker_count: int
) -> Generator[tuple[int, Result]]:
    """Yield each index and result in order of completion, while Dask computes the next ones.

    Dask returns results only when all are complete, so they are passed through a queue.
    """
    outcomes: SimpleQueue[tuple[int, Result] | BaseException] = SimpleQueue()
    free_slots = threading.Semaphore(worker_count + 1)
    cancelled = threading.Event()

    def run_task(index: int) -> None:
        free_slots.acquire()
        if not cancelled.is_set():
            outcomes.put((index, function(items[index])))

    def run_scheduler() -> None:
        try:
            _compute_on_threads(run_task, range(len(items)), worker_count)
        except BaseException as error:
            outcomes.put(error)

    threading.Thread(target=run_scheduler, daemon=True, context=copy_context()).start()
    try:
        for _ in items:
            yield _wait_for_outcome(outcomes)
            free_slots.release()
    finally:
        cancelled.set()
        free_slots.release(len(items) + 1)


def _wait_for_outcome[Outcome](outcomes: SimpleQueue[Outcome | BaseException]) -> Outcome:
    while True:
        with suppress(Empty):  # on Windows, Ctrl-C does not interrupt a wait without a timeout
            outcome = outcomes.get(timeout=_POLL_INTERVAL_S)
            break
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome
