"""The cost rule: which of the exact routes to take, from shape, dtype, device and the need for gradients.

Costs count float32 multiply-adds of a matrix product for each channel of each image. The CPU's constants
are fitted to `benchmarks/routes.py`; CUDA's are estimates. All are integers, so that `torch.compile` can
reason about sizes.
"""

import torch
from torch import Tensor

from .axes import Axis, is_zero_extended, period
from .runtime import is_eager, is_exporting, suits_onednn


def transform_route(axes: list[Axis], like: Tensor, lines: int, route: str) -> str:
    """Pick "matrix" or "fft" for `lines` separate transforms in the dtype and on the device of `like`."""
    if route not in ("auto", "matrix", "fft"):
        raise ValueError(f"route must be 'auto', 'matrix' or 'fft', not '{route}'")
    is_extended = any([is_zero_extended(axis) for axis in axes])  # noqa: C419  TorchScript needs the list.
    if is_extended and route == "fft":
        raise ValueError("padding and the 'mirror' basis have only the 'matrix' route")
    if is_exporting() or lines == 0 or is_extended:
        return "matrix"
    if route != "auto":
        return route
    return "fft" if _fft_cost(axes, like) < _matrix_cost(axes, like, lines) else "matrix"


def convolution_route(axes: list[Axis], x: Tensor, kernel: Tensor) -> str:
    """Pick "direct", "matrix" or "fft", where `axes` are those of the zero-padded transform."""
    training = torch.is_grad_enabled() and kernel.requires_grad
    taps = kernel.numel() // kernel.shape[0]
    samples = _samples(axes)
    # Convolution libraries have tuned kernels up to 7 by 7 and slower, general ones above.
    if taps <= 49 or x.numel() == 0:
        return "direct"
    direct = samples * (4 * taps if x.is_cuda else max(taps // 2, 250))
    if training:
        direct = direct * 3 // 2
    matrix, fft = _matrix_cost(axes, x, x.shape[0] * x.shape[1]), _fft_cost(axes, x) * 3 // 2
    padded = 1
    for axis in axes:
        padded *= axis.intervals
    if direct < 2 * min(matrix, fft) + 60 * padded:
        return "direct"
    return "fft" if fft < matrix else "matrix"


def _matrix_cost(axes: list[Axis], like: Tensor, lines: int) -> int:
    values = _samples(axes)
    products, tables = 0, 0
    for index in range(len(axes) - 1, -1, -1):
        axis = axes[index]
        rows = 2 * axis.waves if axis.basis == "fourier" else axis.waves
        products += values * rows
        values = values // (2 * axis.samples if axis.signed else axis.samples) * rows
        if not is_table_kept(axis):
            tables += 400 * rows * axis.samples
    if _is_half(like):
        products = products // (8 if like.is_cuda else 4)
    return products + tables // lines


def _fft_cost(axes: list[Axis], like: Tensor) -> int:
    cost = 0
    for axis in axes:
        cost += _samples(axes) // axis.samples * period(axis)
    return cost * (100 if like.is_cuda else 48 if axes[0].orthonormal else 65)


def _samples(axes: list[Axis]) -> int:
    samples = 1
    for axis in axes:
        samples *= axis.samples
    return samples


def _is_half(x: Tensor) -> bool:
    return x.dtype == torch.bfloat16 or (x.is_cuda and x.dtype == torch.float16)


def is_table_kept(axis: Axis) -> bool:
    """Tables of up to 1 MiB in float32 are cached; a larger one is rebuilt for each call."""
    return axis.waves * axis.samples <= 2**16


def prefers_one_product(table: Tensor, inner: int) -> bool:
    """Whether transposing into one large product beats a batch of products that are `inner` wide."""
    if inner < 16:
        return True
    # In bfloat16 the CPU copies the table for every member of a batch.
    return table.is_cpu and _is_half(table) and table.numel() > 2 * inner * (table.shape[0] + table.shape[1])


def prefers_grouped_convolution(z: Tensor) -> bool:
    """Whether `(blocks, N, width)` is large enough for oneDNN, which can double the speed of BLAS, to pay."""
    return suits_onednn(z) and z.shape[2] >= 48 and z.numel() > 2**17


def prefers_forward_kernels(x: Tensor) -> bool:
    """Whether the gradients of a depthwise convolution of `x` should be computed as convolutions too."""
    return suits_onednn(x) and x.dim() == 4 and x.numel() > 2**15


def piece_size(x: Tensor, blocks: int) -> tuple[int, int]:
    """How many images and blocks of channels to work on at once, or zeros for all of them.

    On the CPU a fresh large tensor costs more in page faults than the arithmetic on it. Small pieces reuse
    their memory and stay in the cache.
    """
    if not is_eager(x) or not x.is_cpu or x.numel() <= 2**21:
        return 0, 0
    at_once = max(1, (1 << 19) * blocks * x.shape[0] // x.numel())
    return (at_once, 1) if at_once < x.shape[0] else (x.shape[0], at_once // x.shape[0])
