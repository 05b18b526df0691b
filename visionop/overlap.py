"""Working on two items at a time, so that one is read or saved while the model runs on the other."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
# Each keeps all of torch's threads: with fewer, sums would round differently than in a lone call.
WORKERS = 2


def overlapped(
    work: Callable[[Item], Result], items: Iterable[Item], runs_alone: Callable[[Item], bool]
) -> Generator[Result, None, None]:
    """`map`, in order. An item that `runs_alone` is done in this thread, with no other under way."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(WORKERS)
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
        pool.shutdown(cancel_futures=True)
