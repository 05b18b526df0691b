import json
import shutil
import struct
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
import timm
import torch
from PIL import Image
from support import SMALL_BACKBONE, SMALL_RUN, pretrained_or_skip, relative_error
from torch import nn
from torch.utils.data import IterableDataset, TensorDataset
from torchvision.datasets import ImageFolder

import visionop
from visionop import VisionopError
from visionop.tasks.classify import examples

STORED_RUNS = Path(__file__).parents[1] / "stored_runs"


def train(data, out, **options):
    return visionop.train("classify", data, out, **(SMALL_RUN | {"epochs": 10, "lr": 1e-2} | options))


def best(image, model):
    return visionop.classify(image, model)[0].label


def test_learns_and_takes_every_kind_of_image(stripes, tmp_path):
    run, path = train(stripes, tmp_path / "run"), stripes / "red" / "3.png"
    pixels = np.array(Image.open(path))
    tensor = torch.tensor(pixels).permute(2, 0, 1)
    expected = visionop.classify(path, run)
    assert expected[0].label == "red"
    assert sum(probability for _, probability in expected) == pytest.approx(1)
    for image in [str(path), Image.open(path), pixels, pixels.astype(np.uint16) * 257, tensor, tensor / 255]:
        assert dict(visionop.classify(image, run)) == pytest.approx(dict(expected), abs=0.01)
    assert [row[0].label for row in visionop.classify(torch.stack([tensor, tensor.flip(0)]), run)] == [
        "red",
        "blue",
    ]
    assert best(pixels[:1, :1], run) == best(np.tile(pixels[:1], (1, 5000, 1)), run) == "red"
    model = visionop.load(run)
    assert model.labels[model(tensor[None] / 255).argmax()] == best(path, model) == "red"


def test_scoring_unsplit_training_data_uses_only_the_held_out_part(stripes, tmp_path):
    run = train(stripes, tmp_path / "run", epochs=1)
    for model in (run, visionop.load(run)):
        score = visionop.evaluate("classify", stripes, model)
        assert (score.images, score.top1) == (6, run.metrics["top1"])
    (stripes / "red" / "0.png").unlink()
    assert visionop.evaluate("classify", stripes, run).images in (5, 6)


def test_classes_are_matched_by_name(stripes, tmp_path):
    (stripes / "red").rename(stripes / unicodedata.normalize("NFD", "rosé $x^$"))
    run = train(stripes, tmp_path / "run")
    shutil.copytree(next(stripes.glob("ros*")), tmp_path / "one" / "rosé $x^$" / "new")
    score = visionop.evaluate("classify", tmp_path / "one", run)
    assert (score.top1, score.images) == (1, 12)
    score.plot(tmp_path / "plot.png")
    shutil.copytree(stripes / "blue", tmp_path / "one" / "mauve")
    with pytest.raises(VisionopError, match="class 'mauve' matches none"):
        visionop.evaluate("classify", tmp_path / "one", run)


def test_splits_are_honoured_and_test_images_stay_unseen(stripes, tmp_path):
    data = tmp_path / "data"
    shutil.copytree(stripes, data / "Train")
    (data / "test" / "red").mkdir(parents=True)
    (data / "test" / "red" / "unread.png").write_text("not an image")
    assert train(data, tmp_path / "a", epochs=1).metrics["step"] == 30 // 8
    shutil.copytree(stripes / "red", data / "valid" / "red")
    run = train(data, tmp_path / "b", epochs=1)
    assert run.metrics["step"] == 36 // 8
    assert visionop.evaluate("classify", data, run).images == 12


def test_a_class_may_be_called_train(stripes, tmp_path):
    (stripes / "red").rename(stripes / "train")
    assert visionop.load(train(stripes, tmp_path / "run", epochs=1)).labels == ["blue", "green", "train"]
    shutil.copytree(stripes / "blue", stripes / "train" / "2024")
    with pytest.raises(VisionopError, match="could be a split, or a class like 'blue'"):
        train(stripes, tmp_path / "other")


