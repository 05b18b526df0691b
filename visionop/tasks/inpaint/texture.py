"""Giving a smooth fill the texture of its surroundings, from known patches that resemble it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..decoder import enlarged
from . import bands
from .patches import CELLS, STEP, match, quilt
from .pyramid import TINY, blurred, halved

PATCH_DEPTHS, MIN_PATCH = 0.6, 16
HEADROOM = 2.0  # A patch keeps its own energy up to this many times the expected one.
# Where the surroundings are uneven, a patch is a poor guess: its finest octave counts this much, and each
# further one less again.
WARY_STRENGTH, WARY_FALL = 0.55, 0.65


def add_texture(x: Tensor, hole: Tensor, need: Tensor, depth: int) -> Tensor:
    """Deep in an even texture, copied detail takes the place of the fill's. Elsewhere it tops that up.

    `need`, from 0 to 1 in the `hole`, says how far each pixel is still in want of any.
    """
    octaves = round(math.log2(max(MIN_PATCH, PATCH_DEPTHS * depth) / 2))
    cell = 2 * 2**octaves // CELLS
    height, width = x.shape[2:]
    sides = [0, -width % (STEP * cell), 0, -height % (STEP * cell)]
    padded, inside = F.pad(x, sides, mode="replicate"), F.pad(hole.to(x.dtype), sides, mode="replicate")
    known = 1 - F.avg_pool2d(inside, cell)
    detail = bands.split(padded, octaves)
    fine, own = detail[:-1], bands.collapse(detail)
    present = bands.energies(fine, fine)
    wanted, evenness = bands.expected(present, (halved(known) == 1).to(x.dtype))
    if (matches := match(F.avg_pool2d(padded, cell), wanted, known)) is None:
        return x
    copied = quilt(own, *matches, cell)
    parts = bands.split(copied, len(fine))
    offered, shared = (blurred(bands.energies(parts, other)).clamp(min=TINY) for other in (parts, fine))
    goal = torch.minimum(HEADROOM * wanted, offered)
    lacking = (goal - present).clamp(min=0)
    # The root of 2 g shared + g² offered = lacking: detail that lines up with the fill's adds up faster.
    added = _weighed(parts, lacking / (shared + (shared**2 + offered * lacking).sqrt()), evenness, inside)
    fitting = goal.sum(1, keepdim=True) / offered.sum(1, keepdim=True)  # Low for writing on a blank wall.
    deep = (2 * blurred(blurred(halved(halved(inside)))) - 1).clamp(min=0)
    change = added.lerp_(copied - own, enlarged(deep, own) * enlarged(evenness * fitting, own))
    return torch.addcmul(x, need, change[..., :height, :width])


def _weighed(parts: list[Tensor], gains: Tensor, evenness: Tensor, inside: Tensor) -> Tensor:
    for octave, (band, gain) in enumerate(zip(parts, gains.split(1, 1))):
        wary = WARY_STRENGTH * WARY_FALL**octave
        inside = blurred(halved(inside) if octave else inside)  # Each octave fades in over its own scale.
        band *= enlarged(gain * (wary + (1 - wary) * evenness), band) * inside
    return bands.collapse(parts)
