"""What the backbone families share."""

from collections.abc import Mapping
from typing import cast

import torch
import torch.nn.functional as F
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers import register_notrace_module, trunc_normal_
from torch import Tensor, nn

from ..spectral import is_exporting

IMAGENET_CFG = {
    "input_size": (3, 224, 224),
    "num_classes": 1000,
    "interpolation": "bicubic",
    "mean": IMAGENET_DEFAULT_MEAN,
    "std": IMAGENET_DEFAULT_STD,
    "license": "apache-2.0",
}


@register_notrace_module
class PatchConv(nn.Conv2d):
    """A convolution over whole patches that also takes an input smaller than one, by repeating its edge."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # TorchScript skips a block only under this bare test.
            is_tiling = self.stride == self.kernel_size and not any(self.padding)
            if is_exporting() and not torch.jit.is_tracing() and is_tiling:
                return self._conv_forward(_whole_patches(x, self.kernel_size), self.weight, self.bias)
        rows, columns = (
            _shortfall(x.shape[2], self.kernel_size[0]),
            _shortfall(x.shape[3], self.kernel_size[1]),
        )
        if is_exporting() or rows > 0 or columns > 0:
            x = F.pad(x, [0, columns, 0, rows], mode="replicate")
        return self._conv_forward(x, self.weight, self.bias)


def _whole_patches(x: Tensor, patch: tuple[int, ...]) -> Tensor:
    """The same result as by padding, with formulas for the sizes that export three times as fast."""
    for axis, side in enumerate(patch, 2):
        places = torch.arange(torch.sym_max(x.shape[axis] // side, 1) * side, device=x.device)
        x = x.index_select(axis, places.clamp(max=x.shape[axis] - 1))
    return x


def _shortfall(size: int, needed: int) -> int:
    if torch.jit.is_scripting():
        return max(0, needed - size)
    else:
        larger = torch.sym_max if is_exporting() else max  # torch 2.11 cannot compile the first on constants.
        return cast(int, larger(0, needed - (int(size) if torch.jit.is_tracing() else size)))


def init_module(module: nn.Module) -> None:
    """Give a module's own parameters their starting values."""
    if isinstance(module, nn.Conv2d | nn.Linear):
        trunc_normal_(module.weight, std=0.02)
        if module.bias is not None:
            nn.init.zeros_(module.bias)
    elif callable(reset := getattr(module, "reset_parameters", None)):
        reset()


def require_weights(state_dict: Mapping[str, Tensor], model: nn.Module, head: str = "head.fc.") -> None:
    """Refuse a checkpoint that does not fit the body. timm itself would not once the head has changed."""
    # The classifier may change, and a checkpoint of features alone has no head at all.
    optional = head if any(key.startswith("head.") for key in state_dict) else ("head.", head)
    found = {key for key in state_dict if not key.startswith(optional)}
    needed = {key for key in model.state_dict() if not key.startswith(optional)}
    if needed - found:
        raise RuntimeError(f"the checkpoint lacks {', '.join(sorted(needed - found))}")
    if found - needed:
        raise RuntimeError(f"the model has no place for the checkpoint's {', '.join(sorted(found - needed))}")
