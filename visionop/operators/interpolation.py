"""Moving samples, `(N, ...)`, between domains."""

import torch
from torch import Tensor

from .domain import Domain, grid_domain, grid_layout
from .edges import Edges

Stencil = tuple[Tensor, Tensor]  # For each target, the sources that it reads and their shares.


def interpolate(values: Tensor, source: Domain, target: Domain, wraps: bool = False) -> Tensor:
    """Exact at the source's own points, continuous, and differentiable in the target's.

    Past the last sample of a grid the value stays level or, if the grid `wraps`, returns to the first.
    """
    edges, shares = _matrix(source, target, wraps)
    return edges.product(shares, values)


def deposit(amounts: Tensor, source: Domain, lattice: Domain) -> Tensor:
    """Share each amount among the lattice nodes around it, keeping the total and the centre of mass."""
    edges, shares = _matrix(lattice, source, False)
    return edges.transposed_product(shares, amounts)


def resample(field: Tensor, size: list[int], grid: str, wraps: bool = False) -> Tensor:
    """`(B, C, *grid)` on a grid of `size`. Where the two grids share points, it keeps their samples."""
    source, target = grid_domain(list(field.shape[2:]), grid, field), grid_domain(size, grid, field)
    return interpolate(field.flatten(2).movedim(2, 0), source, target, wraps).movedim(0, 2).unflatten(2, size)


def _matrix(source: Domain, target: Domain, wraps: bool) -> tuple[Edges, Tensor]:
    def work_out() -> tuple[Edges, Tensor]:
        columns, shares = _multilinear(source, target, wraps) if source.size else _shepard(source, target)
        rows = torch.arange(len(target), device=columns.device).repeat_interleave(columns.shape[1])
        return Edges(rows, columns.flatten(), (len(target), len(source))), shares.flatten()

    return target.recall(source, ("interpolation", wraps), work_out)


def _multilinear(source: Domain, target: Domain, wraps: bool) -> Stencil:
    shares = torch.ones_like(target.points[:, :1])
    columns = torch.zeros_like(shares, dtype=torch.long)
    for coordinate, samples in zip(target.points.T, source.size or []):
        offset, intervals = grid_layout(samples, source.grid)
        position = coordinate * intervals - offset
        if not wraps:
            position = position.clamp(0, samples - 1)
        below = position.detach().floor()
        if not wraps:
            below = below.clamp(max=max(0, samples - 2))
        ends = torch.stack([below, below + 1], 1).long() % samples
        fraction = position - below
        columns = (columns[:, :, None] * samples + ends[:, None]).flatten(1)
        shares = (shares[:, :, None] * torch.stack([1 - fraction, fraction], 1)[:, None]).flatten(1)
    return columns, shares


def _shepard(source: Domain, target: Domain) -> Stencil:
    """Inverse squared distances that fall to zero at the farthest neighbour, so that it can be swapped."""
    count = min(len(source), 2 * source.points.shape[1] + 3)
    _, nearest = source.tree().query(target.points.detach().cpu().numpy(), list(range(1, count + 1)))
    columns = torch.from_numpy(nearest).to(source.points.device)
    squares = (source.points[columns] - target.points[:, None]).square().sum(2) + 1e-14
    ratios = squares / squares[:, -1:]
    shares = ((1 - ratios) ** 2 + 1e-9) * (ratios[:, :1] / ratios)  # The floor settles exact ties.
    return columns, shares / shares.sum(1, keepdim=True)
