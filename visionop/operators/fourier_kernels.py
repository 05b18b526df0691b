"""Kernels that act mode by mode, on the spectral core."""

import functools
import math

import torch
from torch import Tensor, nn

from .. import spectral
from .domain import Domain, grid_layout
from .neural_operator import Kernel
from .spectral_conv import SpectralConv

KNOTS = {1: 16, 2: 6, 3: 4}  # On each axis, by the number of axes.


def modes_held(samples: int, basis: str, grid: str, padding: float) -> int:
    """How many modes lie under the Nyquist frequency of an axis."""
    intervals = grid_layout(samples, grid)[1]
    if basis == "fourier":
        return math.ceil(intervals * (1 + padding) / 2)
    return max(1, intervals - (basis == "sine"))


class FourierKernel(Kernel):
    """`kept` is how many of the `modes` are in use on each axis. Incremental training raises it."""

    def __init__(self, modes: list[int], basis: str, grid: str, padding: float | list[float]) -> None:
        super().__init__()
        self.modes, self.kept = modes, modes
        self.basis, self.grid, self.padding = basis, grid, spectral.padding_by_axis(padding, len(modes))

    def gather(self, v: Tensor, source: Domain, weights: Tensor | None) -> Tensor:
        if source.size is None:
            raise ValueError("Fourier kernels need their input on a grid; GNO, MGNO and LNO take positions")
        field = v.unflatten(1, source.size).movedim(-1, 1)
        return self.mix(spectral.analyse(field, self.kept, self.basis, self.grid, padding=self.padding))

    def spread(self, gathered: Tensor, target: Domain) -> Tensor:
        if target.size is None:
            return spectral.evaluate(gathered, target.points, self.basis, self.padding).mT
        field = spectral.synthesise(gathered, target.size, self.basis, self.grid, True, padding=self.padding)
        return field.movedim(1, -1).flatten(1, -2)

    def modes_held(self, samples: int, axis: int) -> int:
        return modes_held(samples, self.basis, self.grid, self.padding[axis])

    def mix(self, coefficients: Tensor) -> Tensor:
        raise NotImplementedError

    def energy(self) -> list[Tensor]:
        """For each axis, the summed squares of the weights of each kept mode."""
        raise NotImplementedError

    def clear_unused(self) -> None:
        """Zero the weights that belong to no kept mode, so that taking them in later changes nothing."""


class DenseKernel(FourierKernel):
    """The paper's kernel: each mode has a matrix of its own."""

    def __init__(self, width: int, modes: list[int], basis: str, grid: str, padding: list[float]) -> None:
        super().__init__(modes, basis, grid, padding)
        self.weight = SpectralConv(width, width, modes, basis, grid).weight
        self.weight.data /= 2  # The pointwise term adds to the variance too.

    def mix(self, coefficients: Tensor) -> Tensor:
        return spectral.mix_channels(coefficients, self._kept_weight())

    def energy(self) -> list[Tensor]:
        squares = self._kept_weight().square().sum((1, 2))
        return [
            squares.new_zeros(count).index_add(0, numbers, squares)
            for count, numbers in zip(self.kept, self._mode_numbers(self.kept))
        ]

    def clear_unused(self) -> None:
        self.weight.data[~self._is_kept()] = 0

    def _kept_weight(self) -> Tensor:
        return (
            self.weight
            if self.kept == self.modes
            else self.weight.index_select(0, self._is_kept().nonzero()[:, 0])
        )

    def _is_kept(self) -> Tensor:
        inside = [numbers < count for numbers, count in zip(self._mode_numbers(self.modes), self.kept)]
        return torch.stack(inside).all(0)

    def _mode_numbers(self, modes: list[int]) -> list[Tensor]:
        numbers = spectral.mode_numbers(modes, self.basis, self.weight.device)
        return [each.flatten() for each in torch.meshgrid(*numbers, indexing="ij")]


class MirrorKernel(FourierKernel):
    """A kernel for bounded domains, with few weights: `rank` filters between two matrices that modes share.

    At each frequency it mixes the cosine and sine parts of every channel, so it can turn one into the other,
    as a derivative does, and can reflect evenly or oddly at each wall. Each filter is piecewise linear in
    the logarithm of the frequency, between a few knots.
    """

    knot_shares: Tensor

    def __init__(self, width: int, modes: list[int], grid: str, rank: int) -> None:
        super().__init__(modes, "mirror", grid, 0.0)
        dims = len(modes)
        self.knots = KNOTS[dims]
        self.into_filters = nn.Linear(2**dims * width, rank, bias=False)
        self.from_filters = nn.Linear(rank, 2**dims * width, bias=False)
        # Low-pass filters, of every steepness.
        height = functools.reduce(lambda a, b: a[..., None] + b, [torch.linspace(0, 2.5, self.knots)] * dims)
        gains = torch.rand(rank) * torch.exp(-torch.rand(rank) * height.view(-1, 1))
        self.gains = nn.Parameter(gains + 0.1 * torch.randn_like(gains))
        place = torch.arange(max(modes)).log1p() * (self.knots - 1) / math.log(max(2, *modes))
        shares = (1 - (place[:, None] - torch.arange(self.knots)).abs()).clamp(min=0)
        self.register_buffer("knot_shares", shares, persistent=False)

    def mix(self, coefficients: Tensor) -> Tensor:
        dims = len(self.kept)
        halves, frequencies = tuple(range(1, 2 * dims, 2)), tuple(range(2, 2 * dims + 1, 2))
        order = 0, *frequencies, *halves, 2 * dims + 1
        split = [size for count in self.kept for size in (2, count)]
        z = coefficients.reshape(coefficients.shape[0], *split, coefficients.shape[-1]).permute(order)
        filtered = self.into_filters(z.flatten(dims + 1))
        mixed = self.from_filters(filtered * self._filters().to(filtered.dtype) * 2 ** (dims - 1))
        return mixed.view(z.shape).movedim(tuple(range(len(order))), order).reshape(coefficients.shape)

    def energy(self) -> list[Tensor]:
        strength = self.into_filters.weight.square().sum(1) * self.from_filters.weight.square().sum(0)
        squares = self._filters().square() @ strength
        return [squares.movedim(axis, 0).reshape(count, -1).sum(1) for axis, count in enumerate(self.kept)]

    def _filters(self) -> Tensor:
        """`(*kept, rank)`."""
        filters: Tensor = self.gains
        for axis, count in enumerate(self.kept):
            filters = self.knot_shares[:count] @ filters.reshape(math.prod(self.kept[:axis]), self.knots, -1)
        return filters.view(*self.kept, -1)
