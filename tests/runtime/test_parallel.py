import threading

import pytest

from hsgeo.runtime.parallel import map_items, stream_results


def test_map_items_preserves_order():
    assert map_items(lambda item: item**2, range(50), 4) == [item**2 for item in range(50)]


def test_results_are_handled_in_calling_thread_and_do_not_accumulate():
    started, handled, backlogs = [], {}, []

    def compute_square(item):
        started.append(item)
        return item**2

    def handle_result(item, result):
        assert threading.current_thread() is threading.main_thread()
        backlogs.append(len(started) - len(handled))
        handled[item] = result

    stream_results("Test", compute_square, range(200), handle_result, 3)
    assert handled == {item: item**2 for item in range(200)}
    assert max(backlogs) <= 4


@pytest.mark.parametrize("failing_side", ["task", "caller"])
def test_error_propagates_and_cancels_remaining_tasks(failing_side):
    started = []

    def run_task(item):
        started.append(item)
        return 1 / (failing_side == "caller")

    with pytest.raises(ZeroDivisionError):
        stream_results("Test", run_task, range(200), lambda item, result: 1 / 0, 2)
    assert len(started) <= 3
