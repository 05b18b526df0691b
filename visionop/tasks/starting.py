"""What the tasks share about the weights that a run starts from."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from timm.optim import param_groups_weight_decay
from torch import nn

from ..errors import VisionopError
from ..files.runs import Run
from ..mixers import FNOMixer

EARLIER_MODEL, OWN_NETWORK, RANDOM_WEIGHTS = (
    "an earlier model",
    "a network passed from Python",
    "random weights",
)
USUAL_TAPS = 7 * 7

Model = TypeVar("Model", bound=Any)


@dataclass(frozen=True, kw_only=True)
class BackboneOptions:
    """The options that the dense image tasks share. `model` is a timm name or a run folder."""

    model: str | None = None
    backbone_args: dict[str, Any] = field(default_factory=dict)
    pretrained: bool | None = None

    def __post_init__(self) -> None:
        if fixed := self.backbone_args.keys() & {"in_chans", "num_classes", "features_only"}:
            raise VisionopError(f"{min(fixed)} is set by the task, not by a backbone argument")


def earlier_model(
    name: str | None, network: nn.Module | None, kind: type[Model], from_run: Callable[[Run], Model]
) -> Model | None:
    """The trained model to start from, if one was given or named. The user's own object stays as it is."""
    if isinstance(network, kind):
        return copy.deepcopy(network)
    return from_run(Run(name)) if name and Run(name).config_path.exists() else None


def check_image_size(size: int | None, least: int, most: int) -> None:
    if size is not None and not least <= size <= most:
        raise VisionopError(f"image_size must be from {least} to {most}, not {size}")


def check_no_backbone_options(options: Any) -> None:
    if options.backbone_args or options.pretrained is False:
        raise VisionopError("a trained model brings its own backbone and weights")


def continued(model: Model, options: Any) -> Model:
    """A trained model, marked as the start of a new run."""
    check_no_backbone_options(options)
    model.spec = replace(model.spec, origin=EARLIER_MODEL)
    return model


def parameter_groups(
    network: nn.Module, origin: str, decay: float, backbone_scale: float
) -> list[dict[str, Any]]:
    """A pretrained backbone learns more slowly than the new decoder."""
    groups = param_groups_weight_decay(network, decay)
    backbone = getattr(network, "backbone", None)
    if backbone is None or origin in (RANDOM_WEIGHTS, OWN_NETWORK):
        return groups
    scales = dict.fromkeys(backbone.parameters(), backbone_scale)
    for module in backbone.modules():
        if isinstance(module, FNOMixer):  # All taps tend to step the same way, and their steps add up.
            scales[module.weight] *= min(1, USUAL_TAPS / module.weight[0].numel())
    return [
        group | {"params": [p for p in group["params"] if scales.get(p, 1.0) == scale], "lr_scale": scale}
        for group in groups
        for scale in sorted({*scales.values(), 1.0})
    ]
