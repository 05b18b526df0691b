"""Working on two items at a time, so that one is read or saved while the model runs on the other."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

import torch

from .interrupts import deferred_interrupts

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKERS = 2
_worker = threading.local()


def overlapped(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    runs_alone: Callable[[Item], bool],
    divide_cores: bool = False,
) -> Generator[Result, None, None]:
    """`map`, in order. An item that `runs_alone` is done in this thread, with no other under way.

    `divide_cores` gives each worker its part of torch's threads. That is quicker for work in many small
    steps, but sums then round differently than in a lone call.
    """
    pending: deque[Future[Result]] = deque()
    abandoned, threads = threading.Event(), torch.get_num_threads()

    def start_worker() -> None:
        _worker.abandoned = abandoned
        if divide_cores:
            torch.set_num_threads(max(1, threads // WORKERS))

    pool = ThreadPoolExecutor(WORKERS, initializer=start_worker)
    try:
        for item in items:
            is_alone = runs_alone(item)
            while len(pending) > (0 if is_alone else WORKERS):
                yield pending.popleft().result()
            if is_alone:
                yield work(item)
            else:
                pending.append(pool.submit(work, item))
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        with deferred_interrupts():  # What the workers save must be known to the caller's own clean-up.
            pool.shutdown(cancel_futures=True)
        if divide_cores:  # The last number set is the one that new threads start with.
            torch.set_num_threads(threads)


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work asks here between its steps."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
