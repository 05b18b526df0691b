"""Truth beside prediction: as an animation, and as some frames over the error against lead time."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...files.atomic import atomic_write
from ...files.figures import diverging, new_figure, saved_figure

FRAMES_SHOWN, MAX_FRAMES_ANIMATED, MILLISECONDS_A_FRAME = 6, 100, 120
TITLES = "truth", "prediction", "error"


class Example(NamedTuple):
    """Both are `(T, C, H, W)`. The first channel is drawn."""

    truth: Tensor
    prediction: Tensor


def draw_errors(example: Example, errors: list[float], persistence: list[float], path: Path) -> None:
    shown = _evenly(len(errors), FRAMES_SHOWN)
    with saved_figure(path, 14, 4.8) as figure:
        frames, curves = figure.subfigures(1, 2, squeeze=False, width_ratios=[2.2, 1])[0]
        frames.suptitle("The clip with the median error")
        rows = frames.subplots(3, len(shown), squeeze=False)
        for row, title, (movie, colours) in zip(rows, TITLES, _movies(example)):
            images = [_panel(axes, movie[index], colours) for axes, index in zip(row, shown)]
            frames.colorbar(images[0], ax=row, shrink=0.85, pad=0.01)
            row[0].set_ylabel(title)
        for axes, index in zip(rows[0], shown):
            axes.set_title(f"frame +{index + 1}", size=10)
        axes = curves.subplots()
        leads = range(1, len(errors) + 1)
        axes.plot(leads, persistence, ".--", color="grey", label="persistence")
        axes.plot(leads, errors, ".-", label="model")
        axes.set(xlabel="lead time, in frames", ylabel="mean relative L2 error")
        axes.set_yscale("log" if min(*errors, *persistence) > 0 else "linear")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(
            "{x:g}" if max(*errors, *persistence) < 10 * min(*errors, *persistence) else ""
        )
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend()


def animate(example: Example, path: Path) -> None:
    movies, pictures = _movies(example), []
    with new_figure(8, 2.7) as figure:
        images = []
        for axes, title, (movie, colours) in zip(figure.subplots(1, 3), TITLES, movies):
            axes.set_title(title, size=10)
            images.append(_panel(axes, movie[0], colours))
            figure.colorbar(images[-1], ax=axes, shrink=0.85)
        for index in _evenly(len(example.truth), MAX_FRAMES_ANIMATED):
            figure.suptitle(f"frame +{index + 1}", size=10)
            for image, (movie, _) in zip(images, movies):
                image.set_data(movie[index])
            canvas: Any = figure.canvas
            canvas.draw()
            figure.set_layout_engine("none")  # The panels must not move from frame to frame.
            pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    with atomic_write(path) as file:
        pictures[0].save(
            file, "GIF", save_all=True, append_images=pictures[1:], duration=MILLISECONDS_A_FRAME, loop=0
        )


def _movies(example: Example) -> list[tuple[np.ndarray, dict[str, Any]]]:
    """Truth, prediction and error, each with colours that hold for the whole clip."""
    truth, prediction = (frames[:, 0].numpy() for frames in example)
    low, high = float(truth.min()), float(truth.max())
    colours = diverging(max(high, -low)) if low < -high / 4 < 0 else {"vmin": low, "vmax": high}
    error = prediction - truth
    return [(truth, colours), (prediction, colours), (error, diverging(float(np.abs(error).max())))]


def _panel(axes: Any, frame: np.ndarray, colours: dict[str, Any]) -> Any:
    axes.set(xticks=[], yticks=[])
    return axes.imshow(frame, interpolation="nearest", **colours)


def _evenly(total: int, count: int) -> list[int]:
    return torch.linspace(0, total - 1, min(total, count)).round().long().tolist()
