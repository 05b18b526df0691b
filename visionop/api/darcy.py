"""The Darcy benchmark, from data to picture."""

import os
from pathlib import Path
from typing import Any

import torch

from ..files.runs import Run
from ..pde.darcy import benchmark
from ..pde.reports import check_folder
from ..tasks.operator.model import read_spec
from .models import Device, ModelLike, find_run
from .worked import only_scored, resumed_run, train_and_load


def darcy(
    out: str | os.PathLike[str] = "darcy-run",
    grid: int | None = None,
    *,
    model: ModelLike | None = None,
    init: ModelLike | None = None,
    samples: int = 1000,
    test_samples: int = 200,
    solver_grid: int | None = None,
    data_seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    device: Device = None,
    **options: Any,
) -> benchmark.Report:
    """Train an operator on Darcy flow, then score and draw it on its own grid and on finer ones.

    Args:
        out: The run folder, which also receives the scores and the picture.
        grid: Nodes a side to train on: 16 by default, and 85 in the paper.
        model: Score this model, from its own grid up, and train nothing.
        init: A model to start from, or a network of your own to train in place.
        samples: For training. A tenth as many more are drawn for validation.
        test_samples: For the scores.
        solver_grid: Nodes a side for the truth: 421 for the paper's grids, else up to 8 times finer.
        data_seed: Of the random fields.
        options: Those of `train`, as are `resume`, `overwrite` and `device`.
    """
    folder = Path(out)
    check_folder(folder, benchmark.FILE_NAMES, replace=overwrite or resume)
    if model is None:
        if grid is None:
            resumed = resumed_run(folder, resume)
            grid = read_spec(resumed).size[0] if resumed else benchmark.DEFAULT_GRID
        problem = benchmark.Problem.on_grid(grid, solver_grid, data_seed, test_samples)
        options |= {"resume": resume, "overwrite": overwrite, "sampling": "node"}
        sets = problem.training_data(samples), problem.validation_data(samples)
        operator = train_and_load("operator", *sets, folder, init, device, options)
        run: Run | None = Run(folder)
    else:
        operator = only_scored("operator", model, device, options or resume or init is not None)
        run = None if isinstance(model, torch.nn.Module) else find_run(model)
        problem = benchmark.Problem.on_grid(
            operator.spec.size[0] if grid is None else grid, solver_grid, data_seed, test_samples
        )
    augment = run.read_config()["options"]["augment"] if run else None
    return benchmark.assess(operator, problem, folder, augment)
