"""The loss and the score of a batch."""

import torch
from torch import Tensor

LOSS_FLOOR = 0.03
MAX_PSNR = 60


def log_rms(images: Tensor, truths: Tensor) -> Tensor:
    """The logarithm makes a crop count by its relative gain, as in PSNR, so hard ones do not swamp easy."""
    errors = torch.linalg.vector_norm((images - truths).flatten(1), dim=1) / truths[0].numel() ** 0.5
    return torch.log1p(errors / LOSS_FLOOR).mean()


def psnr(images: Tensor, truths: Tensor) -> Tensor:
    """For each image, over all its pixels and channels."""
    errors = (images.clamp(0, 1) - truths).square().flatten(1).mean(1)
    return (-10 * errors.log10()).clamp(max=MAX_PSNR)


def tally_psnr(images: Tensor, truths: Tensor) -> Tensor:
    return torch.tensor([float(psnr(images, truths).sum()), len(truths)])
