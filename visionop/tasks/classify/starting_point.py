"""The model that a new run starts from, fitted to its data: labels, channels, size and normalisation."""

import json
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from timm.models import PretrainedCfg, get_model_args
from torch import Tensor, nn

from ...backbones import DEFAULT_BACKBONE
from ...errors import VisionopError, first_line
from ...files.runs import Run
from ..networks import network_config
from ..pixels import UNIT_RANGE
from ..starting import OWN_NETWORK, RANDOM_WEIGHTS, check_image_size, check_no_backbone_options, earlier_model
from .examples import Summary
from .model import Classifier, Spec, build_network, from_run, read_spec

AUGMENTATIONS = ("crop-flip", "crop", "none")
CROP_FRACTION = 0.95
PRETRAINED_ENLARGEMENT = 1.4  # Pretrained features work best near the scale that they were learned at.
MIN_DEFAULT_SIZE, MAX_IMAGE_SIZE = 64, 8192


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `visionop.train` that belong to classification. `model` is a timm name or run folder."""

    model: str = DEFAULT_BACKBONE
    backbone_args: dict[str, Any] = field(default_factory=dict)
    pretrained: bool | None = None
    image_size: int | None = None
    augment: str = "crop-flip"

    def __post_init__(self) -> None:
        check_image_size(self.image_size, 1, MAX_IMAGE_SIZE)
        if fixed := self.backbone_args.keys() & {"in_chans", "num_classes"}:
            raise VisionopError(f"{min(fixed)} is set by the data, not by a backbone argument")
        if self.augment not in AUGMENTATIONS:
            raise VisionopError(f"augment must be one of {', '.join(AUGMENTATIONS)}, not '{self.augment}'")


def starting_spec(options: Options, network: nn.Module | None) -> Spec:
    """What can be said before the data has been read."""
    if isinstance(network, Classifier) or Run(options.model).exists():
        check_no_backbone_options(options)
        spec = network.spec if isinstance(network, Classifier) else read_spec(Run(options.model))
        origin = f"an earlier model, from {spec.origin}"
        return replace(spec, origin=origin, image_size=options.image_size or spec.image_size)
    config = _timm_config(options, network) or PretrainedCfg(input_size=(3, MAX_IMAGE_SIZE, MAX_IMAGE_SIZE))
    if network is not None:
        origin = "a pretrained network passed from Python" if options.pretrained else OWN_NETWORK
    elif options.pretrained or (options.pretrained is None and config.has_weights):
        origin = f"the weights of {config.hf_hub_id or options.model}"
    else:
        origin = RANDOM_WEIGHTS
    return Spec(
        backbone=options.model if network is None else None,
        backbone_args=options.backbone_args,
        origin=origin,
        labels=[],
        image_size=options.image_size or config.input_size[-1],
        crop_fraction=1.0 if options.augment == "none" else CROP_FRACTION,
        mean=list(config.mean),
        std=list(config.std),
    )


def starting_model(
    start: Spec, summaries: list[Summary], labels: list[str], options: Options, network: nn.Module | None
) -> Classifier:
    spec = replace(start, labels=labels, label_ids=[])
    if earlier := earlier_model(options.model, network, Classifier, from_run):
        return _inherit(earlier, _normalised_for(spec, summaries, spec.channels))
    config = _timm_config(options, network)
    counts = Counter(len(summary.mean) for summary in summaries)
    channels = 3 if config and counts.keys() <= {1, 3} else counts.most_common(1)[0][0]
    if options.image_size is None:
        spec = replace(spec, image_size=min(spec.image_size, _useful_size(summaries, config, spec.origin)))
    spec = _normalised_for(spec, summaries, getattr(network, "in_chans", channels))
    if network is None:
        return Classifier(build_network(spec, pretrained=spec.origin != RANDOM_WEIGHTS), spec)
    return _adopt(network, spec)


def _timm_config(options: Options, network: nn.Module | None) -> PretrainedCfg | None:
    if network is None:
        return network_config(options.model)
    own = getattr(network, "pretrained_cfg", None)
    return PretrainedCfg(**own) if own else None


def _useful_size(summaries: list[Summary], config: PretrainedCfg | None, origin: str) -> int:
    side = statistics.median_low(summary.short_side for summary in summaries)
    if config is None:  # The user's own network was presumably made for these images.
        return side
    if origin != RANDOM_WEIGHTS:
        if config.fixed_input_size:
            return config.input_size[-1]
        side = round(side * PRETRAINED_ENLARGEMENT)
    return max(MIN_DEFAULT_SIZE, 32 * math.ceil(side / 32))


def _inherit(earlier: Classifier, spec: Spec) -> Classifier:
    network: Any = earlier.network
    if spec.labels != earlier.labels:
        if not hasattr(network, "reset_classifier"):
            raise VisionopError("the data has other classes than the network, which cannot change its head")
        network.reset_classifier(len(spec.labels))
    if spec.image_size != earlier.spec.image_size and hasattr(network, "set_input_size"):
        network.set_input_size(img_size=(spec.image_size, spec.image_size))
    return Classifier(network, spec)


def _normalised_for(spec: Spec, summaries: list[Summary], channels: int) -> Spec:
    """Keep the weights' normalisation for photographs; use the data's own for dim or unscaled images."""
    usable = [summary for summary in summaries if len(summary.mean) in (1, channels)] or summaries

    def average(values: list[Tensor]) -> Tensor:
        return torch.stack([(v if len(v) == channels else v.mean()).expand(channels) for v in values]).mean(0)

    mean = average([summary.mean for summary in usable])
    std = (average([summary.mean_square for summary in usable]) - mean**2).clamp(min=0).sqrt()
    lows, highs = zip(*(summary.extremes.value_range() for summary in summaries))
    value_range = [min(lows), max(highs)]
    if channels == spec.channels and value_range == spec.value_range:
        contrast = std.mean() / statistics.mean(spec.std)
        offset = (mean.mean() - statistics.mean(spec.mean)) / statistics.mean(spec.std)
        if 1 / 4 < contrast < 4 and abs(offset) < 2.5:
            return spec
    # An empty channel is given a share of the others' spread, so that later noise in it stays small.
    floor = float(std.max()) / 100 if tuple(value_range) == UNIT_RANGE else 0.0
    std = torch.where(std > 0, std.clamp(min=floor), std.max() or 1.0)
    return replace(spec, mean=mean.tolist(), std=std.tolist(), value_range=value_range)


def _adopt(network: nn.Module, spec: Spec) -> Classifier:
    """Check the user's network, and record its timm name if that alone builds the same function."""
    device = next(network.parameters()).device
    x = torch.randn(2, spec.channels, spec.image_size, spec.image_size, device=device)
    try:
        with torch.no_grad():
            logits = network.eval()(x)
    except RuntimeError as error:
        raise VisionopError(
            f"the network fails on a batch of shape {tuple(x.shape)}: {first_line(error)}"
        ) from error
    if logits.shape != (2, len(spec.labels)):
        raise VisionopError(
            f"the network gives outputs of shape {tuple(logits.shape[1:])} for {len(spec.labels)} classes"
        )
    if architecture := getattr(network, "pretrained_cfg", {}).get("architecture"):
        try:
            named = replace(
                spec, backbone=architecture, backbone_args=json.loads(json.dumps(get_model_args(network)))
            )
            twin = build_network(named, pretrained=False).to(device)
            twin.load_state_dict(network.state_dict())
        except (RuntimeError, TypeError, ValueError):
            return Classifier(network, spec)
        if repr(twin) == repr(network) and torch.allclose(twin.eval()(x), logits, atol=1e-5):
            spec = named
    return Classifier(network, spec)
