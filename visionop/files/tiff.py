"""Grey, RGB and many-channel TIFFs, which Pillow would refuse or cut to 8 bits."""

import math
from pathlib import Path

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from .raster import Raster, check_single_frame, check_size, turn_upright


def read_tiff(path: Path) -> Raster | None:
    """The image, or None if its colours (palette, CMYK and the like) are better left to Pillow."""
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page = series.keyframe
        check_size(page.imagewidth, page.imagelength)
        planes = math.prod(size for axis, size in zip(series.axes, series.shape) if axis not in "YXCS")
        check_single_frame(planes * sum(not other.keyframe.is_reduced for other in file.series))
        plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        if page.photometric not in plain and "C" not in series.axes:
            return None
        pixels = np.moveaxis(series.asarray(), [series.axes.index("Y"), series.axes.index("X")], [0, 1])
        orientation = page.tags.valueof("Orientation", 1)
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if pixels.dtype.kind in "bu" and page.bitspersample <= 16:
        pixels = _fill_dtype(pixels, page.bitspersample)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = ~pixels
    alpha = page.extrasamples[0] if len(page.extrasamples) == 1 else None
    if alpha == EXTRASAMPLE.ASSOCALPHA:
        pixels = _unpremultiply(pixels)
    return Raster(
        turn_upright(pixels, orientation), alpha in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    )


def _fill_dtype(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Stretch packed samples, such as 1 or 12 bits, to the 8 or 16 bits that hold them."""
    if bits in (8, 16):
        return pixels
    dtype = np.uint8 if bits < 8 else np.uint16
    return (pixels.astype(np.uint32) * np.iinfo(dtype).max // (2**bits - 1)).astype(dtype)


def _unpremultiply(pixels: np.ndarray) -> np.ndarray:
    full = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    opacity = np.maximum(pixels[..., -1:] / np.float32(full), 1e-6)
    pixels[..., :-1] = np.minimum(pixels[..., :-1] / opacity, full)
    return pixels
