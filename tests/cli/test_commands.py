import json
import os
import socket
import subprocess
import sys

import pytest
from PIL import Image
from support import SMALL_BACKBONE, pretrained_or_skip


@pytest.fixture
def trained(visionop, stripes):
    shape = [f"--backbone-arg={name}={value}" for name, value in SMALL_BACKBONE.items()]
    options = "--no-pretrained --epochs 10 --lr 0.01 --batch-size 8 --image-size 32"
    code, out, err = visionop("train", "classify", stripes, "-o", "run", *options.split(), *shape)
    assert (code, out) == (0, "Saved run: validation top-1 100.0%\n")
    assert "left" in err
    return "run"


def test_train_classify_and_eval(visionop, trained, stripes, tmp_path):
    assert Image.open(tmp_path / trained / "curves.png").width > 500
    (stripes / "red" / "00 bad\x1b[2J.jpg").write_text("text")
    code, out, err = visionop("classify", stripes / "red", "missing.png", "--model", trained, "--json")
    assert code == 1
    assert [row["label"] for row in json.loads(out) if "error" not in row] == ["red"] * 12
    assert [line.rsplit(": ", 1)[1][:12] for line in err.splitlines()] == ["not an image", "No such file"]
    assert "\x1b" not in err
    next((stripes / "red").glob("00 bad*")).unlink()
    for plot in ["confusion.png", "confusion-2.png"]:
        code, out, _ = visionop("eval", "classify", stripes, "--model", trained, "--json")
        assert (code, json.loads(out)["top1"], json.loads(out)["plot"]) == (0, 1, plot)
        assert Image.open(plot).width > 300
    assert "exists" in visionop("eval", "classify", stripes, "--model", trained, "-o", plot)[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("classify a.jpg --model afno_ato", "did you mean afno_atto"),
        ("classify a.jpg --model afno_atto.best", "did you mean afno_atto.convnext_d2_in1k"),
        ("classify a.jpg --model afno_vit_tiny", "has no pretrained weights"),
        ("classify a.jpg --model runs/none", "no such run folder"),
        ("classify a.jpg --model stripes", "not a run folder"),
        ("train paint stripes -o run", "unknown task 'paint'"),
        ("train classify nowhere -o run", "nowhere: no such folder"),
        ("train classify stripes/red -o run", "has no class folders"),
        ("train classify stripes -o stripes/red/0.png", "is a file"),
        ("train classify stripes -o run --no-pretrained --backbone-arg kernel_size=4", "must be odd"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, visionop, stripes):
    code, out, err = visionop(*arguments.split())
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def test_without_a_network_the_demo_does_the_rest_and_says_what_it_left_out(tmp_path):
    with socket.socket() as refusing:  # Bound but not listening.
        refusing.bind(("127.0.0.1", 0))
        environment = os.environ | {
            "HF_HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}",
        }
        result = subprocess.run(
            [sys.executable, "-m", "visionop", "demo"],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert (result.returncode, result.stdout.count("left out"), result.stdout.count("\n")) == (0, 1, 6)
    assert "classify: left out: cannot download the weights of afno_atto" in result.stdout
    assert Image.open(tmp_path / "visionop-demo" / "demo.png").width > 1000


def test_demo(visionop, tmp_path):
    pretrained_or_skip("afno_atto")
    code, out, _ = visionop("demo", "-o", "shown")
    lines = dict(line.split(": ", 1) for line in out.splitlines()[:-1])
    assert (code, list(lines)) == (0, ["classify", "segment", "inpaint", "upscale", "pde darcy"])
    assert "cat" in lines["classify"]
    assert Image.open(tmp_path / "shown" / "demo.png").width > 1500


def test_models(visionop):
    lines = visionop("models")[1].splitlines()
    assert len(lines) == 27
    assert [line.split()[0] for line in lines[-5:]] == ["darcy", "flow", "inpaint", "nuclei", "upscale"]
    assert "converted from timm/convnext_atto.d2_in1k" in lines[1]


def test_import_registers_models_and_loads_nothing_else():
    script = (
        "import sys, timm; before = set(sys.modules); import visionop; assert timm.is_model('afno_atto');"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["visionop"]
