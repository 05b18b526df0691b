"""From the numbers behind an initial vorticity to the flow at T = 50, by the solver or by a trained FNO."""

from collections.abc import Callable

import torch
from torch import Tensor

from ... import spectral
from ...errors import VisionopError
from ...tasks.operator.model import FieldModel
from .data import DURATION, VISCOSITY, forcing, initial_vorticity, navier_stokes_data
from .solver import solve_navier_stokes

# Finer waves of the initial field are damped within a fraction of a time unit, so no data could show them.
MODES = 8
UNKNOWNS = (2 * MODES - 1) ** 2
MODEL_GRID, DATA_GRID = 2 * MODES, 4 * MODES
TRAINING = {
    "basis": "fourier",
    "sampling": "periodic",
    "modes": 4,
    "width": 24,
    "depth": 6,
    "kernel_args": {"coordinates": False},
    "batch_size": 16,
    "incremental": False,
}
DEFAULT_SAMPLES, DEFAULT_MINUTES = 10_000, 2
Flow = Callable[[Tensor], Tensor]  # `(B, UNKNOWNS)` to `(B, N, N)`.


def solver_flow(grid: int, device: torch.device) -> Flow:
    force = forcing(grid)
    return lambda z: solve_navier_stokes(initial_vorticity(z, grid).to(device), DURATION, VISCOSITY, force)


def model_flow(model: FieldModel) -> Flow:
    spec = model.spec
    if (len(spec.size), len(spec.input_mean), len(spec.output_mean), spec.sampling) != (2, 2, 1, "periodic"):
        raise VisionopError(
            "the forward model must map the initial vorticity and the forcing to the last vorticity, "
            "on a periodic grid, as `pde invert --train` makes it"
        )
    device = model.input_mean.device
    waves = initial_vorticity(torch.eye(UNKNOWNS), MODEL_GRID).flatten(1).to(device)
    force = forcing(MODEL_GRID).to(device)

    @torch.inference_mode()
    def flow(z: Tensor) -> Tensor:
        start = (z.to(device) @ waves).view(-1, MODEL_GRID, MODEL_GRID)
        return model(torch.stack([start, force.expand_as(start)], 1))[:, 0]

    return flow


def resampled(fields: Tensor, size: int, modes: int | None = None) -> Tensor:
    """The Fourier series of `(B, N, N)`, or its lowest `modes`, at the points (i, j) / size."""
    coefficients = spectral.analyse(fields[:, None], [modes or (fields.shape[-1] + 1) // 2] * 2)
    return spectral.synthesise(coefficients, [size, size])[:, 0]


def flow_pairs(samples: int, split: str, seed: int) -> tuple[Tensor, Tensor]:
    """What the forward model learns from. The forcing tells it where the flow is stirred."""
    start, end = navier_stokes_data(samples, DATA_GRID, [0, DURATION], VISCOSITY, split, seed).unbind(1)
    start, end = resampled(start, MODEL_GRID, MODES), resampled(end, MODEL_GRID)
    return torch.stack([start, forcing(MODEL_GRID).expand_as(start)], 1), end[:, None]
