"""Saying what became of each file in a batch."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from ..console import printable, report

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
