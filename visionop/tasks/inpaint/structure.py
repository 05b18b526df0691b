"""The network's fill, for holes of any size: deep ones are filled in a reduced image first."""

import torch
from torch import Tensor

from ..tiles import tiles
from .model import Inpainter
from .pyramid import TINY, blurred, doubled, halved, widened
from .regions import extent

DEPTH_SHARE = 0.2  # Of a training crop's side. The network knows holes up to twice as deep.
RIM, RIM_CONTEXT = 8, 16
TILE = 512


def fill_structure(model: Inpainter, x: Tensor, hole: Tensor) -> Tensor:
    """`x` is `(1, C, H, W)` and `hole` is `(1, 1, H, W)` booleans, not all of them true."""
    depth = round(DEPTH_SHARE * model.spec.image_size)
    if widened(~hole, depth).all():
        return _by_tiles(model, x, hole, 2 * depth)
    known = (~hole).to(x.dtype)
    weight = halved(known)
    coarse = fill_structure(model, halved(x * known) / weight.clamp(min=TINY), weight == 0)
    # The middle is settled, and the network joins it to the known pixels at this scale.
    middle = ~widened(~hole, RIM)
    guess = doubled(coarse, x, "bicubic").where(middle, x)
    if widened(~hole, 2 * depth).all():  # The two scales err differently, so their mean beats both.
        return _by_tiles(model, x, hole, 2 * depth).lerp(guess, blurred(middle.to(x.dtype)) * middle / 2)
    return _by_tiles(model, guess, hole & ~middle, RIM_CONTEXT)


def _by_tiles(model: Inpainter, x: Tensor, hole: Tensor, context: int) -> Tensor:
    """A filled tile is known to the next, so they meet without a seam."""
    x, hole = x.clone(), hole.clone()
    near = (..., *extent(hole, context))
    part, unfilled = x[near], hole[near]
    for rows, columns in tiles(part.shape[2:], TILE, context):
        around, holes = (one[..., rows.context, columns.context] for one in (part, unfilled))
        todo = torch.zeros_like(holes)
        todo[..., rows.within, columns.within] = unfilled[..., rows.core, columns.core]
        if todo.any():
            seen = (..., *extent(todo, context))
            around[seen] = model(around[seen], holes[seen]).where(todo[seen], around[seen])
            holes &= ~todo
    return x
