"""The forecasting benchmark: frames 11 to 50 of the paper's flows, from those before."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from ...console import is_first_process
from ...errors import VisionopError
from ...tasks.forecast.model import Forecaster
from ...tasks.forecast.movies import read_movies
from ...tasks.forecast.score import Score, score_clips
from ..reports import write_figures
from .data import DURATION, GRID, VISCOSITY, check_request, navier_stokes_data

KNOWN_FRAMES = 10
HORIZON = DURATION - KNOWN_FRAMES
DEFAULT_GIVEN = 1  # The vorticity is the flow's whole state; a model that sees more leans on extrapolation.
DEFAULT_MINUTES = 3
DEFAULT_FLOWS: dict[str, Any] = {"grid": GRID, "viscosity": VISCOSITY, "samples": 1000, "data_seed": 0}
MAX_VALIDATION_SAMPLES, MAX_FINE_SAMPLES, REFINEMENT = 32, 50, 2
FILE_NAMES = "forecast.png", "forecast.gif", "forecast.json"


@dataclass(frozen=True)
class Problem:
    grid: int
    viscosity: float
    samples: int
    data_seed: int
    test_samples: int
    given: int

    def __post_init__(self) -> None:
        check_request(self.test_samples, self.grid, DURATION, "test", self.data_seed)
        if not 1 <= self.given <= KNOWN_FRAMES:
            raise VisionopError(f"the benchmark gives 1 to {KNOWN_FRAMES} frames, not {self.given}")

    def movies(self, samples: int, split: str, refinement: int = 1) -> Tensor:
        """The given frames and those to predict. `refinement` multiplies the grid and the latter's rate."""
        ahead = [KNOWN_FRAMES + frame / refinement for frame in range(1, HORIZON * refinement + 1)]
        times = [*range(1, KNOWN_FRAMES + 1), *ahead]
        movies = navier_stokes_data(
            samples, self.grid * refinement, times, self.viscosity, split, self.data_seed
        )
        return movies[:, KNOWN_FRAMES - self.given :]

    def sets(self) -> tuple[Callable[[], Tensor], Callable[[], Tensor]]:
        """To train and to validate on; not generated until the run's folder and options have been checked."""
        check_request(self.samples, self.grid, DURATION, "train", self.data_seed)
        held = min(MAX_VALIDATION_SAMPLES, max(1, self.samples // 10))
        return lambda: self.movies(self.samples, "train"), lambda: self.movies(held, "val")


@dataclass(frozen=True)
class Report:
    """
    Attributes:
        score: On the test flows, or on the held-out part of the user's movies.
        fine: The 3-D FNO on up to 50 of those flows, solved at twice the grid and the frame rate.
        fine_twin: The same flows at the usual grid and rate.
    """

    network: str | None
    score: Score
    picture: Path
    fine: Score | None = None
    fine_twin: Score | None = None

    @property
    def error(self) -> float:
        return self.score.error

    @property
    def animation(self) -> Path:
        return self.picture.with_suffix(".gif")

    def figures(self) -> dict[str, Any]:
        figures = {"error": self.error, "network": self.network} | self.score.figures()
        if self.fine and self.fine_twin:
            figures |= {"fine_error": self.fine.error, "fine_ratio": self.fine.error / self.fine_twin.error}
        return figures | {"picture": str(self.picture), "animation": str(self.animation)}

    def table(self) -> str:
        lines = [
            f"Mean relative L2 error of {self.network or 'the network'} on {self.score.data}",
            f"{'Grid':>9}{'Frames':>8}{'Clips':>7}{'Model':>9}{'Last frame':>12}{'Persistence':>13}",
        ]
        for row in filter(None, (self.score, self.fine_twin, self.fine)):
            lines.append(
                f"{'×'.join(map(str, row.size)):>9}{len(row.lead_errors):>8}{row.samples:>7}{row.error:>9.4f}"
                f"{row.lead_errors[-1]:>12.4f}{row.persistence_error:>13.4f}"
            )
        return "\n".join(lines)

    def save(self) -> "Report":
        if is_first_process():
            self.score.plot(self.picture)
            self.score.plot(self.animation)
            write_figures(self)
        return self


def assess(model: Forecaster, problem: Problem, folder: Path) -> Report:
    def scored(movies: Tensor, rate: int = 1) -> Score:
        clips = read_movies(movies, None, "NTYX", model.spec).clips(problem.given, HORIZON * rate)
        return score_clips(model, clips, "the test flows", rate)

    test, few = problem.movies(problem.test_samples, "test"), min(MAX_FINE_SAMPLES, problem.test_samples)
    finer = (
        [scored(problem.movies(few, "test", REFINEMENT), REFINEMENT), scored(test[:few])]
        if model.leaps
        else []
    )
    return Report(model.spec.network, scored(test), folder / FILE_NAMES[0], *finer).save()
