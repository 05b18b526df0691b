import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from visionop.pde import darcy_data

pytestmark = pytest.mark.usefixtures("no_plots")
SMALL_DARCY = "pde darcy --grid 9 --solver-grid 33 --test-samples 6 --json"


@pytest.fixture
def fields(tmp_path, capsys):
    a, u = (field[:, 0].numpy() for field in darcy_data(4, 43, 85))
    np.savez(tmp_path / "fields.npz", x=a, y=u)
    capsys.readouterr()
    return a, u


def test_darcy_trains_scores_and_draws(visionop):
    training = f"{SMALL_DARCY} --samples 80 --width 12 --depth 2 --epochs 15 --precision float32"
    code, out, _ = visionop(*training.split())
    figures = json.loads(out)
    assert (code, list(figures["errors"]), figures["augment"]) == (0, ["9", "17", "33"], "none")
    assert all(error < figures["mean_field_errors"][grid] / 2 for grid, error in figures["errors"].items())
    assert figures == json.loads(Path("darcy-run/darcy.json").read_text())
    assert Image.open("darcy-run/darcy.png").width > 1000
    assert "--overwrite" in visionop(*training.split(), "-o", "darcy-run")[2]
    again = json.loads(visionop(*SMALL_DARCY.split(), "--model", "darcy-run")[1])
    assert (again["errors"], again["picture"]) == (figures["errors"], "darcy-run-2/darcy.png")


def test_a_bare_resume_finds_the_run_that_was_started_last(visionop):
    training = f"{SMALL_DARCY} --samples 10 --width 4 --depth 1 --epochs 1".split()
    for extra in [], [], ["--resume"]:
        picture = json.loads(visionop(*training, *extra)[1])["picture"]
    assert picture == "darcy-run-2/darcy.png"


def test_train_and_eval_on_a_file(visionop, fields):
    command = "train operator fields.npz -o run --kernel-arg padding=0.2 --width 4 --loss h1 --epochs 2"
    code, out, _ = visionop(*command.split())
    assert code == 0
    figures = json.loads(visionop("eval", "operator", "fields.npz", "--model", "run", "--json")[1])
    assert out == f"Saved run: validation relative L2 error {figures['error']:.4g}\n"
    assert (figures["samples"], figures["plot"]) == (1, "fields.png")


def test_predict_writes_each_format_and_replaces_nothing(visionop, fields):
    readers = {
        "out/fields.npz": lambda path: np.load(path)["prediction"],
        "p.npy": np.load,
        "p.mat": lambda path: scipy.io.loadmat(path)["prediction"],
        "p.h5": lambda path: h5py.File(path)["prediction"][()],
    }
    for path, read in readers.items():
        assert visionop("pde", "predict", "fields.npz", "-o", path.split("/")[0])[0] == 0
        assert np.linalg.norm(read(path) - fields[1]) < 0.02 * np.linalg.norm(fields[1])
    assert "exists" in visionop("pde", "predict", "fields.npz", "-o", "p.npy")[2]
    assert "is the input" in visionop("pde", "predict", "fields.npz", "-o", ".", "--overwrite")[2]
    assert visionop("pde", "predict", "fields.npz", "-o", "p.npy", "--overwrite", "--size", "20x30")[0] == 0
    assert np.load("p.npy").shape == (4, 20, 30)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("pde darcy --kernel wavelet", "kernel must be one of"),
        ("pde darcy --grid 0", "3 nodes or more"),
        ("pde darcy --grid 85 --solver-grid 100", "84 must divide 99"),
        ("pde darcy --samples 0", "1 or more"),
        ("pde darcy --model darcy --epochs 1", "--init"),
        ("pde darcy -o fields.npz", "is a file"),
        ("pde predict none.npz -o out", "none.npz: no such file"),
        ("pde predict fields.npz -o out.csv", "fields are kept in"),
        ("pde predict fields.npz -o out --size big", "--size takes"),
        ("pde predict fields.npz -o out --size 99999", "over the limit"),
        ("pde predict fields.npz -o out --model afno_atto", "neither a run folder nor"),
        ("train operator fields.npz -o run --image-size 8", "no option 'image_size'"),
        ("train operator fields.npz -o run --init nowhere", "nowhere"),
        ("classify a.jpg --model darcy", "trained for the task 'operator'"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(arguments, cause, visionop, fields):
    code, out, err = visionop(*arguments.split())
    (line,) = [line for line in err.splitlines() if not line.startswith("Reading")]
    assert (code, out) == (1, "")
    assert cause in line
    assert [path.name for path in Path().iterdir()] == ["fields.npz"]


def test_poisson_prints_its_errors_and_resumes_without_its_options(visionop):
    code, out, _ = visionop(
        *["pde", "poisson", "--grid", "17", "--epochs", "2", "--batch-size", "100", "--json"]
    )
    assert (code, json.loads(out)["fine_grid"]) == (0, 65)
    assert visionop("pde", "poisson", "--resume", "--json")[1] == out
    assert Image.open("poisson-run/poisson.png").width > 1000


def test_forecast_scores_the_3d_fno_on_finer_flows_too(visionop):
    flows = "pde forecast --grid 8 --test-samples 2 --json"
    code, out, _ = visionop(
        *f"{flows} --network fno3d --viscosity 0.01 --samples 4 --width 4 --depth 1 --epochs 1".split()
    )
    figures = json.loads(out)
    assert (code, len(figures["lead_errors"]), Image.open(figures["animation"]).n_frames) == (0, 40, 40)
    assert 0.8 < figures["fine_ratio"] < 1.25
    assert "--overwrite" in visionop(*flows.split(), "-o", "forecast-run")[2]
    for again in ["--resume"], ["--model", "forecast-run"]:
        assert json.loads(visionop(*flows.split(), *again)[1])["error"] == figures["error"]
    assert "was started on" in visionop(*flows.split(), "--resume", "--viscosity", 0.1)[2]


def test_your_own_movies_are_learned_scored_and_continued(visionop):
    np.save("my movies.npy", np.random.default_rng(0).normal(size=(6, 5, 2, 9, 10)))
    training = ["--network", "fourcastnet", "--width", "4", "--depth", "1", "--epochs", "1"]
    assert "Persistence" in visionop("pde", "forecast", "my movies.npy", *training)[1]
    assert (
        "validation"
        in visionop("train", "forecast", "my movies.npy", "-o", "run", "--horizon", 2, *training)[1]
    )
    assert visionop("eval", "forecast", "my movies.npy", "--model", "run", "-o", "a.gif")[0] == 0
    assert (
        visionop("pde", "predict", "my movies.npy", "--model", "run", "--steps", 7, "-o", "next.npy")[0] == 0
    )
    assert np.load("next.npy").shape == (6, 7, 2, 9, 10)
    assert "--model" in visionop("eval", "forecast", "my movies.npy")[2]


def test_invert_runs_on_the_shipped_model(visionop):
    np.save("seen.npy", np.ones((7, 7)))
    code, out, _ = visionop(*["pde", "invert", "seen.npy", "--grid", "16", "--chains", "2", "--steps", "12"])
    assert (code, "R-hat" in out, "pays off" in out) == (0, True, True)
    assert Image.open("invert-run/invert.png").width > 1000
