"""An image in memory, and the limits and turns that every format shares."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ..errors import VisionopError
from .metadata import Metadata

MAX_PIXELS = 500_000_000
MAX_UNNAMED_CHANNELS = 16


@dataclass(frozen=True)
class Raster:
    """Upright `(H, W, C)` pixels at the file's own depth. With `has_alpha`, the last channel is opacity.

    The pixels of a stack, which only `read_rasters` returns, have more axes in front. `alpha_is_guess` says
    that the source does not tell opacity from one more channel. With a `palette`, `(N, 3)` in 8 bits, the
    pixels are indices into it.
    """

    pixels: np.ndarray
    has_alpha: bool = False
    metadata: Metadata = field(default_factory=Metadata)
    alpha_is_guess: bool = False
    palette: np.ndarray | None = None

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.pixels.shape[-2], self.pixels.shape[-3]

    @property
    def extent(self) -> "Extent":
        return Extent(*self.size, math.prod(self.pixels.shape[:-3]))


class Extent(NamedTuple):
    """The size of an upright image or stack."""

    width: int
    height: int
    pages: int = 1

    def turned(self, orientation: int) -> "Extent":
        return Extent(self.height, self.width, self.pages) if orientation in (5, 6, 7, 8) else self


Admit = Callable[[Sequence[Extent]], None]  # Sees what a file holds before it is decoded, and may refuse it.


def check_size(extents: Sequence[Extent], what: str = "") -> None:
    if sum(math.prod(extent) for extent in extents) > MAX_PIXELS:
        pages = sum(extent.pages for extent in extents)
        size = "×".join(f"{Decimal(side):.3g}" if side > 10**12 else str(side) for side in max(extents)[:2])
        size += f" on {pages} pages" if pages > 1 else ""
        raise VisionopError(f"{what}{size} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def check_single_frame(frames: int) -> None:
    if frames > 1:
        raise VisionopError(f"holds {frames} pages or frames; save the one that you mean as its own file")


def ends_in_opacity(pixels: np.ndarray) -> bool:
    """For bare arrays, where a second or fourth channel may as well be a stain: opacity is often full."""
    if pixels.shape[-1] not in (2, 4):
        return False
    return bool(np.mean(pixels[..., -1] == full_scale(pixels)) >= 0.01)


def full_scale(pixels: np.ndarray) -> int:
    return np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1


def fill_dtype(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Stretch packed samples, such as 1 or 12 bits, to the 8 or 16 bits that hold them."""
    if bits in (8, 16):
        return pixels
    dtype = np.uint8 if bits < 8 else np.uint16
    return (pixels.astype(np.uint32) * np.iinfo(dtype).max // (2**bits - 1)).astype(dtype)


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(-3, -2)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[..., ::-1, :]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[..., ::-1, :, :]
    return pixels
