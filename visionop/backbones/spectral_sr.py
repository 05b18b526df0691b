"""The stride-1 `fno_sr_*` family, for super-resolution: residual blocks with windowed spectral mixers.

Nothing in it has a bias or a norm, and its first kernels sum to zero. So the features of a·x + b are a times
those of x for any a > 0, and one set of weights serves every exposure, depth and unit.
"""

from pathlib import Path
from typing import Any, Final

import torch
import torch.nn.functional as F
from timm.layers import ClassifierHead, DropPath, calculate_drop_path_rates, register_notrace_module
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn

from ..mixers import FNOMixer
from .common import init_module, require_weights
from .single_scale import SingleScale

BRANCH_GAIN = 0.17  # Keeps the stream's size level over the blocks at the start, as no norm does.


@register_notrace_module
class DifferenceConv(nn.Conv2d):
    """A convolution whose kernels sum to zero. It opts out of autocast, which would round the pixels."""

    gain: Final[float] = 8.0  # Neighbouring pixels of a photograph differ by little.

    def forward(self, x: Tensor) -> Tensor:
        weight = self.gain * (self.weight - self.weight.mean((2, 3), keepdim=True))
        x = F.pad(x, [1, 1, 1, 1], mode="replicate").contiguous(memory_format=torch.channels_last)
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only a bare test of this)
            if not x.is_meta:
                with torch.autocast(x.device.type, enabled=False):
                    return F.conv2d(x.to(weight.dtype), weight)
        return F.conv2d(x, weight)


class ResidualBlock(nn.Module):
    """Two 3×3 convolutions, then, with `mixer_args`, a spectral mixer on a third of the channels."""

    def __init__(self, dim: int, drop_path: float, mixer_args: dict[str, Any] | None, **factory: Any) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(dim, dim, 3, padding=1, bias=False, **factory)
        self.conv2 = nn.Conv2d(dim, dim, 3, padding=1, bias=False, **factory)
        self.mixer: nn.Sequential | None = None
        if mixer_args is not None:
            narrow = max(1, dim // 3)
            self.mixer = nn.Sequential(
                nn.Conv2d(dim, narrow, 1, bias=False, **factory),
                FNOMixer(narrow, bias=False, **mixer_args, **factory),
                nn.Conv2d(narrow, dim, 1, bias=False, **factory),
            )
        self.drop_path = DropPath(drop_path) if drop_path > 0 else nn.Identity()

    def reset_parameters(self) -> None:
        nn.init.kaiming_normal_(self.conv1.weight)
        nn.init.normal_(self.conv2.weight, std=BRANCH_GAIN * self.conv2.weight[0].numel() ** -0.5)
        for projection in self.mixer or []:
            if isinstance(projection, nn.Conv2d):
                nn.init.normal_(projection.weight, std=projection.in_channels**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        x = self.drop_path(self.conv2(self.conv1(x).relu_())).add_(x)
        if self.mixer is not None:
            x = self.drop_path(self.mixer(x)).add_(x)
        return x


class SpectralSR(SingleScale):
    """Features on the input's own grid.

    Args:
        mixer_every: A spectral mixer follows every so many blocks, except the last; 0 for none.
        window: The mixers' low modes are tied to squares of this side, so a tile gives what the whole does.
        kernel_size, modes, num_blocks: As in `FNOMixer`.
    """

    def __init__(
        self,
        in_chans: int = 3,
        num_classes: int = 1000,
        global_pool: str = "avg",
        embed_dim: int = 48,
        depth: int = 10,
        mixer_every: int = 4,
        window: int = 8,
        kernel_size: int = 7,
        modes: int = 4,
        num_blocks: int = 0,
        drop_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(in_chans, num_classes, embed_dim, depth, stride=1)
        factory: dict[str, Any] = {"device": device, "dtype": dtype}
        self.window = window
        self.stem = DifferenceConv(in_chans, embed_dim, 3, bias=False, **factory)
        mixer_args = {"window": window, "kernel_size": kernel_size, "modes": modes, "num_blocks": num_blocks}
        mixing = range(mixer_every - 1, depth - 1, mixer_every) if mixer_every else []
        rates: Any = calculate_drop_path_rates(drop_path_rate, depth)
        self.blocks = nn.Sequential(
            *[
                ResidualBlock(embed_dim, rate, mixer_args if index in mixing else None, **factory)
                for index, rate in enumerate(rates)
            ]
        )
        self.norm = nn.Identity()
        self.head = ClassifierHead(embed_dim, num_classes, global_pool, drop_rate, **factory)
        self.head_hidden_size = self.head.num_features
        self.init_weights()

    @torch.jit.ignore
    def init_weights(self) -> None:
        self.apply(init_module)  # Children first, so each block has the last word on its own.
        self.stem.reset_parameters()

    @torch.jit.ignore
    def no_weight_decay(self) -> set[str]:
        return {"stem.weight"}

    def embed(self, x: Tensor) -> Tensor:
        return self.stem(x)


def checkpoint_filter_fn(state_dict: dict[str, Tensor], model: SpectralSR) -> dict[str, Tensor]:
    """Also takes the trunk out of an upscaler's weights."""
    trunk = {
        key.removeprefix("trunk."): value for key, value in state_dict.items() if key.startswith("trunk.")
    }
    require_weights(trunk or state_dict, model)
    return trunk or state_dict


_CFG = {
    "input_size": (3, 64, 64),
    "pool_size": (64, 64),
    "crop_pct": 1.0,
    "interpolation": "bicubic",
    "mean": (0.0, 0.0, 0.0),
    "std": (1.0, 1.0, 1.0),
    "first_conv": "stem",
    "classifier": "head.fc",
}
_SHIPPED = Path(__file__).parents[1] / "weights" / "upscale" / "model.safetensors"

default_cfgs = generate_default_cfgs(
    {
        "fno_sr_tiny.cid22": _CFG | {"file": str(_SHIPPED), "num_classes": 0, "license": "cc-by-sa-4.0"},
        "fno_sr_small.untrained": _CFG | {"num_classes": 1000, "license": "apache-2.0"},
    }
)


def _create(variant: str, pretrained: bool, kwargs: dict[str, Any]) -> SpectralSR:
    feature_cfg = {"out_indices": kwargs.pop("out_indices", 3), "feature_cls": "getter"}
    return build_model_with_cfg(
        SpectralSR,
        variant,
        pretrained,
        pretrained_filter_fn=checkpoint_filter_fn,
        feature_cfg=feature_cfg,
        **kwargs,
    )


@register_model
def fno_sr_tiny(pretrained: bool = False, **kwargs: Any) -> SpectralSR:
    return _create("fno_sr_tiny", pretrained, kwargs)


@register_model
def fno_sr_small(pretrained: bool = False, **kwargs: Any) -> SpectralSR:
    return _create("fno_sr_small", pretrained, {"embed_dim": 96, "depth": 16} | kwargs)
