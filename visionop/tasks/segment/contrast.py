"""Bringing any camera's values to the range that the network was trained on."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

MAX_SAMPLES = 2**17
QUANTILES = 0.001, 0.999
NOISE_TIMES = 20
BRIGHTEST_SHARE = 0.1
FLOOR = -0.05


class Contrast(NamedTuple):
    """For each channel, the value that becomes 0, and the step from there to 1."""

    low: np.ndarray
    span: np.ndarray

    def apply(self, pixels: np.ndarray) -> Tensor:
        """From `(*grid, C)` to float32 `(C, *grid)`. What is not a number becomes background."""
        # In float64, so that 8- and 16-bit copies of a field round to the same numbers.
        return self.stretch(torch.from_numpy(np.moveaxis(pixels, -1, 0).astype(np.float64, order="C")))

    def stretch(self, values: Tensor) -> Tensor:
        """The same for floats `(C, *grid)`."""
        low, span = (values.new_tensor(each).view(-1, *[1] * (values.dim() - 1)) for each in self)
        return ((values - low) / span).float().nan_to_num(0.0, 0.0, 0.0).clamp(min=FLOOR)


def measure_contrast(pixels: np.ndarray, is_colour: bool) -> Contrast:
    """Colours share one range, so that their hue stays. Other channels each have their own."""
    step = math.ceil(
        (math.prod(pixels.shape[:-1]) * (1 + is_colour) / MAX_SAMPLES) ** (1 / (pixels.ndim - 1))
    )
    here, below, beside = (_sample(pixels, step, shift) for shift in ((0, 0), (1, 0), (0, 1)))
    groups = [slice(None)] if is_colour else range(pixels.shape[-1])
    ranges = [_range(*(each[..., group] for each in (here, below, beside))) for group in groups]
    return Contrast(*np.array(ranges).T)


def _sample(pixels: np.ndarray, step: int, shift: tuple[int, int]) -> np.ndarray:
    cuts = [
        slice(by, side - 1 + by, step) if side > 1 else slice(None)
        for by, side in zip(shift, pixels.shape[-3:-1])
    ]
    sample = pixels[(*[slice(None, None, step)] * (pixels.ndim - 3), *cuts)]
    return sample.astype(np.float32 if sample.itemsize <= 2 else np.float64)


def _range(here: np.ndarray, below: np.ndarray, beside: np.ndarray) -> tuple[float, float]:
    """Nearly all values, widened so that neither an empty field's noise nor a lone object is blown up."""
    is_valid = np.isfinite(here) & np.isfinite(below) & np.isfinite(beside)
    if not is_valid.all():
        here, below, beside = here[is_valid], below[is_valid], beside[is_valid]
    if not here.size:
        return 0.0, 1.0
    is_recorded = (here != 0) & (below != 0) & (beside != 0)
    if 0.5 < is_recorded.mean() < 1 and _stands_above_zero(here[is_recorded]):
        here, below, beside = here[is_recorded], below[is_recorded], beside[is_recorded]
    low, high = np.quantile(here, QUANTILES, method="nearest").tolist()
    noise = float(np.abs(here - beside).mean(dtype=np.float64))
    brightest = float(np.minimum(here, np.minimum(below, beside)).max())  # A hot pixel stands alone.
    return low, max(high - low, NOISE_TIMES * noise, BRIGHTEST_SHARE * (brightest - low)) or 1.0


def _stands_above_zero(values: np.ndarray) -> bool:
    """Whether a field has a dark background of its own, so that its zeros are padding, as from stitching."""
    low, middle, high = np.quantile(values, (QUANTILES[0], 0.5, QUANTILES[1]), method="nearest").tolist()
    return low > -2 * FLOOR * (high - low) and middle - low < 0.3 * (high - low)


def soften(values: Tensor) -> Tensor:
    """Leave 0 to 1 as it is, and compress what lies beyond."""
    inside = values.clamp(0, 1)
    return inside + torch.asinh(values - inside)
