"""Where a worked problem's results go."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import is_first_process, note, printable
from ..files.atomic import unused_path
from ..files.runs import Run

if TYPE_CHECKING:
    from ..pde.reports import Report


def run_folder(out: Path | None, usual: str, resume: bool, overwrite: bool) -> Path:
    """By default a new folder, or for resuming, the one whose run was started last."""
    if out is not None:
        return out
    runs = [run for run in map(Run, Path().glob(f"{usual}*")) if run.exists()] if resume else []
    if runs:
        return max(runs, key=lambda run: run.config_path.stat().st_mtime_ns).folder
    return Path(usual) if overwrite else unused_path(Path(usual))


def print_report(report: "Report", as_json: bool) -> None:
    if is_first_process():
        lines = [json.dumps(report.figures())] if as_json else report.table().split("\n")
        print(*map(printable, lines), sep="\n")
        note(f"Saved {report.picture}")
