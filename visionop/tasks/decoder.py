"""A light decoder that brings any four-stage timm backbone back to full resolution."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STAGES = 4
STRIDE = 32
WIDTH, DETAIL_WIDTH = 64, 32


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class EncoderDecoder(nn.Module):
    """From `(B, channels, H, W)`, with sides that `STRIDE` divides, to `(B, outputs, H, W)`.

    The stages are merged from the top down. A backbone's first stage has already lost the position of an
    edge within its patches, so the last step looks at the image again, and answers for each pixel apart.
    """

    def __init__(self, backbone: Any, channels: int, outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH))
            for width in backbone.feature_info.channels()[-STAGES:]
        )
        self.merges = nn.ModuleList(_convolution(WIDTH, WIDTH) for _ in range(STAGES - 1))
        self.narrow = nn.Conv2d(WIDTH, DETAIL_WIDTH, 1)
        self.detail = _convolution(channels, DETAIL_WIDTH, kernel=4, stride=2)
        self.refine = _convolution(DETAIL_WIDTH, DETAIL_WIDTH)
        self.head = nn.Conv2d(DETAIL_WIDTH, 4 * outputs, 1)
        with (
            torch.no_grad()
        ):  # The four pixels of a block start out alike, so there is no chequer to unlearn.
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, 0))
            nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        features = self.backbone(x)[-STAGES:]
        if getattr(self.backbone, "output_fmt", None) == "NHWC":
            features = [feature.movedim(-1, 1) for feature in features]
        *finer, y = [lateral(feature) for lateral, feature in zip(self.laterals, features)]
        for merge, lateral in zip(self.merges, reversed(finer)):
            y = merge(_enlarged(y, lateral).add_(lateral))
        detail = self.detail(x)
        y = self.refine(_enlarged(self.narrow(y), detail).add_(detail))
        return F.pixel_shuffle(self.head(y).contiguous(), 2)


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[2:], mode="bilinear")
