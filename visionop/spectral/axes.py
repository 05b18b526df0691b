"""One axis of a transform: where its samples sit, which waves it keeps, and how both are weighted.

Nothing here branches on a size, so an exported graph stays right at every size.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor


class Axis(NamedTuple):
    """Sample `j` sits at `(step * j + offset / 2) / intervals` in the unit interval."""

    basis: str
    grid: str
    samples: int
    intervals: int
    offset: int
    step: int
    waves: int
    signed: bool  # Keeps frequencies of both signs: every Fourier axis but the last.
    orthonormal: bool  # The DFT of the samples, rather than the series that interpolates them.


def check_options(basis: str, grid: str, padding: float | list[float] = 0.0) -> None:
    if basis not in ("fourier", "cosine", "sine", "mirror"):
        raise ValueError(f"basis must be 'fourier', 'cosine', 'sine' or 'mirror', not '{basis}'")
    for share in padding if isinstance(padding, list) else [padding]:
        if share != 0 and (basis != "fourier" or not 0 < share <= 8):
            raise ValueError(f"padding must be from 0 to 8, and needs the 'fourier' basis; got {share}")
    if grid not in ("periodic", "cell", "node"):
        raise ValueError(f"grid must be 'periodic', 'cell' or 'node', not '{grid}'")


def wave_counts(modes: list[int], basis: str) -> list[int]:
    """The number of coefficients along each axis."""
    if basis == "mirror":
        return [2 * count for count in modes]
    if basis != "fourier":
        return modes
    return [2 * count - 1 for count in modes[:-1]] + modes[-1:]


def mode_numbers(modes: list[int], basis: str, device: torch.device) -> list[Tensor]:
    """For each axis, which of its `modes` each wave belongs to, counted from 0."""
    waves = wave_counts(modes, basis)
    first = 1 if basis == "sine" else 0
    return [frequencies(axis, device).abs() - first for axis in series_axes(waves, waves, basis, "periodic")]


def padded_length(padding: float) -> tuple[int, int]:
    """The length of the padded domain, as a ratio of integers that does not depend on the grid."""
    return (1, 1) if padding == 0 else (1000 + int(1000 * padding + 0.5), 1000)


def padding_by_axis(padding: float | list[float], dims: int) -> list[float]:
    shares = padding if isinstance(padding, list) else [padding for _ in range(dims)]
    if len(shares) != dims:
        raise ValueError(f"padding must be one number, or one for each of {dims} axes, not {shares}")
    return shares


def series_axes(
    size: list[int], waves: list[int], basis: str, grid: str, padding: float | list[float] = 0.0
) -> list[Axis]:
    check_options(basis, grid, padding)
    shares = padding_by_axis(padding, len(waves))
    if len(size) != len(waves):
        raise ValueError(f"expected a grid with {len(waves)} axes, got one of size {size}")
    axes: list[Axis] = []
    for index, samples in enumerate(size):
        intervals = samples - 1 if grid == "node" else samples
        if intervals < 1:
            raise ValueError(f"a '{grid}' grid of size {size} has too few samples")
        length, step = padded_length(shares[index])
        offset = step if grid == "cell" else 0
        signed = basis == "fourier" and index < len(size) - 1
        axes.append(Axis(basis, grid, samples, intervals * length, offset, step, waves[index], signed, False))
    return axes


def dft_axes(size: list[int], periods: list[int], waves: list[int] | None = None) -> list[Axis]:
    """Axes of the orthonormal DFT of `size` samples, zero-padded to `periods`."""
    if waves is None:
        waves = periods[:-1] + [periods[-1] // 2 + 1]
    return [
        Axis("fourier", "periodic", size[i], periods[i], 0, 1, waves[i], i < len(size) - 1, True)
        for i in range(len(size))
    ]


def is_zero_extended(axis: Axis) -> bool:
    """Whether the series is that of the field followed by zeros, rather than by a copy or a mirror image."""
    return axis.basis == "mirror" or (axis.step > 1 and not axis.orthonormal)


def period(axis: Axis) -> int:
    """Grid steps in one period of frequency 1. Cosines and sines fit half of it in the domain."""
    return axis.intervals if axis.basis == "fourier" else 2 * axis.intervals


def frequencies(axis: Axis, device: torch.device) -> Tensor:
    """Integer frequencies in the order of the coefficients: upward from zero, then the negative ones."""
    k = torch.arange(axis.waves, device=device)
    if axis.signed:
        return torch.where(2 * k < axis.waves, k, k - axis.waves)
    if axis.basis == "mirror":  # The cosines, then the sines of the same frequencies.
        return k % (axis.waves // 2)
    return k + 1 if axis.basis == "sine" else k


def angles(axis: Axis, half_steps: Tensor, dtype: torch.dtype) -> Tensor:
    """`(waves, positions)` angles. Whole turns are removed in integers, so large grids lose no accuracy."""
    turns = frequencies(axis, half_steps.device)[:, None] * half_steps
    return remainder(turns, 2 * period(axis)).to(dtype) * math.pi / period(axis)


def real_waves(axis: Axis, angle: Tensor, dim: int) -> Tensor:
    """The waves of any basis but Fourier's, from angles that have the waves along `dim`."""
    if axis.basis == "mirror":
        half = axis.waves // 2
        return torch.cat([angle.narrow(dim, 0, half).cos(), angle.narrow(dim, half, half).sin()], dim)
    return angle.cos() if axis.basis == "cosine" else angle.sin()


