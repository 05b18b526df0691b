"""The flows of Li et al. (2021): a Gaussian vorticity field, stirred by one diagonal wave."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...console import note, progress_bar
from ...errors import VisionopError
from ...files.cache import Arrays, cached_arrays
from ..random_fields import periodic_field
from ..seeds import check_set, sample_generators
from .solver import MAX_VALUES, POINTS_AT_ONCE, solve_navier_stokes

GRID, VISCOSITY, DURATION = 64, 1e-3, 50
SCALE, SHIFT, POWER = 7**3, 49, 2.5
FORCE = 0.1
MIN_GRID, MAX_GRID = 8, 2048


def navier_stokes_data(
    samples: int,
    grid: int = GRID,
    times: Sequence[float] = range(1, DURATION + 1),
    viscosity: float = VISCOSITY,
    split: str = "train",
    seed: int = 0,
) -> Tensor:
    """Vorticity movies, `(samples, len(times), grid, grid)`. They are generated once, then cached.

    A sample depends on the seed, the split and its index. On a finer grid it is the same flow in more detail.

    Args:
        samples: How many.
        grid: Points a side.
        times: Of the frames. Time 0 is the random field itself.
        viscosity: ν. Lower ones need finer grids.
        split: "train", "val" or "test", which are independent draws.
        seed: Of the random fields.
    """
    instants = [float(time) for time in np.ravel(times)]
    check_request(samples, grid, len(instants), split, seed)
    parameters = {"samples": samples, "grid": grid, "times": instants, "split": split, "seed": seed}
    physics = {"viscosity": float(viscosity), "force": FORCE, "scale": SCALE, "shift": SHIFT, "power": POWER}
    arrays = cached_arrays(
        f"navier-stokes-{split}-{grid}",
        parameters | physics,
        lambda: _generate(samples, grid, instants, viscosity, split, seed),
    )
    return torch.from_numpy(arrays["vorticity"])


def check_request(samples: int, grid: int, frames: int, split: str, seed: int) -> None:
    check_set(samples, split, seed)
    if not MIN_GRID <= grid <= MAX_GRID:
        raise VisionopError(f"the grid must have {MIN_GRID} to {MAX_GRID} points a side, not {grid}")
    if samples * frames * grid**2 > MAX_VALUES:
        raise VisionopError(f"{samples} × {frames} frames at {grid}×{grid} are over the limit of 2³² values")


def forcing(grid: int) -> Tensor:
    angle = 2 * math.pi / grid * (torch.arange(grid)[:, None] + torch.arange(grid))
    return FORCE * (angle.sin() + angle.cos())


def noise_size(grid: int) -> int:
    """How many random numbers make a field with every frequency that the solver keeps on this grid."""
    return (2 * ((grid - 1) // 3) + 1) ** 2


def initial_vorticity(noise: Tensor, grid: int) -> Tensor:
    return periodic_field(noise, grid, SCALE, SHIFT, POWER)


def _generate(samples: int, grid: int, times: list[float], viscosity: float, split: str, seed: int) -> Arrays:
    note(f"Solving {samples} {split} flows at {grid}×{grid}.")
    movies = torch.empty(samples, len(times), grid, grid, dtype=torch.float32)
    with progress_bar() as bar:
        pieces = torch.arange(samples).split(max(1, POINTS_AT_ONCE // grid**2))
        for indices in bar.track(pieces, description="Solving"):
            generators = sample_generators(indices.tolist(), split, seed)
            noise = torch.from_numpy(
                np.stack([each.standard_normal(noise_size(grid)) for each in generators])
            )
            start = initial_vorticity(noise.float(), grid)
            movies[indices] = solve_navier_stokes(start, times, viscosity, forcing(grid))
    return {"vorticity": movies.numpy()}
