"""Cutting a large image into tiles that a network takes one at a time."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Stretch(NamedTuple):
    """Along one axis: the pixels that a tile answers for, and those that it is shown."""

    core: slice
    context: slice

    @property
    def within(self) -> slice:
        """The core, counted from the start of the context."""
        return slice(self.core.start - self.context.start, self.core.stop - self.context.start)


def tiles(shape: Sequence[int], side: int, halo: int, step: int = 1) -> list[tuple[Stretch, ...]]:
    """Tiles of like size, as a stretch on each axis, with cores of about `side` at most.

    Each starts at a multiple of `step`, if `halo` is one, so strides and windows fall as in the whole image.
    """
    return list(itertools.product(*(_stretches(length, side, halo, step) for length in shape)))


def _stretches(length: int, side: int, halo: int, step: int) -> list[Stretch]:
    core = step * math.ceil(length / math.ceil(length / side) / step)
    return [
        Stretch(
            slice(start, min(length, start + core)),
            slice(max(0, start - halo), min(length, start + core + halo)),
        )
        for start in range(0, length, core)
    ]


def overlapping(length: int, side: int, overlap: int) -> list[slice]:
    """Along one axis, the fewest tiles of one size, `side` at most, that share at least `overlap` pixels.

    For a network that sees a whole tile at once, so that no halo could make tiling exact.
    """
    if length <= side:
        return [slice(0, length)]
    count = math.ceil((length - overlap) / (side - overlap))
    side = math.ceil((length + (count - 1) * overlap) / count)
    starts = (index * (length - side) // (count - 1) for index in range(count))
    return [slice(start, start + side) for start in starts]


def blended(
    rows: list[slice], columns: list[slice], results: Iterable[Tensor]
) -> Iterator[tuple[tuple[slice, slice], Tensor]]:
    """Cross-fade the `(C, H, W)` results of `overlapping` tiles, given row by row, and yield finished parts.

    Only the overlaps are kept in between, so memory does not grow with the image's area.
    """
    above: dict[int, Tensor] = {}
    left = None
    for ((i, row), (j, column)), tile in zip(itertools.product(enumerate(rows), enumerate(columns)), results):
        bottom, right = (
            cuts[at + 1].start if at + 1 < len(cuts) else cuts[at].stop
            for cuts, at in ((rows, i), (columns, j))
        )
        if j and left is not None:
            _fade_in(tile, left, -1)
        tile, left = tile.tensor_split([right - column.start], -1)
        if i:
            _fade_in(tile, above[j], -2)
        tile, rest = tile.tensor_split([bottom - row.start], -2)
        above[j] = rest.clone()
        yield (slice(row.start, bottom), slice(column.start, right)), tile


def _fade_in(tile: Tensor, earlier: Tensor, axis: int) -> None:
    length = earlier.shape[axis]
    # Flat at both ends, where one of the two tiles knows least.
    weights = torch.cos((torch.arange(length, device=tile.device) + 0.5) * (math.pi / 2 / length)) ** 2
    tile.narrow(axis, 0, length).lerp_(earlier, weights if axis == -1 else weights[:, None])
