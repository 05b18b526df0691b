"""The model that a new run starts from, fitted to its data: channels, classes, size and scale."""

import math
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...backbones import DEFAULT_BACKBONE
from ...errors import VisionopError, first_line
from ..decoder import STRIDE
from ..networks import network_config
from ..starting import EARLIER_MODEL, OWN_NETWORK, RANDOM_WEIGHTS
from .channels import as_list
from .coding import Coding
from .dataset import Summary
from .model import VOLUME_BACKBONE, Segmenter, Spec, untrained
from .options import Options

CROP_SIDE, SCENE_CROP_SIDE, MIN_CROP_SIDE = 256, 384, 64
VOLUME_SIDE, MAX_VOLUME_SIDE = 64, 256
MAX_MODES = 12


def starting_model(
    summaries: list[Summary],
    coding: Coding,
    options: Options,
    earlier: Segmenter | None,
    network: nn.Module | None,
) -> Segmenter:
    dims = _dims(summaries, coding, options, earlier)
    channels, is_colour = _channels(summaries)
    if earlier and earlier.spec.is_colour and channels == 1:
        channels, is_colour = 3, True
    scale = options.scale or (_scale(summaries, coding) if dims == 2 else 1.0)
    is_fixed = options.contrast == "fixed" or (not options.contrast and earlier and earlier.spec.value_range)
    spec = Spec(
        backbone=None,
        origin=OWN_NETWORK,
        channels=channels,
        is_colour=is_colour,
        channel=None if options.channel is None else as_list(options.channel),
        value_range=_value_range(summaries) if is_fixed else None,
        grid=_crop(summaries, coding, options, scale) if dims == 2 else _volume_grid(summaries, options),
        scale=scale,
        labels=asdict(coding),
    )
    if earlier:
        model = _inherit(earlier, spec)
    elif network is not None:
        model = untrained(spec, network)
    elif dims == 3:
        modes = [max(1, min(MAX_MODES, side // 2)) for side in spec.grid]
        arguments = {"modes": modes} | options.backbone_args
        model = untrained(
            replace(spec, backbone=VOLUME_BACKBONE, backbone_args=arguments, origin=RANDOM_WEIGHTS)
        )
    else:
        name = options.model or DEFAULT_BACKBONE
        config = network_config(name)
        pretrained = config.has_weights if options.pretrained is None else options.pretrained
        origin = f"the weights of {config.hf_hub_id or name}" if pretrained else RANDOM_WEIGHTS
        spec = replace(spec, backbone=name, backbone_args=options.backbone_args, origin=origin)
        model = untrained(spec, pretrained=pretrained)
    _check_runs(model)
    return model


def _dims(summaries: list[Summary], coding: Coding, options: Options, earlier: Segmenter | None) -> int:
    """Stacks are volumes, unless they hold objects: those are many and small, which low modes cannot draw."""
    implied = (
        earlier.spec.dims if earlier else options.model and (3 if options.model == VOLUME_BACKBONE else 2)
    )
    if implied and options.dims and implied != options.dims:
        raise VisionopError(f"that model is for {implied} dimensions, not {options.dims}")
    are_volumes = all(summary.volume_shape for summary in summaries)
    dims = options.dims or implied or (3 if are_volumes and coding.kind != "objects" else 2)
    if dims == 3 and not are_volumes:
        raise VisionopError("a model of volumes needs NIfTI files or TIFF stacks, and some images are flat")
    if dims == 3 and options.scale:
        raise VisionopError("scale is for images; a volume's grid is set by image_size")
    return dims


def _channels(summaries: list[Summary]) -> tuple[int, bool]:
    if all(summary.is_colour or summary.channels == 1 for summary in summaries):
        is_colour = any(summary.is_colour for summary in summaries)
        return 3 if is_colour else 1, is_colour
    return Counter(summary.channels for summary in summaries).most_common(1)[0][0], False


def _value_range(summaries: list[Summary]) -> list[list[float]]:
    ranges = np.stack(np.broadcast_arrays(*(summary.value_range for summary in summaries)))
    return np.stack([ranges[..., 0].min(0), ranges[..., 1].max(0)], 1).tolist()


def _scale(summaries: list[Summary], coding: Coding) -> float:
    """Shrink large images whose regions would not fit in a crop, as in a photograph straight from a phone."""
    side = np.median([max(summary.plane_shape) for summary in summaries])
    diameters = [
        math.sqrt(area / summary.planes)
        for summary in summaries
        for area in summary.regions.piece_areas[summary.regions.values != 0]
    ]
    wanted = (CROP_SIDE / 3 if coding.kind == "objects" else CROP_SIDE / 2) / np.percentile(
        diameters or 1, 25
    )
    scale = max(wanted, 512 / side)
    return round(float(scale), 3) if scale < 0.6 else 1.0


def _crop(summaries: list[Summary], coding: Coding, options: Options, scale: float) -> list[int]:
    sides = np.median([summary.plane_shape for summary in summaries], axis=0) * scale
    usual = SCENE_CROP_SIDE if coding.kind == "classes" else CROP_SIDE
    wanted = [options.image_size or min(usual, side) for side in sides]
    return [max(MIN_CROP_SIDE, STRIDE * round(side / STRIDE)) for side in wanted]


def _volume_grid(summaries: list[Summary], options: Options) -> list[int]:
    sides = np.median([summary.volume_shape or () for summary in summaries], axis=0)
    longest = options.image_size or min(VOLUME_SIDE, sides.max())
    if longest > MAX_VOLUME_SIDE:
        raise VisionopError(f"for volumes, image_size can be at most {MAX_VOLUME_SIDE}, not {longest}")
    # A thin stack keeps its few slices.
    return [max(2, round(max(side * longest / sides.max(), min(side, longest / 4)))) for side in sides]


def _inherit(earlier: Segmenter, spec: Spec) -> Segmenter:
    """Keep every weight that still has a meaning: the head only if the classes are the same."""
    old = earlier.spec
    spec = replace(spec, backbone=old.backbone, backbone_args=old.backbone_args, origin=EARLIER_MODEL)
    if old.backbone is None:
        return Segmenter(earlier.network, spec)
    model = untrained(spec)
    weights: dict[str, Any] = model.network.state_dict()
    for name, trained in earlier.network.state_dict().items():
        if not name.startswith("head."):
            weights[name] = (
                trained if trained.shape == weights[name].shape else _spread(trained, spec.channels)
            )
        elif old.coding.values == spec.coding.values:
            shared = min(len(trained), len(weights[name]))  # Depth comes last, where there is any.
            weights[name][:shared] = trained[:shared]
    model.network.load_state_dict(weights)
    return model


def _spread(weight: Tensor, channels: int) -> Tensor:
    """A first layer for other channels, which responds to their mean as the old one did to grey."""
    return weight.sum(1, keepdim=True).repeat_interleave(channels, 1) / channels


@torch.no_grad()
def _check_runs(model: Segmenter) -> None:
    spec = model.spec
    for grid in (spec.grid, [side + STRIDE for side in spec.grid])[: 4 - spec.dims]:
        x = torch.zeros(1, spec.channels, *grid, device=next(model.parameters()).device)
        try:
            shape = tuple(model.network.eval()(x).shape)
        except (AssertionError, AttributeError, RuntimeError) as error:
            raise VisionopError(
                f"the network has to take any size, and fails on {tuple(x.shape)}: {first_line(error)}"
            ) from error
        if shape != (1, spec.outputs, *grid):
            raise VisionopError(f"the network gives the shape {shape}, not {(1, spec.outputs, *grid)}")
