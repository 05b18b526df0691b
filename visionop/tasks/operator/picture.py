"""Input, truth, prediction and error, side by side."""

from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from ...files.figures import diverging, saved_figure


class Example(NamedTuple):
    """Fields are `(C, *grid)`. `error` is their relative L2 error."""

    title: str
    sample: int
    given: Tensor
    truth: Tensor
    prediction: Tensor
    error: float


def draw_examples(
    examples: list[Example], path: Path, title: str = "", names: tuple[str, str] = ("input", "truth")
) -> None:
    """One row each. Of several channels the last is drawn, and of a volume the middle slice."""
    with saved_figure(path, 13, 2.7 * len(examples) + 0.3) as figure:
        figure.suptitle(title)
        for row, example in zip(figure.subplots(len(examples), 4, squeeze=False), examples):
            given, truth, prediction = (
                _shown(field) for field in (example.given, example.truth, example.prediction)
            )
            difference = prediction - truth
            scale = {"vmin": float(truth.min()), "vmax": float(truth.max())}
            _panel(row[0], given, names[0], cmap="cividis")
            _panel(row[1], truth, names[1], **scale)
            _panel(row[2], prediction, "prediction", **scale)
            _panel(
                row[3],
                difference,
                f"error (relative L2 {example.error:.2g})",
                **diverging(float(difference.abs().max())),
            )
            row[0].set_ylabel(example.title)
            if truth.dim() == 1:
                row[2].sharey(row[1])


def _shown(field: Tensor) -> Tensor:
    return field[-1, field.shape[1] // 2] if field.dim() == 4 else field[-1]


def _panel(axes: Any, field: Tensor, title: str, **colours: Any) -> None:
    axes.set_title(title, size=10)
    if field.dim() == 1:
        axes.plot(field.numpy())
        return
    image = axes.imshow(field.numpy(), interpolation="nearest", **colours)
    axes.set(xticks=[], yticks=[])
    axes.figure.colorbar(image, ax=axes, shrink=0.85).formatter.set_powerlimits((-2, 3))
