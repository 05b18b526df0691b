"""Preconditioned Crank–Nicolson MCMC (Cotter et al. 2013), for any forward function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..console import progress_bar
from ..errors import VisionopError

Forward = Callable[[Tensor], Tensor]
TARGET_ACCEPTANCE, FIRST_RATE, LAST_RATE = 0.25, 0.4, 0.02
# Shares of the burn-in. The data's weight rises from FIRST_WEIGHT to 1, so that chains find the main modes.
ANNEALING, PROBES, FIRST_WEIGHT = 0.6, (0.3, 0.7), 1e-3
PROBE_LENGTH, MAX_PROBE_SHARE = 0.02, 0.5
MIN_EFFECTIVE_SHARE = 0.7
KEPT_SAMPLES, MAX_VALUES = 1000, 2**28


@dataclass(frozen=True)
class Posterior:
    """
    Attributes:
        samples: `(kept, chains, unknowns)`: up to 1,000 evenly spaced states of each chain after the burn-in.
        acceptance: The share of proposals that were taken after the burn-in.
        r_hat: Split R-hat of each unknown. Near 1 the chains agree; over about 1.1 they need more steps.
        forward_calls: Each on one batch of all chains.
    """

    samples: Tensor
    acceptance: float
    r_hat: Tensor
    forward_calls: int

    @property
    def mean(self) -> Tensor:
        return self.samples.mean((0, 1))

    @property
    def std(self) -> Tensor:
        return self.samples.std((0, 1))


@torch.no_grad()
def sample_pcn(
    forward: Forward,
    observed: Any,
    noise: float,
    unknowns: int,
    *,
    chains: int = 16,
    steps: int = 30_000,
    burn_in: int | None = None,
    seed: int = 0,
) -> Posterior:
    """Sample z, given observed = forward(z) + Gaussian noise, where z has a standard normal prior.

    For any other Gaussian prior, let `forward` begin by scaling z with the root of its covariance.

    Args:
        forward: From a float32 tensor `(chains, unknowns)` to `(chains, *observed.shape)`. It needs no
            gradient. A proposal whose result is not finite is rejected.
        observed: The data.
        noise: Its standard deviation.
        unknowns: The length of z.
        chains: They run as one batch.
        steps: Of each chain, burn-in included.
        burn_in: Steps in which the proposals are tuned, and no samples kept. A sixth of them by default.
        seed: The global random generators are left alone.
    """
    burn_in = steps // 6 if burn_in is None else burn_in
    check_sampling(noise, unknowns, chains, steps, burn_in, seed)
    walk = _Chains(
        forward, torch.as_tensor(observed, dtype=torch.float64, device="cpu"), noise, (chains, unknowns), seed
    )
    spacing = math.ceil((steps - burn_in) / KEPT_SAMPLES)
    samples, taken = [], 0.0
    with progress_bar() as bar:
        for step in bar.track(range(steps), description="Sampling"):
            if step < burn_in:
                walk.tune(step, burn_in)
                continue
            taken += walk.step()
            if (steps - 1 - step) % spacing == 0:
                samples.append(walk.states)
    if not walk.misfits.isfinite().all():
        raise VisionopError("the forward function gave some chains no finite result at any step")
    kept = torch.stack(samples)
    return Posterior(kept, taken / (steps - burn_in), split_r_hat(kept), walk.calls)


def split_r_hat(samples: Tensor) -> Tensor:
    """From `(kept, chains, ...)`. Each half of a chain counts as a chain, so that drift shows too."""
    length = len(samples) // 2
    halves = torch.cat([samples[:length], samples[-length:]], 1).double()
    within, between = halves.var(0).mean(0), halves.mean(0).var(0)
    return ((length - 1) / length + between / within).sqrt().float()


def check_sampling(noise: float, unknowns: int, chains: int, steps: int, burn_in: int, seed: int) -> None:
    if not 0 < noise < math.inf:
        raise VisionopError(f"noise must be positive and finite, not {noise}")
    if min(unknowns, chains) < 1 or seed < 0:
        raise VisionopError(
            f"unknowns and chains must be 1 or more, and seed 0 or more; got {unknowns}, {chains} and {seed}"
        )
    if not 0 <= burn_in <= steps - 4:
        raise VisionopError(f"{steps} steps must leave 4 or more after a burn-in of {burn_in}")
    if chains * unknowns * min(KEPT_SAMPLES, steps - burn_in) > MAX_VALUES:
        raise VisionopError(
            f"the samples of {chains} chains of {unknowns} unknowns are over the limit of 2²⁸ values"
        )


class _Chains:
    """Proposals are √(1 − β²) z + β ξ, which keeps the prior, so the data alone decides on each.

    β is smaller along the directions that the data pins down (Rudolf and Sprungk 2018).
    """

    def __init__(
        self, forward: Forward, observed: Tensor, noise: float, shape: tuple[int, int], seed: int
    ) -> None:
        if not observed.isfinite().all():
            raise VisionopError("the observations must be finite")
        self.forward, self.observed, self.noise, self.calls = forward, observed, noise, 0
        self.generator = torch.Generator().manual_seed(seed)
        self.states = torch.randn(shape, generator=self.generator, dtype=torch.float32)
        self.misfits = self._misfits(self.states)
        self.scale, self.weight = 0.5, 1.0
        self.directions, self.stiffness = self.states[:0], self.states[:0, 0]
        self.log_importance = torch.zeros_like(self.misfits)

    def step(self) -> float:
        """The share of the chains that moved."""
        fresh = torch.randn(self.states.shape, generator=self.generator, dtype=torch.float32)
        free = min(1.0, self.scale)
        held = (self.scale / (1 + self.weight * self.stiffness).sqrt()).clamp(max=1)
        kept_free, kept_held = math.sqrt(1 - free**2), (1 - held**2).sqrt()
        along = (self.states @ self.directions.T) * (kept_held - kept_free)
        along.addcmul_(fresh @ self.directions.T, held - free)
        proposals = (kept_free * self.states + free * fresh).addmm_(along, self.directions)
        misfits = self._misfits(proposals)
        patience = torch.empty_like(misfits).exponential_(generator=self.generator)
        moves = (self.weight * (misfits - self.misfits) < patience) | self.misfits.isinf()
        self.states = torch.where(moves[:, None], proposals, self.states)
        self.misfits = torch.where(moves, misfits, self.misfits)
        return int(moves.sum()) / len(moves)

    def tune(self, step: int, burn_in: int) -> None:
        """One step of the burn-in."""
        weight = FIRST_WEIGHT ** max(0.0, 1 - (step + 1) / (ANNEALING * burn_in))
        self._reweight(weight - self.weight if step else weight)
        self.weight = weight
        is_affordable = self.states.shape[1] <= MAX_PROBE_SHARE * burn_in
        if is_affordable and step in [int(share * burn_in) for share in PROBES]:
            self._find_stiff_directions()
        rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * (1 - step / burn_in) ** 2
        largest = 3.0 if len(self.directions) else 1.0
        self.scale = min(largest, self.scale * math.exp(rate * (self.step() - TARGET_ACCEPTANCE)))

    def _reweight(self, rise: float) -> None:
        """As in sequential Monte Carlo, chains that fall behind are replaced by copies of the others."""
        self.log_importance -= rise * self.misfits.clamp(max=1e30)
        shares = self.log_importance.softmax(0)
        if 1 / shares.square().sum() < MIN_EFFECTIVE_SHARE * len(shares):
            places = (torch.arange(len(shares)) + torch.rand(1, generator=self.generator)) / len(shares)
            chosen = torch.searchsorted(shares.cumsum(0), places.double()).clamp(max=len(shares) - 1)
            self.states, self.misfits = self.states[chosen], self.misfits[chosen]
            self.log_importance.zero_()

    def _find_stiff_directions(self) -> None:
        """The eigenvectors of the chains' mean Gauss–Newton matrix, by finite differences."""
        here = self._residuals(self.states)
        nudges = PROBE_LENGTH * torch.eye(self.states.shape[1], dtype=torch.float32)
        slopes = torch.stack([(self._residuals(self.states + nudge) - here).flatten() for nudge in nudges])
        slopes = slopes.nan_to_num(0, 0, 0) / PROBE_LENGTH
        stiffness, directions = torch.linalg.eigh(slopes @ slopes.T / len(here))
        self.stiffness, self.directions = stiffness.clamp(min=0).float(), directions.T.float().contiguous()

    def _misfits(self, states: Tensor) -> Tensor:
        return (self._residuals(states).square().sum(1) / 2).nan_to_num(math.inf, math.inf)

    def _residuals(self, states: Tensor) -> Tensor:
        self.calls += 1
        predicted = torch.as_tensor(self.forward(states.clone())).cpu()
        if predicted.shape != (len(states), *self.observed.shape):
            raise VisionopError(
                f"the forward function must give shape {(len(states), *self.observed.shape)}, "
                f"for chains and observations, not {tuple(predicted.shape)}"
            )
        return (predicted - self.observed).reshape(len(states), -1) / self.noise
