"""An image in memory, and the limits and turns that every format shares."""

from dataclasses import dataclass

import numpy as np

from ..errors import VisionopError

MAX_PIXELS = 500_000_000


@dataclass(frozen=True)
class Raster:
    """Upright `(H, W, C)` pixels at the file's own depth. With `has_alpha`, the last channel is opacity."""

    pixels: np.ndarray
    has_alpha: bool = False


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise VisionopError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def check_single_frame(frames: int) -> None:
    if frames > 1:
        raise VisionopError(f"holds {frames} pages or frames; save the one that you mean as its own file")


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
