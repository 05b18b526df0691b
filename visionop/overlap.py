"""Working on two items at a time, so that one is read or saved while the model runs on the other."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

from .interrupts import deferred_interrupts

Item = TypeVar("Item")
Result = TypeVar("Result")
# Each keeps all of torch's threads: with fewer, sums would round differently than in a lone call.
WORKERS = 2
_worker = threading.local()


def overlapped(
    work: Callable[[Item], Result], items: Iterable[Item], runs_alone: Callable[[Item], bool]
) -> Generator[Result, None, None]:
    """`map`, in order. An item that `runs_alone` is done in this thread, with no other under way."""
    pending: deque[Future[Result]] = deque()
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(WORKERS, initializer=setattr, initargs=(_worker, "abandoned", abandoned))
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


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work asks here between its steps."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
