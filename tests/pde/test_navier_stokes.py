import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from support import relative_error

from visionop import VisionopError
from visionop.pde import forcing, navier_stokes_data, solve_navier_stokes
from visionop.pde.navier_stokes.data import initial_vorticity, noise_size


def angles(size):
    x = 2 * math.pi * torch.arange(size, dtype=torch.float64) / size
    return x[:, None], x[None, :]


def random_flow(size, samples=1, seed=0):
    noise = np.random.default_rng(seed).standard_normal((samples, noise_size(size)))
    return initial_vorticity(torch.from_numpy(noise), size)


def textbook_flow(start, time, viscosity, force):
    """u·∇ω formed as it is written, on a grid twice as fine, and stepped by SciPy."""
    size = len(start)
    kx, ky = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(2 * size, 0.5 / size)] * 2, indexing="ij")
    kept = np.maximum(abs(kx), abs(ky)) < 2 * np.pi * (size / 3 - 1e-6)
    squares = kx**2 + ky**2

    def spectrum(field):
        spread = np.zeros((2 * size, 2 * size))
        spread[::2, ::2] = 4 * field
        return np.fft.fft2(spread) * kept

    def change(_, flat):
        w = flat.reshape(kept.shape)
        stream = w / np.where(squares, squares, 1)
        u, v, wx, wy = (np.fft.ifft2(1j * z).real for z in (ky * stream, -kx * stream, kx * w, ky * w))
        return (spectrum(force) - np.fft.fft2(u * wx + v * wy) * kept - viscosity * squares * w).ravel()

    end = solve_ivp(change, (0, time), spectrum(start).ravel(), rtol=1e-9, atol=1e-9).y[:, -1]
    return np.fft.ifft2(end.reshape(kept.shape)).real[::2, ::2]


@pytest.mark.parametrize("size", [16, 21])
def test_the_taylor_green_vortex_decays_at_its_exact_rate(size, device):
    x, y = angles(size)
    start, times = 4 * math.pi * x.sin() * y.sin(), torch.tensor([0, 0.5, 2], dtype=torch.float64)
    exact = start * torch.exp(-8 * math.pi**2 * 0.01 * times)[:, None, None]
    assert relative_error(solve_navier_stokes(start.to(device), times, 0.01), exact) < 1e-10


def test_a_forced_flow_at_rest_rises_to_its_steady_state():
    rate = 8 * math.pi**2 * 0.01
    exact = forcing(16) / rate * (1 - math.exp(-3 * rate))
    assert relative_error(solve_navier_stokes(np.zeros((16, 16)), 3, 0.01, forcing(16)), exact) < 1e-6


@pytest.mark.parametrize("size", [12, 16, 17])
def test_it_agrees_with_the_textbook_form(size):
    start = 20 * random_flow(size)[0]
    exact = textbook_flow(start.numpy(), 1.5, 2e-3, forcing(size).double().numpy())
    assert relative_error(solve_navier_stokes(start, 1.5, 2e-3, forcing(size), step=0.005), exact) < 1e-6
    assert relative_error(start, exact) > 0.3


def test_halving_the_step_divides_the_error_by_sixteen():
    start = 10 * random_flow(24)
    coarse, fine, exact = (
        solve_navier_stokes(start, 2, 1e-3, forcing(24), step) for step in (0.05, 0.025, 0.002)
    )
    assert 13 < (coarse - exact).norm() / (fine - exact).norm() < 19


def test_the_default_step_and_grid_are_converged_on_the_benchmark():
    start = random_flow(48, 2)
    exact = solve_navier_stokes(start, 50, 1e-3, forcing(48), step=0.05)
    assert relative_error(solve_navier_stokes(start.float(), 50, 1e-3, forcing(48)), exact) < 1e-3
    coarse = navier_stokes_data(2, 32, [20])
    assert relative_error(coarse, navier_stokes_data(2, 64, [20])[..., ::2, ::2]) < 1e-3


def test_without_viscosity_it_keeps_the_enstrophy_of_a_rough_field():
    start, end = solve_navier_stokes(torch.randn(18, 18, dtype=torch.float64) * 5, [0, 2], 0, step=0.005)
    assert end.square().sum() == pytest.approx(float(start.square().sum()), rel=1e-7)
    assert relative_error(end, start) > 0.5


@settings(max_examples=15)
@given(st.floats(0, 100), st.sampled_from([0, 1e-4, 1e-2, 0.1]), st.floats(0, 30), st.integers(0, 9))
def test_the_default_step_is_stable(strength, viscosity, shear, seed):
    start = strength * random_flow(24, seed=seed) + shear * angles(24)[1].sin()
    frames = solve_navier_stokes(start, [0, 2], viscosity)[0]
    assert frames[1].norm() <= frames[0].norm() * 1.001


def test_the_initial_fields_have_the_stated_covariance():
    power = torch.fft.fft2(random_flow(16, 4000), norm="forward").abs().square().mean(0)
    k = torch.fft.fftfreq(16, 1 / 16, dtype=torch.float64)
    expected = 7**3 * (4 * math.pi**2 * (k[:, None] ** 2 + k**2) + 49) ** -2.5
    kept = (torch.maximum(k[:, None].abs(), k.abs()) <= 5) & (expected < expected.max())
    assert ((power / expected)[kept] - 1).abs().max() < 0.07
    assert power[~kept].max() < 1e-20


def test_data_is_seeded_cached_and_extends_with_more_samples(capsys):
    first = navier_stokes_data(2, 16, [1, 2])
    assert "Solving" in capsys.readouterr().err
    assert torch.equal(first, navier_stokes_data(2, 16, (1.0, 2.0)))
    assert not capsys.readouterr().err
    assert relative_error(navier_stokes_data(3, 16, [1, 2])[:2], first) < 1e-5
    for other in {"seed": 1}, {"split": "test"}, {"viscosity": 1e-2}:
        assert relative_error(navier_stokes_data(2, 16, [1, 2], **other), first) > 0.01


def test_a_step_that_is_too_long_is_named_as_the_cause():
    with pytest.raises(VisionopError, match=r"blew up.*shorten it from 1"):
        solve_navier_stokes(50 * random_flow(32), 100, step=1)


def test_a_blow_up_leaves_no_cache(monkeypatch):
    monkeypatch.setattr("visionop.pde.navier_stokes.solver.COURANT", 1000)
    with pytest.raises(VisionopError, match=r"blew up|check the units"):
        navier_stokes_data(2, 32, [500])
    assert not list(Path(os.environ["VISIONOP_CACHE"]).iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((8, 9)), 1), r"\(8, 9\)"),
        ((np.ones(8), 1), "N, N"),
        ((np.full((8, 8), np.nan), 1), "finite"),
        ((np.ones((8, 8)), [2, 1]), "increasing"),
        ((np.ones((8, 8)), []), "increasing"),
        ((np.ones((8, 8)), 1, -1), "viscosity"),
        ((np.ones((8, 8)), 1, 0, np.ones((4, 4))), "forcing"),
        ((1e12 * np.eye(8), 1), "check the units"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(VisionopError, match=message):
        solve_navier_stokes(*arguments)
