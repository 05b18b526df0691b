"""What happens between analysis and synthesis. Complex arithmetic is done on real tensors throughout."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .block_product import block_product
from .runtime import is_exporting


def multiply(coefficients: Tensor, gains: Tensor) -> Tensor:
    """Scale Fourier coefficients by complex `gains`, `(2, *waves, C)`: one for each wave and channel."""
    real, imaginary = gains.to(coefficients.dtype).unbind(0)
    return torch.addcmul(coefficients * real, coefficients.flip(1), torch.stack([-imaginary, imaginary]))


def mix_channels(coefficients: Tensor, weight: Tensor) -> Tensor:
    """Multiply the channels of each wave by that wave's own matrix.

    Args:
        coefficients: `(B, parts, *waves, C_in)`.
        weight: `(all waves, parts × C_in, C_out)`, the real rows of a matrix before its imaginary rows.
    """
    shape = list(coefficients.shape[:-1]) + [weight.shape[2]]
    z = coefficients.flatten(2, -2).permute(2, 0, 1, 3).contiguous()
    if z.shape[2] == 2:
        # The coefficients are rearranged rather than the weight, which is far larger.
        real, imaginary = z.unbind(2)
        z = torch.stack([real, -imaginary, imaginary, real], 2)
    z = torch.bmm(z.reshape(weight.shape[0], -1, weight.shape[1]), weight)
    return z.transpose(0, 1).reshape(shape)


def block_mlp(
    coefficients: Tensor, w1: Tensor, b1: Tensor | None, w2: Tensor, b2: Tensor | None, shrinkage: float = 0.0
) -> Tensor:
    """AFNO's two-layer complex MLP: block-diagonal over channels, shared by all waves, ReLU on each part.

    Args:
        coefficients: `(B, 2, *waves, C)`.
        w1: `(2, blocks, C / blocks, hidden)`, real part first.
        b1: `(2, blocks, hidden)`.
        w2: `(2, blocks, hidden, C / blocks)`.
        b2: `(2, blocks, C / blocks)`.
        shrinkage: The threshold of soft-shrinkage on the result.
    """
    # The two parts go after or before a block's channels, whichever is nearer to how they lie in memory.
    interleaved = not is_exporting() and coefficients.stride(1) == 1
    part_axis = 4 if interleaved else 3
    z = coefficients.flatten(2, -2).unflatten(-1, [w1.shape[1], w1.shape[2]]).movedim(1, part_axis)
    grouped = z.shape
    z = z.reshape(-1, w1.shape[1], 2 * w1.shape[2]).transpose(0, 1)
    z = _complex_linear(_complex_linear(z, w1, b1, interleaved).relu_(), w2, b2, interleaved)
    if shrinkage > 0:
        z = F.softshrink(z, shrinkage)
    return z.transpose(0, 1).reshape(grouped).movedim(part_axis, 1).reshape(coefficients.shape)


def _complex_linear(z: Tensor, weight: Tensor, bias: Tensor | None, interleaved: bool) -> Tensor:
    """`(blocks, N, 2 × in)` to `(blocks, N, 2 × out)`."""
    blocks, rows = z.shape[0], z.shape[2]
    real, imaginary = weight.unbind(0)
    matrices = torch.cat([real, imaginary, -imaginary, real]).view(2, 2, blocks, weight.shape[2], -1)
    matrices = matrices.permute([2, 3, 0, 4, 1] if interleaved else [2, 0, 3, 1, 4]).reshape(blocks, rows, -1)
    if bias is not None:
        bias = bias.movedim(0, 2 if interleaved else 1).reshape(blocks, 1, -1)
    return block_product(z, matrices, bias)
