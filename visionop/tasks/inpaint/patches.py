"""Covering holes with known patches that look like what has been filled in."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .pyramid import blurred, doubled

CELLS = 8  # A patch is compared as this many cells a side. Neighbouring patches overlap by half.
STEP = CELLS // 2
GRAIN_WEIGHT, DISTANCE_WEIGHT, CONTRAST_WEIGHT = 3.0, 0.0045, 0.3
TURNS, WEAR = 24, 1.0
SEAM_POWER = 0.7  # A fade of power 1 would suit patches that agree, and of ½ patches that are unrelated.
MAX_SOURCES, TARGETS_AT_ONCE = 4096, 256


def match(colours: Tensor, energies: Tensor, known: Tensor) -> tuple[Tensor, Tensor] | None:
    """The `(N, 2)` top left cells of the patches that cover the holes, and of a known patch like each.

    `colours` and the `known` share are given for each cell, and `energies` for each two by two of them.
    """
    if min(known.shape[2:]) < CELLS:
        return None
    sources = (F.avg_pool2d(known, CELLS, 1) == 1)[0, 0].nonzero()
    if not len(sources):
        return None
    random = torch.Generator().manual_seed(0)
    sources = sources[torch.randperm(len(sources), generator=random)[:MAX_SOURCES]]
    targets = (F.max_pool2d(1 - known, CELLS, STEP, STEP) > 0)[0, 0].nonzero() * STEP - STEP
    targets = targets[torch.randperm(len(targets), generator=random)]
    grain = doubled(blurred(energies.sqrt()), colours)
    offers, wishes = (_describe(colours, grain, corners) for corners in (sources, targets))
    # A smooth fill is nearest to the dullest patch, which would then repeat. So contrast counts little, and
    # each turn makes the places that it took dearer for the next.
    signs = torch.ones_like(offers[0])
    signs[0] = CONTRAST_WEIGHT - 1
    lengths, width, chosen = offers**2 @ signs, known.shape[3] + STEP, []
    prices = known.new_ones((known.shape[2] + STEP) * width)  # Of each cell, with a margin, row by row.
    places, around = sources[:, 0] * width + sources[:, 1], torch.arange(STEP + 1, device=known.device)
    centres, around = places + STEP // 2 * (width + 1), (around[:, None] * width + around).flatten()
    turn = math.ceil(len(wishes) / max(TURNS, len(wishes) // TARGETS_AT_ONCE))
    for some in wishes.split(turn * max(1, TARGETS_AT_ONCE // turn)):
        distances = torch.addmm(lengths, some * signs, offers.T, alpha=-2).add_((some**2 @ signs)[:, None])
        for rows in distances.split(turn):
            chosen.append(rows.mul_(prices[centres]).min(1).indices)
            worn = (places[chosen[-1].unique(), None] + around).flatten()
            prices.index_put_((worn,), prices.new_tensor(WEAR), accumulate=True)
    return targets, sources[torch.cat(chosen)]


def _describe(colours: Tensor, grain: Tensor, corners: Tensor) -> Tensor:
    """For each patch: its contrast, mean colour, shape, grain and place."""
    rows, columns = (corners + STEP).unbind(1)
    colours, grain = (F.pad(one, [STEP] * 4, mode="replicate")[0].movedim(0, -1) for one in (colours, grain))
    patches = colours.unfold(0, CELLS, 1).unfold(1, CELLS, 1)[rows, columns].flatten(2)
    means = patches.mean(2)
    shapes = (patches - means[..., None]).flatten(1) / CELLS
    middle = GRAIN_WEIGHT * grain[rows + STEP, columns + STEP]
    return torch.cat([shapes.norm(dim=1, keepdim=True), means, shapes, middle, DISTANCE_WEIGHT * corners], 1)


def quilt(detail: Tensor, targets: Tensor, sources: Tensor, cell: int) -> Tensor:
    """`detail`, moved from sources to targets. It has to be a whole number of half patches a side."""
    side, half = CELLS * cell, STEP * cell
    channels, height, width = detail.shape[1:]
    patches = detail[0].unfold(1, side, cell).unfold(2, side, cell)[:, sources[:, 0], sources[:, 1]]
    rise = (torch.arange(0.5, half, device=detail.device) * (3 / half) - 1).clamp(0, 1) ** SEAM_POWER
    window = torch.cat([rise, rise.flip(0)])
    patches *= window[:, None] * window
    blocks = detail.new_zeros(channels, height // half + 2, width // half + 2, half, half)
    rows, columns = (targets // STEP + 1).unbind(1)
    for down, strip in enumerate(patches.chunk(2, 2)):
        for across, quarter in enumerate(strip.chunk(2, 3)):
            blocks[:, rows + down, columns + across] += quarter
    return blocks[:, 1:-1, 1:-1].transpose(2, 3).reshape(detail.shape)
