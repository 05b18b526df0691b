import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from skimage.restoration import inpaint_biharmonic
from support import photo, psnr, relative_error, stored_run_data
from torch import nn

import visionop
from visionop import VisionopError
from visionop.tasks.inpaint.holes import FOR_SCORING

pytestmark = pytest.mark.usefixtures("no_plots")
STORED = Path(__file__).parents[2] / "stored_runs"
QUICK = {"image_size": 32, "batch_size": 8, "epochs": 1, "precision": "float32", "device": "cpu"}
HOLE = np.pad(np.ones((16, 24), bool), [(8, 16), (16, 16)])


@pytest.fixture(autouse=True)
def _short_epochs(monkeypatch):
    monkeypatch.setattr("visionop.tasks.inpaint.crops.MIN_TRAINING_CROPS", 16)
    monkeypatch.setattr("visionop.tasks.inpaint.crops.VALIDATION_CROPS", 32)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    Image.fromarray(skimage.data.coffee()[100:200, 100:220]).save(folder / "a.JPG")
    Image.fromarray(skimage.data.astronaut()[:96, 150:246]).save(folder / "b.png")
    Image.fromarray(skimage.data.camera()[50:150, 150:250] * np.uint16(16)).save(folder / "c.tif")
    Image.new("RGB", (5, 5)).save(folder / "tiny.png")
    return folder


def test_training_from_nothing_improves_on_the_held_out_picture(folder, tmp_path, capsys):
    small = {"layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)}
    options = QUICK | {"model": "ffc_resnet_atto", "backbone_args": small}
    still = visionop.train("inpaint", folder, tmp_path / "still", **options, lr=1e-9)
    run = visionop.train("inpaint", folder, tmp_path / "run", **options | {"epochs": 25})
    assert "tiny.png: is under 32 pixels" in capsys.readouterr().err
    assert run.metrics["psnr"] > still.metrics["psnr"] + 0.3
    assert {Path(row.file).name for row in visionop.evaluate("inpaint", folder, run).rows} == {"b.png"}
    (folder / "a.JPG").unlink()
    with pytest.raises(VisionopError, match="other images"):
        visionop.train("inpaint", folder, run, resume=True)


def test_by_default_it_fine_tunes_the_shipped_model(folder, tmp_path):
    run = visionop.train("inpaint", folder, tmp_path / "run", **QUICK)
    x, holes = (
        torch.from_numpy(photo() / np.float32(255)).permute(2, 0, 1)[None],
        torch.tensor(HOLE)[None, None],
    )
    assert 0 < relative_error(visionop.load(run)(x, holes), visionop.load("inpaint")(x, holes)) < 0.1


def test_a_network_and_a_loss_of_ones_own(folder, tmp_path):
    network, loss = nn.Conv2d(8, 3, 3, padding=1), nn.functional.mse_loss
    run = visionop.train("inpaint", folder, tmp_path / "run", model=network, loss=loss, **QUICK)
    assert run.metrics["val_loss"] < 0.05
    assert torch.equal(visionop.load(run, network=nn.Conv2d(8, 3, 3)).network.body.weight, network.weight)
    with pytest.raises(VisionopError, match="network of your own"):
        visionop.inpaint(photo(), HOLE, run)


def test_a_single_scale_backbone_is_refused(folder, tmp_path):
    with pytest.raises(VisionopError, match="four stages"):
        visionop.train("inpaint", folder, tmp_path / "run", model="afno_vit_tiny")
    assert not (tmp_path / "run").exists()


def test_the_score_is_that_of_the_public_function_and_of_scikit_image(folder):
    image, hole = (
        np.array(Image.open(folder / "b.png")),
        FOR_SCORING["box"]((96, 96), np.random.default_rng(0)),
    )
    score = visionop.evaluate("inpaint", folder / "b.png", holes="box")
    assert score.psnr == pytest.approx(psnr(visionop.inpaint(image, hole), image), abs=0.02)
    plain = 255 * inpaint_biharmonic(image, hole, channel_axis=-1)
    assert score.biharmonic_psnr == pytest.approx(psnr(plain, image), abs=0.02)


@pytest.mark.parametrize("wrong", [{"holes": "circles"}, {"size": 4000}], ids=str)
def test_bad_scoring_options_are_named(folder, wrong):
    with pytest.raises(VisionopError, match=f"{next(iter(wrong))} must be"):
        visionop.evaluate("inpaint", folder, **wrong)


def test_the_shipped_model_leads_on_unseen_photographs(shared_data):
    score = visionop.evaluate("inpaint", shared_data / "photos" / "val", holes="strokes", size=128)
    assert score.psnr > score.biharmonic_psnr + 0.8


@pytest.mark.parametrize("stored", sorted(STORED.glob("inpaint_format_*")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_still_predict(stored):
    x, holes = (
        torch.from_numpy(photo() / np.float32(255)).permute(2, 0, 1)[None],
        torch.tensor(HOLE)[None, None],
    )
    assert relative_error(visionop.load(stored)(x, holes), np.load(stored / "prediction.npy")) < 1e-4


@pytest.mark.parametrize("stored", sorted(STORED.glob("inpaint_own_format_*")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_still_resume(stored, tmp_path):
    out, data = shutil.copytree(stored, tmp_path / "run"), stored_run_data(tmp_path / "data")
    run = visionop.train("inpaint", data, out, model=nn.Conv2d(8, 3, 1), resume=True, device="cpu")
    assert run.metrics["epoch"] == 2
