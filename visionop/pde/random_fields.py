"""Gaussian random fields on the unit square and the unit torus."""

import math

import numpy as np
import torch
from torch import Tensor

from .. import spectral


def neumann_field(generator: np.random.Generator, size: int, shift: float, power: float) -> Tensor:
    """A draw on `size × size` nodes, with covariance (−Δ + shift)^−power and no constant part.

    Coefficients are drawn from the lowest up, so one seed gives one field, with more detail on finer grids.
    """
    k = torch.arange(size, dtype=torch.float64)
    rows, columns = k[:, None], k[None, :]
    noise = torch.from_numpy(generator.standard_normal(size * size))[_by_shell(size)]
    deviation = (math.pi**2 * (rows**2 + columns**2) + shift) ** (-power / 2)
    deviation[0, 0] = 0
    unit_norm = ((1 + rows.sign()) * (1 + columns.sign())).sqrt()
    coefficients = (noise * deviation * unit_norm)[None, None, ..., None]
    return spectral.synthesise(coefficients, [size, size], "cosine", "node")[0, 0]


def periodic_field(noise: Tensor, size: int, scale: float, shift: float, power: float) -> Tensor:
    """`(B, size, size)`, with covariance scale (−Δ + shift)^−power and no constant part.

    Args:
        noise: `(B, (2 modes − 1)²)` standard normal numbers: one for each frequency with `|k| < modes` on
            both axes, from the lowest up. More of them add detail to the same field.
    """
    waves = math.isqrt(noise.shape[1])
    modes = (waves + 1) // 2
    k = torch.cat([torch.arange(modes), torch.arange(1 - modes, 0)])
    place = 2 * k.abs() - (k > 0).long()  # 0, 1, −1, 2, −2, …
    deviation = (
        scale * (4 * math.pi**2 * (k[:, None] ** 2 + k[:modes] ** 2).double() + shift) ** -power
    ).sqrt()
    deviation[0, 0] = 0
    # Each number multiplies cos + sin of its wave; that basis is orthonormal.
    order, opposite = _by_shell(waves), place[-k]
    ahead, behind = noise[:, order[place][:, place[:modes]]], noise[:, order[opposite][:, opposite[:modes]]]
    coefficients = torch.stack([ahead + behind, behind - ahead], 1) * (deviation / 2).to(noise)
    return spectral.synthesise(coefficients[..., None], [size, size])[:, 0]


def _by_shell(size: int) -> Tensor:
    """Numbers the cells of a square so that every smaller square in its corner comes first."""
    rows, columns = torch.arange(size)[:, None], torch.arange(size)
    shell = torch.maximum(rows, columns)
    return shell**2 + shell + rows - columns
