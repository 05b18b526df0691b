"""The three networks. Each reads `(B, in_channels, H, W)`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...operators import FNO


class SpaceTimeFNO(nn.Module):
    """An FNO over (time, height, width), which predicts a stretch of time at once, at any frame rate."""

    def __init__(self, in_channels: int, out_channels: int, **arguments: Any) -> None:
        super().__init__()
        self.fno = FNO(in_channels + 1, out_channels, coordinates=False, **arguments)

    def forward(self, x: Tensor, frames: int) -> Tensor:
        """`(B, frames, out_channels, H, W)`, evenly spaced, with the last at the end of the stretch."""
        # Time runs backward on the grid j/N, so that every frame rate has a sample at the end.
        time = 1 - 2 * torch.arange(frames, device=x.device, dtype=x.dtype) / frames
        repeated = x.movedim(1, -1)[:, None].expand(-1, frames, -1, -1, -1)
        timed = torch.cat([repeated, time.view(-1, 1, 1, 1).expand(*repeated.shape[:-1], 1)], -1)
        return self.fno(timed.movedim(-1, 1)).transpose(1, 2).flip(1)


class FourCastNet(nn.Module):
    """An `afno_vit` whose tokens are turned back into their patches (Pathak et al. 2022)."""

    def __init__(self, in_channels: int, out_channels: int, patch_size: int, **arguments: Any) -> None:
        super().__init__()
        self.patch_size = patch_size
        backbone: Any = timm.create_model(
            "afno_vit_tiny", in_chans=in_channels, num_classes=0, patch_size=patch_size, **arguments
        )
        self.backbone = backbone
        self.head = nn.Linear(backbone.num_features, out_channels * patch_size**2)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        whole_patches = F.pad(x, [0, -width % self.patch_size, 0, -height % self.patch_size], "replicate")
        tokens = self.backbone.forward_features(whole_patches).movedim(1, -1)
        with torch.autocast(x.device.type, enabled=False):  # Rounding errors would add up over a rollout.
            patches = self.head(tokens.to(self.head.weight.dtype))
        return F.pixel_shuffle(patches.movedim(-1, 1), self.patch_size)[..., :height, :width]


NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "fno2d": partial(FNO, coordinates=False),
    "fno3d": SpaceTimeFNO,
    "fourcastnet": FourCastNet,
}
