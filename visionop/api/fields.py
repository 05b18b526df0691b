"""Applying an operator to fields, or a forecaster to frames."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import VisionopError
from ..files.shipped import DARCY_MODEL
from ..tasks.forecast.model import Forecaster
from ..tasks.forecast.movies import read_movies
from ..tasks.forecast.predict import continue_movies
from ..tasks.operator.model import FieldModel
from ..tasks.operator.pairs import from_array
from ..tasks.operator.predict import predict_array, read_inputs
from .models import Device, ModelLike, find_run, ready


def predict(
    fields: Any,
    model: ModelLike = DARCY_MODEL,
    size: int | Sequence[int] | None = None,
    input_name: str | None = None,
    device: Device = None,
    extrapolate: bool = False,
    *,
    steps: int | None = None,
    rate: int = 1,
    axes: str | None = None,
) -> Any:
    """An operator's outputs, or the frames that follow a forecaster's inputs.

    They are laid out like the inputs: a tensor for a tensor, and otherwise an array.

    Args:
        fields: One sample or many, on any grid: an array, a tensor, or a `.npz`, `.npy`, HDF5 or `.mat` file.
        model: A run folder, a shipped model, or what `load` returned.
        size: An operator's output grid, if not the input's. One number serves every axis.
        input_name: The array in the file; by default, the one named as in the training data.
        device: The best one present by default.
        extrapolate: Accept an input that lies mostly outside the training data's range.
        steps: Frames to forecast; by default the model's horizon.
        rate: The 3-D FNO can give this many frames for each step.
        axes: Of the movies, such as "NTYX"; by default as in the training data.
    """
    if _is_forecaster(model):
        if size is not None:
            raise VisionopError("a forecaster answers on its input's grid, so it takes no size")
        forecaster = ready("forecast", model, device)
        movies = read_movies(fields, input_name, axes, forecaster.spec)
        outputs = movies.as_stored(continue_movies(forecaster, movies, steps, rate, extrapolate))
    elif steps is not None or rate != 1 or axes:
        raise VisionopError("steps, rate and axes belong to a forecaster; name one with --model")
    else:
        outputs = _apply(ready("operator", model, device), fields, size, input_name, extrapolate)
    return torch.from_numpy(outputs).to(fields.device) if isinstance(fields, Tensor) else outputs


def _is_forecaster(model: ModelLike) -> bool:
    if isinstance(model, nn.Module):
        return isinstance(model, Forecaster)
    run = find_run(model)
    return run is not None and run.read_config()["task"] == "forecast"


def _apply(
    operator: FieldModel,
    fields: Any,
    size: int | Sequence[int] | None,
    input_name: str | None,
    extrapolate: bool,
) -> np.ndarray:
    if isinstance(fields, str | os.PathLike):
        array, label = read_inputs(Path(fields), operator.spec, input_name)
    else:
        array, label = from_array(fields, "the input"), "the input"
    sides = None if size is None else np.atleast_1d(size).tolist()
    if sides is not None and len(sides) == 1:
        sides = sides * len(operator.spec.size)
    return predict_array(operator, array, label, sides, extrapolate)