def test_runs_inside_the_data_are_not_classes(stripes):
    (stripes / "red" / "config.json").write_text("{}")
    train(stripes, stripes / "runs" / "first", epochs=1)
    assert visionop.load(train(stripes, stripes / "second", epochs=1)).labels == ["blue", "green", "red"]


def test_negative_values_reach_the_model(tmp_path):
    labels = torch.arange(24) % 2
    images = -0.1 - 0.2 * labels.view(-1, 1, 1, 1) - 0.05 * torch.rand(24, 3, 32, 32)
    run = train(TensorDataset(images, labels), tmp_path / "run")
    assert [best(image, run) for image in images[:2]] == ["0", "1"]


def test_bad_data_is_named_before_training(stripes, tmp_path):
    def refused(message):
        with pytest.raises(VisionopError, match=message):
            train(stripes, tmp_path / "run")
        assert not (tmp_path / "run").exists()

    (stripes / "red" / "cut.png").write_bytes((stripes / "red" / "0.png").read_bytes()[:500])
    refused(r"cut\.png: damaged or truncated")
    (stripes / "red" / "cut.png").unlink()
    tifffile.imwrite(stripes / "red" / "float.tif", np.full((9, 9), 200, np.float32))
    refused("floats")
    shutil.rmtree(stripes / "red")
    (stripes / "red").mkdir()
    (stripes / "red" / ".DS_Store").touch()
    refused("red: this class has no images")
    shutil.rmtree(stripes / "red")
    shutil.rmtree(stripes / "blue")
    refused("only one class, 'green'")


def test_images_that_do_not_fit_in_memory_train_the_same(stripes, tmp_path, monkeypatch):
    Image.open(stripes / "red" / "0.png").resize((700, 500)).save(stripes / "red" / "large.jpg")
    cached = train(stripes, tmp_path / "a", epochs=1, image_size=None)
    monkeypatch.setattr(examples, "CACHE_BYTES", 0)
    assert (
        train(stripes, tmp_path / "b", epochs=1, image_size=None).weights_path.read_bytes()
        == cached.weights_path.read_bytes()
    )


def test_dim_five_channel_microscope_files(tmp_path):
    generator = np.random.default_rng(0)
    for name, channel in [("control", 3), ("treated", 4)]:
        (tmp_path / "data" / name).mkdir(parents=True)
        for index in range(10):
            pixels = generator.integers(100, 140, (5, 32, 32), dtype=np.uint16)
            pixels[channel] += 40
            tifffile.imwrite(
                tmp_path / "data" / name / f"{index}.tif", pixels, imagej=True, metadata={"axes": "CYX"}
            )
    run = train(tmp_path / "data", tmp_path / "run")
    assert run.metrics["top1"] == 1
    with pytest.raises(VisionopError, match="has 3 channels, but the model takes 5"):
        visionop.classify(np.zeros((8, 8, 3), np.uint8), run)
    with pytest.raises(VisionopError, match="save it at their bit depth"):
        visionop.classify(np.full((8, 8, 5), 120, np.uint8), run)


def test_torch_datasets(stripes, tmp_path):
    class Stream(IterableDataset):
        def __iter__(self):
            return ((path, path.parent.name) for path in sorted(stripes.glob("*/*.png")))

    for index, dataset in enumerate([ImageFolder(stripes), Stream()]):
        assert best(stripes / "green" / "0.png", train(dataset, tmp_path / str(index))) == "green"


def test_a_model_keeps_the_units_of_its_data(stripes, tmp_path):
    labels = torch.arange(24) % 2
    images = torch.randn(24, 3, 32, 32) * 10
    images[:, 0] += 50 * labels.view(-1, 1, 1)
    run = train(TensorDataset(images, labels), tmp_path / "run")
    assert [best(image, run) for image in images[:2]] == ["0", "1"]
    with pytest.raises(VisionopError, match="was trained on floats from"):
        visionop.classify(stripes / "red" / "0.png", run)
    with pytest.raises(VisionopError, match="but the model takes 0 to 1"):
        visionop.classify(images[0], train(stripes, tmp_path / "plain", epochs=1))


