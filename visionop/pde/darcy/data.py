"""The Darcy data of Li et al. (2021): a thresholded Gaussian field, and the pressure for a unit source."""

import torch
from torch import Tensor

from ...console import note, progress_bar
from ...errors import VisionopError
from ...files.cache import Arrays, cached_arrays
from ..random_fields import neumann_field
from ..seeds import check_set, sample_generators
from .solver import NODES_AT_ONCE, solve_darcy

HIGH, LOW = 12, 3
SHIFT, POWER = 9, 2
MAX_SOLVER_GRID, MAX_SET_VALUES = 8193, 2**31


def darcy_data(
    samples: int, grid: int, solver_grid: int | None = None, split: str = "train", seed: int = 0
) -> tuple[Tensor, Tensor]:
    """Permeability and pressure, each `(samples, 1, grid, grid)`. They are generated once, then cached.

    A sample depends on the seed, the split and its index, so more samples extend the same set.

    Args:
        samples: How many.
        grid: Nodes a side, both ends included.
        solver_grid: Solve on this finer grid and keep the nodes of `grid`. The paper's is 421.
        split: "train", "val" or "test", which are independent draws.
        seed: Of the random fields.
    """
    solver_grid = solver_grid or grid
    check_request(samples, grid, solver_grid, seed, split)
    parameters = {"samples": samples, "grid": grid, "solver_grid": solver_grid, "split": split, "seed": seed}
    physics = {"high": HIGH, "low": LOW, "shift": SHIFT, "power": POWER}
    arrays = cached_arrays(
        f"darcy-{split}-{grid}",
        parameters | physics,
        lambda: generate_darcy(samples, grid, solver_grid, split, seed),
    )
    return torch.from_numpy(arrays["x"]).float()[:, None], torch.from_numpy(arrays["y"])[:, None]


def check_request(samples: int, grid: int, solver_grid: int, seed: int, split: str = "test") -> None:
    check_set(samples, split, seed)
    if samples * grid**2 > MAX_SET_VALUES:
        raise VisionopError(f"{samples} samples at {grid}×{grid} are over the limit of 2³¹ values")
    if not 3 <= grid <= solver_grid <= MAX_SOLVER_GRID:
        raise VisionopError(
            f"a grid needs 3 nodes or more, and a solver's grid from that many to {MAX_SOLVER_GRID}; "
            f"got {grid} and {solver_grid}"
        )
    if (solver_grid - 1) % (grid - 1):
        raise VisionopError(
            f"the nodes of a {grid} grid are not among those of a {solver_grid} grid: "
            f"{grid - 1} must divide {solver_grid - 1}"
        )


def subsample(fields: Tensor, grid: int) -> Tensor:
    stride = (fields.shape[-1] - 1) // (grid - 1)
    return fields[..., ::stride, ::stride]


def generate_darcy(samples: int, grid: int, solver_grid: int, split: str, seed: int) -> Arrays:
    note(f"Solving {samples} {split} samples at {solver_grid}×{solver_grid}.")
    permeability = torch.empty(samples, grid, grid, dtype=torch.uint8)
    pressure = torch.empty(samples, grid, grid, dtype=torch.float32)
    with progress_bar() as bar:
        pieces = torch.arange(samples).split(max(1, NODES_AT_ONCE // solver_grid**2))
        for indices in bar.track(pieces, description="Solving"):
            generators = sample_generators(indices.tolist(), split, seed)
            fields = torch.stack([neumann_field(each, solver_grid, SHIFT, POWER) for each in generators])
            a = torch.where(fields > 0, HIGH, LOW).to(torch.uint8)
            permeability[indices] = subsample(a, grid)
            pressure[indices] = subsample(solve_darcy(a), grid)
    return {"x": permeability.numpy(), "y": pressure.numpy()}
