"""Halving, doubling and smoothing `(B, C, H, W)` images that have holes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...spectral import is_exporting
from ..decoder import cropped

TINY = 1e-8
EXPORTED_LEVELS = 13  # Enough for 8,192 pixels a side. Those past a single pixel change nothing.


def halved(x: Tensor) -> Tensor:
    if is_exporting():  # Runtimes disagree on a window that is larger than its input.
        return F.avg_pool2d(F.pad(x, [0, 1, 0, 1], mode="replicate"), 2)
    return F.avg_pool2d(x, 2, ceil_mode=True)


def doubled(x: Tensor, like: Tensor, mode: str = "bilinear") -> Tensor:
    """Undoes `halved`'s change of grid, whose last row or column may have stood for a single one."""
    return cropped(F.interpolate(x, scale_factor=2, mode=mode), *like.shape[-2:])


def blurred(x: Tensor) -> Tensor:
    """By the binomial kernel of three taps."""
    x = F.pad(x, [1, 1, 1, 1], mode="replicate")
    x = torch.add(x[..., :-2, :] + x[..., 2:, :], x[..., 1:-1, :], alpha=2)
    return torch.add(x[..., :-2] + x[..., 2:], x[..., 1:-1], alpha=2).div_(16)


def push_pull(x: Tensor, known: Tensor, level: int = 0) -> Tensor:
    """A smooth fill: each pixel takes the mean of the known ones at the finest scale that has any.

    `known` is `(B, 1, H, W)`, from 0 to 1. Where it is 0, `x` may hold any finite value.
    """
    if level == EXPORTED_LEVELS if is_exporting() else max(x.shape[-2:]) == 1:
        return x
    weight = halved(known)
    coarse = push_pull(halved(x * known) / weight.clamp(min=TINY), (4 * weight).clamp(max=1), level + 1)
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
