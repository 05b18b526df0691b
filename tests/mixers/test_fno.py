import math

import pytest
import torch
import torch.nn.functional as F
from support import grid_points, randomise, relative_error

from visionop import FNOMixer


def only_low_modes(mixer):
    with torch.no_grad():
        randomise(mixer).weight.zero_()
        mixer.bias.zero_()
    return mixer


@pytest.mark.parametrize("route", ["direct", "matrix", "fft"])
@pytest.mark.parametrize("size", [(9, 9), (17, 12), (32, 40)], ids=str)
def test_is_a_convolution_plus_a_filter_on_low_modes(size, route, device):
    mixer = randomise(FNOMixer(4, kernel_size=5, modes=3, route=route))
    x = torch.randn(2, 4, *size)
    gains = torch.complex(*mixer.low_modes.gains.detach().view(2, 5, 3, 4)).permute(2, 0, 1)
    response = torch.zeros(4, size[0], size[1] // 2 + 1, dtype=torch.cfloat)
    response[:, [0, 1, 2, -2, -1], :3] = gains
    expected = F.conv2d(x, mixer.weight, mixer.bias, padding=2, groups=4) + torch.fft.irfft2(
        torch.fft.rfft2(x) * response, size
    )
    assert relative_error(mixer.to(device)(x.to(device)), expected) < 1e-5


@pytest.mark.parametrize("num_blocks", [0, 2])
def test_starts_as_a_plain_convolution(num_blocks):
    mixer, x = FNOMixer(4, num_blocks=num_blocks), torch.randn(1, 4, 9, 12)
    assert torch.equal(mixer(x), F.conv2d(x, mixer.weight, mixer.bias, padding=3, groups=4))


@pytest.mark.parametrize("num_blocks", [0, 2])
def test_low_modes_are_the_same_operator_on_every_grid(num_blocks):
    mixer = only_low_modes(FNOMixer(4, num_blocks=num_blocks))

    def field(size):
        x, y = grid_points(size, "periodic").float().T
        return torch.stack([torch.sin(2 * math.pi * (k * x - 2 * y) + k) + k for k in range(4)]).view(
            1, 4, *size
        )

    assert relative_error(mixer(field((9, 14))), mixer(field((27, 28)))[..., ::3, ::2]) < 1e-5


def test_linear_low_modes_commute_with_shifts():
    mixer, x = only_low_modes(FNOMixer(4)), torch.randn(1, 4, 14, 17)
    assert relative_error(mixer(x.roll((3, 5), (2, 3))), mixer(x).roll((3, 5), (2, 3))) < 1e-5


def test_windowed_low_modes_reach_only_their_window():
    x = torch.zeros(1, 4, 10, 12)
    x[..., 5, 5] = 1
    reached = only_low_modes(FNOMixer(4, window=4))(x).abs().sum((0, 1)) > 0
    assert reached[4:8, 4:8].all()
    assert reached.sum() == 16


def test_modes_zero_has_only_the_kernel():
    assert list(FNOMixer(4, modes=0).state_dict()) == ["weight", "bias"]


def test_gradcheck():
    mixer = randomise(FNOMixer(4, 3, 2, num_blocks=2, dtype=torch.float64))
    assert torch.autograd.gradcheck(mixer, torch.randn(1, 4, 4, 5, dtype=torch.float64, requires_grad=True))
