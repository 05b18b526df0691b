"""Padding and the mirror basis, which both treat a field as followed by zeros."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import GRIDS, along_axes, grid_points, in_layout, positions, relative_error

from visionop import SpectralConv, spectral

sizes = st.lists(st.integers(5, 12), min_size=1, max_size=3)


@given(sizes, st.booleans())
def test_padding_equals_padding_the_samples(size, channels_last):
    size = [4 * side for side in size[:2]]
    x = in_layout(torch.randn(2, 3, *size).double(), channels_last)
    padded, plain = (SpectralConv(3, 2, [4] * len(size), grid="cell", padding=p).double() for p in (0.25, 0))
    plain.load_state_dict(padded.state_dict())
    expected = plain(torch.nn.functional.pad(x, [n for side in size[::-1] for n in (0, side // 4)]))
    assert relative_error(padded(x), expected[(..., *map(slice, size))]) < 1e-12


@pytest.mark.parametrize("grid", GRIDS)
def test_padding_is_a_fraction_of_the_domain_on_every_grid(grid):
    layer, points = SpectralConv(1, 1, 4, grid=grid, padding=0.13).double(), torch.rand(20, 1)
    *coarser, finest = (layer.at(grid_points([n], grid).T[None].exp(), points) for n in (31, 62, 2000))
    assert relative_error(coarser[1], finest) < relative_error(coarser[0], finest) / 3 < 0.01
    x = torch.randn(1, 1, 31).double()
    assert relative_error(torch.jit.script(layer)(x), layer.at(x, grid_points([31], grid))) < 1e-12


@given(sizes, st.sampled_from(["node", "cell"]), st.booleans())
def test_mirror_coefficients_are_the_cosine_and_sine_sums(size, grid, channels_last):
    x = in_layout(torch.randn(2, 3, *size).double(), channels_last)
    matrices, k = [], np.arange(3)[:, None]
    for samples in size:
        angle = np.pi * k * positions(samples, grid)
        weights = np.trapezoid(np.eye(samples), dx=1 / (samples - 1)) if grid == "node" else 1 / samples
        matrices.append(np.concatenate([np.cos(angle) * np.where(k, 2, 1), 2 * np.sin(angle)]) * weights)
    coefficients = spectral.analyse(x, [3] * len(size), "mirror", grid)
    assert relative_error(coefficients[:, 0].movedim(-1, 1), along_axes(matrices, x.numpy())) < 1e-12
    values = spectral.synthesise(coefficients, size, "mirror", grid, channels_last)
    assert (
        relative_error(spectral.evaluate(coefficients, grid_points(size, grid), "mirror"), values.flatten(2))
        < 1e-12
    )


def test_the_mirror_series_rebuilds_a_bump():
    x = (-60 * (grid_points([41, 33], "node") - 0.5).square().sum(1)).exp().view(1, 1, 41, 33)
    coefficients = spectral.analyse(x, [20, 20], "mirror", "node")
    assert relative_error(spectral.synthesise(coefficients, [41, 33], "mirror", "node"), x) < 1e-5
    with pytest.raises(ValueError, match="only the 'matrix' route"):
        spectral.analyse(x, [4, 4], "mirror", "node", route="fft")


@pytest.mark.parametrize("padding", [[0.25, 0.0], [0.0, 0.25]])
def test_each_axis_can_have_its_own_padding(padding):
    x, pads = torch.randn(2, 3, 8, 12, dtype=torch.float64), [0, int(12 * padding[1]), 0, int(8 * padding[0])]
    coefficients, padded = spectral.analyse(x, [3, 4], grid="cell", padding=padding), F.pad(x, pads)
    assert relative_error(coefficients, spectral.analyse(padded, [3, 4], grid="cell")) < 1e-12
    expected = spectral.synthesise(coefficients, list(padded.shape[2:]), grid="cell")[..., :8, :12]
    assert (
        relative_error(spectral.synthesise(coefficients, [8, 12], grid="cell", padding=padding), expected)
        < 1e-12
    )
    at_points = spectral.evaluate(coefficients, grid_points([8, 12], "cell"), padding=padding)
    assert relative_error(at_points, expected.flatten(2)) < 1e-12
