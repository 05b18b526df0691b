import runpy
import sys
from pathlib import Path

import skimage.data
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
