import pytest
import timm
import torch
from support import SMALL_BACKBONE, pretrained_or_skip, randomise, relative_error

import visionop  # noqa: F401  Registers the models.


def load(name, state_dict, **arguments):
    overlay = {"state_dict": state_dict}
    return timm.create_model(
        name, pretrained=True, pretrained_cfg_overlay=overlay, **SMALL_BACKBONE, **arguments
    ).eval()


@pytest.mark.parametrize("size", ["atto", "tiny"])
def test_published_weights_give_convnexts_logits(size, device):
    source = pretrained_or_skip(f"convnext_{size}").to(device)
    x = torch.randn(1, 3, 224, 227, device=device)
    expected = source(x)
    for name, arguments in [(f"fno_{size}", {}), (f"afno_{size}", {}), (f"afno_{size}", {"kernel_size": 31})]:
        model = timm.create_model(name, pretrained=True, **arguments).to(device).eval()
        assert (model(x) - expected).abs().max() < 1e-4
        with torch.no_grad():
            assert (model(x) - expected).abs().max() < 1e-4


@pytest.mark.parametrize("size", ["atto", "nano", "tiny", "small", "base"])
def test_every_size_has_the_shapes_of_its_source(size):
    source = timm.create_model(f"convnext_{size}", device="meta")
    ours = timm.create_model(f"fno_{size}", device="meta", modes=0)
    assert ours.pretrained_cfg["hf_hub_id"] == source.pretrained_cfg["hf_hub_id"]
    renamed = {key.replace("conv_dw", "mixer"): value.shape for key, value in source.state_dict().items()}
    assert {key: value.shape for key, value in ours.state_dict().items()} == renamed


@pytest.mark.parametrize(
    "arguments", [{"kernel_size": 13}, {"modes": 0}, {"output_stride": 8}, {"in_chans": 1}], ids=str
)
def test_conversion_is_exact(arguments):
    weights = randomise(timm.create_model("convnext_atto", **SMALL_BACKBONE)).state_dict()
    shared = {key: value for key, value in arguments.items() if key in ("output_stride", "in_chans")}
    x = torch.randn(2, arguments.get("in_chans", 3), 70, 90)
    assert (
        relative_error(
            load("afno_atto", dict(weights), **arguments)(x),
            load("convnext_atto", dict(weights), **shared)(x),
        )
        < 1e-5
    )


@pytest.mark.parametrize("arguments", [{}, {"num_classes": 5}, {"features_only": True}], ids=str)
@pytest.mark.parametrize(
    ("source", "missing", "named"),
    [
        ("convnext_atto", "conv_dw.weight", "mixer.weight"),
        ("afno_atto", "mixer.low_modes.w2", "mixer.low_modes.w2"),
    ],
)
def test_a_missing_weight_is_an_error_that_names_it(source, missing, named, arguments):
    weights = timm.create_model(source, **SMALL_BACKBONE).state_dict()
    del weights[f"stages.2.blocks.0.{missing}"]
    with pytest.raises(RuntimeError, match=f"lacks stages.2.blocks.0.{named}"):
        load("afno_atto", weights, **arguments)


def test_a_missing_final_norm_is_an_error():
    weights = timm.create_model("afno_atto", **SMALL_BACKBONE).state_dict()
    del weights["head.norm.weight"]
    with pytest.raises(RuntimeError, match=r"lacks head\.norm\.weight"):
        load("afno_atto", weights, num_classes=5)


def test_own_headless_checkpoint_loads_unchanged():
    weights = dict(
        sorted(
            randomise(timm.create_model("afno_atto", num_classes=0, **SMALL_BACKBONE)).state_dict().items()
        )
    )
    loaded = load("afno_atto", dict(weights), num_classes=0).state_dict()
    assert all(torch.equal(loaded[key], value) for key, value in weights.items())


def test_weights_are_never_dropped_silently():
    weights = timm.create_model("afno_atto", **SMALL_BACKBONE).state_dict()
    with pytest.raises(RuntimeError, match=r"no place for .*low_modes.w1"):
        load("fno_atto", dict(weights), num_classes=5)
    with pytest.raises(ValueError, match="kernel_size=5 is too small"):
        load("afno_atto", dict(weights), kernel_size=5)
    with pytest.raises(RuntimeError, match="No pretrained weights"):
        timm.create_model("afno_vit_tiny", pretrained=True)
