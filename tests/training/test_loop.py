import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from support import SMALL_BACKBONE, SMALL_RUN, relative_error
from torch import nn

import visionop
from visionop import VisionopError
from visionop.files import runs
from visionop.training import loop

pytestmark = pytest.mark.usefixtures("no_plots")


def train(data, out, **options):
    return visionop.train("classify", data, out, **(SMALL_RUN | {"epochs": 3} | options))


def weights(run):
    return torch.cat(
        [
            value.flatten().float()
            for _, value in sorted(load_file(os.fspath(run) + "/model.safetensors").items())
        ]
    )


def history(run):
    rows = json.loads(runs.Run(run).metrics_path.read_text())["history"]
    return [{name: value for name, value in row.items() if name != "seconds"} for row in rows]


def command(data, out, epochs):
    shape = [f"--backbone-arg={name}={value}" for name, value in SMALL_BACKBONE.items()]
    options = "--no-pretrained --image-size 32 --batch-size 7 --precision float32 --device cpu"
    return [
        "-m",
        "visionop",
        "train",
        "classify",
        data,
        "-o",
        out,
        "--epochs",
        str(epochs),
        *options.split(),
        *shape,
    ]


def loss_that(action, at_steps):
    steps = itertools.count()

    def loss(logits, targets):
        value = F.cross_entropy(logits, targets)
        return action(value) if logits.requires_grad and next(steps) in at_steps else value

    return loss


