"""Run tasks on a dask.distributed cluster."""

import importlib.util
import pickle
import warnings
from collections.abc import Callable, Generator, Sequence
from itertools import islice
from typing import Any

from hsgeo.errors import DependencyError

_CONNECT_TIMEOUT_S = 15
_WORKER_TIMEOUT_S = 3600
# Enough that no thread waits for its next task, and few enough that results do not accumulate.
_TASKS_PER_THREAD = 2


def iterate_results[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], address: str
) -> Generator[tuple[int, Result]]:
    """Yield each index and result in order of completion. `function` is sent only once."""
    if importlib.util.find_spec("distributed") is None:
        raise DependencyError(
            t"`scheduler` requires the package distributed. Run 'pip install \".[cluster]\"' in "
            t"hsgeo's source directory."
        )
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DependencyError(
            t"No Dask scheduler responds at {address}. Check the address, or omit `scheduler`."
        ) from error
    with client:
        client.wait_for_workers(1, _WORKER_TIMEOUT_S)
        # Submit a task instead of scattering data, so it is recomputed if its workers die.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # large-graph warning
            function_future = client.submit(pickle.loads, pickle.dumps(function), pure=False)
        pending = iter(enumerate(items))
        running = as_completed(loop=client.loop)
        try:
            while True:
                thread_count = max(sum(client.nthreads().values()), 1)
                free_slots = _TASKS_PER_THREAD * thread_count - running.count()
                for index, item in islice(pending, max(free_slots, 0)):
                    running.add(client.submit(_run_task, function_future, index, item, pure=False))
                if (finished := next(running, None)) is None:
                    return
                yield finished.result()
        except KilledWorker as error:
            raise DependencyError(
                t"The workers of {address} terminated repeatedly. Provide 1 GB of memory per "
                t"thread, and the same version of hsgeo as on this computer."
            ) from error


def _run_task(function: Callable[[Any], Any], index: int, item: Any) -> tuple[int, Any]:
    return index, function(item)
