"""What timm asks of a model, for each family. `.ci/timm-tests` runs timm's own suite as well."""

import fnmatch

import pytest
import timm
import torch
from support import SMALL_BACKBONE, randomise, relative_error
from timm.models import FeatureHookNet, create_feature_extractor, group_parameters

import visionop

PATTERNS = ["fno_*", "afno_*", "ffc_*"]
NAMES = timm.list_models(PATTERNS)
FOUR_STAGE, SINGLE_SCALE = (
    ["fno_atto", "afno_atto", "afno_tiny", "ffc_resnet18", "ffc_resnet50"],
    ["fno_vit_tiny", "afno_vit_tiny", "fno_sr_tiny"],
)
SMALL_RESNET = {"layers": (1, 1, 1, 1), "channels": (8, 8, 16, 16)}
every_family = pytest.mark.parametrize("name", FOUR_STAGE + SINGLE_SCALE)


def small(name, **arguments):
    shape = {"depth": 4, "embed_dim": 16} if name in SINGLE_SCALE else SMALL_BACKBONE
    if "ffc" in name:
        model = timm.create_model(name, **SMALL_RESNET, zero_init_last=False, **arguments)
        return model.eval()
    if "_sr_" in name:
        return randomise(timm.create_model(name, **shape, mixer_every=2, **arguments), std=0.1).eval()
    return randomise(timm.create_model(name, **shape, **arguments), std=0.2).eval()


def test_every_size_is_registered():
    assert len(NAMES) == 21
    assert len(timm.list_models(PATTERNS, pretrained=True)) == 11


@pytest.mark.parametrize("name", NAMES)
def test_configuration_is_true_on_the_meta_device(name):
    model = timm.create_model(name, device="meta")
    config = model.pretrained_cfg
    x = torch.empty(2, *config["input_size"], device="meta")
    assert model.forward_features(x).shape == (2, model.num_features, *config["pool_size"])
    assert model.get_submodule(config["classifier"]) is model.get_classifier()
    assert model.get_submodule(config["first_conv"]).in_channels == 3
    assert model.to(torch.bfloat16)(x.bfloat16()).dtype == torch.bfloat16
    names = [key for key, _ in model.named_parameters()]
    assert all(fnmatch.filter(names, pattern) for pattern in model.no_weight_decay())
    assert len(set(group_parameters(model, model.group_matcher(), reverse=True).values())) > 4
    with pytest.raises(TypeError):
        timm.create_model(name, device="meta", unknown_option=1)


@every_family
@pytest.mark.parametrize(("channels", "size"), [(3, (1, 1)), (1, (5, 300)), (7, (37, 53)), (3, (160, 288))])
def test_any_size_and_channel_count(name, channels, size, device):
    model, x = (
        small(name, in_chans=channels, num_classes=4).to(device),
        torch.randn(3, channels, *size, device=device),
    )
    logits = model(x)
    assert logits.shape == (3, 4)
    with torch.no_grad():
        assert relative_error(torch.cat([model(image[None]) for image in x]), logits) < 1e-4


@every_family
def test_heads_and_pooling(name):
    model, x = small(name, global_pool="max"), torch.randn(2, 3, 64, 64)
    features = model.forward_features(x)
    pooled = model.forward_head(features, pre_logits=True)
    assert torch.equal(model(x), model.forward_head(features))
    model.requires_grad_(False).reset_classifier(0)
    assert relative_error(model(x), pooled) < 1e-5
    assert pooled.shape == (2, model.head_hidden_size)
    model.double().reset_classifier(5, "avg")
    assert model(x.double()).shape == (2, 5)
    assert not any(module.training for module in model.modules())
    model.reset_classifier(0, "")
    assert model(x.double()).shape == features.shape


def test_catavgmax_doubles_the_width_or_is_refused():
    model = small("afno_vit_tiny", global_pool="catavgmax", num_classes=0)
    assert model(torch.randn(1, 3, 32, 32)).shape == (1, model.head_hidden_size) == (1, 32)
    with pytest.raises(AssertionError):
        small("afno_atto", global_pool="catavgmax")


