"""Training any task."""

import os
from typing import Any

from torch import nn

from ..errors import VisionopError
from ..files.runs import Run
from ..training.job import Loss
from ..training.launch import launch
from .models import Device, ModelLike, find_run, task_module


def train(
    task: str,
    data: Any,
    out: str | os.PathLike[str] = "run",
    *,
    model: ModelLike | None = None,
    loss: Loss | str | None = None,
    val_data: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    device: Device = None,
    workers: int | None = None,
    **options: Any,
) -> Run:
    """Train a model, and keep it in the run folder `out`.

    Args:
        task: "classify", "segment", "inpaint", "upscale", "operator" or "forecast".
        data: To classify: a folder of class folders, with or without `train` and `val`; a torchvision data
            set by timm's name, such as "torch/cifar10"; or a torch `Dataset` of (image, label).
            To segment: a folder of images or volumes, and their masks.
            To inpaint or upscale: a folder of sharp images, with or without `train` and `val`.
            For an operator: a `.npz`, HDF5 or `.mat` file of input and output fields, or a pair of arrays.
            To forecast: such a file, or an array, of movies `(samples, time, [channels,] height, width)`.
        out: The run folder.
        model: A run or shipped model to start from, a network to train in place, or a backbone's timm name.
        loss: From a batch's outputs and targets to their mean loss. Operators also take "l2", "h1", "l2+h1".
        val_data: Validation data. Without it or a `val` folder, part of `data` is held out.
        resume: Continue the run in `out`, with the options that it was started with.
        overwrite: Replace the run in `out`.
        device: The best one present by default.
        workers: Processes that load images; chosen from the cores by default.
        options: `epochs` or `minutes`, `lr`, `batch_size`, `seed`, `precision`, and the task's own.
            See docs/training.md and the task's page beside it.
    """
    recipe = task_module(task, "recipe").RECIPE
    run = Run(out)
    network = model if isinstance(model, nn.Module) else None
    if model is not None and not isinstance(model, nn.Module):
        options["model"] = _starting_name(model, run)
    if isinstance(loss, str):
        options["loss"], loss = loss, None
    return launch(
        recipe,
        data,
        run,
        options,
        network=network,
        loss=loss,
        val_data=val_data,
        resume=resume,
        overwrite=overwrite,
        device=device,
        workers=workers,
    )


def _starting_name(model: str | os.PathLike[str], run: Run) -> str:
    earlier = find_run(model)
    if earlier and earlier.folder.resolve() == run.folder.resolve():
        raise VisionopError(
            f"{run.folder}: a run cannot replace the one that it starts from; choose another folder"
        )
    return os.fspath(earlier or model)
