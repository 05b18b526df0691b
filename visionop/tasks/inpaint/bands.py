"""A picture's detail, octave by octave, and how much of it a hole should have."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .pyramid import TINY, blurred, doubled, halved, push_pull

FLOOR = 1e-6  # The energy of rounding to 8 bits.
RIM, TREND, NEIGHBOURHOOD = 3, 2, 5  # In cells.
EVEN_VARIANCE = 0.08  # Of the energy's logarithm. Grass and brick have about 0.04, and most scenes over 0.1.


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


def energies(bands: list[Tensor], others: list[Tensor]) -> Tensor:
    """`(1, octaves, h, w)`: the mean of their products, in cells of two pixels of the coarsest band."""
    products = ((band * other).mean(1, keepdim=True) for band, other in zip(bands, others))
    return torch.cat([F.avg_pool2d(one, 2 ** (len(bands) - i)) for i, one in enumerate(products)], 1)


def expected(energy: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The energy of the `known` cells, carried into the others, and how even it is around them, up to 1.

    The means are geometric, so that one strong edge does not call for a whole field of them.
    """
    logs = (blurred(energy * known) / blurred(known).clamp(min=TINY) + FLOOR).log()
    rim = known * F.max_pool2d(1 - known, 2 * RIM + 1, 1, RIM)
    level = logs.mean(1, keepdim=True)
    # Detail that fades with distance or focus is even too, so only departures from the local level count.
    departure = (level - _mean_nearby(level, known, TREND)[0]) ** 2
    variance, weight = _mean_nearby(departure, rim, NEIGHBOURHOOD)
    variance = push_pull(variance, (8 * weight).clamp(max=1))
    return (push_pull(logs, known).exp() - FLOOR).clamp(min=0), torch.exp(-((variance / EVEN_VARIANCE) ** 4))


def _mean_nearby(values: Tensor, weights: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """And the mean of the weights."""
    sums, weight = (F.avg_pool2d(one, 2 * reach + 1, 1, reach) for one in (values * weights, weights))
    return sums / weight.clamp(min=TINY), weight
