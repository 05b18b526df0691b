"""The Darcy benchmark's protocol: its grids, its data, and a model's scores beside the plain baselines."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from ...console import is_first_process
from ...tasks.operator.losses import relative_errors
from ...tasks.operator.model import FieldModel
from ...tasks.operator.pairs import Reading, read_pairs
from ...tasks.operator.picture import draw_examples
from ...tasks.operator.score import example, score_pairs
from ..reports import write_figures
from .data import check_request, darcy_data, subsample
from .solver import solve_darcy

DEFAULT_GRID = 16
PAPER_GRIDS = (85, 141, 211, 421)
MAX_REFINEMENT = 8
FILE_NAMES = "darcy.png", "darcy.json"


@dataclass(frozen=True)
class Problem:
    grid: int
    solver_grid: int
    data_seed: int
    test_samples: int

    @classmethod
    def on_grid(cls, grid: int, solver_grid: int | None, data_seed: int, test_samples: int) -> "Problem":
        if solver_grid is None:
            refinement = max(1, min(MAX_REFINEMENT, (PAPER_GRIDS[-1] - 1) // max(1, grid - 1)))
            solver_grid = refinement * (grid - 1) + 1
        check_request(1, grid, solver_grid, data_seed)
        check_request(test_samples, solver_grid, solver_grid, data_seed)
        return cls(grid, solver_grid, data_seed, test_samples)

    def training_data(self, samples: int) -> Callable[[], tuple[Tensor, Tensor]]:
        """Not generated until the run's folder and options have been checked."""
        return partial(darcy_data, samples, self.grid, self.solver_grid, "train", self.data_seed)

    def validation_data(self, training_samples: int) -> Callable[[], tuple[Tensor, Tensor]]:
        samples = max(1, training_samples // 10)
        return partial(darcy_data, samples, self.grid, self.solver_grid, "val", self.data_seed)

    def test_grids(self) -> list[int]:
        intervals = self.solver_grid - 1
        finer = [intervals // stride + 1 for stride in (4, 2, 1) if intervals % stride == 0]
        if self.solver_grid == PAPER_GRIDS[-1]:
            finer = list(PAPER_GRIDS)
        return [self.grid] + [grid for grid in finer if grid > self.grid]


@dataclass(frozen=True)
class Report:
    """Mean relative L2 errors on the test samples, by grid.

    Attributes:
        augment: What the model's last training used, if that is known.
        solver_errors: Of finite differences on that grid, where it is coarser than the truth's.
        mean_field_errors: Of always answering with the mean pressure.
    """

    problem: Problem
    augment: str | None
    errors: dict[int, float]
    solver_errors: dict[int, float]
    mean_field_errors: dict[int, float]
    picture: Path

    @property
    def error(self) -> float:
        return self.errors[self.problem.grid]

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = asdict(self) | {"picture": str(self.picture)}
        return {"error": self.error} | figures.pop("problem") | figures

    def table(self) -> str:
        problem = self.problem
        lines = [
            f"Mean relative L2 error on {problem.test_samples} test samples solved at "
            f"{problem.solver_grid}×{problem.solver_grid} (augmentation: {self.augment or 'unknown'})",
            f"{'Grid':>5}{'Model':>9}{'Solver on that grid':>22}{'Mean field':>13}",
        ]
        for grid, error in self.errors.items():
            solver = f"{self.solver_errors[grid]:.4f}" if grid in self.solver_errors else "the truth"
            lines.append(f"{grid:>5}{error:>9.4f}{solver:>22}{self.mean_field_errors[grid]:>13.4f}")
        return "\n".join(lines)


def assess(model: FieldModel, problem: Problem, folder: Path, augment: str | None) -> Report:
    """Score the untouched model on each grid, and draw the sample whose error is the median on the first."""
    finest = problem.solver_grid
    test_data = darcy_data(problem.test_samples, finest, finest, "test", problem.data_seed)
    report = Report(problem, augment, {}, {}, {}, folder / FILE_NAMES[0])
    examples: list[Any] = []
    for grid in problem.test_grids():
        permeability, pressure = (subsample(fields, grid) for fields in test_data)
        pairs = read_pairs((permeability, pressure), Reading(), model.spec)
        score = score_pairs(model, pairs)
        report.errors[grid], report.mean_field_errors[grid] = score.error, score.mean_field_error
        if grid < finest:
            errors = relative_errors(solve_darcy(permeability), pressure, model.spec)
            report.solver_errors[grid] = float(errors.mean())
        index = (examples or score.examples)[0].sample
        examples.append(example(model, pairs, index, f"{grid}×{grid}"))
    if is_first_process():
        trained_at = "×".join(map(str, model.spec.size))
        title = f"Darcy flow: one model, trained at {trained_at}, on a median test sample"
        draw_examples(examples, report.picture, title, ("permeability", "pressure"))
        write_figures(report)
    return report
