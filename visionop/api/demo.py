"""One sheet that shows what the package does, on scikit-image's bundled photographs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import skimage.color
import skimage.data
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from ..backbones import DEFAULT_BACKBONE
from ..errors import DownloadError
from ..files.figures import saved_figure
from ..pde.darcy.data import generate_darcy
from ..tasks.segment.overlay import overlay_plane
from .fields import predict
from .inference import classify
from .inpaint import inpaint
from .models import Device
from .segment import segment
from .upscale import upscale

SIDE, SCALE, DARCY_GRID = 384, 4, 141
Draw = Callable[[Any], object]  # Onto matplotlib's axes.


class Column(NamedTuple):
    """A task's input above its result, each with a caption. `line` is for the terminal."""

    given: tuple[str, Draw]
    result: tuple[str, Draw]
    line: str


def draw_demo(path: Path, device: Device = None) -> list[str]:
    """Returns a line about each task. One whose weights cannot be downloaded is left out, and says so."""
    columns, lines = {}, []
    for task, show in SHOWS.items():
        try:
            columns[task] = show(device)
            lines.append(f"{task}: {columns[task].line}")
        except DownloadError as error:
            lines.append(f"{task}: left out: {error}")
    with saved_figure(path, 3.2 * len(columns), 7.1) as figure:
        for pair, (task, column) in zip(figure.subplots(2, len(columns)).T, columns.items()):
            pair[0].set_title(f"visionop {task}", weight="bold")
            for axes, (caption, draw) in zip(pair, (column.given, column.result)):
                draw(axes)
                axes.set(xticks=[], yticks=[], xlabel=caption, box_aspect=1)
    return lines


def _classification(device: Device) -> Column:
    photograph = skimage.data.chelsea()[:, 75:375]
    predictions: Any = classify(photograph, device=device)

    def bars(axes: Any) -> None:
        for rank, (label, probability) in enumerate(predictions):
            axes.barh(-rank, probability, color="#9ecae1")
            axes.text(0.03, -rank, label.split(",")[0], va="center")
            axes.text(0.97, -rank, f"{probability:.0%}", va="center", ha="right")
        axes.set_xlim(0, 1)

    caption = f"{DEFAULT_BACKBONE}, converted from ConvNeXt"
    return Column(
        ("a photograph", _picture(photograph)), (caption, bars), "{} {:.1%}".format(*predictions[0])
    )


def _segmentation(device: Device) -> Column:
    tissue = skimage.data.immunohistochemistry()[-SIDE:, -SIDE:]
    stain = gaussian_filter(skimage.color.rgb2hed(tissue)[..., 0], 1)
    labels = segment(stain, instances=True, device=device)
    count, overlay = f"{labels.max()} nuclei", overlay_plane(stain[..., None], labels)
    return Column(
        ("the nuclear stain of a tissue", _picture(stain, cmap="gray")), (count, _picture(overlay)), count
    )


def _inpainting(device: Device) -> Column:
    clean = Image.fromarray(skimage.data.coffee()[:SIDE, 100 : 100 + SIDE])
    damaged, mask = clean.copy(), Image.new("1", clean.size)
    pen = ImageDraw.Draw(mask)
    pen.text((24, 250), "Old caption", 1, font_size=64)
    pen.line([(30, 20), (150, 130), (250, 100), (370, 200)], 1, width=12, joint="curve")
    damaged.paste("white", mask=mask)
    mended = inpaint(damaged, mask, device=device)
    gain = f"{_psnr(damaged, clean):.1f} dB to {_psnr(mended, clean):.1f} dB"
    return Column(("a scratch and a caption", _picture(damaged)), (gain, _picture(mended)), gain)


def _upscaling(device: Device) -> Column:
    sharp = Image.fromarray(skimage.data.astronaut()[:SIDE, 40 : 40 + SIDE])
    small = sharp.resize((SIDE // SCALE,) * 2, Image.Resampling.BICUBIC)
    large, plain = upscale(small, SCALE, device=device), small.resize(sharp.size, Image.Resampling.BICUBIC)
    ours, theirs = f"×{SCALE}: {_psnr(large, sharp):.1f} dB", f"bicubic: {_psnr(plain, sharp):.1f} dB"
    return Column((theirs, _picture(plain)), (ours, _picture(large)), f"{ours} ({theirs})")


def _darcy_flow(device: Device) -> Column:
    sample = generate_darcy(1, DARCY_GRID, 421, "test", 0)
    permeability, truth = sample["x"][0], sample["y"][0]
    pressure = predict(permeability, device=device)
    error = f"{np.linalg.norm(pressure - truth) / np.linalg.norm(truth):.2%} from the solver's"
    given = "permeability", _picture(permeability, cmap="cividis")
    return Column(given, (f"pressure: {error}", _picture(pressure)), f"a pressure {error}")


def _picture(pixels: Any, **colours: str) -> Draw:
    return lambda axes: axes.imshow(np.asarray(pixels), **colours)


def _psnr(picture: Image.Image, truth: Image.Image) -> float:
    return float(-10 * np.log10(np.mean((np.asarray(picture) / 255 - np.asarray(truth) / 255) ** 2)))


SHOWS = {
    "classify": _classification,
    "segment": _segmentation,
    "inpaint": _inpainting,
    "upscale": _upscaling,
    "pde darcy": _darcy_flow,
}
