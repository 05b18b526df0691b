"""`visionop inpaint`."""

from pathlib import Path
from typing import Annotated

import typer

import visionop

from ..files.shipped import INPAINT_MODEL
from . import arguments as shared
from .results import save_each


def inpaint(
    images: shared.Images,
    mask: Annotated[
        Path,
        typer.Option(help="White where the holes are. One file, or a folder of masks named as the images."),
    ],
    out: shared.Results,
    grow: Annotated[float, typer.Option(min=0, help="Widen the holes by this many pixels.")] = 0,
    model: shared.RunModel = INPAINT_MODEL,
    overwrite: shared.ReplaceResults = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Remove scratches, text or objects from images."""
    from ..api.models import ready
    from ..files.masks import Masks
    from ..files.outputs import plan_outputs

    masks = Masks(mask)
    plan = plan_outputs(images, out, overwrite, other_inputs=masks.among(images))
    inpainter = ready("inpaint", model, device)
    save_each(
        plan,
        lambda source, path: visionop.inpaint(
            source, masks.mask_of(source), inpainter, grow=grow, out=path, overwrite=overwrite
        ),
        as_json,
        divide_cores=True,
    )
