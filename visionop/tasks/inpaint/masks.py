"""A mask, however it was painted, as booleans that are true in the holes."""

import functools
import math

import numpy as np
from scipy import ndimage

from ...errors import VisionopError
from ...files.raster import Raster
from .regions import bounds, widened_window

MAX_MIDDLING_SHARE = 0.5
MAX_PAINTED_SHARE = 0.75
SAMPLES = 10_000


def to_holes(mask: Raster) -> np.ndarray:
    """`(pages, H, W)`. Errors say only what the mask is or has."""
    pixels = mask.pixels.reshape(-1, *mask.pixels.shape[-3:])
    channels = pixels.shape[-1]
    if channels > 4:
        raise VisionopError(f"has {channels} channels; a mask is grey or in colour")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise VisionopError("has NaN or infinite values")
    colours = [pixels[..., index] for index in range(1 if channels < 3 else 3)]
    brightness = functools.reduce(np.maximum, colours)
    if mask.metadata.photometric == "miniswhite":
        brightness = ~brightness
    if channels in (2, 4) and (opacity := pixels[..., -1]).min() <= opacity.max() / 2:
        return _painted(brightness, opacity > opacity.max() / 2)
    return _bright(brightness)


def _bright(values: np.ndarray) -> np.ndarray:
    """Over half of white, or, where the values are too small to be shades, any label but 0."""
    white = float(values.max())
    if values.dtype.kind == "f" and white <= 1:
        white = 1.0
    elif not (128 <= white < 256 or white >= 2**15):
        return values > 0
    sample = values.ravel()[:: max(1, values.size // SAMPLES) | 1] / white
    if np.mean((sample > 0.1) & (sample < 0.9)) > MAX_MIDDLING_SHARE:
        raise VisionopError("is mostly neither black nor white; paint the holes white on black")
    return values > (white / 2 if values.dtype.kind == "f" else int(white) // 2)


def _painted(brightness: np.ndarray, is_visible: np.ndarray) -> np.ndarray:
    """On a transparent layer, paint of any colour counts, unless black is the commoner backdrop."""
    visible = np.count_nonzero(is_visible)
    if visible < is_visible.size / 2:
        return is_visible
    bright = _bright(brightness * is_visible)
    if bright.any() and visible - np.count_nonzero(bright) > is_visible.size - visible:
        return bright
    if visible > MAX_PAINTED_SHARE * is_visible.size:
        raise VisionopError(
            "is mostly opaque, so its holes may be the painted or the erased parts; paint them white on black"
        )
    return is_visible


def check_grow(pixels: float) -> None:
    if not 0 <= pixels < math.inf:
        raise VisionopError(f"grow must be 0 or more pixels, not {pixels}")


def grown(hole: np.ndarray, pixels: float) -> np.ndarray:
    """`(H, W)`, with every pixel within that distance of a hole."""
    if pixels < 1 or not hole.any():
        return hole
    near, wider = widened_window(bounds(hole), math.ceil(pixels)), np.zeros_like(hole)
    wider[near] = ndimage.distance_transform_edt(~hole[near]) <= pixels
    return wider
