"""Drawing to a file, without touching pyplot's global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from .atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    import matplotlib  # Slow to import, and most commands draw nothing.
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}):  # A class called "$5 or $10" stays text.
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:] or "png")
