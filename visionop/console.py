"""Progress and notes, on stderr, from the first process only."""

import os
import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


def note(message: str) -> None:
    if is_first_process():
        print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """`text` on one line, with the control characters that a file name can hold made visible."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def progress_bar() -> Progress:
    console = Console(stderr=True)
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
        disable=not is_first_process() or not (console.is_terminal or console.is_jupyter),
    )


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"
