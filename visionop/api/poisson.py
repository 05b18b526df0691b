"""Learning the Green's function of Poisson's equation."""

import math
import os
from pathlib import Path
from typing import Any

from ..pde.poisson import benchmark
from ..pde.poisson.data import check_request, poisson_data
from ..pde.reports import check_folder
from ..tasks.operator.model import read_spec
from .models import Device, ModelLike
from .worked import only_scored, resumed_run, train_and_load, with_defaults


def poisson(
    out: str | os.PathLike[str] = "poisson-run",
    grid: int | None = None,
    *,
    model: ModelLike | None = None,
    rank: int | None = None,
    samples: int = 1000,
    test_samples: int = 200,
    data_seed: int = 0,
    resume: bool = False,
    overwrite: bool = False,
    device: Device = None,
    **options: Any,
) -> benchmark.Report:
    """Train one linear layer on sources and solutions, and draw its kernel beside the Green's function.

    Args:
        out: The run folder, which also receives the scores and the picture.
        grid: Nodes to train on: 129 by default.
        model: Score this model, and train nothing.
        rank: Terms in the kernel: 64 by default, and fewer on small grids.
        samples: For training. A tenth as many more are drawn for validation.
        test_samples: For the scores.
        data_seed: Of the sources.
        options: Those of `train`, as are `resume`, `overwrite` and `device`.
    """
    folder = Path(out)
    check_folder(folder, benchmark.FILE_NAMES, replace=overwrite or resume)
    if model is not None:
        operator = only_scored("operator", model, device, options or resume or grid or rank)
        return benchmark.assess(operator, test_samples, data_seed, folder)
    resumed = resumed_run(folder, resume)
    if grid is None:
        grid = read_spec(resumed).size[0] if resumed else benchmark.DEFAULT_GRID
    data = poisson_data(samples, grid, "train", data_seed)
    check_request(test_samples, benchmark.fine_grid(grid), "test", data_seed)
    options = with_defaults(
        options
        | {"kernel_args": None if rank is None else {"rank": rank}, "resume": resume, "overwrite": overwrite},
        benchmark.TRAINING,
        {"epochs": math.ceil(benchmark.DEFAULT_STEPS / max(1, samples // benchmark.TRAINING["batch_size"]))},
        resumed is not None,
    )
    val_data = poisson_data(max(1, samples // 10), grid, "val", data_seed)
    operator = train_and_load("operator", data, val_data, folder, None, device, options)
    return benchmark.assess(operator, test_samples, data_seed, folder)
