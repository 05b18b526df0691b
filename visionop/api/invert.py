"""The Bayesian inverse problem, from observations to picture."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import VisionopError
from ..files.fields import describe, open_arrays, read_field
from ..files.outputs import check_free
from ..files.shipped import FLOW_MODEL
from ..hardware import pick_device
from ..pde.navier_stokes import forward_maps, inversion
from ..pde.navier_stokes.costs import measure_costs
from ..pde.navier_stokes.data import GRID
from ..pde.reports import check_folder
from ..tasks.operator.pairs import from_array
from .models import Device, ModelLike, find_run, ready
from .worked import resumed_run, train_and_load, with_defaults


def invert(
    out: str | os.PathLike[str] = "invert-run",
    observed: Any = None,
    *,
    forward: str = "fno",
    model: ModelLike | None = None,
    sensors: int | None = None,
    noise: float = 0.1,
    chains: int = 8,
    steps: int = 30_000,
    burn_in: int | None = None,
    grid: int = GRID,
    compare: bool = False,
    seed: int = 0,
    data_seed: int = 0,
    train: bool = False,
    samples: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: Device = None,
    **options: Any,
) -> inversion.Report:
    """Recover a flow's initial vorticity from noisy values at T = 50, by MCMC.

    Args:
        out: The folder for the figures, the fields and the picture, and for the run if one is trained.
        observed: Your own `(n, n)` values at the points (i, j) / n, as an array or a file. By default a test
            flow is simulated and observed.
        forward: "fno" or "solver".
        model: The FNO: a run folder of `train=True`, or by default the shipped "flow".
        sensors: Points a side at which the test flow is observed: 7 by default.
        noise: Its standard deviation.
        chains: They run as one batch.
        steps: Of each chain, burn-in included.
        burn_in: A sixth of the steps by default.
        grid: Of the solver, and of the results.
        compare: Also run both forward maps on a small problem, and correlate their posterior means.
            The solver's part takes about ten minutes on a CPU.
        seed: Of the chains, and of training.
        data_seed: Of the test flow, its noise, and the training flows.
        train: First train a forward model in `out`, for 2 minutes by default.
        samples: Flows to train on: 10,000 by default.
        options: Those of `visionop.train`, as are `resume`, `overwrite` and `device`.
    """
    folder, place = Path(out), pick_device(device)
    check_folder(folder, inversion.FILE_NAMES, replace=overwrite or resume)
    if forward not in ("fno", "solver"):
        raise VisionopError(f"forward must be fno or solver, not '{forward}'")
    if not train and (options or resume or samples is not None):
        raise VisionopError("options of training need --train")
    if train + (model is not None) + (forward == "solver" and not compare) > 1:
        raise VisionopError("choose one forward map: --train, --model or --forward solver")
    if isinstance(observed, str | os.PathLike):
        check_free(folder / inversion.FILE_NAMES[-1], Path(observed), overwrite=True)
    if observed is not None:
        observed = _read_observations(observed, sensors)
        sensors = len(observed)
    burn_in = steps // 6 if burn_in is None else burn_in
    problem = inversion.Problem(
        grid, 7 if sensors is None else sensors, noise, chains, steps, burn_in, seed, data_seed
    )
    if train:
        _train(
            folder,
            samples,
            data_seed,
            device,
            options | {"seed": seed, "resume": resume, "overwrite": overwrite},
        )
    model = folder if train else FLOW_MODEL if model is None else model
    flows = {"solver": forward_maps.solver_flow(grid, place)}
    if forward == "fno" or compare:
        flows["fno"] = forward_maps.model_flow(ready("operator", model, place))
    truth, observed = problem.simulate() if observed is None else (None, observed)
    result = inversion.invert_with(flows[forward], observed, problem)
    fit, misfit = inversion.check_fit(result, observed, problem, place)
    costs, comparison = None, {}
    if "fno" in flows:
        run = None if isinstance(model, nn.Module) else find_run(model)
        costs = measure_costs(flows["fno"], run, grid, chains, result.posterior.forward_calls, place)
    if compare:
        small = problem.small()
        comparison = inversion.compare(
            flows["fno"], forward_maps.solver_flow(small.grid, place), observed, small
        )
    picture = folder / inversion.FILE_NAMES[0]
    return inversion.Report(
        problem, forward, result, observed, truth, fit, misfit, costs, comparison, picture
    ).save()


def _train(
    folder: Path, samples: int | None, data_seed: int, device: Device, options: dict[str, Any]
) -> None:
    samples = forward_maps.DEFAULT_SAMPLES if samples is None else samples
    is_resumed = resumed_run(folder, options["resume"]) is not None
    options = with_defaults(
        options, forward_maps.TRAINING, {"minutes": forward_maps.DEFAULT_MINUTES}, is_resumed
    )
    data = partial(forward_maps.flow_pairs, samples, "train", data_seed)
    val_data = partial(forward_maps.flow_pairs, min(200, max(1, samples // 10)), "val", data_seed)
    train_and_load("operator", data, val_data, folder, None, device, options)


def _read_observations(observed: Any, sensors: int | None) -> Tensor:
    if isinstance(observed, str | os.PathLike):
        with open_arrays(path := Path(observed)) as arrays:
            if len(arrays) != 1 and "observed" not in arrays:
                raise VisionopError(f"{path}: has {describe(arrays)}; name the observations 'observed'")
            label, values = (
                f"{path}:",
                read_field(path, arrays, min(arrays) if len(arrays) == 1 else "observed"),
            )
    else:
        label, values = "the array", from_array(observed, "the array of observations")
    side = sensors or len(values)
    if values.shape != (side, side):
        raise VisionopError(
            f"{label} has shape {values.shape}, but observations are a square grid, such as {side}×{side}"
        )
    return torch.from_numpy(values)
