"""What a forward call costs by solver and by model, and when training the model has paid off."""

import math
import time
from dataclasses import dataclass

import torch

from ...files.runs import Run
from .forward_maps import DATA_GRID, UNKNOWNS, Flow, solver_flow
from .solver import POINTS_AT_ONCE

SECONDS_TIMED, MIN_CALLS = 1.0, 2


@dataclass(frozen=True)
class Costs:
    """In seconds. A call is on one batch of all chains.

    Attributes:
        coarse_solver_call: On the 32×32 grid that made the model's data, which is within 0.1% of the truth.
        data: The solver's time for the model's training samples, at today's speed. None if unknown.
        training: As its run recorded it. None if unknown.
        inversions_to_pay_off: Data and training, over what one inversion saves against the solver.
    """

    model_call: float
    solver_call: float
    coarse_solver_call: float
    data: float | None = None
    training: float | None = None
    inversions_to_pay_off: float | None = None

    @property
    def speedup(self) -> float:
        return self.solver_call / self.model_call

    def lines(self, calls: int) -> list[str]:
        lines = [
            f"A forward call: model {1e3 * self.model_call:.3g} ms, solver {1e3 * self.solver_call:.0f} ms: "
            f"{self.speedup:.0f}× ({self.coarse_solver_call / self.model_call:.0f}× against the solver at "
            f"{DATA_GRID}×{DATA_GRID})",
            f"This inversion with the solver: about {calls * self.solver_call / 60:.3g} min",
        ]
        if self.inversions_to_pay_off is not None:
            lines.append(
                f"The model cost {self.data:.0f} s of data and {self.training:.0f} s of training, "
                f"and pays off after {self.inversions_to_pay_off:.2g} inversions"
            )
        return lines


def measure_costs(
    model: Flow, run: Run | None, grid: int, chains: int, calls: int, device: torch.device
) -> Costs:
    coarse = solver_flow(DATA_GRID, device)
    model_call, solver_call, coarse_call = (
        _seconds(flow, chains) for flow in (model, solver_flow(grid, device), coarse)
    )
    last = run.metrics if run and run.metrics_path.exists() else {}
    if not run or not last or solver_call <= model_call:
        return Costs(model_call, solver_call, coarse_call)
    samples = round(last["step"] / last["epoch"]) * run.read_config()["options"]["batch_size"]
    batch = min(samples, POINTS_AT_ONCE // DATA_GRID**2)
    data = _seconds(coarse, batch) * samples / batch
    saved = calls * (solver_call - model_call)
    return Costs(
        model_call, solver_call, coarse_call, data, last["seconds"], (data + last["seconds"]) / saved
    )


def _seconds(flow: Flow, batch: int) -> float:
    """The quickest of some calls, on draws from the prior."""
    z = torch.randn(batch, UNKNOWNS, generator=torch.Generator().manual_seed(0))
    quickest, calls, started = math.inf, 0, time.perf_counter()
    while calls < MIN_CALLS or time.perf_counter() - started < SECONDS_TIMED:
        before = time.perf_counter()
        flow(z).cpu()
        quickest, calls = min(quickest, time.perf_counter() - before), calls + 1
    return quickest
