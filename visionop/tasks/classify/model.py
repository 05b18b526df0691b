"""A classifier: a timm network with its labels and the way it expects its pixels."""

from dataclasses import dataclass, field
from typing import Any

import torch
from timm.data import ImageNetInfo, infer_imagenet_subset
from torch import Tensor, nn

from ...errors import VisionopError
from ...files.runs import Run
from ..networks import create_network, network_config
from ..pixels import UNIT_RANGE
from ..stored import NEEDS_OWN_NETWORK, load_weights, stored_spec


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that a classifier is besides its weights. Run folders store it, so fields may only be added.

    Attributes:
        backbone: The timm name, or None for a network that the user built.
        origin: Where the starting weights came from.
        label_ids: Second names of the labels, such as WordNet ids.
        crop_fraction: The share of the short side that prediction looks at.
        value_range: The units of the pixels that the model was trained on.
        data_id: A digest of the training images' names and sizes.
        held_out_cuts: Where training split each class, if the data had no validation images.
    """

    backbone: str | None
    backbone_args: dict[str, Any] = field(default_factory=dict)
    origin: str
    labels: list[str]
    label_ids: list[str] = field(default_factory=list)
    image_size: int
    crop_fraction: float
    interpolation: str = "bicubic"
    mean: list[float]
    std: list[float]
    value_range: list[float] = field(default_factory=lambda: list(UNIT_RANGE))
    data_id: str | None = None
    held_out_cuts: dict[str, str] = field(default_factory=dict)

    @property
    def channels(self) -> int:
        return len(self.mean)


class Classifier(nn.Module):
    """Maps `(B, C, H, W)` in the data's own units (0 to 1 for ordinary images) to one logit a label."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: nn.Module, spec: Spec) -> None:
        super().__init__()
        self.network = network
        self.spec = spec
        self.labels = spec.labels
        device = next(network.parameters()).device
        self.register_buffer("mean", torch.tensor(spec.mean, device=device).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std, device=device).view(-1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last) if self.spec.backbone else x
        return self.network((x - self.mean) / self.std)


def from_name(name: str) -> Classifier:
    """A pretrained timm model with the labels that it was trained on."""
    config = network_config(name)
    network = create_network(name, pretrained=True)
    if not config.num_classes:
        raise VisionopError(f"{name} has no classification head; train one with `visionop train`")
    ids: list[str] = []
    if config.label_names:
        labels = list(config.label_names)
    elif subset := infer_imagenet_subset(network):
        info = ImageNetInfo(subset)
        ids = list(info.label_names())
        labels = [info.label_name_to_description(label_id) for label_id in ids]
    else:
        labels = [str(index) for index in range(config.num_classes)]
    spec = Spec(
        backbone=name,
        origin=f"timm's {name}",
        labels=labels,
        label_ids=ids,
        image_size=config.input_size[-1],
        crop_fraction=config.crop_pct,
        interpolation=config.interpolation,
        mean=list(config.mean),
        std=list(config.std),
    )
    return Classifier(network, spec)


def from_run(run: Run, network: nn.Module | None = None) -> Classifier:
    return load_weights(untrained(read_spec(run), network), run)


def read_spec(run: Run) -> Spec:
    return stored_spec(run, "classify", Spec)


def untrained(spec: Spec, network: nn.Module | None = None) -> Classifier:
    if network is None:
        network = build_network(spec, pretrained=False)
    return Classifier(network, spec)


def build_network(spec: Spec, pretrained: bool) -> nn.Module:
    if spec.backbone is None:
        raise VisionopError(NEEDS_OWN_NETWORK)
    arguments = {"num_classes": len(spec.labels), "in_chans": spec.channels} | spec.backbone_args
    if network_config(spec.backbone).fixed_input_size:
        arguments.setdefault("img_size", spec.image_size)
    return create_network(spec.backbone, pretrained, **arguments)
