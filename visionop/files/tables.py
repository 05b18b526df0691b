"""CSV files that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..console import printable
from .atomic import atomic_write

Table = Mapping[str, Sequence[Any]]  # Columns of equal length, by name.


class Written(str):
    """A cell that was read from a table, and is safe as it is."""


def read_table(path: Path, column: str, wanted: Callable[[str], bool]) -> Table:
    """The rows of an earlier table whose `column` is `wanted`."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file, restval="")
        rows = [row for row in reader if row.get(column) and wanted(row[column])]
    return {name: [Written(row[name]) for row in rows] for name in reader.fieldnames or ()} if rows else {}


def write_tables(path: Path, tables: Sequence[Table], first_columns: Sequence[str]) -> None:
    """One under the other. A column that a table lacks is left empty in its rows."""
    names = list(dict.fromkeys([*first_columns, *(name for table in tables for name in table)]))
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_cell, names))
        for table in tables:
            blank = [""] * len(next(iter(table.values()), ()))
            writer.writerows(zip(*(map(_cell, table.get(name, blank)) for name in names)))
        text.detach()


def _cell(value: Any) -> str:
    if not isinstance(value, str) or isinstance(value, Written):
        return f"{value:.7g}" if isinstance(value, float) else str(value)
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text  # Or it runs as a formula.
