"""CSV files that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..console import printable
from .atomic import atomic_write

Table = Mapping[str, Sequence[Any]]  # Columns of equal length, by name.


def write_tables(path: Path, tables: Sequence[Table], first_columns: Sequence[str]) -> None:
    """One under the other. A column that a table lacks is left empty in its rows."""
    names = list(dict.fromkeys([*first_columns, *(name for table in tables for name in table)]))
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(_cell, names))
        for table in tables:
            blank = [""] * len(next(iter(table.values())))
            writer.writerows(zip(*(map(_cell, table.get(name, blank)) for name in names)))
        text.detach()


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return f"{value:.7g}" if isinstance(value, float) else str(value)
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text  # Or it runs as a formula.
