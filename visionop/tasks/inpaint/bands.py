"""A picture's detail, octave by octave, and how much of it a hole should have."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .pyramid import TINY, blurred, doubled, halved, push_pull

FLOOR = 1e-6  # The energy of rounding to 8 bits.
RIM, NEIGHBOURHOOD = 3, 5  # In cells.
EVEN_VARIANCE = (
    0.2  # Of the energy's logarithm. Grass and brick have under 0.1, and a street scene 0.5 or more.
)


def split(x: Tensor, octaves: int) -> list[Tensor]:
    """A Laplacian pyramid without its smooth remainder, finest first."""
    bands = []
    for _ in range(octaves):
        coarse = halved(blurred(x))
        bands.append(x - doubled(coarse, x))
        x = coarse
    return bands


def collapse(bands: list[Tensor]) -> Tensor:
    x = bands[-1]
    for band in reversed(bands[:-1]):
        x = doubled(x, band).add_(band)
    return x


def energies(bands: list[Tensor]) -> Tensor:
    """`(1, octaves, h, w)`: mean squares, in cells of two pixels of the coarsest band."""
    squares = (band.square().mean(1, keepdim=True) for band in bands)
    return torch.cat([F.avg_pool2d(square, 2 ** (len(bands) - i)) for i, square in enumerate(squares)], 1)


def expected(energy: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The energy of the `known` cells, carried into the others, and how even it is around them, up to 1.

    The means are geometric, so that one strong edge does not call for a whole field of them.
    """
    logs = (blurred(energy * known) / blurred(known).clamp(min=TINY) + FLOOR).log()
    rim = known * F.max_pool2d(1 - known, 2 * RIM + 1, 1, RIM)
    level = logs.mean(1, keepdim=True)
    sums = torch.cat([rim, rim * level, rim * level**2], 1)
    weight, first, second = F.avg_pool2d(sums, 2 * NEIGHBOURHOOD + 1, 1, NEIGHBOURHOOD).split(1, 1)
    first, second = (moment / weight.clamp(min=TINY) for moment in (first, second))
    variance = push_pull((second - first**2).clamp(min=0), (8 * weight).clamp(max=1))
    return (push_pull(logs, known).exp() - FLOOR).clamp(min=0), torch.exp(-((variance / EVEN_VARIANCE) ** 2))
