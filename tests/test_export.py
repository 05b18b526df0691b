import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from support import SMALL_RUN, nuclei, randomise, relative_error
from torch import nn

import visionop
from visionop import VisionopError
from visionop.tasks.segment.model import untrained

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("no_plots", "in_a_folder")
STORED = Path(__file__).parent / "stored_runs"


def exported(model, **options):
    assert visionop.export(model, "model.onnx", **options) < 1e-3
    session = onnxruntime.InferenceSession("model.onnx")
    names = [given.name for given in session.get_inputs()]
    return session, lambda *inputs: session.run(None, dict(zip(names, (x.numpy() for x in inputs))))[0]


def test_a_classifier_keeps_its_labels_and_normalisation(stripes):
    run = visionop.train(
        "classify", stripes, "run", epochs=1, **SMALL_RUN | {"backbone_args": {}}, model="test_resnet"
    )
    session, call = exported(run)
    x = torch.rand(5, 3, 41, 90)
    assert relative_error(call(x), visionop.load(run)(x)) < 1e-4
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["blue", "green", "red"]
    assert str(Path(visionop.__file__).parent).encode() not in Path("model.onnx").read_bytes()


def test_the_nuclei_model_measures_each_images_contrast_in_the_graph():
    _, call = exported("nuclei")
    field = torch.tensor(nuclei(420, 500, count=60)[0]).float().expand(3, -1, -1)
    stitched = field * 16 + 900
    stitched[..., :100] = 0
    for x in torch.stack([field, stitched]), field[None, :, :1, :1].contiguous():
        assert relative_error(call(x), visionop.load("nuclei")(x)) < 1e-3


@pytest.mark.parametrize("changes", [{"scale": 0.5}, {"scale": 1.5, "value_range": [[0, 4095]]}])
def test_a_segmenter_with_a_scale_or_fixed_units(changes):
    model = untrained(replace(visionop.load("nuclei").spec, **changes), nn.Conv2d(3, 3, 3, padding=1))
    x = torch.rand(1, 3, 64, 37) * 4000
    assert relative_error(exported(model)[1](x), model(x)) < 1e-3


def test_a_segmenter_of_volumes():
    model = visionop.load(STORED / "segment_volume_format_1")
    x = torch.rand(1, model.spec.channels, 5, 30, 11)
    assert relative_error(exported(model)[1](x), model(x)) < 1e-3


def test_an_inpainter():
    model = visionop.load(STORED / "inpaint_format_1")
    randomise(model.network.body.head)
    call = exported(model)[1]
    for size in (300, 45), (2, 3):
        x, holes = torch.rand(2, 3, *size), (torch.rand(2, 1, *size) < 0.4).float()
        assert relative_error(call(x, holes), model(x, holes)) < 1e-3


def test_the_upscaler_at_a_fractional_scale():
    call = exported("upscale", scale=(2.5, 1.15))[1]
    for size in (10, 33), (1, 1):
        x = torch.rand(1, 3, *size)
        assert relative_error(call(x), visionop.load("upscale")(x, (2.5, 1.15))) < 1e-4


def test_a_graph_that_is_wrong_at_other_sizes_is_not_saved():
    network = timm.create_model("test_resnet")
    network.register_forward_hook(lambda _, given, y: y + (not torch.compiler.is_exporting()))
    with pytest.raises(VisionopError, match="not saved"):
        visionop.export(network, "model.onnx")
    assert not list(Path().iterdir())


def test_timm_opens_a_fine_tuned_classifier_with_its_labels_and_preprocessing(stripes):
    run = visionop.train("classify", stripes, "run", epochs=1, **SMALL_RUN)
    assert visionop.export(run, "for timm") < 1e-5
    network = timm.create_model("local-dir:for timm", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    path = stripes / "red" / "3.png"
    theirs = network(transform(Image.open(path))[None]).softmax(1)[0].tolist()
    ours = dict(visionop.classify(path, run))
    assert np.allclose([ours[label] for label in network.pretrained_cfg["label_names"]], theirs, atol=2e-3)
    for out, message in ("for timm", "--overwrite"), ("run", "holds a run"):
        with pytest.raises(VisionopError, match=message):
            visionop.export(run, out, overwrite=out == "run")


@pytest.mark.parametrize(
    ("model", "out", "options", "message"),
    [
        ("darcy", "a.onnx", {}, "image tasks"),
        ("upscale", "folder", {}, "only trained classifiers"),
        ("upscale", "a.pt", {}, ".onnx"),
        ("upscale", "a.onnx", {"scale": 0.5}, "only enlarges"),
        ("nuclei", "a.onnx", {"scale": 2}, "only an upscaler"),
        ("afno_ato", "a.onnx", {}, "did you mean"),
    ],
)
def test_mistakes_are_named(model, out, options, message):
    with pytest.raises(VisionopError, match=message):
        visionop.export(model, out, **options)
    assert not list(Path().iterdir())
