"""Comparing two images at every shift at once."""

import torch
from torch import Tensor

from .runtime import precise_dtype


def correlate(a: Tensor, b: Tensor, reach: list[int]) -> Tensor:
    """The sum of `a[c, p] * b[c, p + s]` over channels and places, with zeros outside the images.

    Args:
        a, b: `(C, H, W)`.
        reach: The largest shift `s` along each axis.

    Returns:
        `(2 * reach[0] + 1, 2 * reach[1] + 1)`, with no shift in the middle.
    """
    size = [_quick_length(max(side, far + 1) + far) for side, far in zip(a.shape[1:], reach)]
    dtype = precise_dtype(a.dtype)
    product = torch.zeros((), dtype=dtype.to_complex(), device=a.device)
    for one, other in zip(a.to(dtype), b.to(dtype)):  # All channels at once would only take more memory.
        product = torch.fft.rfft2(one, size).conj_physical_().mul_(torch.fft.rfft2(other, size)).add_(product)
    sums = torch.fft.irfft2(product, size).roll(reach, [0, 1])
    return sums[: 2 * reach[0] + 1, : 2 * reach[1] + 1]


def _quick_length(length: int) -> int:
    """The next of 4, 5, 6 or 7 times a power of two."""
    step = 1 << max(0, length.bit_length() - 3)
    return -(-length // step) * step
