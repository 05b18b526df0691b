"""Any image as one that a screen can show."""

from dataclasses import replace

import numpy as np
from PIL import Image

from ..files.images import ImageLike
from ..files.raster import full_scale
from ..files.writing import to_pillow
from .kinds import rasters_of


def preview(image: ImageLike, side: int | None = None) -> Image.Image:
    """An upright 8-bit Pillow image of the first page, reduced to fit a square of `side`.

    Deeper images are stretched to their own range. Of channels that are not colours, it shows the first.
    """
    raster = rasters_of(image)[0]
    page = raster.pixels[(0,) * (raster.pixels.ndim - 3)]
    colours = page[..., : 3 if page.shape[-1] - raster.has_alpha == 3 else 1]
    if colours.dtype != np.uint8:
        colours = np.nan_to_num(colours.astype(np.float32), posinf=0, neginf=0)
        colours = (colours - colours.min()) * (255 / (np.ptp(colours) or 1)) + 0.5
    opacity = [page[..., -1:] * np.float32(255 / full_scale(page)) + 0.5] * raster.has_alpha
    shown = to_pillow(
        replace(raster, pixels=np.dstack([each.astype(np.uint8) for each in (colours, *opacity)]))
    )
    if side is not None:
        shown.thumbnail((side, side))
    return shown
