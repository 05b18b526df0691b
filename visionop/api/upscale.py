"""Super-resolution of files, images, arrays and tensors."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..console import progress_share
from ..errors import VisionopError, naming
from ..files.images import ImageLike, read_rasters, to_raster
from ..files.outputs import check_free
from ..files.raster import MAX_UNNAMED_CHANNELS, Extent, Raster, check_size
from ..files.shipped import UPSCALE_MODEL
from ..files.writing import check_suffix, check_writable, fits_pillow, to_pillow, write_rasters
from ..tasks.upscale.predict import Resizer
from ..tasks.upscale.sizes import Scale, Target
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
    source = Path(image) if isinstance(image, str | os.PathLike) else None
    if out is not None:
        out = Path(out)
        check_suffix(out)
        check_free(out, source, overwrite)
    rasters = read_rasters(source, target.admit) if source else [_in_memory(image, target)]
    sizes = [target.of(*raster.size) for raster in rasters]
    if out is not None:
        check_writable(out, rasters, sizes[0])
    resizer = Resizer(ready("upscale", model, device), tile)
    with progress_share(source.name if source else "Upscaling", len(rasters)) as advance, naming(source):
        planar = isinstance(image, Tensor)
        results = [resizer(raster, size, advance, planar) for raster, size in zip(rasters, sizes)]
    if out is None:
        return _like(image, results)
    write_rasters(out, results)
    return out


def _in_memory(image: ImageLike, target: Target) -> Raster:
    if isinstance(image, Image.Image):
        check_size([Extent(*image.size)])  # It may not have been decoded yet.
    raster = to_raster(image, as_stored=True)
    if isinstance(image, np.ndarray) and raster.pixels.shape[-1] > MAX_UNNAMED_CHANNELS:
        raise VisionopError(
            f"an array is (H, W, C), and {image.shape} looks like a stack; pass a (pages, 1, H, W) tensor"
        )
    target.admit([raster.extent])
    return raster


def _like(image: ImageLike, results: list[Raster]) -> Any:
    pixels = results[0].pixels
    if isinstance(image, Tensor):
        values = torch.from_numpy(pixels).movedim(-1, -3).to(image.device, image.dtype)
        return values[0] if image.dim() == 2 else values
    if isinstance(image, np.ndarray):
        return pixels[..., 0] if image.ndim == 2 else pixels
    if fits_pillow(results):
        return to_pillow(results[0])
    arrays = [one.pixels[..., 0] if one.pixels.shape[-1] == 1 else one.pixels for one in results]
    if len(arrays) == 1:
        return arrays[0]
    return np.stack(arrays) if len({(array.shape, array.dtype) for array in arrays}) == 1 else arrays
