import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import in_layout, randomise, relative_error

from visionop import FFCMixer


def pointwise(x, conv):
    return np.einsum("oc,bchw->bohw", conv.weight.detach()[..., 0, 0], x)


def normalised(x, norm):
    gain = (norm.weight / (norm.running_var + norm.eps).sqrt()).detach().numpy()
    return np.maximum(0, x * gain[:, None, None] + norm.bias.detach().numpy()[:, None, None])


def by_numpy(mixer, x):
    """The paper's four paths, with NumPy's FFT."""
    reduce, norm, _, unit, expand = mixer.global_to_global
    local = x.shape[1] - reduce.in_channels
    z = normalised(pointwise(x[:, local:].numpy(), reduce), norm)
    spectrum = np.fft.rfft2(z, norm="ortho")
    parts = normalised(pointwise(np.concatenate([spectrum.real, spectrum.imag], 1), unit.conv), unit.norm)
    real, imaginary = np.split(parts, 2, 1)
    wide = pointwise(z + np.fft.irfft2(real + 1j * imaginary, z.shape[2:], norm="ortho"), expand)
    from_local = F.conv2d(x[:, :local], mixer.local_to_global.weight, padding=1) + torch.from_numpy(wide)
    return torch.cat([F.conv2d(x, mixer.to_local.weight, padding=1), from_local], 1)


@pytest.mark.parametrize("route", ["matrix", "fft"])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (7, 9), (8, 16), (17, 4)], ids=str)
def test_it_is_the_published_layer(route, channels_last, size):
    mixer = randomise(FFCMixer(12, 16, global_ratio=0.75, route=route)).double().eval()
    x = torch.randn(2, 12, *size, dtype=torch.float64)
    assert relative_error(mixer(in_layout(x, channels_last)), by_numpy(mixer, x)) < 1e-10


def test_only_the_global_channels_see_the_far_corner():
    mixer, x = FFCMixer(16).eval(), torch.randn(1, 16, 20, 20, requires_grad=True)
    local, wide = (
        torch.autograd.grad(y.sum(), x, retain_graph=True)[0] for y in mixer(x)[0, :, 0, 0].chunk(2)
    )
    assert not local[..., 2:, 2:].any()
    assert wide[0, 8:, 10:, 10:].any()
    assert not wide[0, :8, 2:, 2:].any()


@pytest.mark.parametrize("size", [(8, 8), (7, 10), (1, 3)], ids=str)
@pytest.mark.parametrize(
    "geometry", [{"stride": 2}, {"dilation": 3}, {"kernel_size": 1, "stride": 3}], ids=str
)
def test_its_grid_is_a_padded_convolutions(size, geometry):
    stride = geometry.get("stride", 1)
    y = FFCMixer(8, 12, **geometry).eval()(torch.randn(2, 8, *size))
    assert y.shape == (2, 12, *(-(-side // stride) for side in size))


def test_half_precision(device):
    mixer, x = FFCMixer(16).to(device).eval(), torch.randn(2, 16, 14, 14, device=device)
    with torch.autocast(device, torch.bfloat16):
        half = mixer(x)
    assert relative_error(half.float(), mixer(x)) < 2e-2


@pytest.mark.parametrize("wrong", [{"global_ratio": 0}, {"global_ratio": 1}, {"kernel_size": 4}], ids=str)
def test_bad_arguments_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        FFCMixer(8, **wrong)
