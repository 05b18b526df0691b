"""What training minimises, and the counts behind IoU and Dice."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .coding import IGNORED

DEPTH_WEIGHT = 4.0
DICE_SMOOTHING = 32.0  # In pixels, so that a speck of a class does not rule a batch.


def segmentation_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy and soft Dice, and for numbered objects the error in depth."""
    if not targets.is_floating_point():
        return _class_loss(outputs, targets)
    classes, depth = targets[:, 0].long(), targets[:, 1]
    # The background is most of the image, and its depth is not used.
    weights = (classes > 0) + 0.05 * (classes == 0)
    errors = F.smooth_l1_loss(outputs[:, -1], depth, reduction="none", beta=0.2)
    return _class_loss(outputs[:, :-1], classes) + DEPTH_WEIGHT * (errors * weights).sum() / (
        weights.sum() + 1
    )


def _class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    log_chances, classes = logits.flatten(2).log_softmax(1), classes.flatten(1)
    counted = (classes != IGNORED).to(logits.dtype)
    truths = classes.clamp(min=0)
    log_right = log_chances.gather(1, truths[:, None])[:, 0]
    cross_entropy = -(log_right * counted).sum() / counted.sum().clamp(min=1)
    zeros = logits.new_zeros(logits.shape[:2])
    overlap = zeros.scatter_add(1, truths, log_right.exp() * counted)
    areas = zeros.scatter_add(1, truths, counted)
    claimed = (log_chances.exp() @ counted[:, :, None])[..., 0]
    # Image by image, or a false object in an empty field would cost next to nothing.
    if logits.shape[1] == 2:
        return cross_entropy + _dice_loss(overlap, claimed, areas).mean()
    is_present = areas.sum(0) > 0
    losses = _dice_loss(overlap.sum(0), claimed.sum(0), areas.sum(0))
    return cross_entropy + (losses * is_present).sum() / is_present.sum().clamp(min=1)


def _dice_loss(overlap: Tensor, claimed: Tensor, areas: Tensor) -> Tensor:
    return 1 - (2 * overlap + DICE_SMOOTHING) / (claimed + areas + DICE_SMOOTHING)


def confusion(found: Tensor, truth: Tensor, classes: int) -> Tensor:
    """Counts of pixels, with a row for each true class."""
    cells = ((truth.long() + 1) * classes + found).flatten()
    return torch.bincount(cells, minlength=(classes + 1) * classes).view(-1, classes)[1:]


def tally(outputs: Tensor, targets: Tensor, classes: int) -> Tensor:
    truth = targets[:, 0] if targets.is_floating_point() else targets
    return confusion(outputs[:, :classes].max(1).indices, truth, classes)


def iou_and_dice(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For each class; NaN for one that is in neither the truth nor the result."""
    right, both = counts.diagonal().double(), counts.sum(0) + counts.sum(1)
    return right / (both - right), 2 * right / both
