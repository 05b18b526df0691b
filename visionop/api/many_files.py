"""Going through the files of a command. One that fails stops no other."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from ..console import progress_share
from ..errors import VisionopError
from ..overlap import overlapped

Result = dict[str, Any]
MAX_OVERLAPPED_BYTES = 2**22  # Of a file. Two at once take twice the memory, so stacks and scans go alone.


def each_result(
    plan: dict[Path, Path | VisionopError], save: Callable[[Path, Path], Result], divide_cores: bool = False
) -> Iterator[Result]:
    """`save` takes an image and the path of its result, perhaps in another thread, and says what it did."""

    def attempt(source: Path) -> Result:
        try:
            if isinstance(path := plan[source], VisionopError):
                raise path
            return {"file": str(source)} | save(source, path)
        except VisionopError as error:
            return {"file": str(source), "error": str(error)}

    def runs_alone(source: Path) -> bool:
        return len(plan) == 1 or (source.is_file() and source.stat().st_size > MAX_OVERLAPPED_BYTES)

    with (
        progress_share("Images", len(plan), shown=len(plan) > 1) as advance,
        closing(overlapped(attempt, plan, runs_alone, divide_cores)) as results,
    ):
        for result in results:
            yield result
            advance(1)
