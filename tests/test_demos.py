import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image
from support import pretrained_or_skip, psnr

DEMOS = Path(__file__).parents[1] / "demos"


def test_classify(capsys, monkeypatch):
    pretrained_or_skip("afno_atto")
    monkeypatch.setattr(sys, "argv", ["classify.py"])
    runpy.run_path(str(DEMOS / "classify.py"))
    assert "cat" in capsys.readouterr().out


def test_upscale(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["upscale.py"])
    runpy.run_path(str(DEMOS / "upscale.py"))
    assert Image.open("lanczos-and-visionop.png").size == (1344, 672)


def test_upscale_shows_a_float_image(monkeypatch, in_a_folder):
    tifffile.imwrite("field.tif", np.linspace(0, 1, 400, dtype=np.float32).reshape(20, 20))
    monkeypatch.setattr(sys, "argv", ["upscale.py", "field.tif", "2"])
    runpy.run_path(str(DEMOS / "upscale.py"))
    assert np.mean(Image.open("lanczos-and-visionop.png")) == pytest.approx(127.5, abs=2)


def test_learn_an_operator(capsys):
    runpy.run_path(str(DEMOS / "learn_an_operator.py"))
    errors = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(errors) == 3
    assert max(errors) < 0.01


def test_darcy(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["darcy.py"])
    runpy.run_path(str(DEMOS / "darcy.py"))
    assert float(capsys.readouterr().out.splitlines()[0].split()[-1]) < 0.01


def test_segment(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["segment.py"])
    runpy.run_path(str(DEMOS / "segment.py"))
    count = int(capsys.readouterr().out.split()[0])
    assert count == len(Path("nuclei.csv").read_text().splitlines()) - 1 > 50
    assert Image.open("nuclei.png").size == (512, 512)


def test_inpaint(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["inpaint.py"])
    runpy.run_path(str(DEMOS / "inpaint.py"))
    damaged, mended = (
        psnr(Image.open(name), skimage.data.coffee()) for name in ("damaged.png", "mended.png")
    )
    assert mended > damaged + 10


def test_fine_tune(capsys, monkeypatch, stripes):
    pretrained_or_skip("afno_atto")
    monkeypatch.setattr(sys, "argv", ["fine_tune.py", str(stripes), "4"])
    runpy.run_path(str(DEMOS / "fine_tune.py"))
    assert float(capsys.readouterr().out.splitlines()[-1].split()[2].rstrip("%")) > 70


def test_filters(monkeypatch, in_a_folder):
    monkeypatch.setattr(sys, "argv", ["filters.py"])
    runpy.run_path(str(DEMOS / "filters.py"))
    assert Image.open("filters.png").size == (1300, 800)


def test_forecast(capsys, monkeypatch, in_a_folder):
    np.save("movies.npy", np.random.default_rng(0).normal(size=(4, 6, 8, 8)))
    monkeypatch.setattr(sys, "argv", ["forecast.py", "movies.npy", "0.005"])
    runpy.run_path(str(DEMOS / "forecast.py"))
    assert "persistence" in capsys.readouterr().out
    assert Image.open("forecast-demo/held-out.gif").n_frames == 4
