"""Synthesis at arbitrary points."""

import math

import torch
from torch import Tensor

from .axes import (
    Axis,
    frequencies,
    padded_length,
    padding_by_axis,
    real_waves,
    series_axes,
    synthesis_weights,
)
from .runtime import is_exporting, precise_dtype


def evaluate(
    coefficients: Tensor, points: Tensor, basis: str = "fourier", padding: float | list[float] = 0.0
) -> Tensor:
    """The series from `analyse` at `points`, differentiably in both.

    Args:
        coefficients: `(B, parts, *waves, C)`.
        points: `(N, d)`, or `(B, N, d)` for each sample's own, in the unit cube and the tensor's axis order.
        basis: The one that the coefficients belong to.
        padding: The one that they were analysed with.

    Returns:
        `(B, C, N)`.
    """
    waves = list(coefficients.shape[2:-1])
    if points.dim() not in (2, 3) or points.shape[-1] != len(waves):
        raise ValueError(f"points must have shape (N, {len(waves)}), not {list(points.shape)}")
    axes = series_axes(waves, waves, basis, "periodic")
    rows = coefficients.flatten(1, -2).transpose(1, 2)
    lengths = [padded_length(share) for share in padding_by_axis(padding, len(waves))]
    points = points.to(rows.device, precise_dtype(rows.dtype))
    points = torch.stack([points[..., axis] * (each[1] / each[0]) for axis, each in enumerate(lengths)], -1)
    # A few million table entries at a time, however many points there are.
    chunks = [points] if is_exporting() else points.split(max(1, (1 << 21) // rows.shape[2]), -2)
    return torch.cat([rows @ _waves_at(chunk, axes).to(rows.dtype).transpose(-1, -2) for chunk in chunks], -1)


def _waves_at(points: Tensor, axes: list[Axis]) -> Tensor:
    """`(..., N, parts × waves)`: the value at each point of the wave behind each coefficient."""
    real = torch.ones_like(points[..., :1])
    imaginary = torch.zeros_like(real)
    for index, axis in enumerate(axes):
        cycles = points[..., index, None] * frequencies(axis, points.device)
        weights = synthesis_weights(axis, points.dtype, points.device)
        if axis.basis == "fourier":
            angle = 2 * math.pi * (cycles % 1)
            cos, sin = angle.cos() * weights, angle.sin() * weights
            real, imaginary = (
                _outer(real, cos) - _outer(imaginary, sin),
                _outer(real, sin) + _outer(imaginary, cos),
            )
        else:
            angle = math.pi * (cycles % 2)
            real = _outer(real, real_waves(axis, angle, -1) * weights)
    return torch.cat([real, -imaginary], -1) if axes[0].basis == "fourier" else real


def _outer(left: Tensor, right: Tensor) -> Tensor:
    return (left.unsqueeze(-1) * right.unsqueeze(-2)).flatten(-2)
