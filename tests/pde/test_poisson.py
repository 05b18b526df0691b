import json

import pytest
import torch
from support import randomise, relative_error

import visionop
from visionop import LinearOperator, VisionopError
from visionop.pde import greens_function, poisson_data

pytestmark = pytest.mark.usefixtures("no_plots")


def test_the_solutions_are_the_integrals_against_the_greens_function():
    source, solution = (field[:, 0].double() for field in poisson_data(3, 2049))
    x = torch.linspace(0, 1, 2049, dtype=torch.float64)
    assert (
        relative_error(torch.trapezoid(greens_function(x[:, None], x) * source[:, None], x), solution) < 1e-6
    )
    assert relative_error(poisson_data(3, 33)[0][:, 0], source[:, ::64]) < 1e-6


@pytest.mark.parametrize("size", [[17], [5, 4]])
def test_a_linear_operator_is_the_integral_against_its_kernel(size):
    layer = randomise(LinearOperator(2, 3, 6, dims=len(size), grid="cell")).double()
    points = torch.cartesian_prod(*[(torch.arange(n).double() + 0.5) / n for n in size]).view(-1, len(size))
    x = torch.randn(4, 2, *size, dtype=torch.float64)
    expected = torch.einsum("oixy,biy->box", layer.kernel(points), x.flatten(2)) / len(points)
    assert relative_error(layer(x).flatten(2), expected) < 1e-10
    assert relative_error(layer.at(x, points[:3]), expected[..., :3]) < 1e-10


def test_training_finds_the_greens_function(tmp_path):
    report = visionop.poisson(tmp_path, rank=32, samples=256, test_samples=20, epochs=250, lr=3e-3)
    assert max(report.error, report.fine_error) < 0.005 < 0.5 < report.mean_field_error
    assert report.kernel_error < 0.03
    assert json.loads((tmp_path / "poisson.json").read_text())["kernel_error"] == report.kernel_error
    model = visionop.load(tmp_path)
    assert not model(torch.zeros(1, 1, 129)).any()
    assert visionop.poisson(tmp_path / "again", model=tmp_path, test_samples=20).error == report.error


def test_only_a_linear_operator_has_a_kernel_to_draw(tmp_path):
    with pytest.raises(VisionopError, match="linear operator"):
        visionop.poisson(tmp_path, model="darcy")
