"""Saying what became of each file in a batch."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from ..console import printable, progress_share, report
from ..errors import VisionopError

Result = dict[str, Any]


def print_results(results: Iterable[Result], as_json: bool, line: Callable[[Result], str]) -> list[Result]:
    """Each as it comes, or all as one JSON value. Those with an "error" are reported at once either way."""
    seen = []
    for result in results:
        seen.append(result)
        if "error" in result:
            report(result["error"])
        elif not as_json:
            print(printable(line(result)), flush=True)
    if as_json:
        print(json.dumps(seen, indent=2))
    return seen


def save_each(
    plan: dict[Path, Path | VisionopError], save: Callable[[Path, Path], object], as_json: bool
) -> None:
    """Call `save` with each image and the path of its result. One failure does not stop the others."""

    def results() -> Iterator[Result]:
        with progress_share("Images", len(plan), shown=len(plan) > 1) as advance:
            for source, path in plan.items():
                try:
                    if isinstance(path, VisionopError):
                        raise path
                    save(source, path)
                    yield {"file": str(source), "out": str(path)}
                except VisionopError as error:
                    yield {"file": str(source), "error": str(error)}
                advance(1)

    if any("error" in result for result in print_results(results(), as_json, "Saved {out}".format_map)):
        raise typer.Exit(1)
