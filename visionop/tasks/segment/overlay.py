"""A picture of an image with its classes or objects drawn over it."""

import math

import numpy as np
from scipy import ndimage

from ...files.label_maps import LabelMap
from ...files.scans import Scan
from .channels import shown
from .coding import Coding, spread_colours
from .contrast import measure_contrast
from .masks import unpack

TINT = 0.3
MAX_PLANES = 9
PIXELS_AT_ONCE = 2**21


def overlay_palette(coding: Coding) -> np.ndarray | None:
    """The classes' own colours, unless they are greys, which would not show."""
    palette = unpack(coding.palette()) if coding.written_values.itemsize == 1 else None
    return palette if palette is not None and np.ptp(palette[coding.written_values], axis=1).any() else None


def draw_overlay(labels: LabelMap, selected: Scan, palette: np.ndarray | None) -> np.ndarray:
    """`(H, W, 3)`. A stack gives a sheet of planes, evenly spaced among those that hold anything."""
    planes = list(zip(selected.parts(selected.pixels, 2), selected.parts(labels.values[..., None], 2)))
    planes = [plane for plane in planes if plane[1].any()] or planes
    picked = {(2 * index + 1) * len(planes) // (2 * MAX_PLANES) for index in range(MAX_PLANES)}
    panels = [
        overlay_plane(shown(selected, pixels, None, True), values[..., 0], palette)
        for pixels, values in (planes[index] for index in sorted(picked))
    ]
    if selected.geometry:  # Its rows run from the back or the feet.
        panels = [panel[::-1] for panel in panels]
    across = math.ceil(len(panels) ** 0.5)
    panels += [np.zeros_like(panels[0]) for _ in range(-len(panels) % across)]
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    return panels[0] if len(panels) == 1 else np.vstack([np.hstack(row) for row in rows])


def overlay_plane(pixels: np.ndarray, labels: np.ndarray, palette: np.ndarray | None = None) -> np.ndarray:
    """Each region but 0 is tinted and outlined. Without a palette, colours repeat after 255 numbers."""
    pixels = pixels if pixels.shape[-1] == 3 else pixels[..., :1]
    contrast, colours = (
        measure_contrast(pixels, True),
        unpack(spread_colours()) if palette is None else palette,
    )
    picture = np.empty((*labels.shape, 3), np.uint8)
    rows = max(1, PIXELS_AT_ONCE // labels.shape[1])
    for top in range(0, len(labels), rows):
        band, margin = slice(top, top + rows), min(top, 1)
        near = labels[top - margin : top + rows + 1]
        cross = ndimage.generate_binary_structure(2, 1)
        is_edge = ndimage.grey_dilation(near, footprint=cross) != ndimage.grey_erosion(near, footprint=cross)
        numbers = labels[band]
        share = np.where(is_edge[margin:][: len(numbers)], np.float32(1), np.float32(TINT)) * (numbers > 0)
        image = contrast.apply(pixels[band]).clamp_(0, 1).mul_(255).movedim(0, -1).numpy()
        picture[band] = image + share[..., None] * (colours[(numbers - 1) % 255 + 1] - image)
    return picture
