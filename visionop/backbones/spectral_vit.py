"""The single-scale `afno_vit_*` and `fno_vit_*` families: patches, then blocks that mix only spectrally."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from timm.layers import (
    ClassifierHead,
    DropPath,
    LayerNorm,
    LayerNorm2d,
    calculate_drop_path_rates,
    register_notrace_module,
    trunc_normal_,
)
from timm.models import build_model_with_cfg, generate_default_cfgs, register_model
from torch import Tensor, nn

from .. import spectral
from ..mixers import AFNOMixer, FNOMixer
from .common import IMAGENET_CFG, PatchConv, init_module, require_weights
from .fused_mlp import FusedMlp
from .single_scale import SingleScale

# The block has a skip already. With the mixer's own as well, the stream drowns what the blocks learn.
_MIXERS: dict[str, Callable[..., nn.Module]] = {"afno": partial(AFNOMixer, residual=False), "fno": FNOMixer}


@register_notrace_module
class PositionField(nn.Module):
    """Adds a learned position embedding, carried to any grid of patches by its cosine series."""

    def __init__(self, dim: int, side: int, **factory: Any) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(side, side, dim, **factory))

    def reset_parameters(self) -> None:
        trunc_normal_(self.weight, std=0.02)

    def forward(self, x: Tensor) -> Tensor:
        samples = self.weight.permute(2, 0, 1).unsqueeze(0)
        coefficients = spectral.analyse(samples, list(samples.shape[2:]), "cosine", "cell")
        return spectral.synthesise(coefficients, list(x.shape[2:]), "cosine", "cell", channels_last=True) + x


class MixerBlock(nn.Module):
    """A transformer block on `(B, C, H, W)`, with a spectral mixer in place of attention."""

    def __init__(
        self, dim: int, mixer: Callable[..., nn.Module], mlp_ratio: float, drop_path: float, **factory: Any
    ) -> None:
        super().__init__()
        self.norm1 = LayerNorm2d(dim, **factory)
        self.mixer = mixer(dim, **factory)
        self.norm2 = LayerNorm(dim, **factory)
        self.mlp = FusedMlp(dim, int(dim * mlp_ratio), **factory)
        self.drop_path = DropPath(drop_path) if drop_path > 0 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.drop_path(self.mixer(self.norm1(x)))
        return x + self.drop_path(self.mlp(self.norm2(x.permute(0, 2, 3, 1))).permute(0, 3, 1, 2))


class SpectralViT(SingleScale):
    """The AFNO paper's backbone. Features are `(B, C, H, W)`; there is no class token.

    Args:
        img_size: Sets how finely the position embedding is stored. Inputs may have any size.
        mixer: "afno" for `AFNOMixer` or "fno" for `FNOMixer`.
        mixer_args: Passed to the mixer, such as `num_blocks` or `kernel_size` and `modes`.
    """

    def __init__(
        self,
        in_chans: int = 3,
        num_classes: int = 1000,
        global_pool: str = "avg",
        img_size: int | tuple[int, int] = 224,
        patch_size: int = 16,
        embed_dim: int = 384,
        depth: int = 12,
        mlp_ratio: float = 4.0,
        mixer: str = "afno",
        drop_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        **mixer_args: Any,
    ) -> None:
        super().__init__(in_chans, num_classes, embed_dim, depth, stride=patch_size)
        factory: dict[str, Any] = {"device": device, "dtype": dtype}
        self.patch_embed = PatchConv(in_chans, embed_dim, patch_size, patch_size, **factory)
        side = img_size if isinstance(img_size, int) else max(img_size)
        self.pos_embed = PositionField(embed_dim, max(1, side // patch_size), **factory)
        make_mixer = partial(_MIXERS[mixer], **mixer_args)
        rates: Any = calculate_drop_path_rates(drop_path_rate, depth)
        self.blocks = nn.Sequential(
            *[MixerBlock(embed_dim, make_mixer, mlp_ratio, r, **factory) for r in rates]
        )
        self.norm = LayerNorm2d(embed_dim, **factory)
        self.head = ClassifierHead(embed_dim, num_classes, global_pool, drop_rate, **factory)
        self.head_hidden_size = self.head.num_features
        self.init_weights()

    @torch.jit.ignore
    def init_weights(self) -> None:
        self.apply(init_module)

    @torch.jit.ignore
    def no_weight_decay(self) -> set[str]:
        has_biases = isinstance(self.blocks[0].mixer, AFNOMixer)
        return {"pos_embed.weight"} | ({"*.mixer.b1", "*.mixer.b2"} if has_biases else set())

    def embed(self, x: Tensor) -> Tensor:
        return self.pos_embed(self.patch_embed(x))


def checkpoint_filter_fn(state_dict: dict[str, Tensor], model: SpectralViT) -> dict[str, Tensor]:
    require_weights(state_dict, model)
    return state_dict


_WIDTHS = {"tiny": 192, "small": 384, "base": 768}
_CFG = IMAGENET_CFG | {
    "pool_size": (14, 14),
    "crop_pct": 0.9,
    "first_conv": "patch_embed",
    "classifier": "head.fc",
}

default_cfgs = generate_default_cfgs(
    {f"{family}_vit_{size}.untrained": _CFG for family in ("fno", "afno") for size in _WIDTHS}
)


def _create(variant: str, pretrained: bool, kwargs: dict[str, Any]) -> SpectralViT:
    family, _, size = variant.split("_")
    out_indices = kwargs.pop("out_indices", 3)
    defaults: dict[str, Any] = {"embed_dim": _WIDTHS[size], "mixer": family}
    return build_model_with_cfg(
        SpectralViT,
        variant,
        pretrained,
        pretrained_filter_fn=checkpoint_filter_fn,
        feature_cfg={"out_indices": out_indices, "feature_cls": "getter"},
        **(defaults | kwargs),
    )


@register_model
def fno_vit_tiny(pretrained: bool = False, **kwargs: Any) -> SpectralViT:
    return _create("fno_vit_tiny", pretrained, kwargs)


@register_model
def fno_vit_small(pretrained: bool = False, **kwargs: Any) -> SpectralViT:
    return _create("fno_vit_small", pretrained, kwargs)


@register_model
def fno_vit_base(pretrained: bool = False, **kwargs: Any) -> SpectralViT:
    return _create("fno_vit_base", pretrained, kwargs)


@register_model
def afno_vit_tiny(pretrained: bool = False, **kwargs: Any) -> SpectralViT:
    return _create("afno_vit_tiny", pretrained, kwargs)


@register_model
def afno_vit_small(pretrained: bool = False, **kwargs: Any) -> SpectralViT:
    return _create("afno_vit_small", pretrained, kwargs)


@register_model
def afno_vit_base(pretrained: bool = False, **kwargs: Any) -> SpectralViT:
    return _create("afno_vit_base", pretrained, kwargs)
