"""A super-resolution operator: one pass on the input's grid gives a continuous image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ... import spectral
from ...errors import VisionopError
from ...files.runs import Run
from ..networks import create_network
from ..stored import BackboneSpec, load_weights, stored_spec
from .sizes import Target

COLOURS, WAVES = 3, 4
MEAN_SIDE = 7
HEAD_GAIN = 0.02  # The detail to add is small beside the features.


@dataclass(frozen=True, kw_only=True)
class Spec(BackboneSpec):
    """All that an upscaler is besides its weights. Run folders store it, so fields may only be added."""


class CellNetwork(nn.Module):
    """From `(B, 3, H, W)` to the cosine coefficients of each pixel. Untrained, they are bicubic's."""

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = nn.Conv2d(trunk.num_features, COLOURS * WAVES**2, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor) -> Tensor:
        detail = self.head(self.trunk.forward_features(x)).unflatten(1, (COLOURS, WAVES, WAVES))
        coefficients = detail.permute(0, 1, 4, 2, 5, 3).to(x.dtype).contiguous().mul_(HEAD_GAIN)
        # Only the constants carry brightness, and a reduction loses none, so they may only move it about.
        coefficients[:, :, :, 0, :, 0] += x - _local_mean(coefficients[:, :, :, 0, :, 0].clone())
        return coefficients


def _local_mean(planes: Tensor) -> Tensor:
    for side in [(MEAN_SIDE, 1), (1, MEAN_SIDE)] * 2:
        planes = F.avg_pool2d(planes, side, 1, (side[0] // 2, side[1] // 2), count_include_pad=False)
    return planes


class Upscaler(nn.Module):
    """Takes floats `(B, C, H, W)` in any units. Three channels are colours; others are each a grey image.

    It neither tiles nor clamps, and is differentiable. `visionop.upscale` is the way to enlarge a picture.
    """

    def __init__(self, network: CellNetwork, spec: Spec) -> None:
        super().__init__()
        self.network, self.spec = network, spec

    def forward(self, x: Tensor, scale: float = 2.0, size: Sequence[int] | None = None) -> Tensor:
        """`size`, as (height, width), overrules `scale`."""
        height, width = x.shape[-2:]
        columns, rows = (Target(scale) if size is None else Target(size=size[::-1])).of(width, height)
        if not spectral.is_exporting() and (rows < height or columns < width):
            raise VisionopError(
                f"the model only enlarges, and cannot take {height, width} to {rows, columns}"
            )
        return on_grid(self.coefficients(x), rows, columns)

    def at(self, x: Tensor, points: Tensor) -> Tensor:
        """`(B, C, N)` values at `(N, 2)` points (row, column) of the unit square."""
        return spectral.evaluate_cells(self.coefficients(x), points)

    def coefficients(self, x: Tensor) -> Tensor:
        if x.dim() != 4 or not x.is_floating_point():
            raise VisionopError(f"expected floats of shape (B, C, H, W), got {x.dtype} {tuple(x.shape)}")
        if x.shape[1] == COLOURS:
            return self.network(x)
        greys = x.flatten(0, 1)[:, None].expand(-1, COLOURS, -1, -1)
        return self.network(greys).mean(1).unflatten(0, x.shape[:2])


def on_grid(coefficients: Tensor, rows: int, columns: int) -> Tensor:
    height, width = coefficients.shape[2], coefficients.shape[4]
    spans = spectral.Span(0, height / rows, rows), spectral.Span(0, width / columns, columns)
    return spectral.synthesise_cells(coefficients, *spans)


def from_run(run: Run, network: nn.Module | None = None) -> Upscaler:
    model = untrained(read_spec(run), network)
    load_weights(model.network, run)
    return model


def read_spec(run: Run) -> Spec:
    return stored_spec(run, "upscale", Spec)


def untrained(spec: Spec, trunk: Any = None, pretrained: bool = False) -> Upscaler:
    if trunk is None:
        trunk = create_network(spec.backbone, pretrained, num_classes=0, **spec.backbone_args)
    if not (hasattr(trunk, "forward_features") and hasattr(trunk, "num_features")):
        raise VisionopError("an upscaler's network needs timm's forward_features and num_features")
    if any(stage["reduction"] != 1 for stage in getattr(trunk, "feature_info", [])):
        raise VisionopError("an upscaler needs a backbone of stride 1, such as fno_sr_tiny")
    network = CellNetwork(trunk).to(next(trunk.parameters()).device)
    return Upscaler(network.to(memory_format=torch.channels_last), spec)  # type: ignore[call-overload]
