"""A continuous function from a few cosines in each cell of a grid, read at points or on any other grid.

Along an axis, the function is Σ c[j, k] w(t) cos(πk(t + ½)), where t is the distance from the centre of
cell j and w is Keys's cubic. The windows overlap, so the function is smooth, and the coefficients with
k = 0 alone give bicubic interpolation. Coefficients are `(B, C, H, waves, W, waves)`.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .runtime import is_exporting

WINDOW_RADIUS = 2
CELL_REACH = 2 * WINDOW_RADIUS  # No pixel depends on cells that are further from it.
NODES_PER_PIXEL = 4
CELLS_PER_BLOCK = 24


class Span(NamedTuple):
    """`pixels` pixels of width `step` along an axis, the first beginning at `start`. The unit is a cell."""

    start: float
    step: float
    pixels: int


def synthesise_cells(coefficients: Tensor, rows: Span, columns: Span) -> Tensor:
    """`(B, C, rows.pixels, columns.pixels)`: the function averaged around each pixel by Keys's cubic.

    That is the filter by which a bicubic reduction makes its pixels. They must be no wider than the cells.
    """
    batch, channels, height, waves, width, _ = coefficients.shape
    planes = coefficients.reshape(batch * channels, height * waves, width * waves)
    across = [planes[:, :, taken] @ table.T for taken, table in _bands(columns, width, waves, planes)]
    planes = torch.cat(across, 2)
    down = [table @ planes[:, taken] for taken, table in _bands(rows, height, waves, planes)]
    return torch.cat(down, 1).unflatten(0, (batch, channels))


def evaluate_cells(coefficients: Tensor, points: Tensor) -> Tensor:
    """`(B, C, N)` values at `(N, 2)` points of the unit square, differentiable in the points."""
    _, _, height, waves, width, _ = coefficients.shape
    rows, row_weights = _taps(points[:, 0] * height, height, waves)
    columns, column_weights = _taps(points[:, 1] * width, width, waves)
    weights = (row_weights[..., None] * column_weights[:, None]).to(coefficients)
    near = coefficients.flatten(4).flatten(2, 3)[:, :, rows[:, :, None], columns[:, None]]
    return (near * weights).sum((-2, -1))


def _bands(span: Span, cells: int, waves: int, like: Tensor) -> list[tuple[slice, Tensor]]:
    """The banded matrix from coefficients to pixels, as dense blocks and the columns that each uses."""
    reach = WINDOW_RADIUS * NODES_PER_PIXEL
    dtype = torch.float32 if is_exporting() else torch.float64  # Not every runtime has a cosine in float64.
    nodes = (torch.arange(-reach, reach, dtype=dtype) + 0.5) / NODES_PER_PIXEL
    centres = torch.arange(span.pixels, dtype=dtype) + 0.5
    indices, weights = _taps(span.start + (centres[:, None] + nodes) * span.step, cells, waves)
    weights = (weights * _keys(nodes)[:, None] / NODES_PER_PIXEL).flatten(1)
    if is_exporting():  # The number of blocks would depend on the size.
        table = weights.new_zeros(span.pixels, cells * waves).scatter_add(1, indices.flatten(1), weights)
        return [(slice(None), table.to(like))]
    block = math.ceil(CELLS_PER_BLOCK / span.step)
    bands = []
    for index, weight in zip(indices.flatten(1).split(block), weights.split(block)):
        first, last = int(index[0].min()), int(index[-1].max())
        table = weight.new_zeros(len(weight), last + 1 - first).scatter_add_(1, index - first, weight)
        bands.append((slice(first, last + 1), table.to(like)))
    return bands


def _taps(positions: Tensor, cells: int, waves: int) -> tuple[Tensor, Tensor]:
    """The coefficients that reach each position, as indices into `cells × waves`, and their weights.

    Past an edge, the last cell's constant repeats and there are no other waves.
    """
    k = torch.arange(waves, device=positions.device)
    offsets = torch.arange(1 - WINDOW_RADIUS, 1 + WINDOW_RADIUS, device=positions.device)
    cell = ((positions - 0.5).floor().long()[..., None] + offsets)[..., None]
    t = positions[..., None, None] - cell - 0.5
    inside = cell.clamp(0, cells - 1)
    weights = _keys(t) * torch.cos(math.pi * (t + 0.5) * k) * ((cell == inside) | (k == 0))
    return (inside * waves + k).flatten(-2), weights.flatten(-2)


def _keys(t: Tensor) -> Tensor:
    t = t.abs()
    return torch.where(t < 1, (1.5 * t - 2.5) * t * t + 1, (1 - t) * F.relu(2 - t).square() / 2)
