"""Resizing pictures of any size, depth and channels, tile by tile."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...errors import VisionopError
from ...files.raster import Raster, full_scale
from ...spectral import CELL_REACH, Span, synthesise_cells
from ..opacity import backdrop, clamp_opacity, opacity_bounds, without_hidden_colours
from ..planes import channel_groups, store, to_unit, value_range, without_repeats
from ..tiles import Stretch, tiles
from .degrade import resized
from .model import Upscaler

TILE, HALO, WINDOW = 320, 16, 8  # Larger tiles cost more in page faults than they save in overlap.
MIN_TILE = 16
BLOCK = 1024  # The side of the output that is held as floats at one time.

Advance = Callable[[float], None]  # Is told each share of the work as it is done.


class Block(NamedTuple):
    """Along one axis: some output pixels, the cells of a tile that reach them, and their place in those."""

    pixels: slice
    cells: slice
    span: Span


@dataclass(frozen=True)
class Resizer:
    """`tile` is the side of a tile in input pixels: 0 for the whole image at once, None for the default."""

    model: Upscaler
    tile: int | None = None

    def __post_init__(self) -> None:
        if self.tile and self.tile < MIN_TILE:
            raise VisionopError(f"tile must be 0, for none, or at least {MIN_TILE} pixels, not {self.tile}")

    @torch.inference_mode()
    def __call__(
        self, raster: Raster, size: tuple[int, int], advance: Advance = lambda _: None, planar: bool = False
    ) -> Raster:
        """`size` is (width, height). With `planar`, the result's memory is laid out as a tensor's."""
        *stack, _, _, channels = raster.pixels.shape
        dtype = raster.pixels.dtype.newbyteorder("=")
        if planar:
            result = np.moveaxis(np.empty((*stack, channels, *size[::-1]), dtype), -3, -1)
        else:
            result = np.empty((*stack, *size[::-1], channels), dtype)
        groups = channel_groups(raster)
        share = 1 / (math.prod(stack) * len(groups))
        for page in np.ndindex(*stack):
            given, out = raster.pixels[page], result[page]
            opacity = given[..., -1:] if raster.has_alpha else None
            # What only may be opacity must hide no data: just a plain backdrop, which is put back.
            plain = backdrop(given) if raster.has_alpha and raster.alpha_is_guess else None
            cover = None if raster.alpha_is_guess and plain is None else opacity
            for group in groups:
                self._resize(given[..., group], cover, out[..., group], lambda done: advance(done * share))
            if opacity is not None:
                self._resize(opacity, None, out[..., -1:], lambda _: None, is_opacity=True)
            if plain is not None:
                out[out[..., -1] == 0] = plain
        return Raster(result, raster.has_alpha, raster.metadata.resized(raster.size, size))

    def _resize(
        self,
        plane: np.ndarray,
        opacity: np.ndarray | None,
        out: np.ndarray,
        advance: Advance,
        is_opacity: bool = False,
    ) -> None:
        limits = value_range(plane)
        plane = without_repeats(plane)
        if opacity is not None and opacity.min() == full_scale(opacity):
            opacity = None
        if out.shape[0] < plane.shape[0] or out.shape[1] < plane.shape[1]:
            plane, opacity = _shrunk(plane, opacity, limits, *map(min, plane.shape[1::-1], out.shape[1::-1]))
        height, width = plane.shape[:2]
        if (height, width) == out.shape[:2]:
            out[:] = plane
            advance(1)
            return
        side = TILE if self.tile is None else self.tile or max(height, width)
        for rows, columns in tiles((height, width), side, HALO, WINDOW):
            where = rows.context, columns.context
            values = to_unit(plane[where], *limits)
            if opacity is not None:
                values = without_hidden_colours(values, to_unit(opacity[where], 0, full_scale(opacity)))
            blocks = _blocks(rows, height, out.shape[0]), _blocks(columns, width, out.shape[1])
            for place, block in self._enlarge(torch.from_numpy(values), *blocks, is_opacity):
                store(block, out[place], *limits)
                advance(block[0].numel() / (out.shape[0] * out.shape[1]))

    def _enlarge(
        self, values: Tensor, down: Sequence[Block], across: Sequence[Block], is_opacity: bool
    ) -> Iterator[tuple[tuple[slice, slice], Tensor]]:
        is_flat = bool((values == values[:, :1, :1]).all())
        if not is_flat:
            values = values.to(next(self.model.parameters()))
            coefficients = self.model.coefficients(values[None])
            bounds = opacity_bounds(values) if is_opacity else None
        for rows in down:
            for columns in across:
                if is_flat:
                    block = values[:, :1, :1].repeat(1, rows.span.pixels, columns.span.pixels)
                else:
                    near = coefficients[:, :, rows.cells, :, columns.cells]
                    block = synthesise_cells(near, rows.span, columns.span)[0]
                    if bounds is not None:
                        clamp_opacity(block, bounds[:, rows.cells, columns.cells], rows.span, columns.span)
                yield (rows.pixels, columns.pixels), block


def _blocks(stretch: Stretch, length: int, enlarged: int) -> list[Block]:
    """The output pixels that a tile answers for, along an axis that goes from `length` to `enlarged`."""
    step = length / enlarged
    first, last = (edge * enlarged // length for edge in (stretch.core.start, stretch.core.stop))
    blocks = []
    for start in range(first, last, BLOCK):
        stop = min(last, start + BLOCK)
        low, high = (edge * step - stretch.context.start for edge in (start, stop))
        cells = slice(max(0, math.floor(low) - CELL_REACH), math.ceil(high) + CELL_REACH)
        blocks.append(Block(slice(start, stop), cells, Span(low - cells.start, step, stop - start)))
    return blocks


def _shrunk(
    plane: np.ndarray, opacity: np.ndarray | None, limits: tuple[float, float], width: int, height: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """By antialiased bicubic: where pixels are taken away, a model has nothing to add."""
    weights = None if opacity is None else to_unit(opacity, 0, full_scale(opacity))
    cover = None if weights is None else resized(weights, width, height)
    small = np.empty((height, width, plane.shape[2]), plane.dtype.newbyteorder("="))
    for channel in range(plane.shape[2]):
        values = to_unit(plane[..., channel, None], *limits)
        if weights is None or cover is None:
            values = resized(values, width, height)
        else:
            values = resized(values * weights, width, height) / np.maximum(cover, 1e-6)
        store(torch.from_numpy(values), small[..., channel, None], *limits)
    return small, None if cover is None else cover.transpose(1, 2, 0).clip(0, 1)
