import numpy as np
import pytest
import scipy.ndimage
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import in_layout, relative_error

from visionop import spectral

ROUTES = ["direct", "matrix", "fft", "auto"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("taps", [1, 7, 31])
@pytest.mark.parametrize("size", [(19,), (1, 1), (7, 9), (14, 14), (37, 20), (3, 5, 4)], ids=str)
def test_matches_scipy(size, taps, route, device):
    x = torch.randn(1, 2, *size)
    kernel, bias = torch.randn(2, 1, *[taps] * len(size)), torch.randn(2)
    expected = [
        scipy.ndimage.correlate(x[0, c].double().numpy(), kernel[c, 0].double().numpy(), mode="constant")
        + bias[c].item()
        for c in range(2)
    ]
    actual = spectral.convolve(x.to(device), kernel.to(device), bias.to(device), route=route)
    assert relative_error(actual[0], np.stack(expected)) < 1e-5


@given(
    st.integers(1, 20),
    st.integers(1, 20),
    st.integers(0, 6),
    st.integers(1, 4),
    st.sampled_from(ROUTES),
    st.booleans(),
)
def test_equals_a_dilated_depthwise_convolution(height, width, radius, dilation, route, channels_last):
    x = in_layout(torch.randn(2, 3, height, width, dtype=torch.float64), channels_last)
    kernel = torch.randn(3, 1, 2 * radius + 1, 3, dtype=torch.float64)
    expected = F.conv2d(x, kernel, padding="same", dilation=dilation, groups=3)
    assert relative_error(spectral.convolve(x, kernel, None, dilation, route), expected) < 1e-12


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("taps", "dilation"), [(7, 1), (7, 2), (31, 1)])
def test_gradients_of_both_orders_match_torch(taps, dilation, route, device):
    """Large enough, and in float32, to take the CPU's own gradient kernels."""
    inputs = [torch.randn(shape, device=device) for shape in [(3, 24, 22, 25), (24, 1, taps, taps), (24,)]]

    def gradients(function, tensors):
        tensors = [tensor.clone().requires_grad_() for tensor in tensors]
        first = torch.autograd.grad(function(*tensors).square().sum(), tensors, create_graph=True)
        return [*first, *torch.autograd.grad(first[0].square().sum() + first[1].sum(), tensors)]

    expected = gradients(
        lambda *a: F.conv2d(*a, padding="same", dilation=dilation, groups=24), [t.double() for t in inputs]
    )
    for actual, truth in zip(gradients(lambda *a: spectral.convolve(*a, dilation, route), inputs), expected):
        assert relative_error(actual, truth) < 1e-5


@pytest.mark.parametrize("route", ROUTES)
def test_gradcheck(route):
    inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in [(1, 2, 4, 5), (2, 1, 3, 5), (2,)]
    ]
    assert torch.autograd.gradcheck(lambda *arguments: spectral.convolve(*arguments, route=route), inputs)


def test_even_kernel_is_refused():
    with pytest.raises(ValueError, match="odd"):
        spectral.convolve(torch.randn(1, 1, 8, 8), torch.randn(1, 1, 4, 4))
