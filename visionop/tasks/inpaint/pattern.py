"""Continuing a pattern: where a hole's rim recurs elsewhere, what lies within that rim is copied too."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import spectral
from ..decoder import enlarged
from .pyramid import TINY, push_pull, widened
from .regions import extent

DIRECTIONS = 8
MIN_RECURRENCES = 4  # Fewer can be chance.
MIN_OVERLAP = 0.4  # Of the rim, with known pixels.
DOUBTFUL, CERTAIN = 0.7, 0.92  # Correlations between the rim and its recurrence.
SOFTNESS = 0.03  # A recurrence that correlates this much less than the best counts 1/e as much.
NOISE = 1e-5

Shift = tuple[int, int]


def continue_pattern(x: Tensor, hole: Tensor, depth: int) -> tuple[Tensor, Tensor]:
    """`x`, `(1, C, H, W)`, with the pattern over the fill in its `hole`, and the share of that fill left."""
    known = (~hole).to(x.dtype)
    surround = widened(hole, max(4, depth // 3))
    relief = (x - _lighting(x, known, 2 * depth)).mul_(known)
    recurrences = _recurrences(relief, known, surround * known, depth)
    left = 1 - known
    if len(recurrences) < MIN_RECURRENCES:
        return x, left
    near = (..., *extent(surround))
    copied = torch.zeros_like(x[near])
    weights, trust = torch.zeros_like(known[near]), torch.zeros_like(known[near])
    for shift, likeness in recurrences.items():
        to, origin = _overlap(near[1:], shift, x.shape[2:])
        weight = math.exp((likeness - max(recurrences.values())) / SOFTNESS)
        copied[to].add_(relief[origin], alpha=weight)
        weights[to].add_(known[origin], alpha=weight)
        trust[to].add_(known[origin], alpha=weight * min(1, (likeness - DOUBTFUL) / (CERTAIN - DOUBTFUL)))
    copied, trust = (total / weights.clamp(min=TINY) for total in (copied, trust))
    copied += push_pull(x[near] - copied, known[near] * (weights > 0))  # The lighting, and no seam.
    x = x.clone()
    x[near].lerp_(copied, trust * hole[near])
    left[near] *= 1 - trust
    return x, left


def _lighting(x: Tensor, known: Tensor, scale: int) -> Tensor:
    """The known pixels' mean over about `scale` pixels, which is no part of a pattern."""
    size = max(1, round(x.shape[2] / scale)), max(1, round(x.shape[3] / scale))
    sums, weight = F.adaptive_avg_pool2d(x * known, size), F.adaptive_avg_pool2d(known, size)
    means = push_pull(sums / weight.clamp(min=TINY), (4 * weight).clamp(max=1))
    return enlarged(means, x)


def _recurrences(relief: Tensor, known: Tensor, rim: Tensor, depth: int) -> dict[Shift, float]:
    """The best near and far shift in each direction that clears the hole, with its correlation."""
    colours = relief[0].flatten(1)
    main_colour = torch.linalg.eigh(((colours * rim.flatten()) @ colours.T).cpu()).eigenvectors[:, -1]
    grey, known, rim = (main_colour.to(colours) @ colours).view_as(known[0]), known[0], rim[0]
    reach = [min(3 * depth, side // 2) for side in grey.shape[1:]]
    square = grey.square()
    overlap = spectral.correlate(rim, known, reach)
    energy = spectral.correlate(torch.cat([rim * square, rim]), torch.cat([known, square]), reach)
    likeness = 2 * spectral.correlate(rim * grey, grey, reach) / (energy + NOISE * overlap).clamp(min=TINY)
    down, across = (torch.arange(-far, far + 1, device=grey.device) for far in reach)
    distance = torch.maximum(down.abs()[:, None], across.abs())
    usable = (likeness > DOUBTFUL) & (overlap > MIN_OVERLAP * rim.sum()) & (distance >= depth)
    rows, columns = usable.nonzero().unbind(1)
    down, across, likeness = down[rows], across[columns], likeness[usable]
    sectors = (torch.atan2(down, across) * (DIRECTIONS / math.tau)).round().long() % DIRECTIONS
    sectors += DIRECTIONS * (distance[usable] >= 2 * depth)
    best = [likeness.where(sectors == sector, 0).argmax() for sector in sectors.unique()]
    return {(int(down[i]), int(across[i])): float(likeness[i]) for i in best}


def _overlap(window: tuple[slice, ...], shift: Shift, size: torch.Size) -> tuple[tuple, tuple]:
    """The part of a window that is still in the image after a shift: within the window, and in the image."""
    to, origin = [], []
    for span, step, side in zip(window, shift, size):
        first, last = (min(side, max(0, edge + step)) for edge in (span.start, span.stop))
        start = max(0, first - step - span.start)
        to.append(slice(start, start + last - first))
        origin.append(slice(first, last))
    return (..., *to), (..., *origin)
