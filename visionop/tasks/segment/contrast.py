"""Bringing any camera's values to the range that the network was trained on."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...spectral import is_exporting

MAX_SAMPLES, MAX_STEP = 2**17, 1024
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
        values = torch.from_numpy(np.moveaxis(pixels, -1, 0).astype(np.float64, order="C"))
        return stretch(values, values.new_tensor(self.low), values.new_tensor(self.span), pixels.ndim - 1)


def stretch(values: Tensor, low: Tensor, span: Tensor, dims: int) -> Tensor:
    """`low` and `span` have no axes for the grid, which has `dims`."""
    grid = (..., *[None] * dims)
    return ((values - low[grid]) / span[grid]).float().nan_to_num(0.0, 0.0, 0.0).clamp(min=FLOOR)


def measure_contrast(pixels: np.ndarray, is_colour: bool) -> Contrast:
    """Of `(*grid, C)`. Colours share one range, so that their hue stays. Other channels have their own."""
    grid, dtype = pixels.shape[:-1], np.float32 if pixels.itemsize <= 2 else np.float64
    step = int(_step(grid, is_colour))
    samples = (pixels[tuple(slice(*ends, step) for ends in each)] for each in _neighbours(grid))
    rows = (np.moveaxis(sample, -1, 0).astype(dtype, order="C") for sample in samples)
    here, below, beside = (torch.from_numpy(row).view(1 if is_colour else len(row), -1) for row in rows)
    return Contrast(*(each.numpy() for each in _range(here, below, beside, torch.tensor(True))))


def measure_batch(x: Tensor, is_colour: bool) -> tuple[Tensor, Tensor]:
    """The same for `(B, C, *grid)`, as two `(B, C or 1)`, in a form that an exported graph can hold."""
    if not is_exporting():
        contrasts = [measure_contrast(image, is_colour) for image in x.cpu().movedim(1, -1).numpy()]
        low, span = x.new_tensor(np.array(contrasts)).unbind(1)
        return low, span
    step, samples = _step(x.shape[2:], is_colour), []
    for ends in _neighbours(x.shape[2:]):
        sample = x
        for axis, (start, stop) in enumerate(ends, 2):
            sample = sample.index_select(axis, torch.arange(start, stop))
        samples.append(sample)
    is_counted = torch.ones_like(samples[0], dtype=torch.bool)
    for axis, side in enumerate(is_counted.shape[2:], 2):
        is_counted = is_counted & (torch.arange(side) % step == 0).view(-1, *[1] * (x.dim() - 1 - axis))
    rows = (each.flatten(1)[:, None] if is_colour else each.flatten(2) for each in (*samples, is_counted))
    low, span = _range(*rows)
    return low.to(x.dtype), span.to(x.dtype)


def _step(grid: Sequence[int], is_colour: bool) -> Tensor:
    """Between the pixels that are looked at: the least that leaves no more than `MAX_SAMPLES`."""
    enough = MAX_SAMPLES * torch.arange(1, MAX_STEP) ** len(grid)
    return 1 + (enough < math.prod(grid) * (1 + is_colour)).sum()


def _neighbours(grid: Sequence[int]) -> list[list[tuple[int, int]]]:
    """Where the pixels start and stop on each axis, then those below them, then those beside them."""
    whole = [(0, side) for side in grid[:-2]]
    rows, columns = (
        [(torch.sym_min(by, side - 1), torch.sym_max(1, side - 1)) for by in (0, 1)] for side in grid[-2:]
    )
    pairs: Any = (rows[0], columns[0]), (rows[1], columns[0]), (rows[0], columns[1])
    return [whole + [(start, start + length) for start, length in pair] for pair in pairs]


def _range(here: Tensor, below: Tensor, beside: Tensor, is_counted: Tensor) -> tuple[Tensor, Tensor]:
    """Along the last axis: nearly all values, widened so that neither noise nor a lone object is blown up."""
    is_counted = is_counted & (here + below + beside).isfinite()
    is_recorded = is_counted & (here != 0) & (below != 0) & (beside != 0)
    share = is_recorded.sum(-1) / is_counted.sum(-1)
    has_zeros = (share > 0.5) & (share < 1)
    if is_exporting() or has_zeros.any():
        is_padded = has_zeros & _stands_above_zero(here, is_recorded)
        is_counted = is_counted & (is_recorded | ~is_padded[..., None])
    low, high = _quantiles(here, is_counted, QUANTILES)
    count = is_counted.sum(-1)
    noise = (here - beside).abs().where(is_counted, 0).double().sum(-1) / count
    # A hot pixel stands alone.
    brightest = here.minimum(below).minimum(beside).where(is_counted, -math.inf).amax(-1)
    span = (high - low).maximum(NOISE_TIMES * noise).maximum(BRIGHTEST_SHARE * (brightest - low))
    return low.where(count > 0, 0), span.where((count > 0) & (span > 0), 1)


def _stands_above_zero(values: Tensor, is_counted: Tensor) -> Tensor:
    """Whether a field has a dark background of its own, so that its zeros are padding, as from stitching."""
    low, middle, high = _quantiles(values, is_counted, (QUANTILES[0], 0.5, QUANTILES[1]))
    return (low > -2 * FLOOR * (high - low)) & (middle - low < 0.3 * (high - low))


def _quantiles(values: Tensor, is_counted: Tensor, shares: Sequence[float]) -> tuple[Tensor, ...]:
    """The nearest counted values, in float64."""
    last = (is_counted.sum(-1, keepdim=True) - 1).clamp(min=0)
    places = (last * torch.tensor(shares, dtype=torch.float64)).round().long()
    values = values.where(is_counted, math.inf)
    ordered = values.sort().values if is_exporting() else torch.from_numpy(np.sort(values.numpy()))
    return ordered.gather(-1, places).double().unbind(-1)


def soften(values: Tensor) -> Tensor:
    """Leave 0 to 1 as it is, and compress what lies beyond."""
    inside = values.clamp(0, 1)
    return inside + torch.asinh(values - inside)
