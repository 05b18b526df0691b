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


def ends_in_opacity(pixels: np.ndarray) -> bool:
    """For bare arrays, where a second or fourth channel may as well be a stain: opacity is often full."""
    if pixels.shape[2] not in (2, 4):
        return False
    return bool(np.mean(pixels[..., -1] == full_scale(pixels)) >= 0.01)


def full_scale(pixels: np.ndarray) -> int:
    return np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels
