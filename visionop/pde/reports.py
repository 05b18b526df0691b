"""The files that a worked problem leaves in its folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from ..errors import VisionopError
from ..files.atomic import atomic_write


class Report(Protocol):
    @property
    def picture(self) -> Path: ...

    def figures(self) -> dict[str, Any]: ...

    def table(self) -> str: ...


def check_folder(folder: Path, names: Iterable[str], replace: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise VisionopError(f"{folder}: is a file, not a folder")
    for path in (folder / name for name in names):
        if path.exists() and not replace:
            raise VisionopError(f"{path}: exists; replace it with --overwrite")


def write_figures(report: Report) -> None:
    """As JSON, beside the picture."""
    with atomic_write(report.picture.with_suffix(".json")) as file:
        file.write(json.dumps(report.figures(), indent=2).encode() + b"\n")
