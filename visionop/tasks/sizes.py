"""The one rule for the size of a scaled image."""

from fractions import Fraction
from typing import cast

from torch import sym_max


def scaled_side(side: int, factor: Fraction) -> int:
    """The nearest whole number with halves up, and never under one. An exported graph can hold it."""
    nearest = (2 * side * factor.numerator + factor.denominator) // (2 * factor.denominator)
    return cast(int, sym_max(1, nearest))
