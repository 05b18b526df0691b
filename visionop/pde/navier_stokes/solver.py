"""The vorticity equation ∂ω/∂t + u·∇ω = νΔω + f on the unit torus, by a pseudo-spectral method."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import VisionopError

COURANT = 2.8  # Fourth-order Runge–Kutta is stable up to 2√2 radians a step.
STABILITY_FROM_DAMPING = 0.3  # Further radians for each e-fold of decay in a step.
STEPS_BETWEEN_CHECKS = 16
POINTS_AT_ONCE = 2**17  # More would leave the CPU's cache.
MAX_STEPS, MAX_VALUES = 10**7, 2**32


def solve_navier_stokes(
    vorticity: Any,
    times: float | Sequence[float] | Tensor,
    viscosity: float = 1e-3,
    forcing: Any = None,
    step: float | None = None,
) -> Tensor:
    """The vorticity at `times`, as `(..., len(times), N, N)`, or `(..., N, N)` for one number.

    Sample (i, j) sits at (x, y) = (i, j) / N, and ω = ∂v/∂x − ∂u/∂y. Frequencies of N/3 and above are
    dropped, so that products have no aliases. The result is float64 for a float64 input, else float32.

    Args:
        vorticity: `(..., N, N)` at time 0.
        times: Increasing, from 0 on.
        viscosity: ν.
        forcing: f, `(N, N)`. None by default.
        step: The longest time step. By default it follows the fastest flow among those solved together.
    """
    start, instants = _as_tensor(vorticity), torch.as_tensor(times, dtype=torch.float64)
    start = start.detach().to(torch.promote_types(start.dtype, torch.float32))
    force = None if forcing is None else _as_tensor(forcing).to(start)
    _check(start, instants.flatten(), viscosity, force, step)
    size, flat = start.shape[-1], start.reshape(-1, *start.shape[-2:])
    frames = start.new_empty(len(flat), instants.numel(), size, size)
    at_once = max(1, POINTS_AT_ONCE // size**2) if start.is_cpu else max(1, len(flat))
    with torch.inference_mode():
        flow = _Flow(size, viscosity, force, start)
        for fields, movie in zip(flat.split(at_once), frames.split(at_once)):
            state, now = flow.spectrum(fields), 0.0
            for frame, instant in zip(movie.unbind(1), instants.flatten().tolist()):
                state, now = flow.advance(state, now, instant, step), instant
                frame.copy_(flow.field(state))
    return frames.view(*start.shape[:-2], *instants.shape, size, size)


def _as_tensor(values: Any) -> Tensor:
    return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values, order="C"))


class _Flow:
    """States are the amplitudes of frequencies −K to K on both axes, in that order."""

    def __init__(self, size: int, viscosity: float, forcing: Tensor | None, like: Tensor) -> None:
        self.size, self.reach, self.viscosity, self.dtype = size, (size - 1) // 3, viscosity, like.dtype
        k = 2 * math.pi * torch.arange(-self.reach, self.reach + 1, dtype=torch.float64)
        wave = torch.complex(k[:, None], k[None, :])
        squares = wave.abs().square()
        self.decay = -viscosity * squares
        placed: dict[str, Any] = {"device": like.device, "dtype": like.dtype.to_complex()}
        self.to_velocity = (wave / squares).nan_to_num(0, 0, 0).to(**placed)
        self.to_change = (wave.conj() ** 2 / (4j * size**2)).to(**placed)
        self.forcing = self.spectrum(like.new_zeros(size, size) if forcing is None else forcing)
        self.acceleration = self._speeds(self.forcing)[1]

    def spectrum(self, field: Tensor) -> Tensor:
        whole = torch.fft.fft2(field, norm="forward").roll([self.reach] * 2, [-2, -1])
        return whole[..., : 2 * self.reach + 1, : 2 * self.reach + 1].contiguous()

    def field(self, state: Tensor) -> Tensor:
        half = torch.nn.functional.pad(state[..., self.reach :], [0, 0, 0, self.size - state.shape[-2]])
        return torch.fft.irfft2(half.roll(-self.reach, -2), [self.size] * 2, norm="forward")

    def advance(self, state: Tensor, now: float, until: float, step: float | None) -> Tensor:
        while now < until:
            longest = step or self._stable_step(state)
            if until - now > MAX_STEPS * longest:
                raise VisionopError(
                    f"reaching time {until:g} needs over 10⁷ steps of {longest:.2g}; check the units"
                )
            needed = max(1, math.ceil((until - now) / longest - 1e-9))
            length, taken = (until - now) / needed, min(needed, STEPS_BETWEEN_CHECKS)
            state = self._steps(state, length, taken)
            now = until if taken == needed else now + taken * length
            if not math.isfinite(torch.view_as_real(state).sum()):
                advice = f"leave the step out, or shorten it from {step:g}" if step else "check the units"
                raise VisionopError(f"the flow blew up before time {now:.3g}; {advice}")
        return state

    def _stable_step(self, state: Tensor) -> float:
        """It allows for the speed that the forcing can add before the next check."""
        finest = 2 * math.pi * self.reach
        # Damped waves stay stable over longer steps; a diagonal one is damped twice as fast.
        relief = STABILITY_FROM_DAMPING * self.viscosity * finest
        along_axis, along_diagonal = self._speeds(state)
        speed = max(along_axis - relief, along_diagonal - 2 * relief, along_diagonal / 2)
        distance, gain = COURANT / finest, STEPS_BETWEEN_CHECKS * self.acceleration
        return 2 * distance / max(1e-300, speed + math.sqrt(speed**2 + 4 * gain * distance))

    def _speeds(self, state: Tensor) -> tuple[float, float]:
        """The largest |u| or |v|, and the largest |u| + |v|."""
        phase = -2 * math.pi * self.reach / self.size * torch.arange(self.size, device=state.device)
        velocity = self._velocity(state) * torch.exp(1j * (phase[:, None] + phase))
        u, v = velocity.real.abs(), velocity.imag.abs()
        return float(torch.maximum(u, v).amax()), float((u + v).amax())

    def _velocity(self, state: Tensor) -> Tensor:
        """u + iv, times the wave (K, K), as the state's frequencies start at −K."""
        return torch.fft.ifft2(state * self.to_velocity, [self.size] * 2, norm="forward")

    def _change(self, state: Tensor) -> Tensor:
        """f − u·∇ω. As u·∇ω = ½ Im[(∂x − i∂y)² (u + iv)²], two transforms do the usual five's work."""
        velocity, kept = self._velocity(state), slice(self.reach, 3 * self.reach + 1)
        half = torch.fft.fft2(velocity.mul_(velocity))[:, kept, kept] * self.to_change
        return half.flip(1, 2).conj_physical_().add_(half).add_(self.forcing)

    def _steps(self, state: Tensor, length: float, count: int) -> Tensor:
        """Fourth-order exponential time differencing (Cox and Matthews 2002): viscosity is exact."""
        weights = _step_weights(self.decay, length).to(state.device, self.dtype)
        whole, half, to_middle, of_first, of_middle, of_last = weights[..., None].repeat(1, 1, 1, 2)

        def change(parts: Tensor) -> Tensor:
            return torch.view_as_real(self._change(torch.view_as_complex(parts)))

        z = torch.view_as_real(state)  # Real factors multiply real tensors several times as fast.
        for _ in range(count):
            first, decayed = change(z), z * half
            middle = torch.addcmul(decayed, first, to_middle)
            second = change(middle)
            third = change(decayed.addcmul_(second, to_middle))
            last = change(middle.mul_(half).addcmul_(first.lerp(third, 2), to_middle))
            z = (z * whole).addcmul_(first, of_first).addcmul_(second.add_(third), of_middle)
            z.addcmul_(last, of_last)
        return torch.view_as_complex(z)


