"""timm's MLP with a quicker path for inference on the CPU."""

import torch
from timm.layers import GELU, Mlp, register_notrace_module
from torch import Tensor, nn

from .. import spectral


@register_notrace_module
class FusedMlp(Mlp):
    """Lets oneDNN apply GELU as it writes the hidden layer, which saves a pass over the largest tensor."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102  TorchScript skips a block only under this bare test.
            if not torch.is_grad_enabled() and self._can_fuse(x):
                return self._fused(spectral.to_compute_dtype(x))
        return self.drop2(self.fc2(self.norm(self.drop1(self.act(self.fc1(x))))))

    @torch.jit.unused
    def _can_fuse(self, x: Tensor) -> bool:
        """Fusing skips the child modules, so none may have been replaced, quantised or hooked."""
        layers = list(self.children())
        return (
            spectral.suits_onednn(spectral.to_compute_dtype(x[:0]))
            and [type(layer) for layer in layers] in _PLAIN_LAYERS
            and type(self.fc1.weight) is type(self.fc2.weight) is nn.Parameter
            and not any(layer._forward_hooks or layer._forward_pre_hooks for layer in layers)
            and getattr(self.act, "approximate", "none") == "none"
            and self.drop1.p == self.drop2.p == 0
        )

    @torch.jit.unused
    def _fused(self, x: Tensor) -> Tensor:
        pointwise = isinstance(self.fc1, nn.Conv2d)
        z = x.movedim(1, -1) if pointwise else x
        for layer, activation in ((self.fc1, "gelu"), (self.fc2, "none")):
            weight = layer.weight.flatten(1).to(z.dtype)
            bias = None if layer.bias is None else layer.bias.to(z.dtype)
            z = torch.ops.mkldnn._linear_pointwise.default(z, weight, bias, activation, [], "none")
        return z.movedim(-1, 1) if pointwise else z


_PLAIN_LAYERS = [
    [linear, activation, nn.Dropout, nn.Identity, linear, nn.Dropout]
    for linear in (nn.Linear, nn.Conv2d)
    for activation in (nn.GELU, GELU)
]
