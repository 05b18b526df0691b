"""The commands. Each imports what it needs when it runs, so that none pays for the others."""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import visionop

from ..backbones import DEFAULT_BACKBONE
from ..console import is_first_process, note, printable
from ..errors import VisionopError
from ..files.atomic import unused_path
from ..files.folders import find_images

app = typer.Typer(
    help="Fourier neural operators as everyday vision models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Task = Annotated[str, typer.Argument(help="classify")]
Data = Annotated[str, typer.Argument(help="A folder of class folders, or a data set such as torch/cifar10.")]
Model = Annotated[str, typer.Option(help="A run folder or a timm name.")]
Device = Annotated[str | None, typer.Option(help="Such as cpu or cuda:1. [default: the best one present]")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


def report(error: object) -> None:
    print(f"error: {printable(str(error))}", file=sys.stderr)


@app.command()
def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the picture.")] = Path(
        "visionop-demo"
    ),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier picture.")] = False,
    device: Device = None,
) -> None:
    """Classify bundled photographs and save the results as a picture."""
    from ..api.demo import draw_demo

    path = out / "demo.png" if overwrite else unused_path(out / "demo.png")
    for name, predictions in draw_demo(path, device).items():
        print(f"{name}: {predictions[0].label} {predictions[0].probability:.1%}")
    print(f"Saved {printable(str(path))}")


@app.command()
def classify(
    images: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    model: Model = DEFAULT_BACKBONE,
    top: Annotated[int, typer.Option(min=1, help="Labels to show for each image.")] = 3,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Print the likeliest labels of each image."""
    from ..api.models import ready
    from ..tasks.classify.predict import likeliest, probabilities

    classifier = ready(model, device)
    paths = list(_expand(images))
    results: list[dict[str, Any]] = []
    for path, row in zip(paths, probabilities(classifier, paths)):
        if isinstance(row, VisionopError):
            error = VisionopError(f"{path}: has no images") if path.is_dir() else row
            report(error)
            results.append({"file": str(path), "error": str(error)})
            continue
        predictions = likeliest(row, classifier.labels, top)
        results.append(
            {"file": str(path), **predictions[0]._asdict(), "top": [p._asdict() for p in predictions]}
        )
        if not as_json:
            print(
                printable(f"{path}: " + "; ".join(f"{label} {chance:.1%}" for label, chance in predictions))
            )
    if as_json:
        print(json.dumps(results, indent=2))
    if any("error" in result for result in results):
        raise typer.Exit(1)


@app.command()
def train(
    task: Task,
    data: Data,
    out: Annotated[Path, typer.Option("--out", "-o", help="The run folder.")],
    backbone: Annotated[str | None, typer.Option(help=f"A timm name. [default: {DEFAULT_BACKBONE}]")] = None,
    init: Annotated[
        str | None, typer.Option(help="A run folder or pretrained timm name to start from.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="[default: 10, or enough for 300 steps]")] = None,
    minutes: Annotated[float | None, typer.Option(help="A budget in time instead of epochs.")] = None,
    lr: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Over all processes. [default: 32]")] = None,
    image_size: Annotated[
        int | None, typer.Option(help="[default: the model's, or less for small images]")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    pretrained: Annotated[bool | None, typer.Option(help="[default: if the backbone has weights]")] = None,
    backbone_arg: Annotated[list[str] | None, typer.Option(help="NAME=VALUE for timm.create_model.")] = None,
    augment: Annotated[str | None, typer.Option(help="crop-flip, crop or none. [default: crop-flip]")] = None,
    precision: Annotated[str | None, typer.Option(help="auto, float32, bfloat16 or float16.")] = None,
    workers: Annotated[int | None, typer.Option(min=0, help="Processes that load images.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in the folder.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run in the folder.")] = False,
    device: Device = None,
) -> None:
    """Train or fine-tune a model."""
    if backbone and init:
        raise VisionopError("choose either --backbone or --init")
    run = visionop.train(
        task,
        data,
        out,
        model=backbone or init,
        epochs=epochs,
        minutes=minutes,
        lr=lr,
        batch_size=batch_size,
        image_size=image_size,
        seed=seed,
        pretrained=True if init and pretrained is None else pretrained,
        backbone_args=dict(map(_parse_argument, backbone_arg or [])) or None,
        augment=augment,
        precision=precision,
        workers=workers,
        resume=resume,
        overwrite=overwrite,
        device=device,
    )
    if is_first_process():
        top1 = f": validation top-1 {run.metrics['top1']:.1%}" if "top1" in run.metrics else ""
        print(f"Saved {printable(str(out))}{top1}")


@app.command("eval")
def evaluate(
    task: Task,
    data: Data,
    model: Model = DEFAULT_BACKBONE,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The plot. [default: a new confusion.png]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier plot.")] = False,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Score a model on labelled images, and plot what it confuses."""
    plot = Path("confusion.png") if out is None else out if out.suffix else out / "confusion.png"
    if plot.suffix.lower() not in (".png", ".jpg", ".jpeg", ".pdf", ".svg"):
        raise VisionopError(f"{plot}: a plot is saved as .png, .jpg, .pdf or .svg")
    if plot.exists() and not overwrite:
        if out is not None:
            raise VisionopError(f"{plot}: exists; replace it with --overwrite")
        plot = unused_path(plot)
    score = visionop.evaluate(task, data, model, device)
    if as_json:
        figures = {name: getattr(score, name) for name in ("top1", "majority_top1", "images", "data")}
        print(json.dumps(figures | {"plot": str(plot)}))
    else:
        scored = f"{score.images} images of {printable(score.data)}"
        print(f"top-1 {score.top1:.1%} on {scored} (always the commonest class: {score.majority_top1:.1%})")
    score.plot(plot)
    note(f"Saved {plot}")


@app.command()
def models() -> None:
    """List the backbones."""
    from ..api.models import list_backbones

    print(f"{'Name':<16}{'Parameters':>11}  Pretrained weights")
    for name, parameters, source in list_backbones():
        print(f"{name:<16}{parameters / 1e6:>9.1f} M  {f'converted from {source}' if source else 'none'}")


def _expand(paths: list[Path]) -> Iterator[Path]:
    """Files as they are and folders as their images. A folder without any stays, to be reported."""
    for path in paths:
        yield from (find_images(path) if path.is_dir() else []) or [path]


def _parse_argument(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise VisionopError(f"--backbone-arg takes NAME=VALUE, not '{text}'")
    try:
        return name, ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return name, value
