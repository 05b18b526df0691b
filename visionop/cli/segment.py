"""`visionop segment`."""

from typing import Annotated, Any

import typer

from ..console import note
from ..files.shipped import NUCLEI_MODEL
from . import arguments as shared
from .results import print_results


def segment(
    images: shared.Images,
    out: shared.Results,
    model: shared.RunModel = NUCLEI_MODEL,
    instances: Annotated[
        bool, typer.Option("--instances", help="Number each object, and measure them all in one CSV file.")
    ] = False,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Also save each image with its result drawn over it.")
    ] = False,
    channel: shared.Channel = None,
    axes: shared.Axes = None,
    scale: shared.ModelScale = None,
    tile: Annotated[
        int | None, typer.Option(help="The largest side of a tile; 0 for none. [default: as in training]")
    ] = None,
    overwrite: shared.ReplaceResults = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Find cell nuclei, or your own model's classes, in images, stacks and volumes."""
    from ..api.models import ready
    from ..api.segment import segment_files, table_path
    from ..tasks.segment.predict import Predictor

    predictor = Predictor(
        ready("segment", model, device), instances, shared.parse_channel(channel), axes, scale, tile
    )
    results = print_results(segment_files(images, out, predictor, overlay, overwrite), as_json, _saved)
    if any("objects" in result for result in results):
        note(f"Saved {table_path(out)}")
    if any("error" in result for result in results):
        raise typer.Exit(1)


def _saved(result: dict[str, Any]) -> str:
    return f"Saved {result['out']}" + (f": {result['objects']} objects" if "objects" in result else "")
