"""Resizing transparent images without a fringe. Planes are `(C, H, W)` float32, from 0 to 1."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..spectral import Span

FAINT = 1 / 16  # Beside a pixel this many times as opaque, a pixel's own colour is mostly rounding error.


def without_hidden_colours(colours: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    """Each pixel that cannot be seen takes the colour of the nearest one that can."""
    hidden = opacity[0] <= FAINT * _highest_nearby(torch.from_numpy(opacity))[0].numpy()
    if hidden.all():
        return np.zeros_like(colours)
    if not hidden.any():
        return colours
    from scipy.ndimage import distance_transform_edt

    rows, columns = distance_transform_edt(hidden, return_distances=False, return_indices=True)
    return colours[:, rows, columns]


def backdrop(pixels: np.ndarray) -> np.ndarray | None:
    """The one colour that all the transparent `(H, W, C)` pixels have, if there is one."""
    hidden = pixels[pixels[..., -1] == 0]
    return hidden[0] if len(hidden) and (hidden == hidden[0]).all() else None


def opacity_bounds(opacity: Tensor) -> Tensor:
    """`(2, H, W)`: the range of values near each pixel. Ringing past it would be a ghost outline."""
    return torch.cat([-_highest_nearby(-opacity), _highest_nearby(opacity)])


def clamp_opacity(opacity: Tensor, bounds: Tensor, rows: Span, columns: Span) -> None:
    """Hold enlarged pixels to the bounds of the pixels that they lie in."""
    row, column = (
        (span.start + (torch.arange(span.pixels, dtype=torch.float64) + 0.5) * span.step).long()
        for span in (rows, columns)
    )
    low, high = bounds[:, row][:, :, column]
    opacity.clamp_(low, high)


def _highest_nearby(plane: Tensor) -> Tensor:
    return F.max_pool2d(plane, 3, stride=1, padding=1)
