"""Per-channel convolution without a transform."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cost import prefers_forward_kernels


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips a block only under this bare test.
        if torch.is_grad_enabled() and kernel.requires_grad and prefers_forward_kernels(x):
            return _Depthwise.apply(
                x, kernel.to(x.dtype), None if bias is None else bias.to(x.dtype), dilation
            )
    return _convolve(x, kernel, bias, dilation)


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    padding = _padding(kernel, dilation)
    groups = int(kernel.shape[0])
    if len(padding) == 1:
        return F.conv1d(x, kernel, bias, [1], padding, [dilation], groups)
    if len(padding) == 2:
        return F.conv2d(x, kernel, bias, [1, 1], padding, [dilation] * 2, groups)
    return F.conv3d(x, kernel, bias, [1, 1, 1], padding, [dilation] * 3, groups)


def _padding(kernel: Tensor, dilation: int) -> list[int]:
    return [int(taps) // 2 * dilation for taps in kernel.shape[2:]]


class _Depthwise(torch.autograd.Function):
    """A convolution whose gradients are forward convolutions too.

    The CPU's own kernel gradient takes 15× the forward pass at 7 by 7, and more for larger kernels.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, kernel: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        return _convolve(x, kernel, bias, dilation)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor | None, int], output: Tensor) -> None:
        x, kernel, _, ctx.dilation = inputs
        ctx.save_for_backward(x, kernel)
        ctx.save_for_forward(x, kernel)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor | None, None]:
        x, kernel = ctx.saved_tensors
        batch, channels, height, width = x.shape
        for_x = (
            _convolve(gradient, kernel.flip(2, 3), None, ctx.dilation) if ctx.needs_input_grad[0] else None
        )
        # Each channel of each image is correlated with its own gradient, which plays the kernel.
        planes = x.permute(2, 3, 0, 1).reshape(1, height, width, -1).permute(0, 3, 1, 2)
        gradients = gradient.reshape(-1, 1, height, width)
        padding = _padding(kernel, ctx.dilation)
        each = F.conv2d(planes, gradients, None, ctx.dilation, padding, groups=batch * channels)
        for_kernel = each.reshape(batch, *kernel.shape).sum(0)
        for_bias = gradients.sum((1, 2, 3)).view(batch, channels).sum(0) if ctx.needs_input_grad[2] else None
        return for_x, for_kernel, for_bias, None

    @staticmethod
    def jvp(
        ctx: Any, x_tangent: Tensor, kernel_tangent: Tensor, bias_tangent: Tensor | None, _: None
    ) -> Tensor:
        x, kernel = ctx.saved_tensors
        by_kernel = _convolve(x, kernel_tangent, bias_tangent, ctx.dilation)
        return by_kernel + _convolve(x_tangent, kernel, None, ctx.dilation)
