"""The inverse problem: the initial vorticity, from noisy values of the flow at T = 50."""

import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...console import note
from ...errors import VisionopError
from ...files.atomic import atomic_write
from ...files.figures import diverging, saved_figure
from ..pcn import Posterior, check_sampling, sample_pcn
from ..reports import write_figures
from ..seeds import sample_generators
from .costs import Costs
from .data import DURATION, GRID, VISCOSITY, check_request, forcing, initial_vorticity, noise_size
from .forward_maps import DATA_GRID, UNKNOWNS, Flow, resampled, solver_flow
from .solver import solve_navier_stokes

FILE_NAMES = "invert.png", "invert.json", "invert.npz"
SMALL_STEPS, SMALL_BURN_IN = 3000, 1000
MAX_SENSORS, MAX_R_HAT, MAX_MISFIT = 256, 1.1, 2


@dataclass(frozen=True)
class Problem:
    """`grid` is the solver's, and that of the results."""

    grid: int
    sensors: int
    noise: float
    chains: int
    steps: int
    burn_in: int
    seed: int
    data_seed: int

    def __post_init__(self) -> None:
        check_request(self.chains, self.grid, 1, "test", self.data_seed)
        check_sampling(self.noise, UNKNOWNS, self.chains, self.steps, self.burn_in, self.seed)
        if not 1 <= self.sensors <= MAX_SENSORS:
            raise VisionopError(f"sensors must be from 1 to {MAX_SENSORS} a side, not {self.sensors}")

    def small(self) -> "Problem":
        """One that the solver can finish in minutes."""
        shorter = {"steps": SMALL_STEPS, "burn_in": SMALL_BURN_IN} if self.steps > SMALL_STEPS else {}
        return replace(self, grid=min(self.grid, DATA_GRID), **shorter)

    def simulate(self) -> tuple[Tensor, Tensor]:
        """A test flow's initial vorticity and observations, solved on a finer grid than the inversion's."""
        (generator,), fine = sample_generators([0], "test", self.data_seed), 2 * max(GRID, self.grid)
        z = torch.from_numpy(generator.standard_normal((1, noise_size(fine)))).float()
        end = solve_navier_stokes(initial_vorticity(z, fine), DURATION, VISCOSITY, forcing(fine))
        (generator,) = sample_generators([1], "test", self.data_seed)
        errors = torch.from_numpy(generator.standard_normal((self.sensors, self.sensors))).float()
        return initial_vorticity(z, self.grid)[0], resampled(end, self.sensors)[0] + self.noise * errors


@dataclass(frozen=True)
class Inversion:
    """`mean` and `spread` are those of the initial vorticity, point by point."""

    posterior: Posterior = field(repr=False)
    mean: Tensor = field(repr=False)
    spread: Tensor = field(repr=False)
    seconds: float


def invert_with(flow: Flow, observed: Tensor, problem: Problem) -> Inversion:
    started = time.perf_counter()
    posterior = sample_pcn(
        lambda z: resampled(flow(z), problem.sensors),
        observed,
        problem.noise,
        UNKNOWNS,
        chains=problem.chains,
        steps=problem.steps,
        burn_in=problem.burn_in,
        seed=problem.seed,
    )
    seconds = time.perf_counter() - started
    waves = initial_vorticity(torch.eye(UNKNOWNS), problem.grid).flatten(1)
    variance = (posterior.samples.flatten(0, 1).T.cov() @ waves * waves).sum(0)
    mean, spread = (
        each.view(problem.grid, -1) for each in (posterior.mean @ waves, variance.clamp(min=0).sqrt())
    )
    return Inversion(posterior, mean, spread, seconds)


def compare(model: Flow, solver: Flow, observed: Tensor, small: Problem) -> dict[str, float]:
    """The two posterior means of a small problem, from chains that share no random numbers."""
    note(f"Inverting again in {small.steps} steps: by the model, and by the solver on a {small.grid} grid.")
    ours, exact = (
        invert_with(model, observed, small),
        invert_with(solver, observed, replace(small, seed=small.seed + 1)),
    )
    return {
        "correlation": correlation(ours.mean, exact.mean),
        "small_model_seconds": ours.seconds,
        "small_solver_seconds": exact.seconds,
    }


def correlation(first: Tensor, second: Tensor) -> float:
    return float(torch.stack([first.flatten(), second.flatten()]).corrcoef()[0, 1])


