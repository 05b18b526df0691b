"""Per-channel convolution with zero padding: directly, or as a product of spectra."""

import math

from torch import Tensor

from . import direct_route, matrix_route
from .axes import Axis, dft_axes
from .cost import convolution_route
from .mixing import multiply
from .runtime import is_channels_last, is_exporting, to_compute_dtype
from .transforms import analyse_axes, synthesise_axes


def convolve(
    x: Tensor, kernel: Tensor, bias: Tensor | None = None, dilation: int = 1, route: str = "auto"
) -> Tensor:
    """What a depthwise `nn.Conv{1,2,3}d` with `padding="same"` computes.

    Args:
        x: `(B, C, *grid)`.
        kernel: `(C, 1, *taps)`, with an odd number of taps on each axis.
        bias: `(C,)`.
        dilation: The distance between taps.
        route: "direct", "matrix" or "fft" overrules the cost rule.
    """
    if is_exporting():
        return direct_route.convolve(x, kernel, bias, dilation)
    if kernel.numel() // kernel.shape[0] % 2 == 0:
        raise ValueError(f"a kernel needs an odd number of taps on each axis, not {list(kernel.shape[2:])}")
    x = to_compute_dtype(x)
    size = list(x.shape[2:])
    periods: list[int] = []
    for index, samples in enumerate(size):
        radius = kernel.shape[index + 2] // 2
        reach = min(radius, (samples - 1) // dilation)  # Taps further out meet only padding.
        if reach < radius:
            kernel = kernel.narrow(index + 2, radius - reach, 2 * reach + 1)
        periods.append(samples + reach * dilation)  # Enough zeros that nothing wraps around.
    if route == "auto":
        route = convolution_route(dft_axes(size, periods), x, kernel)
    if route == "direct":
        return direct_route.convolve(x, kernel, bias, dilation)
    if route == "fft":
        periods = [_smooth_length(length) for length in periods]
    axes = dft_axes(size, periods)
    channels_last = is_channels_last(x)
    spectrum = multiply(
        analyse_axes(x, axes, route), _frequency_response(kernel, axes, dilation, channels_last)
    )
    y = synthesise_axes(spectrum, axes, channels_last, route)
    return y if bias is None else y + bias.to(y.dtype).view([-1] + [1] * len(size))


def _frequency_response(kernel: Tensor, axes: list[Axis], dilation: int, channels_last: bool) -> Tensor:
    tap_axes: list[Axis] = []
    gain = 1.0
    for index, axis in enumerate(axes):
        taps = kernel.shape[index + 2]
        # Taps run backward from the kernel's edge, because networks correlate rather than convolve.
        offset = (taps - 1) * dilation
        tap_axes.append(
            Axis(
                "fourier", "periodic", taps, axis.intervals, offset, -dilation, axis.waves, axis.signed, True
            )
        )
        gain *= math.sqrt(axis.intervals)
    field = kernel.transpose(0, 1) * gain
    if channels_last:
        field = field.movedim(1, -1).contiguous().movedim(-1, 1)
    return matrix_route.analyse(to_compute_dtype(field), tap_axes)[0]


def _smooth_length(length: int) -> int:
    """The next length of the form 2ⁿ × (up to 8), which FFT libraries are quick at."""
    unit = 1
    while 8 * unit < length:
        unit *= 2
    return (length + unit - 1) // unit * unit
