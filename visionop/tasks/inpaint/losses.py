"""The losses and the score of a batch. Targets hold the true colours, and then 1 for each known pixel."""

import torch
from torch import Tensor

from ...hardware import pick_precision
from ...training.job import Loss
from .features import FeatureDistance
from .network import COLOURS

LOSS_FLOOR = 0.03
MAX_PSNR = 60


def log_rms(images: Tensor, truths: Tensor) -> Tensor:
    """The logarithm makes a crop count by its relative gain, as in PSNR, so hard ones do not swamp easy."""
    errors = torch.linalg.vector_norm((images - truths).flatten(1), dim=1) / truths[0].numel() ** 0.5
    return torch.log1p(errors / LOSS_FLOOR).mean()


def batch_loss(
    images: Tensor, targets: Tensor, loss: Loss, features: FeatureDistance | None, feature_weight: float
) -> Tensor:
    truths = targets[:, :COLOURS]
    if features is None:
        return loss(images, truths)
    is_native = pick_precision("auto", images.device) == torch.bfloat16
    with torch.autocast(images.device.type, torch.bfloat16, enabled=is_native):
        distance = features.to(images.device)(images, truths).mean()
    return loss(images, truths) + feature_weight * distance


def psnr(images: Tensor, truths: Tensor) -> Tensor:
    """For each image, over all its pixels and channels."""
    errors = (images.clamp(0, 1) - truths).square().flatten(1).mean(1)
    return (-10 * errors.log10()).clamp(max=MAX_PSNR)


def tally_psnr(images: Tensor, targets: Tensor) -> Tensor:
    return torch.tensor([float(psnr(images, targets[:, :COLOURS]).sum()), len(targets)])
