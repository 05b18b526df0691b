"""Saying what became of each file in a batch."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

import typer

from ..api.many_files import Result, each_result
from ..console import printable, report
from ..errors import VisionopError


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
    plan: dict[Path, Path | VisionopError],
    save: Callable[[Path, Path], Path],
    as_json: bool,
    divide_cores: bool = False,
) -> None:
    """`save` takes each image and the path of its result, and returns that path."""
    results = each_result(plan, lambda source, path: {"out": str(save(source, path))}, divide_cores)
    if any("error" in result for result in print_results(results, as_json, "Saved {out}".format_map)):
        raise typer.Exit(1)
