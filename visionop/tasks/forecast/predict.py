"""Running a forecaster over many movies."""

import math

import torch
from torch import Tensor

from ...console import note, progress_bar
from ...errors import VisionopError
from ...files.fields import MAX_VALUES
from ..operator.predict import POINTS_AT_ONCE
from ..operator.units import check_units
from .model import Forecaster
from .movies import Movies

MAX_POINTS = 2**26  # In one call of the network.


def batch_ranges(model: Forecaster, samples: int, size: list[int], rate: int) -> list[range]:
    points = math.prod(size) * (model.spec.horizon * rate if model.leaps else 1)
    if points > MAX_POINTS:
        raise VisionopError(f"{points:,} points in space and time at once are over the limit of 2²⁶")
    at_once = max(1, POINTS_AT_ONCE.get(model.units.device.type, 2**20) // points)
    return [range(start, min(samples, start + at_once)) for start in range(0, samples, at_once)]


@torch.no_grad()
def forecast_batch(model: Forecaster, given: Tensor, steps: int, rate: int, label: str) -> Tensor:
    frames = model(given[:, -model.spec.given :].to(model.units.device), steps, rate).cpu()
    is_finite = frames.isfinite().flatten(2).all(2).all(0)
    if not is_finite.all():
        raise VisionopError(
            f"the forecast of {label} blew up at frame {int(is_finite.int().argmin()) + 1}; "
            "ask for fewer steps, check the units, or train with a longer --unroll"
        )
    return frames


def continue_movies(
    model: Forecaster, movies: Movies, steps: int | None, rate: int, extrapolate: bool
) -> Tensor:
    """The frames that follow each movie's last."""
    spec, (samples, _, *frame) = model.spec, movies.frames.shape
    steps = spec.horizon if steps is None else steps
    model.check_request(tuple(movies.frames.shape), steps, rate)
    if samples * steps * rate * math.prod(frame) > MAX_VALUES:
        raise VisionopError(
            f"{samples} × {steps * rate} frames of shape {frame} are over the limit of 2³³ values"
        )
    if not extrapolate:
        check_units(
            movies.frames[:, -spec.given :].transpose(1, 2), spec.ranges, spec.output_std, movies.name
        )
    note(f"Read {movies.name} as {movies.axes}. Movies: {samples}, each continued from its last frame.")
    batches = batch_ranges(model, samples, movies.size, rate)
    frames = torch.empty(samples, steps * rate, *frame, dtype=torch.float32)
    with progress_bar() as bar:
        for batch in bar.track(batches, description="Forecasting"):
            part = slice(batch.start, batch.stop)
            frames[part] = forecast_batch(model, movies.frames[part], steps, rate, movies.name)
    return frames
