import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import BASES, GRIDS, grid_points, relative_error, series_coefficients, series_values

from visionop import SpectralConv


def complex_weight(layer):
    """`(in, out, *waves)`, in the core's order of frequencies."""
    waves = [2 * count - 1 for count in layer.modes[:-1]] + layer.modes[-1:]
    real, imaginary = layer.weight.detach().view(*waves, 2, layer.in_channels, -1).unbind(-3)
    return torch.complex(real, imaginary).movedim((-2, -1), (0, 1))


@pytest.mark.parametrize("route", ["matrix", "fft"])
@pytest.mark.parametrize(
    ("size", "modes"), [((32,), (6,)), ((16, 16), (5, 5)), ((32, 24), (12, 7)), ((8, 12, 10), (3, 4, 2))]
)
def test_matches_neuraloperator_on_even_grids(size, modes, route):
    peers = pytest.importorskip("neuralop.layers.spectral_convolution")
    layer = SpectralConv(3, 4, modes, route=route)
    peer = peers.SpectralConv(3, 4, [2 * count - 1 for count in modes], bias=False)
    weight = complex_weight(layer)
    with torch.no_grad():
        peer.weight.tensor.copy_(
            torch.fft.fftshift(weight, list(range(2, weight.dim() - 1))) if len(size) > 1 else weight
        )
    x = torch.randn(2, 3, *size)
    assert relative_error(layer(x), peer(x)) < 1e-5


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("basis", BASES)
def test_matches_the_definition(basis, grid, device):
    layer = SpectralConv(3, 2, (4, 6), basis, grid)
    x = torch.randn(2, 3, 17, 10)
    parts = series_coefficients(x, layer.modes, basis, grid)
    if basis == "fourier":
        z = torch.einsum("bhwi,iohw->bhwo", torch.complex(*parts.unbind(1)), complex_weight(layer).cdouble())
        mixed = torch.stack([z.real, z.imag], 1)
    else:
        mixed = torch.einsum("bphwi,hwio->bphwo", parts, layer.weight.detach().double().view(4, 6, 3, 2))
    expected = series_values(mixed, (11, 23), basis, grid)
    layer, x = layer.to(device), x.to(device)
    assert relative_error(layer(x, size=(11, 23)), expected) < 1e-5
    assert relative_error(layer.at(x, grid_points((11, 23), grid)), expected.flatten(2)) < 1e-5


@given(
    st.sampled_from([1, 2, 7, 16, 17, 85]),
    st.sampled_from([1, 4, 9, 16, 17]),
    st.integers(0, 9),
    st.integers(0, 9),
)
def test_commutes_with_shifts_on_any_grid(height, width, down, across):
    layer = SpectralConv(2, 2, (12, 12))
    x = torch.randn(1, 2, height, width)
    assert relative_error(layer(x.roll((down, across), (2, 3))), layer(x).roll((down, across), (2, 3))) < 1e-5


@pytest.mark.parametrize("frequency", [(1, -2), (-7, 3), (8, 0), (0, 8)])
def test_a_frequency_meets_the_same_weight_on_every_grid(frequency):
    """32 modes are more than the coarse grid has, and 8 is its Nyquist frequency."""
    layer = SpectralConv(1, 2, (32, 32))

    def wave(size):
        return (
            torch.cos(2 * math.pi * grid_points(size, "periodic") @ torch.tensor(frequency).double())
            .view(1, 1, *size)
            .float()
        )

    for size in [(32, 32), (160, 288), (85, 67)]:
        assert relative_error(layer(wave((16, 16)), size=size), layer(wave(size))) < 1e-5


def test_sine_basis_vanishes_on_the_boundary():
    y = SpectralConv(1, 1, (5, 5), "sine", "node")(torch.randn(1, 1, 12, 9))
    assert y.abs().max() > 0.01
    assert max(y[..., [0, -1]].abs().max(), y[..., [0, -1], :].abs().max()) < 1e-6


@pytest.mark.parametrize("basis", BASES)
def test_gradcheck(basis):
    layer = SpectralConv(2, 2, (2, 3), basis, dtype=torch.float64)
    x = torch.randn(2, 2, 5, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x, w: torch.func.functional_call(layer, {"weight": w}, x), (x, layer.weight)
    )


def test_bad_shapes_are_named():
    layer = SpectralConv(3, 3)
    with pytest.raises(ValueError, match=r"3 channels on a 2-D grid, got shape \[3, 8, 8\]"):
        layer(torch.randn(3, 8, 8))
    with pytest.raises(ValueError, match=r"\(N, 2\)"):
        layer.at(torch.randn(1, 3, 8, 8), torch.rand(5, 3))
    with pytest.raises(ValueError, match="2 axes"):
        layer(torch.randn(1, 3, 8, 8), size=(4,))
    with pytest.raises(ValueError, match="modes"):
        SpectralConv(3, 3, (0, 4))
