"""Drawing to a file, without touching pyplot's global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@contextmanager
def new_figure(width: float, height: float) -> Iterator["Figure"]:
    import matplotlib  # Slow to import, and most commands draw nothing.
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}):  # A class called "$5 or $10" stays text.
        yield FigureCanvasAgg(Figure((width, height), dpi=110, layout="constrained")).figure


@contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    with new_figure(width, height) as figure:
        yield figure
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:] or "png")


def diverging(reach: float) -> dict[str, Any]:
    """Colours for `imshow`, from −reach through white to reach."""
    return {"cmap": "RdBu_r", "vmin": -reach or -1, "vmax": reach or 1}