@dataclass(frozen=True)
class Report:
    """
    Attributes:
        forward: "fno" or "solver".
        truth: The initial vorticity, unless the observations were the user's.
        fit: The solver's flow at T = 50 from the likeliest of some posterior samples.
        misfit: The root mean square of the solver's residuals for those samples, in units of the noise.
        comparison: Of the two forward maps on a small problem, if that was asked for.
    """

    problem: Problem
    forward: str
    inversion: Inversion
    observed: Tensor = field(repr=False)
    truth: Tensor | None = field(repr=False)
    fit: Tensor = field(repr=False)
    misfit: float
    costs: Costs | None
    comparison: dict[str, float]
    picture: Path

    def figures(self) -> dict[str, Any]:
        inversion, r_hat = self.inversion, self.inversion.posterior.r_hat
        figures: dict[str, Any] = {
            "forward": self.forward,
            "seconds": inversion.seconds,
            "acceptance": inversion.posterior.acceptance,
            "r_hat": _finite(r_hat.max()),
            "median_r_hat": _finite(r_hat.median()),
            "misfit": self.misfit,
        }
        if self.truth is not None:
            figures["error"] = float((inversion.mean - self.truth).norm() / self.truth.norm())
            figures["truth_correlation"] = correlation(inversion.mean, self.truth)
        if self.costs:
            figures |= {"speedup": self.costs.speedup, "costs": asdict(self.costs)}
        return figures | self.comparison | asdict(self.problem) | {"picture": str(self.picture)}

    def table(self) -> str:
        figures, problem, r_hat = self.figures(), self.problem, self.inversion.posterior.r_hat
        slow = int((~(r_hat <= MAX_R_HAT)).sum())
        lines = [
            f"{problem.chains} chains of {problem.steps} steps with the {self.forward}: "
            f"{figures['seconds']:.1f} s",
            f"Acceptance {figures['acceptance']:.2f}; R-hat {r_hat.median():.3f} at the median, "
            f"{r_hat.max():.3f} at worst"
            + (
                f" (over {MAX_R_HAT} in {slow} of {UNKNOWNS} unknowns, which need more steps)" if slow else ""
            ),
            f"Solved again, posterior samples miss the observations by {self.misfit:.2f} times the noise"
            + (
                ""
                if self.misfit <= MAX_MISFIT
                else " (they do not explain them: check the units and the noise)"
            ),
        ]
        if self.truth is not None:
            lines.append(
                f"Posterior mean against the truth: correlation {figures['truth_correlation']:.2f}, "
                f"relative L2 error {figures['error']:.2f} (the prior's mean: 1)"
            )
        if self.costs:
            lines += self.costs.lines(self.inversion.posterior.forward_calls)
        if self.comparison:
            lines.append(
                "On the small problem, the posterior means by model ({small_model_seconds:.0f} s) and by "
                "solver ({small_solver_seconds:.0f} s) correlate at {correlation:.3f}".format_map(
                    self.comparison
                )
            )
        return "\n".join(lines)

    def save(self) -> "Report":
        fields = {
            "mean": self.inversion.mean,
            "spread": self.inversion.spread,
            "observed": self.observed,
            "truth": self.truth,
        }
        with atomic_write(self.picture.with_suffix(".npz")) as file:
            arrays: dict[str, Any] = {name: each.numpy() for name, each in fields.items() if each is not None}
            np.savez(file, **arrays)
        write_figures(self)
        _draw(self)
        return self


def check_fit(
    inversion: Inversion, observed: Tensor, problem: Problem, device: torch.device
) -> tuple[Tensor, float]:
    """The solver has the last word, on each chain's last state: `Report.fit` and `Report.misfit`."""
    ends = solver_flow(max(DATA_GRID, problem.grid), device)(inversion.posterior.samples[-1]).cpu()
    squares = (resampled(ends, problem.sensors) - observed).square().mean((1, 2))
    return ends[squares.argmin()], float(squares.mean().sqrt()) / problem.noise


def _finite(value: Tensor) -> float | None:
    """JSON has no infinity, which is the R-hat of chains that never moved."""
    return float(value) if value.isfinite() else None


def _draw(report: Report) -> None:
    inversion, truth = report.inversion, report.truth
    start = diverging(float((inversion.mean if truth is None else truth).abs().max()))
    end = diverging(float(max(report.observed.abs().max(), report.fit.abs().max())))
    panels = [
        ("true initial vorticity", truth, start),
        (f"observations at T = {DURATION}", report.observed, end),
        ("posterior mean", inversion.mean, start),
        ("posterior spread", inversion.spread, {}),
        (f"a posterior sample at T = {DURATION}", report.fit, end),
    ]
    shown = [(title, values, colours) for title, values, colours in panels if values is not None]
    with saved_figure(report.picture, 3.1 * len(shown), 3.0) as figure:
        figure.suptitle(
            f"The initial vorticity from {report.observed.numel()} noisy values ({report.forward})"
        )
        for axes, (title, values, colours) in zip(figure.subplots(1, len(shown)), shown):
            figure.colorbar(
                axes.imshow(values.numpy(), interpolation="nearest", **colours), ax=axes, shrink=0.8
            )
            axes.set(xticks=[], yticks=[])
            axes.set_title(title, size=10)
