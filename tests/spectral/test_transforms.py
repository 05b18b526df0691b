import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import (
    BASES,
    GRIDS,
    direct_dft,
    grid_points,
    in_layout,
    relative_error,
    series_coefficients,
    series_values,
)

from visionop import spectral

ROUTES = ["matrix", "fft"]
SIZES = [(2,), (13,), (421,), (2, 3), (7, 9), (16, 16), (17, 12), (31, 64), (5, 4, 7), (2, 2, 2)]
sizes = st.lists(st.integers(2, 12), min_size=1, max_size=3)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("basis", BASES)
def test_series_match_a_float64_solve(basis, grid, route, device):
    for size in SIZES + ([] if grid == "node" else [(1,), (1, 1), (1, 6)]):
        for count, channels_last in ((1, False), (4, True), (20, False), (9, True)):
            x = in_layout(torch.randn(2, 17, *size, device=device), channels_last)
            modes = [count + axis for axis in range(len(size))]
            coefficients = spectral.analyse(x, modes, basis, grid, route)
            assert relative_error(coefficients, series_coefficients(x, modes, basis, grid)) < 1e-5, (
                size,
                modes,
            )
            coefficients = torch.randn_like(coefficients)
            y = spectral.synthesise(coefficients, size, basis, grid, channels_last, route)
            assert relative_error(y, series_values(coefficients, size, basis, grid)) < 1e-5, (size, modes)
            assert y.stride(1) == 1 if channels_last else y.is_contiguous()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("size", [*SIZES, (1, 1), (1, 6), (6, 1)], ids=str)
def test_dft_matches_its_definition_and_inverts(size, channels_last, route, device):
    x = in_layout(torch.randn(2, 17, *size, device=device), channels_last)
    spectrum = spectral.dft(x, route=route)
    assert relative_error(spectrum, direct_dft(x)) < 1e-5
    assert relative_error(spectral.inverse_dft(spectrum, size, channels_last, route), x) < 1e-5


@pytest.mark.parametrize("size", [(16, 16), (64, 128), (256, 256), (7, 9)], ids=str)
def test_spectrum_without_hermitian_symmetry_inverts_alike_everywhere(size, device):
    spectrum = torch.randn(2, 2, size[0], size[1] // 2 + 1, 3)
    expected = spectral.inverse_dft(spectrum.double(), size, route="matrix")
    assert relative_error(spectral.inverse_dft(spectrum.to(device), size, route="fft"), expected) < 1e-5


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("basis", BASES)
def test_a_wave_is_carried_exactly_to_other_grids_and_points(basis, grid, route):
    def wave(points):
        x, y = points.unbind(-1)
        if basis == "fourier":
            return torch.cos(2 * math.pi * (x - 2 * y) + 0.3)
        function = torch.cos if basis == "cosine" else torch.sin
        return function(3 * math.pi * x) * function(2 * math.pi * y)

    def sampled(size):
        return wave(grid_points(size, grid)).view(1, 1, *size).float()

    coefficients = spectral.analyse(sampled((16, 11)), [4, 5], basis, grid, route)
    for size in [(32, 32), (13, 47), (3, 2)]:
        assert (
            relative_error(spectral.synthesise(coefficients, size, basis, grid, route=route), sampled(size))
            < 1e-5
        )
    points = torch.rand(50, 2)
    assert relative_error(spectral.evaluate(coefficients, points, basis)[0, 0], wave(points.double())) < 1e-5


@pytest.mark.parametrize("route", ROUTES)
def test_nyquist_wave_is_refined_to_a_cosine(route):
    def sampled(size):
        x, y = grid_points(size, "periodic").T
        return (torch.cos(8 * math.pi * x) * torch.cos(6 * math.pi * y)).view(1, 1, *size)

    coefficients = spectral.analyse(sampled((8, 6)), [9, 9], route=route)
    assert relative_error(spectral.synthesise(coefficients, (20, 15), route=route), sampled((20, 15))) < 1e-12


@given(sizes, st.sampled_from(GRIDS), st.sampled_from(ROUTES))
def test_all_cosines_give_the_samples_back(size, grid, route):
    x = torch.randn(1, 2, *size, dtype=torch.float64)
    coefficients = spectral.analyse(x, size, "cosine", grid, route)
    assert relative_error(spectral.synthesise(coefficients, size, "cosine", grid, route=route), x) < 1e-12


@given(sizes, st.integers(1, 7), st.sampled_from(BASES), st.sampled_from(GRIDS))
def test_points_on_a_grid_agree_with_synthesis(size, count, basis, grid):
    x = torch.randn(2, 3, *[6] * len(size), dtype=torch.float64)
    coefficients = spectral.analyse(x, [count] * len(size), basis, grid)
    expected = spectral.synthesise(coefficients, size, basis, grid).flatten(2)
    assert relative_error(spectral.evaluate(coefficients, grid_points(size, grid), basis), expected) < 1e-12


def test_many_points_and_points_of_each_sample():
    coefficients = spectral.analyse(torch.randn(2, 1, 32, 32), [12, 12])
    points = torch.rand(2, 9000, 2)
    values = spectral.evaluate(coefficients, points)
    assert relative_error(values[1:, :, -5:], spectral.evaluate(coefficients[1:], points[1, -5:])) < 1e-5


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("basis", BASES)
def test_series_gradients(basis, grid, route):
    def there_and_back(x, points):
        coefficients = spectral.analyse(x, [3, 4], basis, grid, route)
        on_grid = spectral.synthesise(coefficients, [3, 6], basis, grid, route=route)
        return on_grid, spectral.evaluate(coefficients, points, basis)

    x = torch.randn(1, 2, 4, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        there_and_back, (x, torch.rand(3, 2, dtype=torch.float64, requires_grad=True))
    )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("modes", [None, [2, 2]])
@pytest.mark.parametrize("size", [(4, 6), (5, 3)], ids=str)
def test_dft_gradients_of_both_orders(size, modes, route):
    x = torch.randn(1, 2, *size, dtype=torch.float64, requires_grad=True)
    spectrum = torch.randn_like(spectral.dft(x, modes)).requires_grad_()
    for function, argument in (
        (lambda x: spectral.dft(x, modes, route), x),
        (lambda z: spectral.inverse_dft(z, size, route=route), spectrum),
    ):
        assert torch.autograd.gradcheck(function, argument, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(function, argument)


def test_cost_rule_takes_matrices_for_few_modes_and_the_fft_for_a_large_spectrum(monkeypatch):
    calls = []
    rfftn = torch.fft.rfftn
    monkeypatch.setattr(torch.fft, "rfftn", lambda *args, **kwargs: calls.append(1) or rfftn(*args, **kwargs))
    x = torch.randn(1, 32, 256, 256)
    spectral.dft(x, [12, 12])
    spectral.dft(x[..., :14, :14])
    assert not calls
    spectral.dft(x)
    assert calls


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"basis": "wavelet"}, "basis"),
        ({"grid": "edge"}, "grid"),
        ({"route": "quick"}, "route"),
        ({"grid": "node"}, "too few"),
    ],
)
def test_bad_options_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        spectral.analyse(torch.randn(1, 1, 1, 4), [2, 2], **arguments)
