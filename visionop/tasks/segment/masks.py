"""A mask file as one whole number a pixel."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...errors import VisionopError
from ...files.scans import UNNAMED, Scan, to_scans

GREY = 0x010101
NEARLY, MIN_SOFT_LEVELS, MAX_FLAT_SHARE = 32, 3, 0.05
LOSSY_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")


@dataclass(frozen=True)
class Mask:
    """
    Attributes:
        scan: Its `pixels` are numbers, or colours packed as 0xRRGGBB.
        is_colour: Which of the two.
    """

    scan: Scan
    is_colour: bool

    @property
    def values(self) -> np.ndarray:
        return self.scan.pixels

    def colours(self, values: np.ndarray) -> np.ndarray:
        """What these of its values look like."""
        if self.scan.palette is not None:
            return pack(self.scan.palette).take(values, mode="clip")
        return values if self.is_colour else values * GREY


def read_mask(path: Path) -> Mask:
    scan, *others = to_scans(path, keep_indices=True)
    if others:
        raise VisionopError(f"{path}: holds {1 + len(others)} images of different kinds")
    if scan.channels > 1 and not scan.is_colour and not scan.stack_axes:  # Slices, saved as channels.
        scan = replace(
            scan, pixels=np.moveaxis(scan.pixels, -1, 0)[..., None], stack_axes=UNNAMED, opacity=None
        )
    pixels = scan.pixels
    if scan.channels > 1 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    is_colour = pixels.shape[-1] > 1
    if is_colour and not scan.is_colour:
        raise VisionopError(f"{path}: has {scan.channels} channels; a mask has one, or is in colour")
    if is_colour and pixels.dtype.kind != "u":
        raise VisionopError(f"{path}: has colours of type {pixels.dtype}; save it with 8 bits")
    if is_colour:
        pixels = pack(pixels >> 8 * (pixels.itemsize - 1))[..., None]
    if scan.opacity is not None and not scan.opacity.all():  # Painted on a transparent layer.
        is_painted = scan.opacity > scan.opacity.max() / 2
        pixels = pixels * is_painted if pixels[is_painted].any() else is_painted
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1 and (pixels % 1).any():
        pixels = np.rint(255 * pixels).astype(np.uint8)
    is_lossy = path.suffix.lower() in LOSSY_SUFFIXES
    if not is_colour and scan.palette is None and _has_soft_edges(pixels, is_lossy):
        pixels = (pixels > pixels.max() / 2).astype(np.uint8) * 255
    elif is_lossy and pixels.min() < pixels.max():
        raise VisionopError(f"{path}: JPEG has blurred its classes into each other; save masks as PNG")
    return Mask(replace(scan, pixels=_whole_numbers(pixels, path), opacity=None), is_colour)


def pack(colours: np.ndarray) -> np.ndarray:
    return colours.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)


def unpack(colours: np.ndarray) -> np.ndarray:
    return (colours[..., None] >> np.array([16, 8, 0])).astype(np.uint8)


def _has_soft_edges(pixels: np.ndarray, is_lossy: bool) -> bool:
    """Whether it is black and white with only slopes of grey between, as after a resize or JPEG."""
    if pixels.dtype != np.uint8 or pixels.max() < 255 - NEARLY:
        return False
    is_grey = (pixels >= NEARLY) & (pixels <= 255 - NEARLY)
    if not is_lossy and len(np.unique(pixels[is_grey])) < MIN_SOFT_LEVELS:
        return False
    relief = ndimage.morphological_gradient(pixels, size=3, axes=(-3, -2))
    is_flat = relief[is_grey] <= (NEARLY if is_lossy else 0)
    return not is_flat.size or bool(is_flat.mean() < MAX_FLAT_SHARE)


def _whole_numbers(pixels: np.ndarray, path: Path) -> np.ndarray:
    if pixels.dtype.kind == "b":
        return pixels.astype(np.uint8)
    if pixels.dtype.kind == "f":
        if not np.allclose(pixels, pixels.round(), rtol=0, atol=1e-2) or not np.abs(pixels).max() < 2**31:
            raise VisionopError(f"{path}: has values that are not whole numbers, so it is not a mask")
        return pixels.round().astype(np.int32)
    return pixels
