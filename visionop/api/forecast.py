"""Forecasting a flow, from data to animation."""

import os
from pathlib import Path
from typing import Any

from torch import nn

from ..errors import VisionopError
from ..pde.navier_stokes import forecasting
from ..pde.reports import check_folder
from ..tasks.forecast.model import Forecaster, read_spec
from ..tasks.forecast.score import score
from .models import Device, ModelLike, ready
from .worked import only_scored, resumed_run, train_and_load, with_defaults, without_none


def forecast(
    out: str | os.PathLike[str] = "forecast-run",
    data: Any = None,
    *,
    model: ModelLike | None = None,
    init: ModelLike | None = None,
    val_data: Any = None,
    grid: int | None = None,
    viscosity: float | None = None,
    samples: int | None = None,
    test_samples: int | None = None,
    data_seed: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: Device = None,
    **options: Any,
) -> forecasting.Report:
    """Train a forecaster, then score, plot and animate it. To apply one to new frames, use `predict`.

    Args:
        out: The run folder, which also receives the scores, the plot and the animation.
        data: Your own movies, as an array or a file. By default, Navier–Stokes flows are generated.
        model: Score this model, and train nothing.
        init: A model to start from, or a network of your own to train in place.
        val_data: With `data`, the movies to score on; by default its last tenth.
        grid: Of the generated flows, like the next four: 64 points a side, or as for the model.
        viscosity: 1e-3 by default.
        samples: For training: 1,000 by default. Up to 32 more are drawn for validation.
        test_samples: For the scores: 200 by default.
        data_seed: Of the initial fields.
        options: Those of `train("forecast", ...)`, such as `network`. The budget is 3 minutes by default.
    """
    folder = Path(out)
    check_folder(folder, forecasting.FILE_NAMES, replace=overwrite or resume)
    resumed = resumed_run(folder, resume)
    training = with_defaults(options, {}, {"minutes": forecasting.DEFAULT_MINUTES}, resumed is not None)
    training |= {"resume": resume, "overwrite": overwrite}
    reading = {name: options.pop(name, None) for name in ("input_name", "axes")}
    flows = without_none({"grid": grid, "viscosity": viscosity, "samples": samples, "data_seed": data_seed})
    forecaster = None
    if model is not None:
        forecaster = only_scored("forecast", model, device, options or resume or init is not None)
    if data is not None:
        if flows or test_samples is not None:
            raise VisionopError(
                "grid, viscosity, samples and data seed describe generated flows, not your own movies"
            )
        forecaster = forecaster or train_and_load("forecast", data, val_data, folder, init, device, training)
        scored = score(forecaster, data if val_data is None else val_data, **reading)
        return forecasting.Report(forecaster.spec.network, scored, folder / forecasting.FILE_NAMES[0]).save()
    if val_data is not None or any(reading.values()) or options.get("horizon"):
        raise VisionopError(
            "validation data, input name, axes and horizon belong to your own movies; give their file"
        )
    is_earlier = init is not None and (isinstance(init, Forecaster) or not isinstance(init, nn.Module))
    earlier = forecaster or (ready("forecast", init, None) if init is not None and is_earlier else None)
    known = read_spec(resumed) if resumed else earlier.spec if earlier else None
    stored = known.generated if known else None
    if forecaster and stored is None and viscosity is None:
        raise VisionopError("the model was trained on movies of your own; give their file, or a viscosity")
    settings = forecasting.DEFAULT_FLOWS | (stored or {}) | flows
    if resumed and settings != stored:
        raise VisionopError(f"{folder}: was started on {stored or 'movies of your own'}, not on {settings}")
    given = options.get("given")
    if given is None:
        given = known.given if known else forecasting.DEFAULT_GIVEN
    problem = forecasting.Problem(
        **settings, given=given, test_samples=200 if test_samples is None else test_samples
    )
    if forecaster is None:
        training |= {"given": given, "axes": "NTYX", "generated": settings} | (
            {} if known else {"periodic": True}
        )
        forecaster = train_and_load("forecast", *problem.sets(), folder, init, device, training)
    return forecasting.assess(forecaster, problem, folder)
