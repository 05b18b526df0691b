"""The `ffc_resnet*` family: timm's ResNet with Fast Fourier Convolutions in place of its 3×3 ones."""

from typing import Any

import torch
from timm.layers import to_ntuple
from timm.models import ResNet, build_model_with_cfg, checkpoint_seq, generate_default_cfgs, register_model
from timm.models._features import feature_take_indices
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

from ..mixers import FFCMixer
from .common import IMAGENET_CFG, require_weights


class FFCResNet(ResNet):
    """Takes every argument of timm's `ResNet`, and this.

    Args:
        global_ratio: The share of global channels, for all stages or for each; 0 keeps plain convolutions.
    """

    def __init__(
        self,
        block: Any,
        layers: tuple[int, ...],
        global_ratio: float | tuple[float, ...] = (0.5, 0.5, 0.5, 0.0),
        zero_init_last: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(block, layers, **kwargs)
        stages = [stage for name, stage in self.named_children() if name.startswith("layer")]
        for stage, ratio in zip(stages, to_ntuple(len(stages))(global_ratio), strict=True):
            for residual in stage.children() if ratio else []:
                for name, conv in residual.named_children():
                    if isinstance(conv, nn.Conv2d) and conv.kernel_size == (3, 3):
                        setattr(residual, name, _in_place_of(conv, ratio))
        self.init_weights(zero_init_last)

    @torch.jit.ignore
    def init_weights(self, zero_init_last: bool = True) -> None:
        for module in self.modules():  # timm's own leaves the norms and the head as they are.
            if callable(reset := getattr(module, "reset_parameters", None)):
                reset()
        super().init_weights(zero_init_last)

    @torch.jit.ignore
    def no_weight_decay(self) -> set[str]:
        return set()  # The norms' scales and biases are all 1-D, which timm exempts by itself.

    def forward_intermediates(
        self,
        x: Tensor,
        indices: int | list[int] | None = None,
        norm: bool = False,
        stop_early: bool = False,
        output_fmt: str = "NCHW",
        intermediates_only: bool = False,
    ) -> list[Tensor] | tuple[Tensor, list[Tensor]]:
        """As timm's, which TorchScript cannot compile."""
        if output_fmt != "NCHW":
            raise ValueError(f"output_fmt must be 'NCHW', not '{output_fmt}'")
        taken, last = feature_take_indices(5, indices)
        x = self.act1(self.bn1(self.conv1(x)))
        maps = [x]
        x = self.maxpool(x)
        for stage in range(1, 1 + (last if stop_early else 4)):
            x = self._stage(stage, x)
            maps.append(x)
        maps = [maps[index] for index in sorted(taken)]
        if intermediates_only:
            return maps
        return x, maps

    def _stage(self, number: int, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only a bare test of this)
            if self.grad_checkpointing:
                return checkpoint_seq(getattr(self, f"layer{number}"), x)
        if number <= 2:
            return self.layer1(x) if number == 1 else self.layer2(x)  # type: ignore[operator]
        return self.layer3(x) if number == 3 else self.layer4(x)  # type: ignore[operator]


def _in_place_of(conv: nn.Conv2d, ratio: float) -> FFCMixer:
    if conv.groups > 1:
        raise ValueError(f"a Fast Fourier Convolution has no groups, so cardinality cannot be {conv.groups}")
    return FFCMixer(
        conv.in_channels,
        conv.out_channels,
        stride=conv.stride[0],
        dilation=conv.dilation[0],
        global_ratio=ratio,
        device=conv.weight.device,
        dtype=conv.weight.dtype,
    )


def checkpoint_filter_fn(state_dict: dict[str, Tensor], model: FFCResNet) -> dict[str, Tensor]:
    require_weights(state_dict, model, head="fc.")
    return state_dict


_CFG = IMAGENET_CFG | {
    "pool_size": (7, 7),
    "crop_pct": 0.875,
    "first_conv": "conv1",
    "classifier": "fc",
}

default_cfgs = generate_default_cfgs(
    {
        "ffc_resnet_atto.untrained": _CFG | {"first_conv": "conv1.0"},
        "ffc_resnet18.untrained": _CFG,
        "ffc_resnet50.untrained": _CFG,
    }
)


def _create(variant: str, pretrained: bool, kwargs: dict[str, Any]) -> FFCResNet:
    return build_model_with_cfg(
        FFCResNet, variant, pretrained, pretrained_filter_fn=checkpoint_filter_fn, **kwargs
    )


@register_model
def ffc_resnet_atto(pretrained: bool = False, **kwargs: Any) -> FFCResNet:
    """Narrow, and without max pooling, which would lose where an edge lies."""
    stem = {"stem_type": "deep", "stem_width": 16, "replace_stem_pool": True, "avg_down": True}
    stages = {"block": BasicBlock, "layers": (1, 2, 2, 1), "channels": (64, 96, 128, 128)}
    return _create("ffc_resnet_atto", pretrained, stem | stages | kwargs)


@register_model
def ffc_resnet18(pretrained: bool = False, **kwargs: Any) -> FFCResNet:
    return _create("ffc_resnet18", pretrained, {"block": BasicBlock, "layers": (2, 2, 2, 2)} | kwargs)


@register_model
def ffc_resnet50(pretrained: bool = False, **kwargs: Any) -> FFCResNet:
    return _create("ffc_resnet50", pretrained, {"block": Bottleneck, "layers": (3, 4, 6, 3)} | kwargs)
