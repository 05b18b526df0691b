"""Running an operator over many samples."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...console import note, progress_bar
from ...errors import VisionopError
from ...files.fields import MAX_VALUES, open_arrays, read_field
from .layout import fitting_layout
from .model import FieldModel, Spec
from .names import lone_input_name
from .units import check_units

POINTS_AT_ONCE = {"cpu": 2**15}  # What stays in the cache. Accelerators want far more.
MAX_POINTS = 2**26


def outputs_by_batch(
    model: FieldModel, inputs: Tensor, size: Sequence[int] | None = None
) -> Iterator[Tensor]:
    device = model.input_mean.device
    points = _checked_points(inputs, size)
    with progress_bar() as bar:
        batches = inputs.split(max(1, POINTS_AT_ONCE.get(device.type, 2**20) // points))
        for batch in bar.track(batches, description="Predicting"):
            with torch.no_grad():
                outputs = model(batch.to(device), size)
            yield outputs.cpu()


def predict_array(
    model: FieldModel, field: np.ndarray, label: str, size: Sequence[int] | None, extrapolate: bool
) -> np.ndarray:
    """The outputs, laid out as `field` is: one sample or many, with or without an axis of channels."""
    spec = model.spec
    dims = len(spec.size)
    if size is not None and (len(size) != dims or min(size) < 2):
        raise VisionopError(f"size must be {dims} numbers of 2 or more, not {list(size)}")
    if size is not None and spec.kernel is None and not hasattr(model.network, "at"):
        raise VisionopError("only neural operators can answer on another grid")
    is_single = field.ndim == dims or (field.ndim == dims + 1 and len(spec.input_mean) > 1)
    samples = field[None] if is_single else field
    layout = fitting_layout([(samples.shape, len(spec.input_mean))], dims, spec.channels)
    if layout is None:
        raise VisionopError(
            f"{label} has shape {field.shape}, but the model takes "
            f"(samples, {len(spec.input_mean)}, *grid) on a {dims}-D grid"
        )
    inputs = torch.from_numpy(layout.to_standard(samples))
    _checked_points(inputs, size)
    if not extrapolate:
        check_units(inputs, spec.input_ranges, spec.input_std, label)
    outputs = np.empty((len(inputs), len(spec.output_mean), *(size or inputs.shape[2:])), np.float32)
    start = 0
    for batch in outputs_by_batch(model, inputs, size):
        outputs[start : start + len(batch)] = batch.numpy()
        start += len(batch)
    if not np.isfinite(outputs).all():
        raise VisionopError(f"{label} gives outputs that are not finite; is it in the training data's units?")
    if samples.ndim == dims + 1 and outputs.shape[1] == 1:
        outputs = outputs[:, 0]
    elif layout.channels == "last":
        outputs = np.moveaxis(outputs, 1, -1)
    return outputs[0] if is_single else outputs


def read_inputs(path: Path, spec: Spec, name: str | None) -> tuple[np.ndarray, str]:
    """The input array of a file, and a label for it."""
    with open_arrays(path) as arrays:
        name = name or lone_input_name(path, arrays, spec)
        note(f"Reading '{name}' from {path}.")
        return read_field(path, arrays, name), f"{path}: '{name}'"


def _checked_points(inputs: Tensor, size: Sequence[int] | None) -> int:
    """The points of one sample, on the larger of its two grids."""
    points = max(math.prod(inputs.shape[2:]), math.prod(size or []))
    if points > MAX_POINTS or len(inputs) * points > MAX_VALUES:
        raise VisionopError(
            f"{len(inputs)} samples of {points:,} points are over the limit of 2²⁶ a sample, or 2³³ in all"
        )
    return points
