import threading
import time

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from visionop.console import progress_share
from visionop.overlap import WORKERS, overlapped


@given(st.lists(st.booleans(), max_size=12))
def test_results_keep_their_order_and_a_lone_item_has_no_company(alone):
    under_way, company = set(), {}

    def work(item):
        under_way.add(item)
        time.sleep(0.001 * (item % 2))
        company[item] = len(under_way) - 1
        under_way.remove(item)
        return item

    assert list(overlapped(work, range(len(alone)), alone.__getitem__)) == list(range(len(alone)))
    assert all(others < (1 if alone[item] else WORKERS) for item, others in company.items())


def test_ctrl_c_ends_the_work_under_way_at_its_next_step():
    started, finished, threads = threading.Barrier(WORKERS + 1), [], threading.active_count()

    def work(item):
        started.wait(10)
        with progress_share("", 1000) as advance:
            for _ in range(1000):
                time.sleep(0.01)
                advance(1)
        finished.append(item)

    def items():
        yield from range(WORKERS)
        started.wait(10)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(overlapped(work, items(), lambda _: False))
    assert (finished, threading.active_count() <= threads) == ([], True)


def test_divided_cores_are_given_back():
    def threads(_):
        return torch.get_num_threads()

    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        assert list(overlapped(threads, range(4), lambda item: item == 2, divide_cores=True)) == [2, 2, 4, 2]
        assert list(overlapped(threads, range(2), lambda _: False)) == [4, 4]
    finally:
        torch.set_num_threads(before)
