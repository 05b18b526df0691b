"""The mixers inside other people's models."""

import copy

import pytest
import timm
import torch
from support import relative_error
from timm.models.metaformer import MetaFormer

from visionop import AFNOMixer, FNOMixer, TokenAdapter, replace_attention


def small_vit(**arguments):
    return timm.create_model("vit_tiny_patch16_224", depth=2, embed_dim=48, img_size=(64, 96), **arguments)


@pytest.mark.parametrize("mixer", [AFNOMixer, FNOMixer])
def test_metaformer_token_mixer(mixer):
    model = MetaFormer(depths=(1, 1, 1, 1), dims=(16, 16, 32, 32), token_mixers=mixer, num_classes=3)
    assert sum(isinstance(module, mixer) for module in model.modules()) == 4
    model(torch.randn(2, 3, 64, 80)).square().sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@pytest.mark.parametrize("mixer", [AFNOMixer, FNOMixer])
@pytest.mark.parametrize(
    "arguments", [{}, {"reg_tokens": 3}, {"class_token": False, "global_pool": "avg"}], ids=str
)
def test_vit_head_sees_the_image(mixer, arguments):
    model = replace_attention(small_vit(**arguments), mixer).eval()
    x = torch.randn(2, 3, 64, 96, requires_grad=True)
    logits = model(x)
    logits.square().sum().backward()
    assert (x.grad.unfold(2, 16, 16).unfold(3, 16, 16).abs().sum((0, 1, 4, 5)) > 0).all()
    assert relative_error(torch.jit.script(model)(x), logits) < 1e-5


def test_dynamic_vit_tells_grids_of_equal_area_apart():
    model = copy.deepcopy(replace_attention(small_vit(dynamic_img_size=True)))
    shapes = []
    model.blocks[1].attn.mixer.register_forward_pre_hook(lambda _, inputs: shapes.append(inputs[0].shape[2:]))
    model(torch.randn(1, 3, 96, 64))
    model(torch.randn(1, 3, 32, 192))
    assert shapes == [(6, 4), (2, 12)]


def test_adapter_keeps_patches_in_place_and_gives_prefix_tokens_their_mean():
    mixer, x = AFNOMixer(8), torch.randn(2, 2 + 12, 8)
    y = TokenAdapter(mixer, (3, 4), num_prefix_tokens=2)(x)
    expected = mixer(x[:, 2:].transpose(1, 2).reshape(2, 8, 3, 4)).flatten(2).transpose(1, 2)
    assert relative_error(y[:, 2:], expected) < 1e-6
    assert relative_error(y[:, 1], expected.mean(1)) < 1e-6
    with pytest.raises(ValueError, match="got 14 tokens"):
        TokenAdapter(mixer, (3, 3))(x)
