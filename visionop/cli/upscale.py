"""`visionop upscale`."""

from collections.abc import Iterator
from typing import Annotated

import typer

import visionop

from ..console import progress_share
from ..errors import VisionopError
from ..files.shipped import UPSCALE_MODEL
from . import arguments as shared
from .results import Result, print_results


def upscale(
    images: shared.Images,
    out: shared.Results,
    scale: shared.Scale = None,
    size: Annotated[str | None, typer.Option(help="WIDTHxHEIGHT in pixels, in place of a scale.")] = None,
    model: Annotated[str, typer.Option(help="A run folder or a shipped model.")] = UPSCALE_MODEL,
    tile: Annotated[
        int | None, typer.Option(help="The side of a tile in input pixels; 0 for the whole image at once.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")] = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Enlarge images by any factor, or to any size."""
    from ..api.models import ready
    from ..files.outputs import plan_outputs
    from ..tasks.upscale.predict import Resizer
    from ..tasks.upscale.sizes import Target

    factors, sides = shared.parse_scale(scale), shared.parse_size(size)
    # A mistake in the options is said once, not for each file.
    Target(factors, sides)
    plan = plan_outputs(images, out, overwrite)
    upscaler = Resizer(ready("upscale", model, device), tile).model

    def results() -> Iterator[Result]:
        with progress_share("Images", len(plan), shown=len(plan) > 1) as advance:
            for source, path in plan.items():
                try:
                    if isinstance(path, VisionopError):
                        raise path
                    visionop.upscale(
                        source, factors, sides, upscaler, out=path, overwrite=overwrite, tile=tile
                    )
                    yield {"file": str(source), "out": str(path)}
                except VisionopError as error:
                    yield {"file": str(source), "error": str(error)}
                advance(1)

    if any("error" in result for result in print_results(results(), as_json, "Saved {out}".format_map)):
        raise typer.Exit(1)
