"""Transforms by `torch.fft`, in at least float32."""

from typing import Any

import torch
from torch import Tensor

from .axes import (
    Axis,
    analysis_weights,
    angles,
    far_end_signs,
    frequencies,
    is_paired,
    lacks_far_end,
    period,
    sample_weights,
    synthesis_weights,
)
from .runtime import is_eager, precise_dtype


def analyse(x: Tensor, axes: list[Axis]) -> Tensor:
    precise = precise_dtype(x.dtype)
    z = x.to(precise)
    if axes[0].orthonormal:
        parts = _dft_with_quick_gradient(z, axes, False)
    else:
        for index in range(len(axes) - 1, -1, -1):
            z = _analyse_series(z.movedim(index + 2, -1), axes[index], precise).movedim(-1, index + 2)
        z = z.movedim(1, -1)
        parts = torch.view_as_real(z) if axes[0].basis == "fourier" else z.unsqueeze(-1)
    return parts.movedim(-1, 1).to(x.dtype)


def synthesise(coefficients: Tensor, axes: list[Axis], channels_last: bool) -> Tensor:
    precise = precise_dtype(coefficients.dtype)
    parts = coefficients.to(precise).movedim(1, -1)
    if axes[0].orthonormal:
        z = _dft_with_quick_gradient(parts, axes, True)
    else:
        z = (_as_complex(parts) if axes[0].basis == "fourier" else parts[..., 0]).movedim(-1, 1)
        for index, axis in enumerate(axes):
            z = _synthesise_series(z.movedim(index + 2, -1), axis, precise).movedim(-1, index + 2)
    z = z.to(coefficients.dtype)
    return z.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else z.contiguous()


def _as_complex(parts: Tensor) -> Tensor:
    return (
        torch.view_as_complex(parts) if parts.is_contiguous() else torch.complex(parts[..., 0], parts[..., 1])
    )


def _dft_with_quick_gradient(z: Tensor, axes: list[Axis], inverse: bool) -> Tensor:
    if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips a block only under this bare test.
        if is_eager(z) and z.requires_grad:
            return _DFT.apply(z, axes, inverse)
    return _inverse_dft(z, axes) if inverse else _dft(z, axes)


def _dft(x: Tensor, axes: list[Axis]) -> Tensor:
    """A field to `(B, *waves, C, 2)`. Channels move last while complex, which is the quicker copy."""
    z = torch.fft.rfftn(x, [axis.intervals for axis in axes], norm="ortho")
    for index, axis in enumerate(axes):
        if axis.waves < z.shape[index + 2]:
            z = z.index_select(index + 2, _bins(axis, z.device))
    return torch.view_as_real(z.movedim(1, -1).contiguous())


def _inverse_dft(parts: Tensor, axes: list[Axis]) -> Tensor:
    z = _as_complex(parts).movedim(-1, 1)
    for index, axis in enumerate(axes[:-1]):
        z = z.movedim(index + 2, -1)
        z = torch.fft.ifft(z if axis.waves == axis.intervals else _scatter(z, axis), norm="ortho")
        z = z.narrow(-1, 0, axis.samples).movedim(-1, index + 2)
    last = axes[-1]
    if not z.is_cpu:
        # An imaginary part at the zero and Nyquist frequencies is ignored on the CPU, but not by cuFFT.
        z = torch.where(is_paired(last, z.device), z, torch.real(z))
    return torch.fft.irfft(z, last.intervals, norm="ortho").narrow(-1, 0, last.samples)


class _DFT(torch.autograd.Function):
    """Either direction, with the other as its gradient. Torch's own gradient of `rfftn` takes 5× as long."""

    generate_vmap_rule = True

    @staticmethod
    def forward(z: Tensor, axes: list[Axis], inverse: bool) -> Tensor:
        return (_inverse_dft(z, axes) if inverse else _dft(z, axes)).detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, list[Axis], bool], output: Tensor) -> None:
        _, ctx.axes, ctx.inverse = inputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        counted = 1 + is_paired(ctx.axes[-1], gradient.device).to(gradient.dtype)[:, None, None]
        if ctx.inverse:
            return _dft(gradient, ctx.axes).mul_(counted), None, None
        return _inverse_dft(gradient * counted.reciprocal(), ctx.axes), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, *_: None) -> Tensor:
        return _DFT.forward(tangent, ctx.axes, ctx.inverse)


def _analyse_series(z: Tensor, axis: Axis, dtype: torch.dtype) -> Tensor:
    device, length = z.device, period(axis)
    if axis.grid == "node" or lacks_far_end(axis):
        z = z * sample_weights(axis, dtype, device)
    if axis.samples > length:  # On a Fourier axis the two end nodes are one point.
        z = torch.cat([z[..., :1] + z[..., -1:], z[..., 1:-1]], -1)
    if axis.signed:
        sums = torch.fft.fft(z, length).index_select(-1, _bins(axis, device))
    else:
        spectrum = torch.fft.rfft(z, length)
        sums = spectrum.index_select(-1, frequencies(axis, device).clamp(max=length // 2))
        if lacks_far_end(axis):
            sums = sums - far_end_signs(axis, dtype, device) * spectrum[..., -1:]
    z = sums * torch.polar(analysis_weights(axis, dtype, device), -_offset_angles(axis, dtype, device))
    if axis.basis == "fourier":
        return z
    return torch.real(z) if axis.basis == "cosine" else -torch.imag(z)


def _synthesise_series(z: Tensor, axis: Axis, dtype: torch.dtype) -> Tensor:
    z = z * torch.polar(synthesis_weights(axis, dtype, z.device), _offset_angles(axis, dtype, z.device))
    z = torch.fft.ifft(_scatter(z, axis), norm="forward")
    if not axis.signed:
        z = torch.imag(z) if axis.basis == "sine" else torch.real(z)
    return torch.cat([z, z[..., :1]], -1) if axis.samples > period(axis) else z[..., : axis.samples]


def _offset_angles(axis: Axis, dtype: torch.dtype, device: torch.device) -> Tensor:
    return angles(axis, torch.full([1], axis.offset, dtype=torch.long, device=device), dtype)[:, 0]


def _bins(axis: Axis, device: torch.device) -> Tensor:
    return frequencies(axis, device) % period(axis)


def _scatter(z: Tensor, axis: Axis) -> Tensor:
    """Place waves in a full spectrum. Those too fine for the grid add to their aliases, as in sampling."""
    return z.new_zeros(list(z.shape[:-1]) + [period(axis)]).index_add(z.dim() - 1, _bins(axis, z.device), z)
