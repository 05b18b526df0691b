"""Relative errors between fields, `(B, C, *grid)`, for each sample and channel."""

import math
from typing import Protocol

import torch
from torch import Tensor
from torch.linalg import vector_norm

ROUNDING = 1e-6  # Of the typical size, in float32.
LOSSES = {"l2": {0: 1.0}, "h1": {1: 1.0}, "l2+h1": {0: 1.0, 1: 0.2}}  # The weight of each order's error.


class Units(Protocol):
    @property
    def output_mean(self) -> list[float]: ...

    @property
    def output_std(self) -> list[float]: ...


def named_loss(outputs: Tensor, targets: Tensor, spec: Units, name: str) -> Tensor:
    terms = [
        weight * relative_errors(outputs, targets, spec, order) for order, weight in LOSSES[name].items()
    ]
    return torch.stack(terms).sum(0).mean()


def relative_errors(outputs: Tensor, targets: Tensor, spec: Units, order: int = 0) -> Tensor:
    """`(B,)`: ‖output − target‖ / ‖target‖ in L2 (order 0) or H1 (order 1), as a mean over channels.

    A target that is zero up to rounding has no size of its own, so the data's typical size stands in.
    """
    typical = targets.new_tensor([math.hypot(*pair) for pair in zip(spec.output_mean, spec.output_std)])
    typical = typical.view(-1, *[1] * (targets.dim() - 2))  # Also keeps squares within float32's range.
    error, size = _norm((outputs - targets) / typical, order), _norm(targets / typical, order)
    return (error / torch.where(size > ROUNDING, size, 1)).mean(1)


def _norm(field: Tensor, order: int) -> Tensor:
    """Root mean square over the unit cube, with finite differences for the gradient."""
    slopes = (
        [field.diff(dim=axis) * (field.shape[axis] - 1) for axis in range(2, field.dim())] if order else []
    )
    parts = [vector_norm(part.flatten(2), dim=2) / math.sqrt(part[0, 0].numel()) for part in [field, *slopes]]
    return vector_norm(torch.stack(parts), dim=0) if order else parts[0]