def sample_weights(axis: Axis, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The trapezoid rule: a sample on an end of the domain counts half, unless it stands for both ends."""
    j = torch.arange(axis.samples, device=device)
    if is_zero_extended(axis):
        return quadrature_weights(axis.samples, axis.grid, dtype, device)
    if axis.grid == "node" or (axis.grid == "periodic" and axis.basis != "fourier"):
        return 1 - 0.5 * (remainder(j, axis.intervals) == 0).to(dtype)
    return torch.ones_like(j, dtype=dtype)


def quadrature_weights(samples: int, grid: str, dtype: torch.dtype, device: torch.device) -> Tensor:
    """How many grid steps of the unit interval are nearer to each sample than to any other."""
    j = torch.arange(samples, device=device)
    if grid == "cell":
        return torch.ones_like(j, dtype=dtype)
    first, last = (j == 0).to(dtype), (j.flip(0) == 0).to(dtype)
    return 1 - first / 2 + last * (-0.5 if grid == "node" else 0.5)


def analysis_weights(axis: Axis, dtype: torch.dtype, device: torch.device) -> Tensor:
    k = frequencies(axis, device)
    if axis.orthonormal:
        return (torch.zeros_like(k) + axis.intervals).to(dtype).rsqrt()
    # 1 under the Nyquist frequency and 0 above it. On it 1/2, as the samples cannot tell its two signs apart.
    resolved = ((period(axis) - 2 * axis.step * k.abs()).sign() + 1).to(dtype) / 2
    if axis.basis != "fourier":
        resolved = resolved * (k.sign() + 1)
    return resolved * axis.step / axis.intervals


def synthesis_weights(axis: Axis, dtype: torch.dtype, device: torch.device) -> Tensor:
    k = frequencies(axis, device)
    weights = analysis_weights(axis, dtype, device) if axis.orthonormal else torch.ones_like(k, dtype=dtype)
    if axis.basis == "mirror":  # The mean of the cosine series and the sine series.
        return weights / 2
    if axis.basis != "fourier" or axis.signed:
        return weights
    return weights * (1 + is_paired(axis, device).to(dtype))


def is_paired(axis: Axis, device: torch.device) -> Tensor:
    """Which frequencies of the last Fourier axis also stand for a conjugate that is not stored."""
    k = frequencies(axis, device)
    return remainder(2 * k, axis.intervals) != 0 if axis.orthonormal else k != 0


def lacks_far_end(axis: Axis) -> bool:
    """Cosines on the grid j/N need a sample at 1. It is taken to be the one that cancels the Nyquist wave."""
    return axis.basis == "cosine" and axis.grid == "periodic"


def far_end_signs(axis: Axis, dtype: torch.dtype, device: torch.device) -> Tensor:
    """How much of the Nyquist wave's sum that missing sample takes from each wave's sum."""
    return (1 - 2 * ((frequencies(axis, device) + axis.intervals) % 2)).to(dtype)


def remainder(values: Tensor, divisor: int) -> Tensor:
    """The ONNX exporter takes a divisor that depends on the input's size only as a tensor."""
    return values % (values.new_zeros([1]) + divisor)
