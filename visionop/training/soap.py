"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each weight matrix's gradient covariances."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

BETAS, EPSILON = (0.9, 0.95), 1e-10
EARLY_STEPS = 20  # In which the bases turn quickly, and are renewed every time.


class Soap(torch.optim.AdamW):
    """Matrices of one shape are stacked and stepped together; a 2-D convolution has one row for each output.

    Other tensors, and matrices with a side over `max_side`, get plain AdamW.
    """

    def __init__(
        self, groups: list[dict[str, Any]], max_side: int = 256, steps_between_bases: int = 10
    ) -> None:
        super().__init__(groups, betas=(0.9, 0.99), fused=True)
        self.max_side, self.steps_between_bases = max_side, steps_between_bases

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            stacks = defaultdict(list)
            for parameter in group["params"]:
                is_matrix = parameter.requires_grad and parameter.dim() in (2, 4)
                if is_matrix and max(len(parameter), parameter[0].numel()) <= self.max_side:
                    stacks[parameter.shape].append(parameter)
            for matrices in stacks.values():
                gradients = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
                direction = _direction(
                    gradients.flatten(2), self.state[matrices[0]], self.steps_between_bases
                )
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(matrices, direction.view(gradients.shape).unbind(), alpha=-group["lr"])
                for matrix in matrices:
                    matrix.grad = None
        super().step()


def _direction(gradients: Tensor, state: dict[str, Tensor], steps_between_bases: int) -> Tensor:
    first, second = BETAS
    if not state:
        # A first step in bases made from the same gradient would blow its rounding errors up to full size.
        state.update(
            step=torch.zeros(()), mean=torch.zeros_like(gradients), square=torch.zeros_like(gradients)
        )
        for side, covariance in (("left", gradients @ gradients.mT), ("right", gradients.mT @ gradients)):
            state[side] = covariance
            vectors = torch.linalg.eigh(covariance.cpu().double()).eigenvectors
            state[f"{side}_basis"] = vectors.flip(-1).to(covariance).contiguous()
        return torch.zeros_like(gradients)
    step = int(state["step"].add_(1))
    state["left"].baddbmm_(gradients, gradients.mT, beta=second)
    state["right"].baddbmm_(gradients.mT, gradients, beta=second)
    if step < min(steps_between_bases, EARLY_STEPS) or step % steps_between_bases == 0:
        _renew_basis(state, "left", 1)
        _renew_basis(state, "right", 2)
    left, right = state["left_basis"], state["right_basis"]
    mean = state["mean"].lerp_(gradients, 1 - first)
    square = state["square"].lerp_((left.mT @ gradients @ right).square_(), 1 - second)
    scaled = (left.mT @ mean @ right).div_(square.sqrt().add_(EPSILON))
    # Just after a basis has turned, a direction can have much momentum and next to no second moment.
    scaled.mul_((1 - second**step) ** 0.5 / (1 - first**step)).clamp_(-1, 1)
    return left @ scaled @ right.mT


def _renew_basis(state: dict[str, Tensor], side: str, axis: int) -> None:
    """One step of orthogonal iteration, with the second moments following their directions."""
    basis = state[f"{side}_basis"]
    stretched = state[side] @ basis
    order = (stretched * basis).sum(1).argsort(dim=1, descending=True, stable=True)
    state["square"] = state["square"].take_along_dim(order.unsqueeze(3 - axis), axis)
    basis.copy_(torch.linalg.qr(stretched.take_along_dim(order[:, None], 2)).Q)
