"""Progress and notes, on stderr, from the first process only."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from .overlap import stop_if_abandoned


def note(message: str) -> None:
    if is_first_process():
        print(printable(message) + "\n", end="", file=sys.stderr, flush=True)  # One write, for threads.


def report(error: object) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)


def printable(text: str) -> str:
    """`text` on one line, with the control characters that a file name can hold made visible."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def progress_bar() -> Progress:
    """Only the main thread's are drawn, as bars must end in the reverse of the order in which they began."""
    console = Console(stderr=True)
    is_seen = is_first_process() and threading.current_thread() is threading.main_thread()
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        "left",
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not is_seen or not (console.is_terminal or console.is_jupyter),
    )


@contextmanager
def progress_share(description: str, total: float, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """A bar, and the function that moves it on by a part of `total`."""
    bar = progress_bar()
    task = bar.add_task(printable(description), total=total)

    def advance(part: float) -> None:
        stop_if_abandoned()
        bar.advance(task, part)

    with bar if shown else nullcontext():
        yield advance


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"
