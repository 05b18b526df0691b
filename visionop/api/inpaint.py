"""Filling holes in files, images, arrays and tensors."""

import os
from typing import Any

import numpy as np
from torch import Tensor

from ..console import note, progress_share
from ..errors import VisionopError, naming
from ..files.images import ImageLike, to_numpy
from ..files.raster import Raster
from ..files.shipped import INPAINT_MODEL
from ..files.writing import TIFF_SUFFIXES, check_writable, write_rasters
from ..tasks.inpaint.masks import check_grow, grown, to_holes
from ..tasks.inpaint.predict import Filler
from .kinds import free_path, like, path_of, rasters_of
from .models import Device, ModelLike, ready


def inpaint(
    image: ImageLike,
    mask: ImageLike,
    model: ModelLike = INPAINT_MODEL,
    *,
    grow: float = 0,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    device: Device = None,
) -> Any:
    """Fill the holes that `mask` marks. The result is of the image's kind, and otherwise unchanged.

    A path gives a Pillow image or, where Pillow cannot hold the result, an array `(*pages, H, W[, C])`;
    a list of arrays if its pages differ.

    Args:
        image: A path, Pillow image, `(H, W[, C])` array or `([B,] C, H, W)` tensor.
        mask: Any of those, of the image's size. White, 1, or paint on a transparent layer is a hole.
            For a batch or a stack, one mask for all its pages or one for each.
        model: A run folder, a shipped model, or what `load` returned.
        grow: Widen the holes by this many pixels first.
        out: A file to save the result in, with the input's metadata. Its path is then returned.
        overwrite: Replace `out` if it exists.
        device: The best one present by default.
    """
    check_grow(grow)
    source, out = path_of(image), free_path(out, [image, mask], overwrite)
    rasters = rasters_of(image)
    if out is not None:
        check_writable(out, rasters)
    holes = _holes(mask, rasters, grow, source or "the image")
    filler = Filler(ready("inpaint", model, device))
    total = sum(int(np.count_nonzero(page)) for pages in holes for page in pages)
    with progress_share(source.name if source else "Inpainting", total) as advance, naming(source):
        results = [filler(raster, pages, advance) for raster, pages in zip(rasters, holes)]
    if out is None:
        return like(image, results)
    write_rasters(out, results)
    return out


def _holes(mask: ImageLike, rasters: list[Raster], grow: float, image: object) -> list[list[np.ndarray]]:
    """For each page of each raster."""
    counts = [raster.extent.pages for raster in rasters]
    is_stack = isinstance(mask, np.ndarray | Tensor) and mask.shape == (sum(counts), *rasters[0].size[::-1])
    masks = [Raster(_as_array(mask)[..., None])] if is_stack else rasters_of(mask)
    with naming(path_of(mask), "the mask"):
        for ours, theirs in ((one.size, raster.size) for one in masks for raster in rasters):
            if ours != theirs:
                raise VisionopError("is {}×{}, and {} is {}×{}".format(*ours, image, *theirs))
        if _may_be_pages(mask, masks[0], sum(counts)):
            raise VisionopError(
                f"has channels that may be colours or one for each page of {image}; save it as grey"
            )
        pages = [grown(page, grow) for one in masks for page in to_holes(one)]
        if len(pages) not in (1, sum(counts)):
            raise VisionopError(f"has {len(pages)} pages, and {image} has {sum(counts)}")
        if any(page.all() for page in pages):
            once = f" once grown by {grow:g} pixels" if grow else ""
            raise VisionopError(f"covers all of {image}{once}, which leaves nothing to fill it from")
    if path := path_of(mask):  # One that is black on white, or not the one meant, would pass unnoticed.
        share = sum(map(np.count_nonzero, pages)) / sum(page.size for page in pages)
        if not 0 < share <= 0.5:
            note(f"{path}: marks {f'{share:.0%}' if share else 'none'} of {image} as holes, which are white.")
    each = iter(pages * (sum(counts) // len(pages)))
    return [[next(each) for _ in range(count)] for count in counts]


def _as_array(mask: Any) -> np.ndarray:
    return to_numpy(mask) if isinstance(mask, Tensor) else mask


def _may_be_pages(mask: ImageLike, raster: Raster, pages: int) -> bool:
    """tifffile saves three or four pages as the colours of one, unless it is told otherwise."""
    path, pixels = path_of(mask), raster.pixels
    is_tiff = path is not None and path.suffix.lower() in TIFF_SUFFIXES
    return is_tiff and pixels.shape[-1] == pages > 1 and bool((pixels != pixels[..., :1]).any())
