"""Super-resolution of files, images, arrays and tensors."""

import os
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..allocator import trim_now_and_then
from ..console import progress_share
from ..errors import naming
from ..files.images import ImageLike
from ..files.shipped import UPSCALE_MODEL
from ..files.writing import check_writable, write_rasters
from ..tasks.upscale.predict import Resizer
from ..tasks.upscale.sizes import Scale, Target
from .kinds import free_path, like, path_of, rasters_of
from .models import Device, ModelLike, ready


def upscale(
    image: ImageLike,
    scale: Scale | None = None,
    size: Sequence[int] | None = None,
    model: ModelLike = UPSCALE_MODEL,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    tile: int | None = None,
    device: Device = None,
) -> Any:
    """Enlarge an image. The result is of the same kind, with the same channels, depth and range.

    A path gives a Pillow image or, where Pillow cannot hold the result, an array `(*pages, H, W[, C])`;
    a list of arrays if its pages differ.

    Args:
        image: A path, Pillow image, `(H, W[, C])` array or `([B,] C, H, W)` tensor.
        scale: One factor, or two for (across, down).
        size: (width, height), in place of a scale.
        model: A run folder, a shipped model, or what `load` returned.
        out: A file to save the result in, with the input's metadata. Its path is then returned.
        overwrite: Replace `out` if it exists.
        tile: The side of the tiles, in input pixels; 0 for the whole image at once.
        device: The best one present by default.
    """
    target = Target(scale, size)
    source, out = path_of(image), free_path(out, [image], overwrite)
    rasters = rasters_of(image, target.admit)
    sizes = [target.of(*raster.size) for raster in rasters]
    if out is not None:
        check_writable(out, rasters, sizes[0])
    resizer = Resizer(ready("upscale", model, device), tile)
    with progress_share(source.name if source else "Upscaling", len(rasters)) as advance, naming(source):
        planar = isinstance(image, Tensor)
        results = [resizer(raster, size, advance, planar) for raster, size in zip(rasters, sizes)]
    trim_now_and_then()
    if out is None:
        return like(image, results)
    write_rasters(out, results)
    return out
