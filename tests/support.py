"""Independent oracles, and small things that many tests need."""

import itertools

import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import skimage.draw
import torch
from PIL import Image

from visionop import VisionopError
from visionop.tasks.networks import create_network

BASES = ["fourier", "cosine", "sine"]
GRIDS = ["periodic", "cell", "node"]
SMALL_BACKBONE = {"depths": (1, 1, 1, 1), "dims": (8, 8, 16, 16)}
SMALL_RUN = {
    "pretrained": False,
    "backbone_args": SMALL_BACKBONE,
    "image_size": 32,
    "batch_size": 8,
    "device": "cpu",
}


def relative_error(actual, expected):
    """The largest difference, over the largest expected value if that is above 1."""
    actual, expected = (torch.as_tensor(value).detach().cpu().double() for value in (actual, expected))
    assert actual.shape == expected.shape
    return ((actual - expected).abs().max() / expected.abs().max().clamp(min=1)).item()


def psnr(actual, expected, peak=255):
    difference = np.asarray(actual, float) - np.asarray(expected, float)
    return 10 * np.log10(peak**2 / max(np.mean(difference**2), 1e-20))


def photo(height=40, width=56):
    """Part of a photograph that no shipped model was trained on."""
    return np.array(Image.fromarray(skimage.data.astronaut()).reduce(2))[:height, 60 : 60 + width].copy()


def randomise(module, std=0.3):
    """Weights that start at zero would hide a fault in their branch."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(std=std)
    return module


def positions(samples, grid):
    j = np.arange(samples)
    return j / (samples - 1) if grid == "node" else (j + 0.5 * (grid == "cell")) / samples


def grid_points(size, grid):
    return torch.tensor(list(itertools.product(*(positions(samples, grid) for samples in size))))


def wave_numbers(modes, basis):
    if basis != "fourier":
        return np.arange(modes) + (basis == "sine")
    return np.r_[0:modes, 1 - modes : 0]


def waves(k, x, basis):
    angle = np.pi * np.outer(x, k)
    return {"fourier": np.exp(2j * angle), "cosine": np.cos(angle), "sine": np.sin(angle)}[basis]


def interpolation_matrix(samples, modes, basis, grid):
    """Samples to coefficients, by solving for the series of least degree and norm through them."""
    intervals = samples - (grid == "node")
    if basis == "fourier":
        held = np.arange(-(intervals // 2), intervals // 2 + 1)
    else:
        held = np.arange(samples) if basis == "cosine" else np.arange(1, intervals + (grid == "cell"))
    inverse = np.linalg.pinv(waves(held, positions(samples, grid), basis), rcond=1e-10)
    return (wave_numbers(modes, basis)[:, None] == held) @ inverse


def along_axes(matrices, x):
    for matrix in matrices:
        x = np.tensordot(x, matrix, ([2], [1]))
    return x


def series_coefficients(x, modes, basis, grid):
    """In float64, and in the core's layout."""
    matrices = [interpolation_matrix(n, m, basis, grid) for n, m in zip(x.shape[2:], modes)]
    if basis == "fourier":
        matrices[-1] = matrices[-1][: modes[-1]]
    return as_parts(along_axes(matrices, x.double().cpu().numpy()), basis)


def direct_dft(x):
    """The orthonormal real DFT from its definition, in the core's layout."""
    matrices = [waves(-np.arange(n), np.arange(n) / n, "fourier") / np.sqrt(n) for n in x.shape[2:]]
    matrices[-1] = matrices[-1][: x.shape[-1] // 2 + 1]
    return as_parts(along_axes(matrices, x.double().cpu().numpy()), "fourier")


def as_parts(z, basis):
    parts = [z.real, z.imag] if basis == "fourier" else [z]
    return torch.tensor(np.stack(parts, 1)).movedim(2, -1)


def series_values(coefficients, size, basis, grid):
    parts = coefficients.double().cpu().movedim(-1, 2).numpy()
    z = parts[:, 0] + 1j * parts[:, 1] if basis == "fourier" else parts[:, 0]
    matrices = []
    for axis, (count, samples) in enumerate(zip(z.shape[2:], size)):
        if basis == "fourier" and axis == len(size) - 1:
            k = np.arange(count)
            matrices.append(waves(k, positions(samples, grid), basis) * np.where(k, 2, 1))
        else:
            k = wave_numbers((count + 1) // 2 if basis == "fourier" else count, basis)
            matrices.append(waves(k, positions(samples, grid), basis))
    return torch.tensor(along_axes(matrices, z).real)


def in_layout(x, channels_last):
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x.contiguous()


def pretrained_or_skip(name):
    try:
        return create_network(name, pretrained=True).eval()
    except VisionopError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error))


def stored_run_data(folder):
    """Uncompressed, so that the digest is the same on every machine."""
    folder.mkdir()
    for index in range(2):
        pixels = (np.arange(40 * 40).reshape(40, 40) ** 2 // (9 + index) % 251).astype(np.uint8)
        (folder / f"{index}.pgm").write_bytes(b"P5 40 40 255\n" + pixels.tobytes())
    return folder


def stack(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def nuclei(height=96, width=128, seed=0, count=9):
    """A drawn 8-bit fluorescence field, and the label image of its ellipses, none of which touch."""
    generator = np.random.default_rng(seed)
    labels = np.zeros((height, width), np.uint16)
    for _ in range(20 * count):
        centre, radii = generator.uniform(10, (height - 10, width - 10)), generator.uniform(5.5, 8.5, 2)
        near = skimage.draw.disk(centre, 12, shape=labels.shape)
        if labels.max() < count and not labels[near].any():
            labels[skimage.draw.ellipse(*centre, *radii, labels.shape, generator.uniform(0, 3))] = (
                labels.max() + 1
            )
    brightness = np.r_[0, generator.uniform(120, 200, count)][labels] * generator.uniform(
        0.8, 1.2, labels.shape
    )
    image = scipy.ndimage.gaussian_filter(brightness, 0.9) + generator.normal(12, 1.5, labels.shape)
    return image.clip(0, 255).round().astype(np.uint8), labels


def dice(found, truth):
    found, truth = np.asarray(found) > 0, np.asarray(truth) > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())
