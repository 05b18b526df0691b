"""Cheap steps first: one frame ahead on a coarse grid, then several on one that shows all the detail."""

from collections.abc import Sequence

import torch
from torch import Tensor

from . import survey
from .model import Forecaster
from .movies import Clips

ROUGH_UNTIL, SINGLE_STEPS_UNTIL = 0.65, 0.8  # Shares of the budget.
# The detail that a grid may lose, and its points for each cycle of the finest wave that it must show.
ROUGH, FINE = (0.005, 2), (0.001, 3)
MIN_POINTS, MIN_FRAMES = 16, 20


class Curriculum:
    """It depends on the run's progress alone, so a resumed run needs nothing more."""

    def __init__(self, model: Forecaster, clips: Clips, coarsens: bool) -> None:
        self.model, self.coarsens = model, coarsens and model.spec.network in ("fno2d", "fno3d")
        self.rough = self.fine = 1
        if self.coarsens:
            _, frames = clips.batch(survey.spread_indices(len(clips), clips.windows[0, 0].numel()))
            self.rough, self.fine = (self._stride(frames, *demand) for demand in (ROUGH, FINE))

    def __call__(self, given: Tensor, following: Tensor, step: int, progress: float) -> tuple[Tensor, Tensor]:
        is_rough = self.coarsens and progress < ROUGH_UNTIL
        stride = self.rough if is_rough else self.fine
        if self.model.leaps and is_rough:
            skip = _largest_stride(following.shape[1:2], [MIN_FRAMES])
            following = following[:, skip - 1 :: skip]
        elif not self.model.leaps and progress < SINGLE_STEPS_UNTIL:
            first = step % following.shape[1]  # So that the last frames of a movie are learned too.
            clip = [frames[..., ::stride, ::stride] for frames in (given, following[:, : first + 1])]
            given, following = torch.cat(clip, 1)[:, first:].split([given.shape[1], 1], 1)
            stride = 1
        self.model.training_frames = following.shape[1]
        return given[..., ::stride, ::stride], following[..., ::stride, ::stride]

    def _stride(self, frames: Tensor, tolerance: float, points_a_cycle: int) -> int:
        spec = self.model.spec
        least = []
        for axis, wraps, modes in zip((3, 4), spec.periodic, spec.arguments["modes"][-2:]):
            needed = survey.modes_needed(survey.detail_lost(frames, axis, wraps), tolerance)
            least.append(max(MIN_POINTS, points_a_cycle * needed, 2 * modes))
        return _largest_stride(frames.shape[3:], least)


def _largest_stride(size: Sequence[int], least: list[int]) -> int:
    """One that divides every side, and leaves it its `least` samples."""
    limit = min(samples // fewest for samples, fewest in zip(size, least))
    return max(stride for stride in range(1, max(1, limit) + 1) if not any(side % stride for side in size))
