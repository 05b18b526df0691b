"""What a few training movies, `(samples, time, C, H, W)`, show about them all."""

import math

import torch
from torch import Tensor

from ... import spectral

CLIPS_INSPECTED, VALUES_INSPECTED = 32, 2**24
MAX_SEAM = 1.5  # Times the difference between the lines beside it.
MIN_EDGE_SPREAD = 0.6
MIN_CHANGE = 1e-4  # Of a channel's spread, for one that never changes.


def spread_indices(total: int, values_each: int) -> range:
    count = max(1, min(CLIPS_INSPECTED, VALUES_INSPECTED // values_each))
    return range(0, total, math.ceil(total / count))


def is_periodic(frames: Tensor, axis: int) -> bool:
    """Whether the first and last lines of every channel join as smoothly as their neighbours do."""
    around = frames.index_select(axis, torch.tensor([-2, -1, 0, 1]) % frames.shape[axis]).double()
    before, seam, after = (channel_rms(step[:, :, :, None]) for step in around.diff(dim=axis).unbind(axis))
    # Two walls at which the field is held fixed match too, but better than neighbours do.
    is_like_them = (torch.minimum(before, after) / MAX_SEAM <= seam) & (
        seam <= MAX_SEAM * torch.maximum(before, after)
    )
    # Just inside such walls, they match as neighbours do, but vary far less than the other lines.
    is_lively = _spread(around) >= MIN_EDGE_SPREAD * _spread(frames)
    return bool((is_like_them & is_lively).all() and seam.any())


def _spread(frames: Tensor) -> Tensor:
    return frames.double().std([0, 1, 3, 4])


def typical_change(changes: Tensor, stds: list[float]) -> list[float]:
    return [max(change, MIN_CHANGE * std) for change, std in zip(channel_rms(changes).tolist(), stds)]


def channel_rms(frames: Tensor) -> Tensor:
    return frames.double().square().mean([0, 1, 3, 4]).sqrt()


def detail_lost(frames: Tensor, axis: int, periodic: bool) -> Tensor:
    """For each m, the share of any channel's variation that `|k| < m` cycles along `axis` leave out."""
    lines = frames.movedim(2, 0).movedim(axis, -1).flatten(1, -2).double()
    lines = lines - lines.mean((1, 2), keepdim=True)
    samples = lines.shape[-1]
    modes, basis = (samples // 2 + 1, "fourier") if periodic else (samples, "cosine")
    energy = spectral.analyse(lines, [modes], basis, "cell").square().sum((1, 3))
    energy[:, 0] *= 0.5 if periodic else 2  # The constant has no partner, or twice a cosine's mean square.
    above = energy.flip(1).cumsum(1).flip(1)
    shares = (above / above[:, :1]).nan_to_num(0).amax(0).sqrt()
    return torch.cat([shares if periodic else shares[::2], shares.new_zeros(1)])


def modes_needed(lost: Tensor, tolerance: float) -> int:
    return int((lost > tolerance).sum())
