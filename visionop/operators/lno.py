"""The low-rank neural operator of Kovachki et al. (2022)."""

import math

import torch
from torch import Tensor, nn

from .. import spectral
from .domain import Domain
from .neural_operator import Kernel, NeuralOperator, check_positive, weighted


class LNO(NeuralOperator):
    """A neural operator with kernels κ(x, y) = Σ φᵣ(x) Wᵣ ψᵣ(y), on a grid or scattered.

    Args:
        rank: Terms in the sum. φ and ψ are learned functions of position.

    The other arguments are `NeuralOperator`'s.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        rank: int = 64,
        width: int = 32,
        depth: int = 4,
        *,
        dims: int = 2,
        grid: str = "periodic",
        coordinates: bool = True,
    ) -> None:
        check_positive(rank=rank)

        def kernel() -> Kernel:
            return LowRankKernel(width, dims, rank)

        super().__init__(in_channels, out_channels, kernel, dims, width, depth, grid, coordinates)


class LowRankKernel(Kernel):
    """φ and ψ are two heads on one layer of sinusoids, whose frequencies and phases are learned too."""

    def __init__(self, width: int, dims: int, rank: int, out_width: int | None = None) -> None:
        super().__init__()
        self.pitch = math.pi * rank ** (1 / dims) / 2
        self.frequencies = nn.Parameter(torch.randn(dims, rank))
        self.phases = nn.Parameter(2 * math.pi * torch.rand(rank))
        self.psi = nn.Parameter(torch.eye(rank))
        self.phi = nn.Parameter(torch.eye(rank))
        self.matrices = nn.Parameter(torch.randn(rank, width, out_width or width) / (2 * math.sqrt(width)))

    def gather(self, v: Tensor, source: Domain, weights: Tensor | None) -> Tensor:
        # The heads are linear, so they can wait until the points have been summed away.
        moments = _apply(weighted(self._sinusoids(source), source, weights).T, v)
        mixed = spectral.mix_channels(_apply(self.psi, moments)[:, None], self.matrices)
        return _apply(self.phi, mixed[:, 0])

    def spread(self, gathered: Tensor, target: Domain) -> Tensor:
        return _apply(self._sinusoids(target), gathered)

    def _sinusoids(self, domain: Domain) -> Tensor:
        points = domain.points - 0.5
        with torch.autocast(points.device.type, enabled=False):  # Half precision cannot hold an angle.
            frequencies = self.pitch * self.frequencies.to(points.dtype)
            return torch.addmm(self.phases.to(points.dtype), points, frequencies).sin()


def _apply(matrix: Tensor, batch: Tensor) -> Tensor:
    """`matrix @ batch`, without the transposed copies that torch would make to fold the batch away."""
    return torch.bmm(matrix.to(batch.dtype).expand(len(batch), -1, -1), batch)