def test_torchvision_data_by_timms_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    raw = tmp_path / "datasets" / "MNIST" / "raw"
    raw.mkdir(parents=True)
    for split, count in [("train", 40), ("t10k", 10)]:
        (raw / f"{split}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 2051, count, 28, 28) + np.random.bytes(count * 784)
        )
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 2049, count) + bytes(i % 10 for i in range(count))
        )
    run = train("torch/mnist", tmp_path / "run", epochs=1)
    assert visionop.load(run).labels[7] == "7 - seven"
    assert visionop.evaluate("classify", "torch/mnist", run).images == 10
    with pytest.raises(VisionopError, match="torch/mist"):
        train("torch/mist", tmp_path / "other")


@pytest.mark.parametrize("given_as", [Path, visionop.load])
def test_init_starts_from_a_run_with_other_classes(given_as, stripes, tmp_path):
    first = train(stripes, tmp_path / "first", epochs=1)
    shutil.rmtree(stripes / "red")
    second = visionop.load(
        visionop.train("classify", stripes, tmp_path / "second", model=given_as(first), epochs=1, lr=1e-9)
    )
    assert second.labels == ["blue", "green"]
    assert relative_error(second.network.stem[0].weight, visionop.load(first).network.stem[0].weight) < 1e-6


def test_networks_passed_from_python(stripes, tmp_path):
    def own():
        return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 3))

    options = {"epochs": 10, "lr": 0.1, "batch_size": 8}
    run = visionop.train("classify", stripes, tmp_path / "own", model=own(), **options)
    assert best(stripes / "red" / "0.png", visionop.load(run, network=own())) == "red"
    with pytest.raises(VisionopError, match="network="):
        visionop.load(run)
    network = timm.create_model("afno_atto", num_classes=3, modes=2, **SMALL_BACKBONE)
    run = visionop.train("classify", stripes, tmp_path / "timm", model=network, epochs=1, device="cpu")
    x = torch.randn(1, 3, 32, 32)
    assert torch.equal(visionop.load(run).network(x), network.eval()(x))
    with pytest.raises(VisionopError, match="for 3 classes"):
        visionop.train(
            "classify", stripes, tmp_path / "wide", model=timm.create_model("afno_atto", **SMALL_BACKBONE)
        )


def test_pretrained_model_agrees_with_timms_pipeline():
    source, photo = pretrained_or_skip("convnext_atto"), Image.fromarray(skimage.data.coffee())
    expected = source(
        timm.data.create_transform(**timm.data.resolve_model_data_config(source))(photo)[None]
    ).softmax(1)
    assert visionop.classify(photo, device="cpu")[0] == (
        "espresso",
        pytest.approx(expected.max().item(), abs=0.01),
    )


def test_imagenet_folders_are_matched_by_wordnet_id(shared_data, tmp_path):
    pretrained_or_skip("afno_atto")
    for folder in sorted((shared_data / "imagenet_val").glob("n*"))[::40]:
        (tmp_path / folder.name).symlink_to(folder)
    assert visionop.evaluate("classify", tmp_path).top1 > 0.6


@pytest.mark.parametrize("stored", sorted(STORED_RUNS.glob("format_*")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_still_predict_and_resume(stored, tmp_path):
    out = shutil.copytree(stored, tmp_path / "run")
    x = torch.linspace(0, 1, 3 * 40 * 56).mul(997).frac().view(1, 3, 40, 56)
    assert relative_error(visionop.load(out)(x)[0], json.loads((stored / "logits.json").read_text())) < 1e-4
    data = TensorDataset(torch.rand(20, 3, 32, 32), torch.arange(20) % 2)
    assert visionop.train("classify", data, out, resume=True).metrics["epoch"] == 3


def test_damaged_and_newer_runs_are_named(stripes, tmp_path):
    run = train(stripes, tmp_path / "run", epochs=1)
    run.weights_path.write_bytes(run.weights_path.read_bytes()[:-9])
    with pytest.raises(VisionopError, match=r"model\.safetensors: damaged"):
        visionop.load(run)
    run.config_path.write_text(json.dumps(run.read_config() | {"format_version": 99}))
    with pytest.raises(VisionopError, match="upgrade visionop"):
        visionop.load(run)
