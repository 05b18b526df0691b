"""Grid to coefficients and back, by whichever route is cheapest."""

from torch import Tensor

from . import fft_route, matrix_route
from .axes import Axis, dft_axes, series_axes, wave_counts
from .cost import transform_route
from .runtime import to_compute_dtype


def analyse(
    x: Tensor,
    modes: list[int],
    basis: str = "fourier",
    grid: str = "periodic",
    route: str = "auto",
    padding: float | list[float] = 0.0,
) -> Tensor:
    """The lowest coefficients of the series that interpolates `x`.

    They are amplitudes, so a wave has the same one on every grid. The shape depends on `modes` alone:
    waves that the grid cannot hold get zero, and a Nyquist wave is shared equally between its two signs.

    Args:
        x: `(B, C, *grid)`.
        modes: For each axis, keep Fourier frequencies `|k| < modes`, or the first `modes` cosines or sines.
        basis: `exp(2πikx)`, `cos(πkx)` or `sin(πkx)` on the unit interval: "fourier", "cosine" or "sine".
            "mirror" holds the cosines from k = 0 and then the sines from k = 0, on every axis.
        grid: Samples sit at j/N ("periodic"), (j + ½)/N ("cell") or j/(N − 1) ("node").
        route: "matrix" or "fft" overrules the cost rule.
        padding: Follow the field with zeros for this fraction of the domain, on the Fourier basis.
            A list has one for each axis.

    Returns:
        `(B, parts, *waves, C)`. The last Fourier axis holds `k >= 0`; the others end with the negative `k`.
    """
    axes = series_axes(list(x.shape[2:]), wave_counts(list(modes), basis), basis, grid, padding)
    return analyse_axes(x, axes, route)


def synthesise(
    coefficients: Tensor,
    size: list[int],
    basis: str = "fourier",
    grid: str = "periodic",
    channels_last: bool = False,
    route: str = "auto",
    padding: float | list[float] = 0.0,
) -> Tensor:
    """Sample the series from `analyse` on a grid of any size, as `(B, C, *size)`."""
    axes = series_axes(list(size), list(coefficients.shape[2:-1]), basis, grid, padding)
    return synthesise_axes(coefficients, axes, channels_last, route)


def dft(x: Tensor, modes: list[int] | None = None, route: str = "auto") -> Tensor:
    """The orthonormal real DFT of `x`: all of it, or the frequencies `|k| < modes` if the grid has them."""
    size = list(x.shape[2:])
    waves = None if modes is None else wave_counts(list(modes), "fourier")
    return analyse_axes(x, dft_axes(size, size, waves), route)


def inverse_dft(
    spectrum: Tensor, size: list[int], channels_last: bool = False, route: str = "auto"
) -> Tensor:
    """Undo `dft`, on the grid that it came from."""
    axes = dft_axes(list(size), list(size), list(spectrum.shape[2:-1]))
    return synthesise_axes(spectrum, axes, channels_last, route)


def analyse_axes(x: Tensor, axes: list[Axis], route: str) -> Tensor:
    if not x.is_floating_point():
        raise TypeError(f"spectral layers take real floating-point tensors, not {x.dtype}")
    x = to_compute_dtype(x)
    if transform_route(axes, x, x.shape[0] * x.shape[1], route) == "fft":
        return fft_route.analyse(x, axes)
    return matrix_route.analyse(x, axes)


def synthesise_axes(coefficients: Tensor, axes: list[Axis], channels_last: bool, route: str) -> Tensor:
    coefficients = to_compute_dtype(coefficients)
    lines = coefficients.shape[0] * coefficients.shape[-1]
    if transform_route(axes, coefficients, lines, route) == "fft":
        return fft_route.synthesise(coefficients, axes, channels_last)
    return matrix_route.synthesise(coefficients, axes, channels_last)
