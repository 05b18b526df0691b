"""Rebuilding any task's model from its run folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import nn

from ..console import note
from ..errors import VisionopError, first_line
from ..files.runs import Run

NEEDS_OWN_NETWORK = "this run trained a network of your own; open it with visionop.load(run, network=...)"
Spec = TypeVar("Spec")
Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True, kw_only=True)
class BackboneSpec:
    """What the dense image tasks' models all are besides their weights. Fields may only be added.

    Attributes:
        backbone: A timm name, or None for a network that the user built.
        origin: Where the weights started.
        data_id: A digest of the training data, with any that was held out.
        held_out: Whether some of it served for validation.
    """

    backbone: str | None
    backbone_args: dict[str, Any] = field(default_factory=dict)
    origin: str
    data_id: str | None = None
    held_out: bool = False


def stored_spec(run: Run, task: str, kind: Callable[..., Spec]) -> Spec:
    config = run.read_config(task)
    try:
        return kind(**config["model"])
    except TypeError as error:
        raise VisionopError(f"{run.config_path}: damaged ({first_line(error)})") from error


def load_weights(model: Model, run: Run) -> Model:
    try:
        model.load_state_dict(run.read_weights())
    except RuntimeError as error:
        detail = first_line(RuntimeError(str(error).partition("\n")[2]))
        raise VisionopError(f"{run.weights_path}: does not fit the model: {detail}") from error
    if run.is_unfinished():
        note(f"{run.folder}: training has not finished; --resume continues it.")
    return model
