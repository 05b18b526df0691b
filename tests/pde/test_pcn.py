import math

import numpy as np
import pytest
import torch

from visionop import VisionopError
from visionop.pde import sample_pcn
from visionop.pde.pcn import split_r_hat


@pytest.mark.parametrize(("unknowns", "noise", "burn_in"), [(6, 0.02, 600), (6, 1.0, 0), (200, 0.5, 300)])
def test_it_finds_the_posterior_of_a_linear_gaussian_problem(unknowns, noise, burn_in):
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(3, unknowns)) / (1 + np.arange(unknowns))
    observed = generator.normal(size=3)
    covariance = np.linalg.inv(np.eye(unknowns) + matrix.T @ matrix / noise**2)
    mean = covariance @ matrix.T @ observed / noise**2
    posterior = sample_pcn(
        lambda z: z.numpy() @ matrix.T, observed, noise, unknowns, chains=64, steps=2500, burn_in=burn_in
    )
    white = np.linalg.solve(
        np.linalg.cholesky(covariance), (posterior.samples.flatten(0, 1).numpy() - mean).T
    )
    assert abs(white.mean(1)).max() < 0.08
    assert abs(np.cov(white) - np.eye(unknowns)).max() < (0.05 if unknowns < 10 else 0.15)
    assert posterior.r_hat.max() < 1.05
    assert 0.15 < posterior.acceptance < 0.8


def test_a_nonlinear_posterior_with_a_forbidden_region_matches_quadrature():
    z = torch.linspace(0, 6, 6001)
    density = torch.exp(-(z**2) / 2 - (z.sqrt() - 1.2) ** 2 / (2 * 0.3**2))
    posterior = sample_pcn(torch.sqrt, [1.2], 0.3, 1, chains=64, steps=1500)
    assert posterior.samples.min() >= 0
    assert float(posterior.mean) == pytest.approx(float((z * density).sum() / density.sum()), abs=0.02)


def test_r_hat_notices_chains_that_disagree_or_drift():
    agreeing = torch.randn(1000, 4)
    assert split_r_hat(agreeing) == pytest.approx(1, abs=0.01)
    assert split_r_hat(agreeing + torch.arange(4)) == pytest.approx(math.sqrt(1 + 10 / 7), abs=0.08)
    assert split_r_hat(agreeing + torch.linspace(0, 4, 1000)[:, None]) > 1.2


def test_the_seed_alone_decides():
    state = torch.get_rng_state()
    first, again, other = (
        sample_pcn(torch.sin, [0.1, 0.2], 0.1, 2, steps=60, seed=seed) for seed in (0, 0, 1)
    )
    assert torch.equal(first.samples, again.samples)
    assert not torch.equal(first.samples, other.samples)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forward": lambda z: z[:, :1]}, r"must give shape \(16, 2\)"),
        ({"forward": lambda z: z * math.nan}, "no finite result"),
        ({"observed": [0, math.nan]}, "finite"),
        ({"noise": 0}, "noise"),
        ({"burn_in": 19}, "burn-in"),
        ({"chains": 10**9}, "limit"),
    ],
)
def test_bad_requests_are_refused(changes, message):
    with pytest.raises(VisionopError, match=message):
        sample_pcn(
            **{"forward": torch.sin, "observed": [0, 0], "noise": 1, "unknowns": 2, "steps": 20} | changes
        )
