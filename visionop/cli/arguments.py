"""Arguments that several commands take. Left out, an option is None and the library's default holds."""

import ast
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import VisionopError

Task = Annotated[str, typer.Argument(help="classify, segment, inpaint, upscale, operator or forecast")]
Data = Annotated[
    str,
    typer.Argument(
        help="Class folders or a data set such as torch/cifar10; to segment, images and masks; "
        "to inpaint or upscale, a folder of images; for an operator, a file of fields; "
        "to forecast, one of movies."
    ),
]
Images = Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")]
Results = Annotated[Path, typer.Option("--out", "-o", help="An image file, or a folder for the results.")]
Scale = Annotated[str | None, typer.Option(help="The factor of enlargement, such as 2.7, or ACROSSxDOWN.")]
ReplaceResults = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")]
RunModel = Annotated[str, typer.Option(help="A run folder or a shipped model.")]
Device = Annotated[str | None, typer.Option(help="Such as cpu or cuda:1. [default: the best one present]")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

Epochs = Annotated[int | None, typer.Option(help="[default: by the task, and more for little data]")]
Minutes = Annotated[float | None, typer.Option(help="A budget in time instead of epochs.")]
LearningRate = Annotated[float | None, typer.Option(help="The peak learning rate.")]
BatchSize = Annotated[
    int | None,
    typer.Option(
        help="Over all processes. [default: 32; 4 to segment; 16 to inpaint; 24 to upscale; 8 fields]"
    ),
]
Seed = Annotated[int | None, typer.Option(help="[default: 0]")]
Precision = Annotated[str | None, typer.Option(help="auto, float32, bfloat16 or float16.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in the folder.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run in the folder.")]

Channel = Annotated[
    str | None, typer.Option(help="The channel to segment, by name or by number from 0; or several, as 0,2.")
]
Axes = Annotated[
    str | None,
    typer.Option(help="Of files that do not name their axes, such as ZYX or TCYX; of movies, such as NYXT."),
]
Ignore = Annotated[
    str | None, typer.Option(help="A mask's value or #colour that does not count, or none. [default: 255]")
]
ModelScale = Annotated[
    float | None, typer.Option(help="Show images to a segmenter at this many times their size.")
]

Kernel = Annotated[
    str | None, typer.Option(help="fourier, graph, multipole, low-rank or linear. [default: fourier]")
]
Width = Annotated[int | None, typer.Option(help="The operator's channels. [default: 32]")]
Depth = Annotated[int | None, typer.Option(help="The operator's kernel layers. [default: 4]")]
Modes = Annotated[
    int | None, typer.Option(help="Of the fourier kernel, on each axis. [default: by the grid]")
]
Basis = Annotated[str | None, typer.Option(help="mirror, fourier, cosine or sine. [default: mirror]")]
KernelArgs = Annotated[
    list[str] | None, typer.Option(help="NAME=VALUE for the operator, such as padding=0.25.")
]
FieldLoss = Annotated[str | None, typer.Option(help="An operator's relative l2, h1 or l2+h1. [default: l2]")]
WeightDecay = Annotated[float | None, typer.Option(help="An operator's. [default: 0.01]")]
Incremental = Annotated[bool | None, typer.Option(help="Grow an operator's modes and grid. [default: on]")]
Network = Annotated[
    str | None, typer.Option(help="To forecast: fno2d, fno3d or fourcastnet. [default: fno2d]")
]
NetworkArgs = Annotated[
    list[str] | None, typer.Option(help="NAME=VALUE for that network, such as patch_size=4.")
]
Given = Annotated[
    int | None, typer.Option(help="Frames that a forecaster reads. [default: 2; 1 of generated flows]")
]
Horizon = Annotated[
    int | None, typer.Option(help="Frames to predict. [default: the rest of a movie, up to 40]")
]
Unroll = Annotated[int | None, typer.Option(help="Frames rolled out at the end of training. [default: 4]")]
Periodic = Annotated[bool | None, typer.Option(help="Whether frames wrap around. [default: from the data]")]
InputName = Annotated[str | None, typer.Option(help="The input array in the file. [default: x, a, coeff, …]")]
OutputName = Annotated[str | None, typer.Option(help="The output array in the file. [default: y, u, sol, …]")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def parse_scale(text: str | None) -> float | list[float] | None:
    factors = _numbers(text, float, "--scale takes a number, or two joined by x, such as 2x3.5")
    return factors[0] if factors and len(factors) == 1 else factors


def parse_channel(text: str | None) -> list[int | str] | None:
    parts = [] if text is None else [part.strip() for part in text.split(",")]
    return [int(part) if part.isdecimal() else part for part in parts] or None


def parse_size(text: str | None) -> list[int] | None:
    return _numbers(text, int, "--size takes numbers joined by x, such as 64x48")


def _numbers(text: str | None, kind: type, usage: str) -> list[Any] | None:
    try:
        return None if text is None else [kind(part) for part in text.lower().replace("×", "x").split("x")]
    except ValueError:
        raise VisionopError(f"{usage}, not '{text}'") from None


def parse_assignments(flag: str, texts: list[str] | None) -> dict[str, Any] | None:
    assignments = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise VisionopError(f"{flag} takes NAME=VALUE, not '{text}'")
        try:
            assignments[name] = ast.literal_eval(value)
        except (SyntaxError, ValueError):
            assignments[name] = value
    return assignments or None
