import json
import math

import numpy as np
import pytest
import torch
from support import relative_error

import visionop
from visionop import VisionopError
from visionop.files.shipped import shipped_runs
from visionop.pde.navier_stokes import forward_maps
from visionop.pde.navier_stokes.data import initial_vorticity

pytestmark = pytest.mark.usefixtures("no_plots")
QUICK = {"grid": 16, "chains": 2, "steps": 8}


@pytest.fixture(autouse=True)
def _short_timings(monkeypatch):
    monkeypatch.setattr("visionop.pde.navier_stokes.costs.SECONDS_TIMED", 0)
    monkeypatch.setattr("visionop.pde.navier_stokes.inversion.GRID", 16)


@pytest.mark.parametrize("size", [16, 33])
def test_sensors_read_the_field_between_its_samples(size):
    def wave(n):
        x = torch.arange(n) / n
        return torch.sin(2 * math.pi * (5 * x[:, None] - 2 * x) + 1)[None]

    assert relative_error(forward_maps.resampled(wave(size), 7), wave(7)) < 1e-4


def test_the_shipped_model_follows_the_solver_and_fits_in_3_mb():
    z = torch.randn(16, forward_maps.UNKNOWNS)
    exact = forward_maps.solver_flow(32, torch.device("cpu"))(z)[:, ::2, ::2]
    errors = (forward_maps.model_flow(visionop.load("flow"))(z) - exact).norm(dim=(1, 2)) / exact.norm(
        dim=(1, 2)
    )
    assert errors.mean() < 0.015
    assert shipped_runs()["flow"].weights_path.stat().st_size < 3e6


def test_the_posterior_explains_the_observations_and_resembles_the_truth(tmp_path):
    report = visionop.invert(tmp_path, grid=32, chains=8, steps=1200, burn_in=600)
    figures = json.loads((tmp_path / "invert.json").read_text())
    assert 0.7 < figures["misfit"] < 1.3
    assert figures["error"] < 0.9
    assert figures["speedup"] > 1
    assert figures["costs"]["inversions_to_pay_off"] > 0
    fields = initial_vorticity(report.inversion.posterior.samples.flatten(0, 1), 32)
    with np.load(tmp_path / "invert.npz") as saved:
        assert relative_error(saved["mean"], fields.mean(0)) < 1e-4
        assert relative_error(saved["spread"], fields.std(0)) < 1e-4


def test_the_solver_inverts_observations_from_a_file_and_is_compared(tmp_path):
    np.save(tmp_path / "seen.npy", np.ones((3, 3)))
    figures = visionop.invert(
        tmp_path, tmp_path / "seen.npy", forward="solver", compare=True, **QUICK
    ).figures()
    assert (figures["forward"], figures["sensors"], "error" in figures) == ("solver", 3, False)
    assert -1 < figures["correlation"] < 1


def test_a_forward_model_is_trained_and_used_again(tmp_path):
    first = visionop.invert(tmp_path, train=True, samples=16, epochs=2, **QUICK)
    again = visionop.invert(tmp_path / "again", model=tmp_path, **QUICK)
    assert torch.equal(first.inversion.mean, again.inversion.mean)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observed": np.ones((7, 6))}, r"shape \(7, 6\)"),
        ({"model": "darcy"}, "forward model must map"),
        ({"forward": "guess"}, "fno or solver"),
        ({"forward": "solver", "model": "flow"}, "choose one"),
        ({"minutes": 1}, "need --train"),
        ({"noise": -1}, "noise"),
    ],
)
def test_bad_requests_leave_nothing(options, message, tmp_path):
    with pytest.raises(VisionopError, match=message):
        visionop.invert(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
