"""Random changes to an image's light. They take and give `(C, *grid)`, with the usual range at 0 to 1."""

import math
import random

import numpy as np
import torch
import torch.nn.functional as F
from kornia.filters import gaussian_blur2d
from torch import Tensor

from ..decoder import mirror_padded
from .contrast import measure_contrast

UNCHANGED_SHARE = 0.4


def daylight(x: Tensor) -> Tensor:
    """Exposure, contrast and a slight cast."""
    gains = _log_uniform(0.75, 1.33) * (1 + 0.04 * torch.randn(len(x), *[1] * (x.dim() - 1)))
    return torch.addcmul(torch.tensor(random.uniform(-0.08, 0.08)), x, gains)


def microscope(x: Tensor, is_colour: bool, has_objects: bool) -> Tensor:
    """What differs between instruments: stain, focus, the evenness of the light, noise and exposure.

    Objects are known by their outline, so they may also be shown dark on light.
    """
    if _chance(UNCHANGED_SHARE):
        return x
    if is_colour:
        x = _restained(x)
    if has_objects and _chance(0.08):
        x = x.amax() - x
    if _chance(0.3):
        x = x.clamp(min=0) ** _log_uniform(0.7, 1.4)
    if x.dim() == 3 and _chance(0.15):
        sigma = random.uniform(0.5, 1.5)
        x = gaussian_blur2d(x[None], 7, (sigma, sigma))[0]
    if _chance(0.3):
        x = x * _smooth_field(x) ** random.uniform(0, 2.3) if _chance(0.5) else x * (0.15 + _smooth_field(x))
    if _chance(0.25):
        share = random.uniform(0.1, 0.85)
        x = torch.lerp(x, _smooth_field(x), share)
    elif _chance(0.25):
        x = (x * _log_uniform(0.1, 4)).clamp(max=random.choice((1, math.inf)))
    if _chance(0.3):
        x = _noisy(x, _log_uniform(0.005, 0.12) * min(1.0, float(x.amax() - x.amin())))
    if _chance(0.08):  # A dim field, saved with 8 bits.
        step = float(x.amax() - x.amin()) / _log_uniform(8, 40) or 1
        x = (x / step).round() * step
    return daylight(x) if _chance(0.5) else x


def empty_field(channels: int, grid: list[int], is_colour: bool) -> Tensor:
    """What a camera records with nothing in view, stretched and padded as prediction would show it.

    Mirrored, the dark corner of a vignette looks much like an object.
    """
    size = [side - random.choice((0, random.randrange(1 + side // 8))) for side in grid]
    x = torch.zeros(1 if is_colour and _chance(0.7) else channels, *size)
    if _chance(0.7):
        x = x + _smooth_field(x) * _log_uniform(1, 300) + torch.rand(len(x), *[1] * len(grid)) * 30
    if _chance(0.85):
        x = _noisy(x, _log_uniform(0.2, 5))
    if len(grid) == 2 and _chance(0.15):  # As demosaicing, compression or a resize leaves noise.
        x = gaussian_blur2d(x[None], 5, (random.uniform(0.5, 1.2),) * 2)[0]
    pixels = (x.round() if _chance(0.6) else x).movedim(0, -1).numpy()
    share = random.choice((1, random.uniform(0.3, 1)))  # A tile holds only part of a large field's range.
    return mirror_padded(measure_contrast(pixels, is_colour).apply(pixels) * share, grid)


def _restained(x: Tensor) -> Tensor:
    if len(x) == 1:
        tint = torch.rand(3, *[1] * (x.dim() - 1))
        return x * tint / tint.max() if _chance(0.08) else x
    if _chance(0.2):
        return x.mean(0, keepdim=True)
    if _chance(0.6):
        mix = torch.eye(3) + 0.15 * torch.randn(3, 3)
        x = 1 - torch.tensordot(mix[torch.randperm(3)] if _chance(0.2) else mix, 1 - x, 1)
    return x


def _noisy(x: Tensor, sigma: float) -> Tensor:
    x = x + sigma * torch.randn(x.shape)
    if _chance(0.2):  # Hot pixels.
        places = [torch.from_numpy(np.random.randint(side, size=12)) for side in x.shape[1:]]
        x.movedim(0, -1)[tuple(places)] += sigma * _log_uniform(8, 200)
    return x


def _smooth_field(like: Tensor) -> Tensor:
    """From 0.05 to 1, changing only over the whole extent."""
    if _chance(0.5):  # A vignette.
        offsets = [torch.linspace(0, 1, side) - random.uniform(0.2, 0.8) for side in like.shape[1:]]
        distance = torch.stack(torch.meshgrid(*offsets, indexing="ij")).square().sum(0, keepdim=True)
        field = torch.exp(-distance * _log_uniform(0.05, 5))
    else:
        knots = torch.rand(1, 1, *[random.randint(2, 3)] * (like.dim() - 1))
        mode = "bicubic" if like.dim() == 3 else "trilinear"
        field = F.interpolate(knots, like.shape[1:], mode=mode, align_corners=True)[0]
    return 0.05 + 0.95 * (field - field.min()) / (field.max() - field.min() + 1e-6)


def _chance(share: float) -> bool:
    return random.random() < share


def _log_uniform(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))
