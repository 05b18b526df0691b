"""The commands. Each imports what it needs when it runs, so that none pays for the others."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import visionop

from ..backbones import DEFAULT_BACKBONE
from ..console import note, printable
from ..errors import VisionopError
from ..files.atomic import unused_path
from ..files.folders import PLOT_NAMES, find_images
from ..files.shipped import shipped_runs
from .arguments import (
    Axes,
    Channel,
    Data,
    Device,
    Ignore,
    Images,
    InputName,
    Json,
    OutputName,
    Task,
    given,
    parse_channel,
    parse_scale,
)
from .inpaint import inpaint
from .pde import app as pde_app
from .results import Result, print_results
from .segment import segment
from .train import train
from .upscale import upscale

app = typer.Typer(
    help="Fourier neural operators as everyday vision models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command()(segment)
app.command()(inpaint)
app.command()(upscale)
app.command()(train)
app.add_typer(pde_app, name="pde")


@app.command()
def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the picture.")] = Path(
        "visionop-demo"
    ),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier picture.")] = False,
    device: Device = None,
) -> None:
    """Run the four image tasks and Darcy flow on bundled examples, and save the results as one picture."""
    from ..api.demo import draw_demo

    path = out / "demo.png" if overwrite else unused_path(out / "demo.png")
    print(*map(printable, draw_demo(path, device)), sep="\n")
    print(f"Saved {printable(str(path))}")


@app.command()
def classify(
    images: Images,
    model: Annotated[str, typer.Option(help="A run folder or a timm name.")] = DEFAULT_BACKBONE,
    top: Annotated[int, typer.Option(min=1, help="Labels to show for each image.")] = 3,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Print the likeliest labels of each image."""
    from ..api.models import ready
    from ..tasks.classify.predict import likeliest, probabilities

    classifier = ready("classify", model, device)
    paths = list(_expand(images))

    def results() -> Iterator[Result]:
        for path, row in zip(paths, probabilities(classifier, paths)):
            if isinstance(row, VisionopError):
                yield {"file": str(path), "error": f"{path}: has no images" if path.is_dir() else str(row)}
            else:
                best = [prediction._asdict() for prediction in likeliest(row, classifier.labels, top)]
                yield {"file": str(path), **best[0], "top": best}

    def line(result: Result) -> str:
        return f"{result['file']}: " + "; ".join(map("{label} {probability:.1%}".format_map, result["top"]))

    if any("error" in result for result in print_results(results(), as_json, line)):
        raise typer.Exit(1)


@app.command("eval")
def evaluate(
    task: Task,
    data: Data,
    model: Annotated[
        str | None,
        typer.Option(
            help=f"A run folder or a name. [default: {DEFAULT_BACKBONE}, or the task's shipped model]"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The plot. [default: a new file in the working folder]"),
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(help="The factor to upscale by, or at which a segmenter is shown the images."),
    ] = None,
    ignore: Ignore = None,
    channel: Channel = None,
    axes: Axes = None,
    reduce: Annotated[
        str | None,
        typer.Option(help="The filter that makes small images: bicubic (default), box or lanczos."),
    ] = None,
    jpeg: Annotated[int | None, typer.Option(help="Save the small images at this JPEG quality.")] = None,
    holes: Annotated[
        str | None, typer.Option(help="To inpaint: strokes, box, blob or scattered. [default: strokes,box]")
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(help="To inpaint: the side to which larger images are reduced. [default: 512]"),
    ] = None,
    input_name: InputName = None,
    output_name: OutputName = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier plot.")] = False,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Score a model on labelled data, and plot where it goes wrong."""
    options = {
        "operator": given(input_name=input_name, output_name=output_name),
        "inpaint": given(holes=holes, size=size),
        "upscale": given(scale=parse_scale(scale), reduce=reduce, jpeg=jpeg),
        "segment": given(scale=parse_scale(scale), ignore=ignore, channel=parse_channel(channel), axes=axes),
        "forecast": given(input_name=input_name, axes=axes),
    }
    for owner, given_names in options.items():
        if names := given_names.keys() - options.get(task, {}).keys():
            raise VisionopError(f"--{min(names).replace('_', '-')} belongs to the task '{owner}'")
    name = PLOT_NAMES.get(task, "plot.png")
    plot = Path(name) if out is None else out if out.suffix else out / name
    if plot.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg", *[".gif"] * (task == "forecast")):
        raise VisionopError(
            f"{plot}: a plot is saved as .png, .jpg, .pdf or .svg, and a forecast also as .gif"
        )
    if plot.exists() and not overwrite:
        if out is not None:
            raise VisionopError(f"{plot}: exists; replace it with --overwrite")
        plot = unused_path(plot)
    score = visionop.evaluate(task, data, model, device, **options.get(task, {}))
    lines = [json.dumps(score.figures() | {"plot": str(plot)})] if as_json else score.summary().split("\n")
    print(*map(printable, lines), sep="\n")
    score.plot(plot)
    note(f"Saved {plot}")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A run folder, a shipped model or a timm name.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="A .onnx file, or a folder for a classifier in timm's format.")
    ],
    scale: Annotated[
        str | None, typer.Option(help="An upscaler's factor, or ACROSSxDOWN. [default: 2]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier export.")] = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX or in timm's format, and check what was written."""
    error = visionop.export(model, out, scale=parse_scale(scale), overwrite=overwrite)
    saved = f"Saved {printable(str(out))}: it differs from the model by at most {error:.1e}"
    print(json.dumps({"file": str(out), "error": error}) if as_json else saved)


@app.command()
def models() -> None:
    """List the backbones and the shipped models."""
    from ..api.models import list_backbones

    print(f"{'Name':<16}{'Parameters':>11}  Pretrained weights")
    for name, parameters, source in list_backbones():
        print(f"{name:<16}{parameters / 1e6:>9.1f} M  {source or 'none'}")
    for name in shipped_runs():
        parameters = sum(parameter.numel() for parameter in visionop.load(name).parameters())
        print(f"{name:<16}{parameters / 1e6:>9.1f} M  shipped")


def _expand(paths: list[Path]) -> Iterator[Path]:
    """Files as they are and folders as their images. A folder without any stays, to be reported."""
    for path in paths:
        yield from (find_images(path) if path.is_dir() else []) or [path]
