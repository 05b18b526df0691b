"""Dividing the holes of an image into regions that are filled one after another."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from torch import Tensor

from ..tiles import tiles

CELL = 32  # Holes in neighbouring cells are filled together, as they would share most of their context.
MIN_MARGIN, THIN_MARGIN, THIN_DEPTH = 64, 32, 4
MIN_TILE, TILE_DEPTHS = 768, 8

Window = tuple[slice, slice]


class Region(NamedTuple):
    """
    Attributes:
        window: What its fill may look at.
        todo: The pixels of the window to fill. Other holes in it are some other region's.
        depth: How many rows or columns part the innermost of them from a known pixel.
    """

    window: Window
    todo: np.ndarray
    depth: int


def regions(hole: np.ndarray) -> Iterator[Region]:
    """The largest first, so that a speck beside a wide hole has known pixels all around."""
    labels, _ = ndimage.label(_touched_cells(hole), np.ones((3, 3)))
    groups = sorted(enumerate(ndimage.find_objects(labels), 1), key=lambda group: -labels[group[1]].size)
    for label, (rows, columns) in groups:
        # One more cell on each side holds the known pixels from which depth is measured.
        cells = widened_window((rows, columns), 1)
        top, left = (CELL * span.start for span in cells)
        own = (labels[cells] == label).repeat(CELL, 0).repeat(CELL, 1)
        part = hole[top : top + own.shape[0], left : left + own.shape[1]]
        depths = ndimage.distance_transform_cdt(part & own[: part.shape[0], : part.shape[1]])
        side = max(MIN_TILE, TILE_DEPTHS * int(depths.max()))
        for down, across in tiles(depths.shape, side, 0):
            if (tile := depths[down.core, across.core]).any():
                yield _region(tile, top + down.core.start, left + across.core.start, hole.shape)


def widened_window(window: Window, margin: int) -> Window:
    """It may reach past the far edges, as a slice can."""
    rows, columns = (slice(max(0, span.start - margin), span.stop + margin) for span in window)
    return rows, columns


def bounds(where: np.ndarray) -> Window:
    """The rows and columns that hold the nonzero ones of `(H, W)` values."""
    rows, columns = (np.flatnonzero(where.any(axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def extent(where: Tensor, margin: int = 0) -> Window:
    """The rows and columns that hold the true ones of `(1, 1, H, W)` booleans, and a margin."""
    return widened_window(bounds(where[0, 0].cpu().numpy()), margin)


def _region(depths: np.ndarray, top: int, left: int, shape: tuple[int, ...]) -> Region:
    depth, (rows, columns) = int(depths.max()), bounds(depths)
    held = slice(top + rows.start, top + rows.stop), slice(left + columns.start, left + columns.stop)
    window = widened_window(held, THIN_MARGIN if depth <= THIN_DEPTH else max(MIN_MARGIN, 3 * depth // 2))
    padding = [
        (inner.start - outer.start, min(side, outer.stop) - inner.stop)
        for inner, outer, side in zip(held, window, shape)
    ]
    return Region(window, np.pad(depths[rows, columns] > 0, padding), depth)


def _touched_cells(hole: np.ndarray) -> np.ndarray:
    bands = np.stack([hole[top : top + CELL].any(0) for top in range(0, len(hole), CELL)])
    return np.logical_or.reduceat(bands, np.arange(0, hole.shape[1], CELL), 1)
