"""What the worked problems share: each trains a model in its folder, or scores one that it is given."""

from pathlib import Path
from typing import Any

from torch import nn

from ..errors import VisionopError
from ..files.runs import Run
from .models import Device, ModelLike, load, ready
from .training import train


def train_and_load(
    task: str,
    data: Any,
    val_data: Any,
    folder: Path,
    init: ModelLike | None,
    device: Device,
    options: dict[str, Any],
) -> Any:
    train(task, data, folder, model=init, val_data=val_data, device=device, **options)
    return load(folder, device, getattr(init, "network", init) if isinstance(init, nn.Module) else None)


def only_scored(task: str, model: ModelLike, device: Device, trains: object) -> Any:
    """`trains` is true if any option of training was given too."""
    if trains:
        raise VisionopError(
            "--model is only scored, so it takes no option of training; to train it further, use --init"
        )
    return ready(task, model, device)


def resumed_run(folder: Path, resume: bool) -> Run | None:
    return Run(folder) if resume and Run(folder).exists() else None


def without_none(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def with_defaults(
    options: dict[str, Any], defaults: dict[str, Any], budget: dict[str, Any], is_resumed: bool
) -> dict[str, Any]:
    """A problem's defaults under the user's options. A resumed run has its own already."""
    given = without_none(options)
    if is_resumed:
        return given
    return defaults | ({} if given.keys() & {"epochs", "minutes"} else budget) | given
