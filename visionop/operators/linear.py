"""One kernel layer and nothing else, so that its kernel can be read as a Green's function."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import spectral
from .domain import Domain, grid_domain, scattered_domain
from .lno import LowRankKernel
from .neural_operator import check_positive


class LinearOperator(nn.Module):
    """u(x) = ∫ κ(x, y) f(y) dy, with `LNO`'s low-rank κ, and no bias, skip or activation.

    Args:
        in_channels: Channels of f, `(B, in_channels, *grid)`.
        out_channels: Channels of u.
        rank: Terms in κ(x, y) = Σ φᵣ(x) Wᵣ ψᵣ(y).
        dims: Axes of the domain, which is the unit cube.
        grid: Samples sit at j/N ("periodic"), (j + ½)/N ("cell") or j/(N − 1) ("node").
    """

    def __init__(
        self, in_channels: int, out_channels: int, rank: int = 64, *, dims: int = 1, grid: str = "node"
    ) -> None:
        super().__init__()
        spectral.check_options("fourier", grid)
        check_positive(in_channels=in_channels, out_channels=out_channels, rank=rank, dims=dims)
        self.in_channels, self.dims, self.grid = in_channels, dims, grid
        self.integral = LowRankKernel(in_channels, dims, rank, out_channels)
        # Whatever part of κ the data cannot see keeps its first value.
        nn.init.zeros_(self.integral.phi)

    def forward(self, x: Tensor, size: Sequence[int] | None = None) -> Tensor:
        """u on the grid of `x`, or on one of `size`."""
        size = list(x.shape[2:] if size is None else size)
        return self._apply_to(x, grid_domain(size, self.grid, x)).unflatten(2, size)

    def at(self, x: Tensor, points: Tensor) -> Tensor:
        """u at `points`, `(M, d)` in [0, 1], as `(B, out_channels, M)`."""
        return self._apply_to(x, scattered_domain(points, self.dims, "points", x))

    def kernel(self, points: Tensor) -> Tensor:
        """κ(xᵢ, yⱼ) for every pair of `points`, `(M, d)`, as `(out_channels, in_channels, M, M)`."""
        domain = scattered_domain(points, self.dims, "points", self.integral.phi)
        count = len(domain) * self.in_channels
        impulses = torch.eye(count).to(domain.points).view(count, len(domain), self.in_channels)
        gathered = self.integral.gather(impulses, domain, domain.points.new_ones(len(domain)))
        return self.integral.spread(gathered, domain).unflatten(0, (len(domain), -1)).permute(3, 1, 2, 0)

    def _apply_to(self, x: Tensor, target: Domain) -> Tensor:
        if x.dim() != self.dims + 2 or x.shape[1] != self.in_channels:
            raise ValueError(
                f"expected a batch with {self.in_channels} channels on a {self.dims}-D grid, "
                f"got shape {list(x.shape)}"
            )
        source = grid_domain(list(x.shape[2:]), self.grid, x)
        return self.integral.spread(self.integral.gather(x.flatten(2).mT, source, None), target).mT
