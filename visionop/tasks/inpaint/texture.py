"""Giving a smooth fill the texture of its surroundings, from known patches that resemble it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from . import bands
from .patches import CELLS, STEP, match, quilt
from .pyramid import TINY, blurred, halved

PATCH_DEPTHS, MIN_PATCH = 0.6, 16
HEADROOM, MAX_GAIN = 2.0, 1.2
# Where the surroundings are uneven, a patch is a poor guess: its finest octave counts this much, and each
# further one less again.
WARY_STRENGTH, WARY_FALL = 0.45, 0.55


def add_texture(x: Tensor, hole: Tensor, depth: int) -> Tensor:
    """Each octave of the fill is topped up with copied detail, to the energy that the known pixels have."""
    octaves = round(math.log2(max(MIN_PATCH, PATCH_DEPTHS * depth) / 4))
    cell = 4 * 2**octaves // CELLS
    height, width = x.shape[2:]
    sides = [0, -width % (STEP * cell), 0, -height % (STEP * cell)]
    padded, inside = F.pad(x, sides, mode="replicate"), F.pad(hole.to(x.dtype), sides, mode="replicate")
    known = 1 - F.avg_pool2d(inside, cell)
    detail = bands.split(padded, octaves)
    present = bands.energies(detail)
    wanted, evenness = bands.expected(present, (halved(known) == 1).to(x.dtype))
    if (matches := match(F.avg_pool2d(padded, cell), wanted, known)) is None:
        return x
    detail = bands.split(quilt(bands.collapse(detail), *matches, cell), octaves)
    offered = blurred(bands.energies(detail))
    lacking = (torch.minimum(HEADROOM * wanted, MAX_GAIN**2 * offered) - present).clamp(min=0)
    gains = (lacking / (offered + TINY)).sqrt()
    for octave, (band, gain) in enumerate(zip(detail, gains.split(1, 1))):
        wary = WARY_STRENGTH * WARY_FALL**octave
        inside = blurred(halved(inside) if octave else inside)  # Each octave fades in over its own scale.
        band *= F.interpolate(gain * (wary + (1 - wary) * evenness), band.shape[2:], mode="bilinear") * inside
    return torch.where(hole, x + bands.collapse(detail)[..., :height, :width], x)
