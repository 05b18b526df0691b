"""A light decoder that brings any four-stage timm backbone back to full resolution."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import VisionopError
from ..spectral import is_exporting, remainder
from .networks import create_network

STAGES = 4
STRIDE = 32
WIDTH, DETAIL_WIDTH = 64, 32


class ConvNorm(nn.Sequential):
    """A convolution and a batch norm, which outside training run as one convolution."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return super().forward(x)
        convolution: Any = self[0]
        norm: Any = self[1]
        gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        weight, bias = convolution.weight * gain.view(-1, 1, 1, 1), norm.bias - norm.running_mean * gain
        return F.conv2d(x, weight, bias, convolution.stride, convolution.padding)


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(
            ConvNorm(width, width, 3), nn.ReLU(inplace=True), nn.Conv2d(width, width, 3, padding=1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).add_(x)


class EncoderDecoder(nn.Module):
    """From `(B, channels, H, W)`, with sides that `STRIDE` divides, to `(B, outputs, H, W)`.

    The stages are merged from the top down. A backbone's first stage has already lost the position of an
    edge within its patches, so the last step looks at the image again, and answers for each pixel apart.
    A task that has to draw, and not only to outline, asks for residual `blocks` at its three finest scales.
    """

    def __init__(self, backbone: Any, channels: int, outputs: int, blocks: int = 0) -> None:
        super().__init__()
        self.backbone = backbone
        self.laterals = nn.ModuleList(
            ConvNorm(width, WIDTH, 1) for width in backbone.feature_info.channels()[-STAGES:]
        )
        self.merges = nn.ModuleList(ConvNorm(WIDTH, WIDTH, 3) for _ in range(STAGES - 1))
        self.narrow = nn.Conv2d(WIDTH, DETAIL_WIDTH, 1)
        self.detail = ConvNorm(channels, DETAIL_WIDTH, kernel=4, stride=2)
        self.refine = ConvNorm(DETAIL_WIDTH, DETAIL_WIDTH, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(*[Residual(width) for _ in range(count)])
            for width, count in [(WIDTH, 0), (WIDTH, blocks), (WIDTH, blocks), (DETAIL_WIDTH, blocks)]
        )
        self.head = nn.Conv2d(DETAIL_WIDTH, 4 * outputs, 1)
        # The four pixels of a block start out alike, so there is no chequer to unlearn.
        with torch.no_grad():
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, 0))
            nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        return self.drawn(self.refined(self.merged(x), x))

    def merged(self, x: Tensor) -> Tensor:
        """`WIDTH` channels on the grid of the backbone's first stage."""
        features = self.backbone(x)[-STAGES:]
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            features = [feature.movedim(-1, 1) for feature in features]
        *finer, y = [lateral(feature) for lateral, feature in zip(self.laterals, features)]
        for merge, blocks, lateral in zip(self.merges, self.blocks, reversed(finer)):
            y = blocks(merge(enlarged(y, lateral).add_(lateral)).relu_())
        return y

    def refined(self, y: Tensor, x: Tensor) -> Tensor:
        """From those to `DETAIL_WIDTH` channels at half of the image's size."""
        detail = self.detail(x).relu_()
        return self.refine(enlarged(self.narrow(y), detail).add_(detail)).relu_()

    def drawn(self, y: Tensor) -> Tensor:
        return F.pixel_shuffle(self.head(self.blocks[-1](y)).contiguous(), 2)


def pyramid_backbone(name: str | None, pretrained: bool, channels: int, arguments: dict[str, Any]) -> Any:
    backbone: Any = create_network(name, pretrained, features_only=True, in_chans=channels, **arguments)
    if len(set(backbone.feature_info.reduction())) < STAGES:
        raise VisionopError(f"{name} lacks the four stages that the decoder needs; try afno_atto")
    return backbone


def on_whole_strides(network: nn.Module, x: Tensor) -> Tensor:
    """What `network` gives for `(B, C, H, W)` of any size, though its sides must be whole strides."""
    height, width = x.shape[2:]
    y = network(mirror_padded(x, [(side + STRIDE - 1) // STRIDE * STRIDE for side in (height, width)]))
    return cropped(y, height, width)


def cropped(x: Tensor, height: int, width: int) -> Tensor:
    if not is_exporting():
        return x[..., :height, :width]
    # A slice would leave the exporter in doubt about the size.
    rows, columns = (torch.arange(side, device=x.device) for side in (height, width))
    return x.index_select(-2, rows).index_select(-1, columns)


def mirror_padded(x: Tensor, size: list[int]) -> Tensor:
    """Continue the last axes by reflection, as often as it takes to reach `size`."""
    for axis, length in enumerate(size, -len(size)):
        side = x.shape[axis]
        if is_exporting() or side < length:
            place = remainder(torch.arange(length, device=x.device), 2 * side)
            x = x.index_select(axis, torch.minimum(place, 2 * side - 1 - place))
    return x


def enlarged(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[2:], mode="bilinear")
