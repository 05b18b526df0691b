"""The size of each channel of some fields, `(samples, channels, ...)`."""

import torch
from torch import Tensor

from ...errors import VisionopError

RANGE_MARGIN = 0.1  # Of the training data's spread.
VALUES_AT_ONCE = 2**22


def channel_ranges(fields: Tensor, earlier: list[list[float]] | None = None) -> list[list[float]]:
    """The least and greatest value of each channel, here or `earlier`."""
    ranges = [[float(channel.amin()), float(channel.amax())] for channel in fields.unbind(1)]
    return [[min(*old, *new), max(*old, *new)] for old, new in zip(earlier or ranges, ranges)]


def channel_moments(fields: Tensor) -> tuple[list[float], list[float]]:
    """Each channel's mean and spread. A constant channel's spread is its size, or 1."""
    pieces = fields.split(max(1, VALUES_AT_ONCE // fields[0].numel()))
    axes, count = [0, *range(2, fields.dim())], fields[:, 0].numel()
    mean = torch.stack([piece.double().sum(axes, keepdim=True) for piece in pieces]).sum(0) / count
    variance = torch.stack([(piece - mean).square().sum(axes) for piece in pieces]).sum(0) / count
    means = mean.flatten().tolist()
    stds = [std if std > 1e-9 * abs(m) else abs(m) or 1.0 for m, std in zip(means, variance.sqrt().tolist())]
    return means, stds


def check_units(inputs: Tensor, ranges: list[list[float]], stds: list[float], label: str) -> None:
    """An input in other units would get a plausible, wrong answer."""
    for values, (low, high), std in zip(inputs.unbind(1), ranges, stds):
        margin = RANGE_MARGIN * std
        if 2 * ((values < low - margin) | (values > high + margin)).count_nonzero() > values.numel():
            raise VisionopError(
                f"{label} runs from {values.min():.3g} to {values.max():.3g}, mostly outside the training "
                f"data's {low:.3g} to {high:.3g}; convert its units, or pass --extrapolate"
            )
