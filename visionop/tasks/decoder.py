"""A light decoder that brings any four-stage timm backbone back to full resolution."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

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


class EncoderDecoder(nn.Module):
    """From `(B, channels, H, W)`, with sides that `STRIDE` divides, to `(B, outputs, H, W)`.

    The stages are merged from the top down. A backbone's first stage has already lost the position of an
    edge within its patches, so the last step looks at the image again, and answers for each pixel apart.
    """

    def __init__(self, backbone: Any, channels: int, outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.laterals = nn.ModuleList(
            ConvNorm(width, WIDTH, 1) for width in backbone.feature_info.channels()[-STAGES:]
        )
        self.merges = nn.ModuleList(ConvNorm(WIDTH, WIDTH, 3) for _ in range(STAGES - 1))
        self.narrow = nn.Conv2d(WIDTH, DETAIL_WIDTH, 1)
        self.detail = ConvNorm(channels, DETAIL_WIDTH, kernel=4, stride=2)
        self.refine = ConvNorm(DETAIL_WIDTH, DETAIL_WIDTH, 3)
        self.head = nn.Conv2d(DETAIL_WIDTH, 4 * outputs, 1)
        # The four pixels of a block start out alike, so there is no chequer to unlearn.
        with torch.no_grad():
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, 0))
            nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        features = self.backbone(x)[-STAGES:]
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            features = [feature.movedim(-1, 1) for feature in features]
        *finer, y = [lateral(feature) for lateral, feature in zip(self.laterals, features)]
        for merge, lateral in zip(self.merges, reversed(finer)):
            y = merge(_enlarged(y, lateral).add_(lateral)).relu_()
        detail = self.detail(x).relu_()
        y = self.refine(_enlarged(self.narrow(y), detail).add_(detail)).relu_()
        return F.pixel_shuffle(self.head(y).contiguous(), 2)


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[2:], mode="bilinear")
