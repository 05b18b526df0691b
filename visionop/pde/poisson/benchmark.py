"""A linear operator's errors on Poisson's equation, and its kernel beside the Green's function."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...console import is_first_process
from ...errors import VisionopError
from ...files.figures import diverging, saved_figure
from ...tasks.operator.model import FieldModel
from ...tasks.operator.score import score
from ..reports import write_figures
from .data import greens_function, poisson_data

DEFAULT_GRID, REFINEMENT, KERNEL_NODES = 129, 4, 513
TRAINING: dict[str, Any] = {"kernel": "linear", "sampling": "node", "batch_size": 64, "lr": 1e-3}
DEFAULT_STEPS = 6000
FILE_NAMES = "poisson.png", "poisson.json"
CUTS = (0.1, 0.3, 0.5, 0.8)


@dataclass(frozen=True)
class Report:
    """Relative L2 errors.

    Attributes:
        error: Of the solutions, as a mean over test samples, on the training grid.
        fine_error: The same on `fine_grid`.
        mean_field_error: Of always answering with the mean solution.
        kernel_error: Of the learned kernel against the Green's function, on 513×513 nodes.
    """

    error: float
    fine_error: float
    mean_field_error: float
    kernel_error: float
    grid: int
    fine_grid: int
    test_samples: int
    picture: Path

    def figures(self) -> dict[str, Any]:
        return asdict(self) | {"picture": str(self.picture)}

    def table(self) -> str:
        rows = {
            f"Solution, {self.grid} nodes": self.error,
            f"Solution, {self.fine_grid} nodes": self.fine_error,
            "Always the mean solution": self.mean_field_error,
            "Kernel, against the Green's function": self.kernel_error,
        }
        lines = [f"{name:<38}{error:>10.3g}" for name, error in rows.items()]
        return "\n".join([f"Relative L2 error on {self.test_samples} test samples", *lines])


def fine_grid(grid: int) -> int:
    return REFINEMENT * (grid - 1) + 1


def assess(model: FieldModel, test_samples: int, data_seed: int, folder: Path) -> Report:
    spec = model.spec
    if (spec.kernel, len(spec.size), len(spec.input_mean), len(spec.output_mean)) != ("linear", 1, 1, 1):
        raise VisionopError(
            "the model must be a linear operator of one channel in 1-D, as `pde poisson` trains"
        )
    grids = spec.size[0], fine_grid(spec.size[0])
    coarse, fine = (score(model, poisson_data(test_samples, grid, "test", data_seed)) for grid in grids)
    x = torch.linspace(0, 1, KERNEL_NODES)
    with torch.no_grad():
        learned = (model.network.kernel(x[:, None])[0, 0] * model.output_std / model.input_std).cpu()
    exact = greens_function(x[:, None], x)
    kernel_error = float((learned - exact).norm() / exact.norm())
    report = Report(
        coarse.error,
        fine.error,
        coarse.mean_field_error,
        kernel_error,
        *grids,
        test_samples,
        folder / FILE_NAMES[0],
    )
    if is_first_process():
        _draw(x, learned, exact, report)
        write_figures(report)
    return report


def _draw(x: Tensor, learned: Tensor, exact: Tensor, report: Report) -> None:
    with saved_figure(report.picture, 14, 3.5) as figure:
        figure.suptitle("Poisson's equation: a kernel learned from sources and solutions alone")
        *squares, cuts = figure.subplots(1, 4)
        scale, difference = {"vmin": 0, "vmax": float(exact.max())}, learned - exact
        panels = [
            ("learned kernel", learned, scale),
            ("Green's function", exact, scale),
            (
                f"error (relative L2 {report.kernel_error:.2g})",
                difference,
                diverging(float(difference.abs().max())),
            ),
        ]
        for axes, (title, values, colours) in zip(squares, panels):
            image = axes.imshow(values.T.numpy(), extent=(0, 1, 0, 1), origin="lower", **colours)
            axes.set(title=title, xlabel="x", ylabel="y")
            figure.colorbar(image, ax=axes, shrink=0.85)
        columns = [round(cut * (len(x) - 1)) for cut in CUTS]
        (solid, *_) = cuts.plot(x.numpy(), learned[:, columns].numpy(), color="C1", linewidth=3)
        (dashed, *_) = cuts.plot(x.numpy(), exact[:, columns].numpy(), "k--", linewidth=1)
        cuts.set(title=f"at y = {', '.join(map(str, CUTS))}", xlabel="x", ylim=(-0.01, 0.31))
        cuts.legend([solid, dashed], ["learned", "exact"], loc="upper center", ncols=2)
