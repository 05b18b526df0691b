"""Giving a smooth fill the texture of its surroundings, from known patches that resemble it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from . import bands
from .patches import CELLS, STEP, match, quilt
from .pyramid import TINY, blurred, halved

PATCH_DEPTHS, MIN_PATCH = 0.6, 16
HEADROOM = 2.0  # A patch keeps its own energy up to this many times the expected one.
# Where the surroundings are uneven, a patch is a poor guess: its finest octave counts this much, and each
# further one less again.
WARY_STRENGTH, WARY_FALL = 0.55, 0.65


def add_texture(x: Tensor, hole: Tensor, need: Tensor, depth: int) -> Tensor:
    """Each octave of the fill is topped up with copied detail, to the energy that the known pixels have.

    `need`, from 0 to 1 in the `hole`, says how far each pixel is still in want of any.
    """
    octaves = round(math.log2(max(MIN_PATCH, PATCH_DEPTHS * depth) / 4))
    cell = 4 * 2**octaves // CELLS
    height, width = x.shape[2:]
    sides = [0, -width % (STEP * cell), 0, -height % (STEP * cell)]
    padded, inside = F.pad(x, sides, mode="replicate"), F.pad(hole.to(x.dtype), sides, mode="replicate")
    known = 1 - F.avg_pool2d(inside, cell)
    detail = bands.split(padded, octaves)
    present = bands.energies(detail, detail)
    wanted, evenness = bands.expected(present, (halved(known) == 1).to(x.dtype))
    if (matches := match(F.avg_pool2d(padded, cell), wanted, known)) is None:
        return x
    copied = bands.split(quilt(bands.collapse(detail), *matches, cell), octaves)
    offered, shared = (blurred(bands.energies(copied, other)).clamp(min=TINY) for other in (copied, detail))
    lacking = (torch.minimum(HEADROOM * wanted, offered) - present).clamp(min=0)
    # The root of 2 g shared + g² offered = lacking: detail that lines up with the fill's adds up faster.
    gains = lacking / (shared + (shared**2 + offered * lacking).sqrt())
    for octave, (band, gain) in enumerate(zip(copied, gains.split(1, 1))):
        wary = WARY_STRENGTH * WARY_FALL**octave
        inside = blurred(halved(inside) if octave else inside)  # Each octave fades in over its own scale.
        band *= F.interpolate(gain * (wary + (1 - wary) * evenness), band.shape[2:], mode="bilinear") * inside
    return torch.addcmul(x, need, bands.collapse(copied)[..., :height, :width])
