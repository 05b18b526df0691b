"""Halving, doubling and smoothing `(B, C, H, W)` images that have holes."""

import torch
import torch.nn.functional as F
from torch import Tensor

TINY = 1e-8


def halved(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 2, ceil_mode=True)


def doubled(x: Tensor, like: Tensor, mode: str = "bilinear") -> Tensor:
    """Undoes `halved`'s change of grid, whose last row or column may have stood for a single one."""
    return F.interpolate(x, scale_factor=2, mode=mode)[..., : like.shape[-2], : like.shape[-1]]


def blurred(x: Tensor) -> Tensor:
    """By the binomial kernel of three taps."""
    x = F.pad(x, [1, 1, 1, 1], mode="replicate")
    x = torch.add(x[..., :-2, :] + x[..., 2:, :], x[..., 1:-1, :], alpha=2)
    return torch.add(x[..., :-2] + x[..., 2:], x[..., 1:-1], alpha=2).div_(16)


def push_pull(x: Tensor, known: Tensor) -> Tensor:
    """A smooth fill: each pixel takes the mean of the known ones at the finest scale that has any.

    `known` is `(B, 1, H, W)`, from 0 to 1. Where it is 0, `x` may hold any finite value.
    """
    if max(x.shape[-2:]) == 1:
        return x
    weight = halved(known)
    coarse = push_pull(halved(x * known) / weight.clamp(min=TINY), (4 * weight).clamp(max=1))
    return torch.lerp(doubled(coarse, x), x, known)


def widened(where: Tensor, pixels: int) -> Tensor:
    """Booleans, true within that many rows and columns of any that were."""
    for axis in (-2, -1):
        done = 0
        while done < min(pixels, where.shape[axis] - 1):
            step = min(done + 1, pixels - done, where.shape[axis] - 1)
            length, before, where = where.shape[axis] - step, where, where.clone()
            where.narrow(axis, step, length).logical_or_(before.narrow(axis, 0, length))
            where.narrow(axis, 0, length).logical_or_(before.narrow(axis, step, length))
            done += step
    return where
