"""A mask, however it was painted, as booleans that are true in the holes."""

import functools
import math

import numpy as np
from scipy import ndimage

from ...errors import VisionopError
from ...files.raster import Raster
from ..tiles import tiles
from .regions import bounds, widened_window

LEAST_WHITE, RINGING = 32, 4  # In 8 bits.
MAX_MIDDLING_SHARE, MAX_PAINTED_SHARE, MIN_FLAT_SHARE = 0.5, 0.75, 0.4
SAMPLES = 10_000
TILE = 256


def to_holes(mask: Raster) -> list[np.ndarray]:
    """`(H, W)` for each page. Errors say only what the mask is or has."""
    channels = mask.pixels.shape[-1]
    if channels > 4:
        raise VisionopError(f"has {channels} channels; a mask is grey or in colour")
    if mask.pixels.dtype.kind == "f" and not np.isfinite(mask.pixels).all():
        raise VisionopError("has NaN or infinite values")
    holes = []
    for page in mask.pixels.reshape(-1, *mask.pixels.shape[-3:]):
        if channels in (2, 4) and (opacity := page[..., -1]).min() <= opacity.max() / 2:
            holes.append(_painted(opacity))
        else:
            colours = (page[..., index] for index in range(1 if channels < 3 else 3))
            holes.append(_bright(functools.reduce(np.maximum, colours)))
    return holes


def _painted(opacity: np.ndarray) -> np.ndarray:
    paint = opacity > opacity.max() / 2
    if np.count_nonzero(paint) > MAX_PAINTED_SHARE * paint.size:
        raise VisionopError(
            "is mostly opaque, so its holes may be the painted or the erased parts; paint them white on black"
        )
    return paint


def _bright(values: np.ndarray) -> np.ndarray:
    """Over half of white, or any label but 0."""
    if values.dtype.kind == "b":
        return values
    white = float(values.max())
    if values.dtype.kind == "f" and (values % 1).any():
        white = 1.0 if white < 2 else white  # A resized mask overshoots.
        bright = values >= white / 2
    elif white < LEAST_WHITE or (values.itemsize > 1 and white != 255 and white < 2**15):
        return values > 0
    else:
        bright = values > int(white) // 2
        if np.count_nonzero(values) > np.count_nonzero(bright) and _has_plateaus(values, ~bright):
            return values > values.min()
    sample = values.flat[:: max(1, values.size // SAMPLES) | 1] / white
    if np.mean((sample > 0.15) & (sample < 0.85)) > MAX_MIDDLING_SHARE:
        raise VisionopError("is mostly neither black nor white; paint the holes white on black")
    return bright


def _has_plateaus(values: np.ndarray, dim: np.ndarray) -> bool:
    """Whether the dim values are flat, as labels and dark colours are, and not the slopes of soft edges."""
    black = values.min().item()
    clear = dim & (values > black + RINGING)
    rows, columns = np.nonzero((clear if clear.any() else dim & (values > black))[1:-1, 1:-1])
    own = values[rows + 1, columns + 1]
    around = (values[rows + down, columns + across] for down, across in ((0, 1), (2, 1), (1, 0), (1, 2)))
    is_flat = np.all([own == other for other in around], 0)
    return bool(is_flat.sum() > MIN_FLAT_SHARE * len(own))


def check_grow(pixels: float) -> None:
    if not 0 <= pixels < math.inf:
        raise VisionopError(f"grow must be 0 or more pixels, not {pixels}")


def grown(hole: np.ndarray, pixels: float) -> np.ndarray:
    """`(H, W)`, with every pixel within that distance of a hole."""
    if pixels < 1:
        return hole
    wider, reach = np.zeros_like(hole), math.ceil(pixels)
    for rows, columns in tiles(hole.shape, max(TILE, 4 * reach), reach):
        if (part := hole[rows.context, columns.context]).any():
            near = widened_window(bounds(part), reach)
            wider[rows.context, columns.context][near] |= (
                ndimage.distance_transform_edt(~part[near]) <= pixels
            )
    return wider
