"""Taking an image of any kind, and giving a result back as the same kind."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import VisionopError
from ..files.images import ImageLike, read_rasters, to_raster
from ..files.outputs import check_free
from ..files.raster import MAX_UNNAMED_CHANNELS, Admit, Extent, Raster, check_size
from ..files.writing import check_suffix, fits_pillow, to_pillow


def path_of(image: ImageLike) -> Path | None:
    return Path(image) if isinstance(image, str | os.PathLike) else None


def free_path(out: str | os.PathLike[str] | None, inputs: list[ImageLike], overwrite: bool) -> Path | None:
    """`out`, if a picture may be saved there."""
    if out is None:
        return None
    check_suffix(Path(out))
    for given in inputs:
        check_free(Path(out), path_of(given), overwrite)
    return Path(out)


def rasters_of(image: ImageLike, admit: Admit = check_size) -> list[Raster]:
    """In their own colours and with their metadata. Only a file can hold several."""
    if path := path_of(image):
        return read_rasters(path, admit)
    if isinstance(image, Image.Image):
        check_size([Extent(*image.size)])  # It may not have been decoded yet.
    raster = to_raster(image, as_stored=True)
    if isinstance(image, np.ndarray) and raster.pixels.shape[-1] > MAX_UNNAMED_CHANNELS:
        raise VisionopError(
            f"an array is (H, W, C), and {image.shape} looks like a stack; pass a (pages, 1, H, W) tensor"
        )
    admit([raster.extent])
    return [raster]


def like(image: ImageLike, results: list[Raster]) -> Any:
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
