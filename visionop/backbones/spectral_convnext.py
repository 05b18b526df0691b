"""The four-stage `fno_*` and `afno_*` families: timm's ConvNeXt with spectral token mixers."""

from dataclasses import asdict
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import Mlp, to_ntuple
from timm.models import (
    ConvNeXt,
    build_model_with_cfg,
    generate_default_cfgs,
    get_pretrained_cfg,
    register_model,
)
from timm.models.convnext import ConvNeXtBlock
from torch import Tensor, nn

from ..mixers import FNOMixer
from .common import PatchConv, init_module, require_weights
from .fused_mlp import FusedMlp


class SpectralBlock(nn.Module):
    """Takes over a ConvNeXt block, with an `FNOMixer` in place of its depthwise convolution."""

    def __init__(
        self, block: ConvNeXtBlock, modes: int, num_blocks: int, ls_init_value: float | None
    ) -> None:
        super().__init__()
        conv = block.conv_dw
        self.mixer = FNOMixer(
            conv.in_channels,
            conv.kernel_size[0],
            modes,
            num_blocks,
            conv.dilation[0],
            device=conv.weight.device,
            dtype=conv.weight.dtype,
        )
        self.norm = block.norm
        self.mlp = block.mlp
        self.gamma = block.gamma
        self.drop_path = block.drop_path
        self.use_conv_mlp = block.use_conv_mlp
        self.ls_init_value = ls_init_value

    def reset_parameters(self) -> None:
        if self.gamma is not None and self.ls_init_value is not None:
            nn.init.constant_(self.gamma, self.ls_init_value)

    def forward(self, x: Tensor) -> Tensor:
        y = self.mixer(x)
        if self.use_conv_mlp:
            y = self.mlp(self.norm(y))
        else:
            y = self.mlp(self.norm(y.permute(0, 2, 3, 1))).permute(0, 3, 1, 2)
        y = self.drop_path(y)
        return x + y if self.gamma is None else torch.addcmul(x, y, self.gamma.view(-1, 1, 1))


class SpectralConvNeXt(ConvNeXt):
    """Takes every argument of timm's `ConvNeXt`, and these.

    Args:
        kernel_size: Side of the mixers' local kernels, for all stages or for each.
        modes: Low modes of the mixers, for all stages or for each; 0 for none.
        num_blocks: Blocks of AFNO's MLP on the low modes; 0 for none.
    """

    def __init__(
        self,
        in_chans: int = 3,
        num_classes: int = 1000,
        global_pool: str = "avg",
        kernel_size: int | tuple[int, ...] = 7,
        modes: int | tuple[int, ...] = (6, 4, 3, 2),
        num_blocks: int = 0,
        ls_init_value: float | None = 1e-6,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            in_chans,
            num_classes,
            global_pool,
            kernel_sizes=kernel_size,
            ls_init_value=ls_init_value,
            **kwargs,
        )
        stage: Any
        for stage, stage_modes in zip(self.stages, to_ntuple(4)(modes), strict=True):
            blocks = [SpectralBlock(block, stage_modes, num_blocks, ls_init_value) for block in stage.blocks]
            stage.blocks = nn.Sequential(*blocks)
        for module in self.modules():
            if type(module) is nn.Conv2d and module.padding == (0, 0) and module.kernel_size != (1, 1):
                module.__class__ = PatchConv
            elif type(module) is Mlp:
                module.__class__ = FusedMlp

    @torch.jit.ignore
    def init_weights(self) -> None:
        self.apply(init_module)

    @torch.jit.ignore
    def no_weight_decay(self) -> set[str]:
        return set()  # Biases and scales are all 1-D, which timm exempts by itself.


def checkpoint_filter_fn(state_dict: dict[str, Tensor], model: SpectralConvNeXt) -> dict[str, Tensor]:
    """Convert a ConvNeXt checkpoint exactly, and pad the kernels of any checkpoint to the model's size."""
    own = model.state_dict()
    if any(".conv_dw." in key for key in state_dict):
        untrained = {key: value for key, value in own.items() if ".low_modes." in key}
        state_dict = untrained | {
            key.replace(".conv_dw.", ".mixer."): value for key, value in state_dict.items()
        }
    require_weights(state_dict, model)
    return {
        key: _pad_kernel(value, own[key].shape[-1]) if key.endswith(".mixer.weight") else value
        for key, value in state_dict.items()
    }


def _pad_kernel(kernel: Tensor, size: int) -> Tensor:
    if size < kernel.shape[-1]:
        raise ValueError(
            f"kernel_size={size} is too small for the checkpoint's kernels of {kernel.shape[-1]}"
        )
    return F.pad(kernel, [(size - kernel.shape[-1]) // 2] * 4)


_SIZES: dict[str, dict[str, Any]] = {
    "atto": {"depths": (2, 2, 6, 2), "dims": (40, 80, 160, 320), "conv_mlp": True},
    "nano": {"depths": (2, 2, 8, 2), "dims": (80, 160, 320, 640), "conv_mlp": True},
    "tiny": {"depths": (3, 3, 9, 3), "dims": (96, 192, 384, 768)},
    "small": {"depths": (3, 3, 27, 3), "dims": (96, 192, 384, 768)},
    "base": {"depths": (3, 3, 27, 3), "dims": (128, 256, 512, 1024)},
}
_SOURCE_TAGS = {
    "atto": "d2_in1k",
    "nano": "in12k_ft_in1k",
    "tiny": "in12k_ft_in1k",
    "small": "in12k_ft_in1k",
    "base": "fb_in22k_ft_in1k",
}


def _converted_cfg(source: str) -> dict[str, Any]:
    cfg: Any = get_pretrained_cfg(source)
    return asdict(cfg) | {
        "architecture": None,
        "tag": None,
        "description": f"Converted at load from timm's {source}.",
    }


default_cfgs = generate_default_cfgs(
    {
        f"{family}_{size}.convnext_{tag}": _converted_cfg(f"convnext_{size}.{tag}")
        for family in ("fno", "afno")
        for size, tag in _SOURCE_TAGS.items()
    }
)


def _create(variant: str, pretrained: bool, kwargs: dict[str, Any]) -> SpectralConvNeXt:
    family, size = variant.split("_")
    defaults: dict[str, Any] = {**_SIZES[size], "num_blocks": 8 if family == "afno" else 0}
    return build_model_with_cfg(
        SpectralConvNeXt,
        variant,
        pretrained,
        pretrained_filter_fn=checkpoint_filter_fn,
        feature_cfg={"out_indices": (0, 1, 2, 3), "flatten_sequential": True},
        **(defaults | kwargs),
    )


@register_model
def fno_atto(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("fno_atto", pretrained, kwargs)


@register_model
def fno_nano(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("fno_nano", pretrained, kwargs)


@register_model
def fno_tiny(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("fno_tiny", pretrained, kwargs)


@register_model
def fno_small(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("fno_small", pretrained, kwargs)


@register_model
def fno_base(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("fno_base", pretrained, kwargs)


@register_model
def afno_atto(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("afno_atto", pretrained, kwargs)


@register_model
def afno_nano(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("afno_nano", pretrained, kwargs)


@register_model
def afno_tiny(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("afno_tiny", pretrained, kwargs)


@register_model
def afno_small(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("afno_small", pretrained, kwargs)


@register_model
def afno_base(pretrained: bool = False, **kwargs: Any) -> SpectralConvNeXt:
    return _create("afno_base", pretrained, kwargs)