def test_a_seed_repeats_a_run_whatever_the_workers(stripes, tmp_path):
    first, again, other = (
        weights(train(stripes, tmp_path / str(i), **options))
        for i, options in enumerate([{}, {"workers": 2}, {"seed": 1}])
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_trains_at_each_precision_in_one_process_and_leaves_the_generators_alone(stripes, tmp_path, device):
    states = torch.get_rng_state(), random.getstate()
    for precision in ["bfloat16", "float32", "float16"]:
        run = train(stripes, tmp_path / precision, precision=precision, epochs=12, lr=1e-2, device=device)
        assert run.metrics["top1"] == 1
    assert torch.equal(torch.get_rng_state(), states[0])
    assert random.getstate() == states[1]


def test_a_budget_in_minutes_is_kept(stripes, tmp_path, monkeypatch):
    clock = itertools.count(0, 0.5)
    monkeypatch.setattr(loop, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert train(stripes, tmp_path / "run", epochs=None, minutes=0.25).metrics["seconds"] == pytest.approx(
        15, abs=2
    )


@pytest.mark.parametrize("step", [0, 4, 5])
def test_resuming_after_ctrl_c_equals_an_unbroken_run(step, stripes, tmp_path):
    def press_ctrl_c(value):
        signal.raise_signal(signal.SIGINT)
        return value

    arguments = {"backbone_args": SMALL_BACKBONE | {"drop_path_rate": 0.3, "drop_rate": 0.3}}
    unbroken = train(stripes, tmp_path / "unbroken", loss=F.cross_entropy, **arguments)
    with pytest.raises(KeyboardInterrupt):
        train(stripes, tmp_path / "run", loss=loss_that(press_ctrl_c, [step]), **arguments)
    assert runs.Run(tmp_path / "run").read_checkpoint()[1]["position"]["step"] == step + 1
    with pytest.raises(VisionopError, match="with a loss of your own"):
        visionop.train("classify", stripes, tmp_path / "run", resume=True)
    resumed = visionop.train(
        "classify", stripes, tmp_path / "run", loss=F.cross_entropy, resume=True, device="cpu"
    )
    assert torch.equal(weights(resumed), weights(unbroken))
    assert history(resumed) == history(unbroken)


def test_resuming_after_a_death_at_every_write_equals_an_unbroken_run(stripes, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHORE_SHARE", float("inf"))
    unbroken, write = train(stripes, tmp_path / "unbroken", epochs=2), runs.atomic_write
    for fatal in range(7):  # The configuration, then three files after each epoch.
        writes = itertools.count()
        monkeypatch.setattr(
            runs, "atomic_write", lambda path, w=writes, f=fatal: sys.exit() if next(w) == f else write(path)
        )
        with pytest.raises(SystemExit):
            train(stripes, tmp_path / str(fatal), epochs=2)
        resumed = train(stripes, tmp_path / str(fatal), epochs=2, resume=True)
        assert torch.equal(weights(resumed), weights(unbroken))
        assert history(resumed) == history(unbroken)


def test_resuming_after_kill_9_equals_an_unbroken_run(stripes, tmp_path):
    out = tmp_path / "run"
    with subprocess.Popen([sys.executable, *command(stripes, out, 25)]) as process:
        while process.poll() is None and not (out / "checkpoint.safetensors").exists():
            time.sleep(0.01)
        process.kill()
    assert not runs.Run(out).read_checkpoint()[1]["position"]["finished"]
    visionop.train("classify", stripes, out, resume=True, device="cpu")
    unbroken = train(stripes, tmp_path / "unbroken", epochs=25, batch_size=7, precision="float32")
    assert torch.equal(weights(out), weights(unbroken))
    assert not list(out.glob(".*"))


def test_two_processes_match_one(stripes, tmp_path):
    """A batch of 7 gives the processes unequal shares."""
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    with socket.create_server(("127.0.0.1", 0)) as server:
        launcher.append(f"--master-port={server.getsockname()[1]}")
    subprocess.run([*launcher, *command(stripes, tmp_path / "two", 3)], check=True, timeout=240)
    one = train(stripes, tmp_path / "one", batch_size=7, precision="float32")
    assert relative_error(weights(tmp_path / "two"), weights(one)) < 1e-4
    assert history(tmp_path / "two") == [pytest.approx(row, abs=1e-4) for row in history(one)]


def test_a_step_with_a_non_finite_loss_changes_nothing(stripes, tmp_path):
    network = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)
    )
    steps = itertools.count()
    network[0].register_forward_hook(lambda m, _, y: y * torch.nan if m.training and next(steps) == 2 else y)
    run = visionop.train("classify", stripes, tmp_path / "run", model=network, epochs=2, batch_size=8)
    assert weights(run).isfinite().all()
    assert network[1].num_batches_tracked == run.metrics["step"] - 1


def test_a_diverged_run_stops_and_keeps_its_last_good_weights(stripes, tmp_path):
    with pytest.raises(VisionopError, match="lower learning rate"):
        train(
            stripes,
            tmp_path / "run",
            epochs=40,
            loss=loss_that(lambda value: value * torch.inf, range(4, 999)),
        )
    assert weights(tmp_path / "run").isfinite().all()
    with pytest.raises(VisionopError, match="lower learning rate"):
        train(stripes, tmp_path / "steep", lr=1e30)
    assert not (tmp_path / "steep" / "model.safetensors").exists()


def test_batch_norm_with_a_single_value_is_explained(stripes, tmp_path):
    with pytest.raises(VisionopError, match="raise --batch-size"):
        train(stripes, tmp_path / "run", model="test_resnet", backbone_args={}, batch_size=1)


def test_an_earlier_run_is_safe(stripes, tmp_path):
    out = tmp_path / "run"
    before = weights(train(stripes, out, epochs=1))
    (out / "notes.txt").write_text("mine")
    for options, message in [
        ({}, "already holds a run"),
        ({"resume": True}, "started with epochs=1, not 3"),
        ({"overwrite": True, "model": "afno_ato"}, "did you mean afno_atto"),
        ({"overwrite": True, "lr": 1e30}, "lower learning rate"),
        ({"overwrite": True, "model": out}, "cannot replace the one that it starts from"),
    ]:
        with pytest.raises(VisionopError, match=message):
            train(stripes, out, **options)
    (stripes / "red" / "0.png").unlink()
    with pytest.raises(VisionopError, match="other images"):
        train(stripes, out, epochs=1, resume=True)
    assert torch.equal(weights(out), before)
    assert not torch.equal(weights(train(stripes, out, overwrite=True)), before)
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "options",
    [{"epochs": 0}, {"minutes": 1}, {"lr": float("nan")}, {"device": "abacus"}, {"precision": "int4"}],
    ids=str,
)
def test_bad_settings_are_refused_before_anything_is_written(options, stripes, tmp_path):
    with pytest.raises(VisionopError, match=next(iter(options))):
        train(stripes, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_other_peoples_files_are_never_overwritten(stripes, tmp_path):
    (tmp_path / "config.json").write_text('{"mine": 1}')
    with pytest.raises(VisionopError, match="left alone"):
        train(stripes, tmp_path, overwrite=True)
    assert (tmp_path / "config.json").read_text() == '{"mine": 1}'


def test_resuming_with_another_split_is_refused(stripes, tmp_path):
    train(stripes, tmp_path / "run", epochs=1, val_data=stripes)
    with pytest.raises(VisionopError, match="another split"):
        train(stripes, tmp_path / "run", epochs=1, resume=True)