@every_family
@pytest.mark.parametrize("indices", [1, [0, 2], [-3]], ids=str)
def test_intermediates_and_pruning(name, indices):
    model, x = small(name), torch.randn(2, 3, 64, 96)
    final, maps = model.forward_intermediates(x)
    assert torch.equal(final, model.forward_features(x))
    assert [m.shape[1:] for m in maps] == [
        (i["num_chs"], 64 // i["reduction"], 96 // i["reduction"]) for i in model.feature_info
    ]
    taken = model.prune_intermediate_layers(indices, prune_norm=True)
    pruned = model.forward_intermediates(x, taken, stop_early=True, intermediates_only=True)
    assert all(torch.equal(a, maps[index]) for a, index in zip(pruned, taken, strict=True))
    assert model(x).shape[1] == model.num_features == model.head_hidden_size
    pruned[-1].square().sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert not any(module.training for module in model.modules() if isinstance(module, torch.nn.Dropout))


@every_family
@pytest.mark.parametrize("wrapper", [{}, {"feature_cls": "getter"}], ids=str)
def test_features_only_and_its_script(name, wrapper):
    model, x = small(name, features_only=True, **wrapper), torch.randn(1, 3, 64, 96)
    maps = model(x)
    info = model.feature_info
    assert [m.shape[1:] for m in maps] == [
        (c, 64 // r, 96 // r) for c, r in zip(info.channels(), info.reduction())
    ]
    assert all(relative_error(a, b) < 1e-5 for a, b in zip(torch.jit.script(model)(x), maps, strict=True))


@pytest.mark.parametrize("stride", [8, 16])
@pytest.mark.parametrize(("name", "stem"), [("afno_atto", []), ("ffc_resnet18", [2])])
def test_output_stride(name, stem, stride):
    model = small(name, features_only=True, output_stride=stride, feature_cls=FeatureHookNet)
    reductions = [min(stride, reduction) for reduction in (*stem, 4, 8, 16, 32)]
    assert model.feature_info.reduction() == reductions
    assert [m.shape[2:] for m in model(torch.randn(1, 3, 64, 96))] == [(64 // r, 96 // r) for r in reductions]


@every_family
@pytest.mark.parametrize("features_only", [False, True])
def test_gradient_checkpointing_changes_nothing(name, features_only):
    model, x = small(name, features_only=features_only).train(), torch.randn(2, 3, 64, 64)

    def gradients():
        return torch.autograd.grad(sum(y.square().mean() for y in model(x)), list(model.parameters()))

    plain = gradients()
    getattr(model, "model", model).set_grad_checkpointing()  # timm's getter wrapper does not pass it on.
    assert all(relative_error(a, b) < 1e-5 for a, b in zip(gradients(), plain))


@every_family
@torch.no_grad()
def test_script_fx_and_compile(name):
    model, x = small(name), torch.randn(2, 3, 40, 70)
    logits = model(x)
    head = model.pretrained_cfg["classifier"].partition(".")[0]
    traced = create_feature_extractor(model, [head])
    assert torch.equal(traced(x)[head], logits)
    assert relative_error(torch.jit.script(traced)(x)[head], logits) < 1e-5
    assert relative_error(torch.jit.script(model)(x), logits) < 1e-5
    torch.compiler.reset()
    assert relative_error(torch.compile(model, fullgraph=True, backend="eager")(x), logits) < 1e-5


@pytest.mark.parametrize(
    "name", ["afno_atto", "afno_vit_tiny", "fno_vit_tiny", "fno_sr_tiny", "ffc_resnet18"]
)
def test_onnx_at_other_sizes(name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, path = small(name), tmp_path / "model.onnx"
    visionop.export(model, path)
    session = onnxruntime.InferenceSession(path)
    for shape in [(1, 3, 227, 65), (3, 3, 512, 640), (1, 3, 20, 3)]:
        x = torch.randn(shape)
        assert relative_error(session.run(None, {"image": x.numpy()})[0], model(x)) < 1e-4, shape


@every_family
def test_init_weights_refills_empty_storage(name):
    model = small(name).to("meta").to_empty(device="cpu")
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.fill_(torch.nan)
    model.init_weights()
    assert all(parameter.isfinite().all() for parameter in model.parameters())


@every_family
def test_round_trip_through_a_hub_folder(name, tmp_path):
    option = {"global_ratio": 0.25} if "ffc" in name else {} if name == "afno_vit_tiny" else {"modes": 3}
    model, x = small(name, num_classes=3, **option), torch.randn(1, 3, 48, 48)
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    assert torch.equal(timm.create_model(f"local-dir:{tmp_path}", pretrained=True).eval()(x), model(x))


@every_family
def test_every_tensor_moves_in_a_few_steps(name):
    shape = {"depth": 2, "embed_dim": 64} if "vit" in name else {"depths": (1, 1, 1, 1), "dims": (32,) * 4}
    shape = {"depth": 5, "embed_dim": 12} if "_sr_" in name else shape
    shape = SMALL_RESNET if "ffc" in name else shape
    model = timm.create_model(name, num_classes=3, **shape)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, weight_decay=0)
    for _ in range(3):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(torch.randn(4, 3, 64, 64)), torch.randint(3, (4,))).backward()
        optimizer.step()
    assert [key for key, value in model.state_dict().items() if torch.equal(value, before[key])] == []


@pytest.mark.parametrize("name", ["fno_atto", "afno_atto", "ffc_resnet18"])
@pytest.mark.parametrize("decoder", ["Unet", "DeepLabV3Plus", "DeepLabV3"])
def test_segmentation_models_encoder(name, decoder):
    smp = pytest.importorskip("segmentation_models_pytorch")
    model = getattr(smp, decoder)(f"tu-{name}", encoder_weights=None, in_channels=2, classes=3)
    masks = model(torch.randn(2, 2, 64, 96))
    masks.square().mean().backward()
    assert masks.shape == (2, 3, 64, 96)
    assert all(parameter.grad is not None for parameter in model.encoder.parameters())


def test_a_missing_fourier_weight_is_named_though_the_head_changes():
    weights = small("ffc_resnet18").state_dict()
    del weights[key := "layer1.0.conv1.global_to_global.3.conv.weight"]
    with pytest.raises(RuntimeError, match=key):
        small("ffc_resnet18", pretrained=True, pretrained_cfg_overlay={"state_dict": weights}, num_classes=5)


def test_without_global_channels_it_is_timms_resnet():
    plain, x = timm.create_model("resnet18", zero_init_last=False).eval(), torch.randn(1, 3, 40, 40)
    model = timm.create_model("ffc_resnet18", global_ratio=0).eval()
    model.load_state_dict(plain.state_dict())
    assert torch.equal(model(x), plain(x))