def _step_weights(decay: Tensor, length: float) -> Tensor:
    z = decay * length
    # φₙ(z) = Σ zʲ / (j + n)!. Near zero its closed form cancels, and the series takes over.
    is_small = z > -0.02
    safe = torch.where(is_small, -1, z)
    phi3 = torch.where(
        is_small,
        1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720 + z / 5040))),
        (safe.expm1() - safe - safe**2 / 2) / safe**3,
    )
    phi2 = 1 / 2 + z * phi3
    phi1 = 1 + z * phi2
    half = (z / 2).exp()
    sums = phi1 / (1 + half), phi1 - 3 * phi2 + 4 * phi3, 2 * phi2 - 4 * phi3, 4 * phi3 - phi2
    return torch.stack([z.exp(), half, *(length * each for each in sums)])


def _check(
    start: Tensor, times: Tensor, viscosity: float, forcing: Tensor | None, step: float | None
) -> None:
    shape = tuple(start.shape)
    if start.is_complex() or len(shape) < 2 or not 4 <= shape[-1] == shape[-2] or not start.numel():
        raise VisionopError(f"the vorticity must be real and (..., N, N) with N of 4 or more, not {shape}")
    if forcing is not None and forcing.shape != shape[-2:]:
        raise VisionopError(
            f"the forcing must have the grid's shape {shape[-2:]}, not {tuple(forcing.shape)}"
        )
    if start.numel() * len(times) > MAX_VALUES:
        raise VisionopError(f"{len(times)} frames of shape {shape} are over the limit of 2³² values")
    if not start.isfinite().all() or (forcing is not None and not forcing.isfinite().all()):
        raise VisionopError("the vorticity and the forcing must be finite")
    if not len(times) or not times.isfinite().all() or times[0] < 0 or (times.diff() < 0).any():
        raise VisionopError("times must be finite and increasing, from 0 on")
    if not 0 <= viscosity < math.inf or not (step is None or 0 < step < math.inf):
        raise VisionopError(f"viscosity must be 0 or more and step positive, not {viscosity} and {step}")
