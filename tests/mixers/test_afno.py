import math

import pytest
import torch
import torch.nn.functional as F
from support import grid_points, in_layout, randomise, relative_error

from visionop import AFNOMixer


def afno_from_the_paper(x, w1, b1, w2, b2, threshold=0.01):
    def linear(z, weight, bias):
        return (
            torch.einsum("bnihw,nio->bnohw", z, torch.complex(*weight))
            + torch.complex(*bias)[..., None, None]
        )

    def on_parts(function, z):
        return torch.complex(function(z.real), function(z.imag))

    z = torch.fft.rfft2(x, norm="ortho").unflatten(1, w1.shape[1:3])
    z = on_parts(
        lambda part: F.softshrink(part, threshold), linear(on_parts(F.relu, linear(z, w1, b1)), w2, b2)
    )
    return x + torch.fft.irfft2(z.flatten(1, 2), x.shape[2:], norm="ortho")


@pytest.mark.parametrize("route", ["matrix", "fft"])
@pytest.mark.parametrize("size", [(14, 14), (7, 7), (17, 12), (32, 9), (2, 1)], ids=str)
def test_loads_and_matches_physicsnemo(size, route):
    peer = pytest.importorskip("physicsnemo.nn.module.afno_layers").AFNO2DLayer(
        16, num_blocks=4, hidden_size_factor=2
    )
    mixer = AFNOMixer(16, num_blocks=4, hidden_size_factor=2, route=route)
    mixer.load_state_dict(randomise(peer).state_dict())
    x = torch.randn(2, 16, *size)
    assert relative_error(mixer(x), peer(x.movedim(1, -1)).movedim(-1, 1)) < 1e-5


@pytest.mark.parametrize("route", ["matrix", "fft"])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(2, 16, 7, 9), (1, 16, 6, 20), (3, 192, 16, 16), (1, 192, 96, 120), (9, 64, 64, 64), (3, 16, 256, 256)],
    ids=str,
)
def test_values_and_gradients_match_the_paper(shape, channels_last, route, device):
    """The larger shapes are worked on in pieces, of blocks or of images."""
    mixer = randomise(AFNOMixer(shape[1], route=route, device=device), std=0.1)
    x = in_layout(torch.randn(shape, device=device), channels_last).requires_grad_()
    inputs = [x, *mixer.parameters()]
    exact = [tensor.detach().cpu().double().requires_grad_() for tensor in inputs]
    y, expected = mixer(x), afno_from_the_paper(*exact)
    assert relative_error(y, expected) < 1e-5
    for actual, truth in zip(
        torch.autograd.grad(y.square().sum(), inputs), torch.autograd.grad(expected.square().sum(), exact)
    ):
        # Rounding can put a few of millions of values on the other side of a ReLU.
        assert (actual.cpu() - truth).norm() / truth.norm() < 1e-3


@pytest.mark.parametrize("route", ["matrix", "fft"])
def test_truncation_keeps_low_waves_of_both_signs_on_both_axes(route):
    mixer = AFNOMixer(1, 1, False, 0, hard_thresholding_fraction=0.5, route=route)
    with torch.no_grad():  # An identity: the bias lifts every value over the ReLU, and is taken off again.
        for weight, bias, value in ((mixer.w1, mixer.b1, 30), (mixer.w2, mixer.b2, -30)):
            weight.copy_(torch.tensor([1, 0]).view(2, 1, 1, 1))
            bias.fill_(value)
    points = grid_points((16, 24), "periodic").float()
    for frequency in [(0, 0), (3, 0), (0, 5), (3, -5), (-3, -5), (4, 0), (0, 6), (8, 0), (-7, 1), (1, 12)]:
        wave = torch.cos(2 * math.pi * points @ torch.tensor(frequency).float() + 0.4).view(1, 1, 16, 24)
        passes = abs(frequency[0]) < 4 and abs(frequency[1]) < 6
        assert relative_error(mixer(wave), wave * passes) < 1e-4, frequency


@pytest.mark.parametrize("side", [14, 224])
def test_published_bias_is_a_spike_that_grows_with_the_grid(side):
    mixer = AFNOMixer(8, residual=False, sparsity_threshold=0)
    with torch.no_grad():
        for parameter in mixer.parameters():
            parameter.zero_()
        mixer.b2[0] = 0.02
    y = mixer(torch.randn(1, 8, side, side))[0, 0].flatten()
    assert y[0].item() == pytest.approx(0.02 * side, rel=1e-4)
    assert y[1:].abs().max() < 1e-5


@pytest.mark.parametrize("route", ["matrix", "fft"])
def test_gradcheck(route):
    mixer = randomise(AFNOMixer(4, 2, route=route, dtype=torch.float64))
    assert torch.autograd.gradcheck(mixer, torch.randn(1, 4, 4, 5, dtype=torch.float64, requires_grad=True))


def test_windows_are_mixed_separately():
    whole, windowed = randomise(AFNOMixer(8)), AFNOMixer(8, window=4)
    windowed.load_state_dict(whole.state_dict())
    x = torch.randn(2, 8, 8, 10)
    y = windowed(x)
    assert relative_error(y[..., 4:, 4:8], whole(x[..., 4:, 4:8])) < 1e-5
    assert relative_error(y[..., :4, 8:], whole(F.pad(x[..., :4, 8:], [0, 2]))[..., :2]) < 1e-5


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="num_blocks must divide the 10 channels"):
        AFNOMixer(10)
    with pytest.raises(ValueError, match=r"\(B, 8, H, W\), got shape \[1, 5, 5, 8\]"):
        AFNOMixer(8)(torch.randn(1, 5, 5, 8))
