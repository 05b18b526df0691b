"""The plot of a run's history."""

from pathlib import Path

from ..files.figures import saved_figure

POSITION_KEYS = ("epoch", "step", "seconds")


def draw_curves(history: list[dict[str, float]], path: Path) -> None:
    """One panel for the losses and one for each score."""
    names = [name for name in history[-1] if name not in POSITION_KEYS]
    losses = [name for name in names if name.endswith("loss")]
    panels = {"loss": losses} | {f"validation {name}": [name] for name in names if name not in losses}
    with saved_figure(path, 4.5 * len(panels), 3.4) as figure:
        for axes, (title, curves) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items()):
            for name in curves:
                rows = [row for row in history if name in row]
                axes.plot([row["epoch"] for row in rows], [row[name] for row in rows], ".-", label=name)
            axes.set(title=title, xlabel="epoch")
            axes.grid(alpha=0.3)
            if len(curves) > 1:
                axes.legend()
