"""Reading grey, RGB and many-channel TIFFs and their stacks, which Pillow would refuse or cut to 8 bits."""

import math
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..errors import VisionopError
from .raster import (
    MAX_UNNAMED_CHANNELS,
    Admit,
    Extent,
    Raster,
    check_single_frame,
    check_size,
    ends_in_opacity,
    fill_dtype,
    full_scale,
    turn_upright,
)
from .tiff_metadata import converted_metadata, stack_order, tiff_metadata

MAX_DISPLAY_TABLE_STEP = 0.03  # Between neighbouring entries, on average. A palette's are in no order.
PLAIN = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)


def read_tiff(path: Path) -> Raster | None:
    """The one image, or None if its colours (palette, CMYK and the like) are better left to Pillow."""
    with tifffile.TiffFile(path) as file:
        series = _series(file)[0]
        page, axes = series.keyframe, _axes(series)
        check_size([_extent(series)._replace(pages=1)])
        planes = math.prod(size for axis, size in zip(axes, series.shape) if axis not in "YXCS")
        check_single_frame(planes * sum(4 * other.keyframe.size > page.size for other in file.series))
        if not _holds_intensities(series):
            return None
        raster = _decode(series)
    pixels = np.moveaxis(raster.pixels, (-3, -2), (0, 1))
    return replace(raster, pixels=pixels.reshape(*pixels.shape[:2], -1))


def read_tiff_stacks(
    path: Path, admit: Admit, read_pages: Callable[[list[int]], Iterator[Raster]], keep_indices: bool
) -> list[Raster]:
    """Every stack or page but previews. `read_pages` decodes those whose colours have to be converted."""
    # By default tifffile would add the pages of the other files of an OME or Micro-Manager set.
    with tifffile.TiffFile(path, _multifile=False, is_mmstack=False) as file:
        parts = _series(file)
        _check_whole(file)
        if parts[0].kind == "generic" and (len(parts) > 1 or len(parts[0].levels) > 1):
            # tifffile would sort unlike pages by size, and take the smaller for a pyramid.
            parts = [page.aspage() for page in file.pages]
        parts = [part for part in parts if not part.keyframe.is_reduced] or parts
        admit([_extent(part) for part in parts])
        rasters = []
        for index, part in enumerate(parts):
            page = part.keyframe
            is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
            is_indexed = keep_indices and page.photometric == PHOTOMETRIC.PALETTE
            is_shown_in_colour = file.is_imagej and _has_smooth_table(page)
            if _holds_intensities(part) or is_jpeg or is_indexed or is_shown_in_colour:
                raster = _decode(part, as_stored=True)
                if is_indexed and page.bitspersample == 8:
                    raster = replace(raster, palette=(page.colormap.T >> 8).astype(np.uint8))
                rasters.append(replace(raster, metadata=tiff_metadata(file, part, index, _axes(part))))
                continue
            indices = [page.index for page in getattr(part, "pages", None) or [part]]
            has_palette = page.photometric == PHOTOMETRIC.PALETTE and page.samplesperpixel == 1
            pages = list(read_pages(indices[:1] if has_palette else indices))
            if has_palette and len(indices) > 1:  # Pillow loses a palette that the pages share.
                colours = np.stack([_in_colour(file.pages[index].aspage()) for index in indices])
                is_grey = pages[0].pixels.shape[-1] == 1 and not np.ptp(colours, axis=-1).any()
                pages = [replace(pages[0], pixels=each[..., : 1 if is_grey else 3]) for each in colours]
            stack = [size for axis, size in zip(part.axes, part.shape) if axis not in "YXS"]
            pixels = np.stack([page.pixels for page in pages]).reshape(*stack, *pages[0].pixels.shape)
            kept = pages[0].metadata
            if file.is_imagej or file.is_ome:
                kept = converted_metadata(tiff_metadata(file, part, index, part.axes), pixels.shape[-1])
            rasters.append(replace(pages[0], pixels=pixels, metadata=kept))
    return rasters


def _series(file: tifffile.TiffFile) -> list[Any]:
    if not file.series:
        raise VisionopError("is damaged or truncated: it begins as a TIFF, but holds no image")
    return list(file.series)


def _in_colour(page: Any) -> np.ndarray:
    return turn_upright((page.colormap.T >> 8).astype(np.uint8).take(page.asarray(), 0), _orientation(page))


def _check_whole(file: tifffile.TiffFile) -> None:
    """tifffile would return the pages before the cut as if they were all."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    (following,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    if following >= file.filehandle.size:
        raise VisionopError(f"is truncated: it breaks off after page {len(file.pages)}")


def _axes(part: Any) -> str:
    if part.axes == "QYX" and part.shape[2] <= MAX_UNNAMED_CHANNELS < min(part.shape[:2]):
        return "YXC"  # An (H, W, C) array, which `tifffile.imwrite` stores as H narrow pages.
    return part.axes


def _extent(part: Any) -> Extent:
    axes = _axes(part)
    pages = math.prod(size for axis, size in zip(axes, part.shape) if axis not in "YXS")
    return Extent(part.shape[axes.index("X")], part.shape[axes.index("Y")], pages).turned(_orientation(part))


def _orientation(part: Any) -> int:
    return part.keyframe.tags.valueof("Orientation", 1)


def _holds_intensities(part: Any) -> bool:
    page = part.keyframe
    has_display_table = page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample > 8
    return page.photometric in PLAIN or "C" in _axes(part) or has_display_table


def _has_smooth_table(page: Any) -> bool:
    """ImageJ stores an 8-bit image that it shows in green, or in "Fire", as if it had a palette."""
    return (
        page.colormap is not None and np.abs(np.diff(page.colormap / 65535)).mean() < MAX_DISPLAY_TABLE_STEP
    )


def _decode(part: Any, as_stored: bool = False) -> Raster:
    """With `as_stored`, what may be measurements keeps its values: 12 bits, and white as zero."""
    page, axes, pixels = part.keyframe, _axes(part), part.asarray()
    if pixels.dtype.kind not in "buif":
        raise VisionopError(f"holds values of type {pixels.dtype}, which are not an image's")
    pixels = (pixels if "S" in axes else pixels[..., None]).transpose(stack_order(axes))
    if pixels.dtype.kind in "bu" and page.bitspersample <= 16:
        if not as_stored or page.bitspersample < 8:
            pixels = fill_dtype(pixels, page.bitspersample)
        if not as_stored and page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = ~pixels
    if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        return Raster(turn_upright(_unpremultiply(pixels), _orientation(part)), has_alpha=True)
    # `tifffile.imwrite` tags the last of any four channels as opacity.
    has_alpha = page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and (
        not page.parent.is_shaped or ends_in_opacity(pixels)
    )
    return Raster(turn_upright(pixels, _orientation(part)), has_alpha, alpha_is_guess=page.parent.is_shaped)


def _unpremultiply(pixels: np.ndarray) -> np.ndarray:
    full = full_scale(pixels)
    opacity = np.maximum(pixels[..., -1:] / np.float32(full), 1e-6)
    pixels[..., :-1] = np.minimum(pixels[..., :-1] / opacity, full)
    return pixels
