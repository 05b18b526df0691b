"""The size of a result."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ...errors import VisionopError
from ...files.raster import Extent, check_size
from ..sizes import scaled_side

Scale = float | Sequence[float]


class Target:
    """A scale, one or (across, down), or a size as (width, height)."""

    def __init__(self, scale: Scale | None = None, size: Sequence[int] | None = None) -> None:
        if (scale is None) == (size is None):
            raise VisionopError("give either a scale or a size")
        self.scale = None if scale is None else _checked_scale(scale)
        self.size = None if size is None else _checked_size(size)

    def of(self, width: int, height: int) -> tuple[int, int]:
        """(width, height)"""
        across, down = self.size or map(scaled_side, (width, height), self.scale or ())
        return across, down

    def admit(self, extents: Sequence[Extent]) -> None:
        """Refuse images that are over the size limit, or whose results would be."""
        check_size(extents)
        results = [Extent(*self.of(width, height), pages) for width, height, pages in extents]
        check_size(results, "a result of ")


def _checked_scale(scale: Scale) -> tuple[Fraction, Fraction]:
    factors = np.ravel(scale)
    if factors.dtype.kind not in "iuf" or len(factors) not in (1, 2):
        raise VisionopError(f"a scale is one number, or two for (across, down), not {scale!r}")
    if not all(0 < factor < math.inf for factor in factors):
        raise VisionopError(f"a scale must be positive and finite, not {scale}")
    # As written, not as stored: 1.15 times 10 is then a half, and rounds up.
    return Fraction(str(factors[0])), Fraction(str(factors[-1]))


def _checked_size(size: Sequence[int]) -> tuple[int, int]:
    sides = np.ravel(size)
    if sides.dtype.kind not in "iu" or len(sides) != 2 or sides.min() < 1:
        raise VisionopError(f"a size is two whole numbers of 1 or more, (width, height), not {size!r}")
    return int(sides[0]), int(sides[1])
