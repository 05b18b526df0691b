"""A forecaster's relative L2 error by lead time, beside that of persistence: repeating the last frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...console import progress_bar
from ..operator.losses import relative_errors
from .model import Forecaster, Spec
from .movies import Clips, read_movies
from .picture import Example, animate, draw_errors
from .predict import batch_ranges, forecast_batch


@dataclass(frozen=True)
class Score:
    """
    Attributes:
        data: What was scored.
        samples: Clips: each movie gives as many as fit, with their predicted frames end to end.
        error: The mean over clips and channels of ‖prediction − truth‖ / ‖truth‖, over all predicted frames.
        lead_errors: The same for each frame by itself.
        example: The clip with the median error.
    """

    data: str
    samples: int
    size: list[int]
    error: float
    persistence_error: float
    lead_errors: list[float]
    persistence_lead_errors: list[float]
    example: Example

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "example"}

    def summary(self) -> str:
        return (
            f"relative L2 error {self.error:.4g} over {len(self.lead_errors)} frames of "
            f"{self.samples} clips of {self.data} (persistence: {self.persistence_error:.4g})"
        )

    def plot(self, path: str | Path) -> None:
        """A `.gif` shows truth beside prediction; any other picture has some frames and the errors."""
        if Path(path).suffix.lower() == ".gif":
            animate(self.example, Path(path))
        else:
            draw_errors(self.example, self.lead_errors, self.persistence_lead_errors, Path(path))


def score(model: Forecaster, data: Any, input_name: str | None = None, axes: str | None = None) -> Score:
    spec = model.spec
    movies = read_movies(data, input_name, axes, spec)
    if spec.held_out and movies.digest() == spec.data_id:
        movies = movies.hold_out(spec.given + spec.horizon)[1]
    ahead = max(1, min(spec.horizon, movies.frames.shape[1] - spec.given))
    return score_clips(model, movies.clips(spec.given, ahead), movies.name)


def score_clips(model: Forecaster, clips: Clips, name: str, rate: int = 1) -> Score:
    """The frames that follow the given ones may come at `rate` times their frame rate."""
    steps, size = len(clips[0][1]) // rate, list(clips.windows.shape[-2:])
    rows = []
    with progress_bar() as bar:
        for batch in bar.track(batch_ranges(model, len(clips), size, rate), description="Forecasting"):
            given, truth = clips.batch(batch)
            answers = forecast_batch(model, given, steps, rate, name), given[:, -1:].expand_as(truth)
            rows.append(torch.stack([_whole_and_by_frame(each, truth, model.spec) for each in answers], 1))
    errors = torch.cat(rows)
    median = int(errors[:, 0, 0].median(0).indices)
    given, truth = clips[median]
    example = Example(truth.clone(), forecast_batch(model, given[None], steps, rate, name)[0])
    (error, *by_lead), (persistence, *persistence_by_lead) = errors.mean(0).tolist()
    return Score(name, len(clips), size, error, persistence, by_lead, persistence_by_lead, example)


def persistence_error(clips: Clips, spec: Spec) -> float:
    pairs = (clips.batch(range(index, index + 1)) for index in range(len(clips)))
    return float(torch.cat([movie_errors(given[:, -1:], truth, spec) for given, truth in pairs]).mean())


def movie_errors(frames: Tensor, truth: Tensor, spec: Spec) -> Tensor:
    """`(B,)`, from `(B, T, C, H, W)`."""
    return relative_errors(frames.transpose(1, 2), truth.transpose(1, 2), spec)


def _whole_and_by_frame(frames: Tensor, truth: Tensor, spec: Spec) -> Tensor:
    by_frame = relative_errors(frames.flatten(0, 1), truth.flatten(0, 1), spec).view(len(truth), -1)
    return torch.cat([movie_errors(frames, truth, spec)[:, None], by_frame], 1)
