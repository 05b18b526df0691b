"""timm's MLP with a quicker path for inference on the CPU."""

import torch
from timm.layers import GELU, Mlp, register_notrace_module
from torch import Tensor, nn

from .. import spectral

MIN_PIXELS_TO_CONVOLVE = 1000
_ONEDNN = torch.ops.mkldnn


@register_notrace_module
class FusedMlp(Mlp):
    """Lets oneDNN apply GELU as it writes the hidden layer, which saves a pass over the largest tensor."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            x = spectral.to_compute_dtype(x)
            if not torch.is_grad_enabled() and self._can_fuse(x):
                return self._fused(x)
        return self.drop2(self.fc2(self.norm(self.drop1(self.act(self.fc1(x))))))

    @torch.jit.unused
    def _can_fuse(self, x: Tensor) -> bool:
        """Fusing skips the child modules, so none may have been replaced, quantised or hooked."""
        layers = self._modules.values()
        return (
            spectral.suits_onednn(x)
            and [type(layer) for layer in layers] in _PLAIN_LAYERS
            and type(self.fc1.weight) is type(self.fc2.weight) is nn.Parameter
            and not any(layer and (layer._forward_hooks or layer._forward_pre_hooks) for layer in layers)
            and getattr(self.act, "approximate", "none") == "none"
            and self.drop1.p == self.drop2.p == 0
        )

    @torch.jit.unused
    def _fused(self, x: Tensor) -> Tensor:
        """A convolution first rearranges its weights, which pays only over many pixels."""
        is_map = isinstance(self.fc1, nn.Conv2d)
        convolves = is_map and x.numel() > MIN_PIXELS_TO_CONVOLVE * x.shape[1]
        z = x.movedim(1, -1) if is_map and not convolves else x
        for layer, activation in ((self.fc1, "gelu"), (self.fc2, "none")):
            weight = layer.weight.to(z.dtype)
            bias = None if layer.bias is None else layer.bias.to(z.dtype)
            if convolves:
                geometry = [0, 0], [1, 1], [1, 1], 1
                z = _ONEDNN._convolution_pointwise.default(z, weight, bias, *geometry, activation, [], "none")
            else:
                z = _ONEDNN._linear_pointwise.default(z, weight.flatten(1), bias, activation, [], "none")
        return z.movedim(-1, 1) if is_map and not convolves else z


_PLAIN_LAYERS = [
    [linear, activation, nn.Dropout, nn.Identity, linear, nn.Dropout]
    for linear in (nn.Linear, nn.Conv2d)
    for activation in (nn.GELU, GELU)
]
