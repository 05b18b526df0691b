"""A segmenter: a network, and what its inputs and outputs mean."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import VisionopError, first_line
from ...files.runs import Run
from ...files.scans import Scan
from ...operators import FNOSeg3D
from ...spectral import is_exporting
from ..decoder import EncoderDecoder, on_whole_strides, pyramid_backbone
from ..sizes import scaled_side
from ..stored import BackboneSpec, load_weights, stored_spec
from .channels import shown
from .coding import Coding
from .contrast import Contrast, measure_batch, measure_contrast, soften, stretch

VOLUME_BACKBONE = "fnoseg3d"
CENTRE, SPREAD = 0.4, 0.25  # Near what pretrained backbones expect.


@dataclass(frozen=True, kw_only=True)
class Spec(BackboneSpec):
    """All that a segmenter is besides its weights. Run folders store it, so fields may only be added.

    Its `backbone` may also be `VOLUME_BACKBONE`.

    Attributes:
        is_colour: Whether the channels are red, green and blue.
        channel: Those that training chose from files with more.
        value_range: For each channel, what becomes 0 and 1; None to measure it in each image.
        grid: The size of a training crop, or of the grid that whole volumes were brought to.
        scale: The factor by which images are resized for the network.
        labels: The fields of a `Coding`.
    """

    channels: int
    is_colour: bool
    channel: list[int | str] | None = None
    value_range: list[list[float]] | None = None
    grid: list[int]
    scale: float = 1.0
    labels: dict[str, Any]

    @property
    def coding(self) -> Coding:
        return Coding(**self.labels)

    @property
    def dims(self) -> int:
        return len(self.grid)

    @property
    def has_objects(self) -> bool:
        return self.coding.kind == "objects"

    @property
    def outputs(self) -> int:
        return self.coding.classes + self.has_objects

    @property
    def takes_pictures(self) -> bool:
        return self.is_colour or self.channels == 1

    def parts(self, scan: Scan) -> Iterator[np.ndarray]:
        """Each plane or volume of a scan, `(*grid, C)`."""
        opacities = scan.parts(scan.opacity, self.dims) if scan.opacity is not None else iter(())
        for pixels in scan.parts(scan.pixels, self.dims):
            yield shown(scan, pixels, next(opacities, None), self.takes_pictures)

    def contrast(self, pixels: np.ndarray) -> Contrast:
        if self.value_range is None:
            return measure_contrast(pixels, self.takes_pictures)
        low, high = np.array(self.value_range).T
        return Contrast(low, high - low)

    def standardise(self, values: Tensor) -> Tensor:
        """From `([B,] C, *grid)` after its contrast to what the network takes."""
        axis = values.dim() - 1 - self.dims
        if values.shape[axis] > self.channels:
            values = values.mean(axis, keepdim=True)
        return ((soften(values) - CENTRE) / SPREAD).expand(*[-1] * axis, self.channels, *[-1] * self.dims)


class Segmenter(nn.Module):
    """From `(B, C, *grid)` in any units to logits `(B, classes, *grid)`. It does not tile.

    A model of numbered objects has one more output: each pixel's depth in its object, from 0 to 1.
    """

    def __init__(self, network: nn.Module, spec: Spec) -> None:
        super().__init__()
        self.network, self.spec = network, spec

    def forward(self, x: Tensor) -> Tensor:
        spec = self.spec
        allowed = (1, 3) if spec.takes_pictures else (spec.channels,)
        if x.dim() != spec.dims + 2 or x.shape[1] not in allowed:
            grid = "H, W" if spec.dims == 2 else "D, H, W"
            raise VisionopError(f"expected the shape (B, {spec.channels}, {grid}), got {tuple(x.shape)}")
        x = x.float()
        if spec.value_range is None:
            low, span = measure_batch(x.detach(), spec.takes_pictures)
        else:
            low, high = x.new_tensor(spec.value_range).T
            span = high - low
        inputs = spec.standardise(stretch(x, low, span, spec.dims))
        return self.logits(inputs.to(next(self.parameters()).dtype), spec.scale)

    def logits(self, x: Tensor, scale: float = 1.0) -> Tensor:
        """From standardised values of any size, seen at `scale` times that size."""
        size = list(x.shape[2:])
        if scale != 1:
            x = resized(x, [scaled_side(side, Fraction(str(scale))) for side in size], scale < 1)
        y = on_whole_strides(self.network, x) if self.spec.dims == 2 else self.network(x)
        return y if scale == 1 else resized(y, size, scale > 1)


def resized(x: Tensor, size: list[int], shrinks: bool | None = None) -> Tensor:
    """An exported graph must be told whether it `shrinks`, as no size may pick a branch there."""
    if not is_exporting() and list(x.shape[2:]) == size:
        return x
    if len(size) == 2:
        shrinks = math.prod(size) < math.prod(x.shape[2:]) if shrinks is None else shrinks
        return F.interpolate(x, size, mode="bilinear", antialias=shrinks)
    is_halved = any(2 * new <= old for new, old in zip(size, x.shape[2:]))
    return F.interpolate(x, size, mode="area" if is_halved else "trilinear")


def from_run(run: Run, network: nn.Module | None = None) -> Segmenter:
    model = untrained(read_spec(run), network)
    load_weights(model.network, run)
    return model


def read_spec(run: Run) -> Spec:
    return stored_spec(run, "segment", Spec)


def untrained(spec: Spec, network: nn.Module | None = None, pretrained: bool = False) -> Segmenter:
    if network is not None:
        return Segmenter(network, spec)
    if spec.backbone == VOLUME_BACKBONE:
        try:
            return Segmenter(FNOSeg3D(spec.channels, spec.outputs, **spec.backbone_args), spec)
        except (TypeError, ValueError) as error:
            raise VisionopError(f"cannot build {VOLUME_BACKBONE}: {first_line(error)}") from error
    backbone = pyramid_backbone(spec.backbone, pretrained, spec.channels, spec.backbone_args)
    network = EncoderDecoder(backbone, spec.channels, spec.outputs)
    return Segmenter(network.to(memory_format=torch.channels_last), spec)  # type: ignore[call-overload]
