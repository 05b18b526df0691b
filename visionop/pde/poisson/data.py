"""Random sources, their exact solutions, and the Green's function that links them."""

import math

import numpy as np
import torch
from torch import Tensor

from ... import spectral
from ...errors import VisionopError
from ..seeds import check_set, sample_generators

WAVES = 128
MIN_GRID, MAX_VALUES = 3, 2**28


def poisson_data(samples: int, grid: int, split: str = "train", seed: int = 0) -> tuple[Tensor, Tensor]:
    """Source and solution, each `(samples, 1, grid)`, on nodes that include both ends.

    A source is Σ ξₖ cos(πkx) / (1 + k) over k < 128, with standard normal ξ; it is the same on every grid.

    Args:
        samples: How many.
        grid: Nodes.
        split: "train", "val" or "test", which are independent draws.
        seed: Of the sources.
    """
    check_request(samples, grid, split, seed)
    noise = np.stack([each.standard_normal(WAVES) for each in sample_generators(range(samples), split, seed)])
    k, x = torch.arange(WAVES, dtype=torch.float64), torch.linspace(0, 1, grid, dtype=torch.float64)
    amplitudes = torch.from_numpy(noise) / (1 + k)
    source, waves = (
        spectral.synthesise(series[:, None, :, None], [grid], "cosine", "node")
        for series in (amplitudes, amplitudes * (k > 0) / (math.pi * k.clamp(min=1)) ** 2)
    )
    line = torch.lerp(waves[..., :1], waves[..., -1:], x)
    return source.float(), (waves - line + amplitudes[:, :1, None] * x * (1 - x) / 2).float()


def check_request(samples: int, grid: int, split: str, seed: int) -> None:
    check_set(samples, split, seed)
    if grid < MIN_GRID or samples * max(grid, WAVES) > MAX_VALUES:
        raise VisionopError(
            f"a set needs {MIN_GRID} nodes or more, and at most 2²⁸ values; got {samples} × {grid}"
        )


def greens_function(x: Tensor, y: Tensor) -> Tensor:
    """G, for which u(x) = ∫ G(x, y) f(y) dy."""
    return torch.minimum(x, y) - x * y
