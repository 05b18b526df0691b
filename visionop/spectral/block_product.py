"""A product with a block-diagonal matrix, by the quickest kernels at hand."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cost import prefers_grouped_convolution


def block_product(z: Tensor, matrices: Tensor, bias: Tensor | None) -> Tensor:
    """`(blocks, N, in)` times `(blocks, in, out)`, plus `(blocks, 1, out)`."""
    if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips a block only under this bare test.
        if bias is not None and prefers_grouped_convolution(z):
            return _GroupedProduct.apply(z, matrices.to(z.dtype), bias.to(z.dtype))
    return torch.bmm(z, matrices) if bias is None else torch.baddbmm(bias, z, matrices)


def _as_convolution(z: Tensor, matrices: Tensor, bias: Tensor | None) -> Tensor:
    blocks, count, width = z.shape
    image = z.transpose(0, 1).reshape(1, count, 1, -1).permute(0, 3, 1, 2)
    kernel = matrices.mT.reshape(-1, width, 1, 1)
    image = F.conv2d(image, kernel, None if bias is None else bias.flatten(), groups=blocks)
    return image.permute(0, 2, 3, 1).reshape(count, blocks, -1).transpose(0, 1)


class _GroupedProduct(torch.autograd.Function):
    """A grouped convolution, except for the matrices' gradient, where BLAS is twice as quick."""

    generate_vmap_rule = True

    @staticmethod
    def forward(z: Tensor, matrices: Tensor, bias: Tensor) -> Tensor:
        return _as_convolution(z, matrices, bias).detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.save_for_forward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        z, matrices = ctx.saved_tensors
        return _as_convolution(gradient, matrices.mT, None), z.mT @ gradient, gradient.sum(1, keepdim=True)

    @staticmethod
    def jvp(ctx: Any, z_tangent: Tensor, matrices_tangent: Tensor, bias_tangent: Tensor) -> Tensor:
        z, matrices = ctx.saved_tensors
        return _as_convolution(z_tangent, matrices, bias_tangent) + _as_convolution(z, matrices_tangent, None)
