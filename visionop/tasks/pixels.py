"""From any image to a tensor in a model's units."""

import os
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as TF

from ..errors import VisionopError
from ..files.images import ImageLike, to_raster

UNIT_RANGE = (0.0, 1.0)


@dataclass(frozen=True)
class Pixels:
    """`(C, H, W)` values without alpha: uint8, or float32 with 16 bits scaled to 0..1.

    `has_scale` says that the image's type sets what white is. Floats and wide integers are in units of
    the user's own, and are left as they are.
    """

    values: Tensor
    has_scale: bool

    def value_range(self) -> tuple[float, float]:
        """0 to 1 for ordinary images, allowing for the overshoot of a resize; else the lowest and highest."""
        if self.has_scale:
            return UNIT_RANGE
        low, high = self.values.min().item(), self.values.max().item()
        return UNIT_RANGE if low >= -0.5 and high <= 1.5 else (low, high)


def load_pixels(image: ImageLike, min_side: int | None = None) -> Pixels:
    """Transparent parts are shown on white, as a viewer would show them."""
    raster = to_raster(image, min_side)
    array, dtype = raster.pixels, raster.pixels.dtype
    has_scale = dtype.kind in "bu" and dtype.itemsize <= 2
    if dtype == np.uint8:
        values = torch.from_numpy(np.require(array, requirements=["C", "W"]).reshape(-1)).view(array.shape)
    else:
        values = torch.from_numpy(array.astype(np.float32, order="C"))
        if has_scale and dtype.kind == "u":
            values /= 65535
        if not has_scale and not values.isfinite().all():
            raise image_error(image, "has NaN or infinite values")
    values = values.movedim(-1, 0)
    if raster.has_alpha:
        colour, opacity = values[:-1], as_float(values[-1:])
        values = colour if opacity.min() == 1 else torch.lerp(torch.ones(()), as_float(colour), opacity)
    return Pixels(values, has_scale)


def as_float(values: Tensor) -> Tensor:
    return TF.to_dtype(values, torch.float32, scale=True)


def with_channels(values: Tensor, channels: int) -> Tensor | None:
    """Grey and colour convert into each other; None for any other mismatch."""
    if values.shape[0] == channels or (values.shape[0], channels) == (1, 3):
        return values.expand(channels, -1, -1)
    return TF.rgb_to_grayscale(values) if (values.shape[0], channels) == (3, 1) else None


def image_error(image: object, cause: str) -> VisionopError:
    return VisionopError(
        f"{image}: {cause}" if isinstance(image, str | os.PathLike) else f"the image {cause}"
    )
