"""Grey, RGB and many-channel TIFFs, which Pillow would refuse or cut to 8 bits."""

import math
from pathlib import Path

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from .raster import Raster, check_single_frame, check_size, ends_in_opacity, full_scale, turn_upright

MAX_UNNAMED_CHANNELS = 16


def read_tiff(path: Path) -> Raster | None:
    """The image, or None if its colours (palette, CMYK and the like) are better left to Pillow."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page, axes = series.keyframe, series.axes
        if axes == "QYX" and series.shape[2] <= MAX_UNNAMED_CHANNELS < min(series.shape[:2]):
            axes = "YXC"  # An (H, W, C) array, which `tifffile.imwrite` stores as H narrow pages.
        check_size(series.shape[axes.index("X")], series.shape[axes.index("Y")])
        planes = math.prod(size for axis, size in zip(axes, series.shape) if axis not in "YXCS")
        check_single_frame(planes * sum(4 * other.keyframe.size > page.size for other in file.series))
        plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        has_display_table = page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample > 8
        if page.photometric not in plain and "C" not in axes and not has_display_table:
            return None
        pixels = np.moveaxis(series.asarray(), [axes.index("Y"), axes.index("X")], [0, 1])
        orientation = page.tags.valueof("Orientation", 1)
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if pixels.dtype.kind in "bu" and page.bitspersample <= 16:
        pixels = _fill_dtype(pixels, page.bitspersample)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = ~pixels
    if page.extrasamples == (EXTRASAMPLE.ASSOCALPHA,):
        return Raster(turn_upright(_unpremultiply(pixels), orientation), has_alpha=True)
    # `tifffile.imwrite` tags the last of any four channels as opacity.
    has_alpha = page.extrasamples == (EXTRASAMPLE.UNASSALPHA,) and (
        series.kind != "shaped" or ends_in_opacity(pixels)
    )
    return Raster(turn_upright(pixels, orientation), has_alpha)


def _fill_dtype(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Stretch packed samples, such as 1 or 12 bits, to the 8 or 16 bits that hold them."""
    if bits in (8, 16):
        return pixels
    dtype = np.uint8 if bits < 8 else np.uint16
    return (pixels.astype(np.uint32) * np.iinfo(dtype).max // (2**bits - 1)).astype(dtype)


def _unpremultiply(pixels: np.ndarray) -> np.ndarray:
    full = full_scale(pixels)
    opacity = np.maximum(pixels[..., -1:] / np.float32(full), 1e-6)
    pixels[..., :-1] = np.minimum(pixels[..., :-1] / opacity, full)
    return pixels
