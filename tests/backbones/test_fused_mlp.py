import pytest
import torch
from support import relative_error
from timm.layers import Mlp
from torch import nn

from visionop.backbones.fused_mlp import FusedMlp


@pytest.mark.parametrize(
    "options", [{}, {"use_conv": True}, {"act_layer": nn.ReLU}, {"bias": False}], ids=str
)
@pytest.mark.parametrize("rows", [5, 50])
@pytest.mark.parametrize("half", [False, True])
@torch.no_grad()
def test_equals_timms_mlp(options, half, rows):
    fused, plain = FusedMlp(8, 32, **options), Mlp(8, 32, **options)
    plain.load_state_dict(fused.state_dict())
    x = torch.randn(3, 8, rows, 16)[..., ::2]
    with torch.autocast("cpu", enabled=half):
        y, expected = fused(x), plain(x)
    assert y.dtype == expected.dtype
    assert relative_error(y, expected) < (2e-2 if half else 1e-5)


@torch.no_grad()
def test_hooks_and_replaced_layers_still_run():
    mlp, x = FusedMlp(8, 32), torch.randn(2, 8)
    handle = mlp.act.register_forward_hook(lambda module, inputs, output: 0 * output)
    assert torch.equal(mlp(x), mlp.fc2.bias.expand(2, 8))
    handle.remove()
    mlp.fc2 = nn.Sequential(mlp.fc2, nn.ReLU())
    assert mlp(x).min() == 0
