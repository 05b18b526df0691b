"""`visionop upscale`."""

from typing import Annotated

import typer

import visionop

from ..files.shipped import UPSCALE_MODEL
from . import arguments as shared
from .results import save_each


def upscale(
    images: shared.Images,
    out: shared.Results,
    scale: shared.Scale = None,
    size: Annotated[str | None, typer.Option(help="WIDTHxHEIGHT in pixels, in place of a scale.")] = None,
    model: shared.RunModel = UPSCALE_MODEL,
    tile: Annotated[
        int | None, typer.Option(help="The side of a tile in input pixels; 0 for the whole image at once.")
    ] = None,
    overwrite: shared.ReplaceResults = False,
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
    save_each(
        plan,
        lambda source, path: visionop.upscale(
            source, factors, sides, upscaler, out=path, overwrite=overwrite, tile=tile
        ),
        as_json,
    )
