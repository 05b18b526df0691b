import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import timm
import torch
from PIL import Image
from support import photo, relative_error, stored_run_data

import visionop
from visionop import VisionopError
from visionop.tasks.pictures import TrainingFiles

pytestmark = pytest.mark.usefixtures("no_plots")
STORED = Path(__file__).parents[2] / "stored_runs"
QUICK = {"image_size": 8, "batch_size": 64, "epochs": 1, "precision": "float32", "device": "cpu"}
SMALL = {"embed_dim": 12, "depth": 2, "mixer_every": 1}


@pytest.fixture(autouse=True)
def _short_epochs(monkeypatch):
    monkeypatch.setattr("visionop.tasks.upscale.crops.VALIDATION_CROPS", 32)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    Image.fromarray(skimage.data.coffee()[100:260, 100:300]).save(folder / "a.JPG")
    Image.fromarray(skimage.data.astronaut()[:128, 150:300]).save(folder / "b.png")
    Image.fromarray(skimage.data.camera()[50:250, 150:300] * np.uint16(16)).save(folder / "c.tif")
    Image.new("RGB", (5, 5)).save(folder / "tiny.png")
    (folder / "notes.txt").touch()
    return folder


def test_training_from_nothing_beats_bicubic_on_the_held_out_picture(folder, tmp_path, capsys):
    run = visionop.train("upscale", folder, tmp_path / "run", backbone_args=SMALL, lr=0.01, **QUICK)
    assert "tiny.png: is under 32 pixels" in capsys.readouterr().err
    score = visionop.evaluate("upscale", folder, run, scale=2)
    assert [Path(row.file).name for row in score.rows] == ["b.png"]
    assert score.psnr > score.bicubic_psnr + 0.5
    (folder / "a.JPG").unlink()
    with pytest.raises(VisionopError, match="other images"):
        visionop.train("upscale", folder, run, resume=True)


def test_splits_are_known_by_any_of_their_usual_names(folder):
    for split, name in ("Training", "a.JPG"), ("Test", "b.png"):
        (folder / split).mkdir()
        shutil.copy(folder / name, folder / split)
    assert TrainingFiles(folder, None).train == [folder / "Training" / "a.JPG"]
    assert [Path(row.file).name for row in visionop.evaluate("upscale", folder, scale=2).rows] == ["b.png"]


def test_by_default_it_fine_tunes_the_shipped_model(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("visionop.tasks.upscale.crops.MIN_TRAINING_CROPS", 128)
    run = visionop.train("upscale", folder, tmp_path / "run", **QUICK)
    x = torch.from_numpy(photo() / np.float32(255)).permute(2, 0, 1)
    assert 0 < relative_error(visionop.upscale(x, 2, model=run), visionop.upscale(x, 2)) < 0.1


def test_an_unusable_held_out_file_does_not_stop_training(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("visionop.tasks.upscale.crops.MIN_TRAINING_CROPS", 128)
    Image.new("L", (99, 99)).save(folder / "b.png")
    assert visionop.train("upscale", folder, tmp_path / "run", **QUICK).metrics["epoch"] == 1
    assert "b.png: is blank" in capsys.readouterr().err


def test_a_network_and_a_loss_of_ones_own(folder, tmp_path):
    network, loss = timm.create_model("fno_sr_tiny", num_classes=0, **SMALL), torch.nn.functional.mse_loss
    run = visionop.train("upscale", folder, tmp_path / "run", model=network, loss=loss, **QUICK)
    assert run.metrics["val_loss"] < 0.01
    model = visionop.load(run, network=timm.create_model("fno_sr_tiny", num_classes=0, **SMALL))
    assert torch.equal(model.network.trunk.stem.weight, network.stem.weight)


def test_a_strided_backbone_is_refused(folder, tmp_path):
    with pytest.raises(VisionopError, match="stride 1"):
        visionop.train("upscale", folder, tmp_path / "run", model="fno_atto", pretrained=False)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("stored", sorted(STORED.glob("upscale_format_*")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_still_predict_and_resume(stored, tmp_path):
    out, data = shutil.copytree(stored, tmp_path / "run"), stored_run_data(tmp_path / "data")
    result = visionop.upscale(np.eye(6, dtype=np.float32), 2.5, model=out)
    assert relative_error(result, np.load(stored / "prediction.npy")) < 1e-4
    assert visionop.train("upscale", data, out, resume=True, device="cpu").metrics["epoch"] == 1


@pytest.mark.parametrize(
    ("scale", "bicubic", "ssim"), [(2, 33.66, 0.9299), (3, 30.39, 0.8682), (4, 28.42, 0.8104)]
)
def test_bicubic_scores_what_the_papers_give_and_the_model_far_more(shared_data, scale, bicubic, ssim):
    score = visionop.evaluate("upscale", shared_data / "sr" / "set5", scale=scale)
    assert score.bicubic_psnr == pytest.approx(bicubic, abs=0.03)
    assert score.bicubic_ssim == pytest.approx(ssim, abs=0.002)
    assert score.psnr > bicubic + 3


@pytest.mark.parametrize("damage", [{"jpeg": 75}, {"reduce": "box"}, {"reduce": "lanczos"}], ids=str)
@pytest.mark.parametrize("scale", [1.5, 2, 4])
def test_other_reductions_never_fall_under_bicubic(folder, scale, damage):
    rows = visionop.evaluate("upscale", folder, scale=scale, **damage).rows
    assert all(row.psnr > row.bicubic_psnr for row in rows)
