"""The shipped model, on drawn fields whose truth is known."""

import numpy as np
import pytest
import skimage.draw
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from support import dice, nuclei

import visionop
from visionop import VisionopError
from visionop.tasks.segment.objects import count_matches

IMAGE, LABELS = nuclei()


def test_it_finds_each_nucleus(device):
    assert dice(visionop.segment(IMAGE, device=device), LABELS) > 0.9
    assert count_matches(visionop.segment(IMAGE, instances=True, device=device), LABELS).tolist() == [9, 9, 9]


def test_touching_nuclei_are_told_apart():
    discs = np.zeros((2, 96, 96))
    for disc, column in zip(discs, (36, 58)):
        disc[skimage.draw.disk((48, column), 12)] = 150
    noise = np.random.default_rng(0).normal(10, 2, (96, 96))
    image = ndimage.gaussian_filter(discs, (0, 1.2, 1.2)).max(0) + noise
    assert ndimage.label(visionop.segment(image))[1] == 1
    assert visionop.segment(image, instances=True).max() == 2


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x.astype(np.uint16) * 16 + 100,
        lambda x: x.astype(np.int16) - 500,
        lambda x: x / 255,
        lambda x: x * 1e-9,
        lambda x: np.dstack([x] * 3),
        lambda x: np.dstack([0 * x, 0 * x, x]),
        lambda x: np.dstack([x, x, x, 0 * x + 255]),
    ],
    ids=["16 bits", "12 bits", "signed", "floats", "tiny floats", "RGB", "blue", "RGBA"],
)
def test_one_field_gives_one_mask_however_it_is_held(convert):
    assert np.array_equal(visionop.segment(convert(IMAGE)), visionop.segment(IMAGE))


@pytest.mark.parametrize("fault", ["dim", "uneven", "hot pixels", "NaN", "padded", "alone"])
def test_poor_fields(fault):
    image, labels, ramp = IMAGE.astype(np.float32), LABELS, np.linspace(0, 1, IMAGE.shape[1])
    if fault == "dim":
        image = (image / 20).round().astype(np.uint8)
    elif fault == "uneven":
        image = image * (0.3 + ramp) + 300 * ramp
    elif fault == "hot pixels":
        image[::31, ::37] = 4095
    elif fault == "padded":
        image, labels = np.pad(image + 3000, 5), np.pad(labels, 5)
    elif fault == "NaN":
        image[:2] = np.nan
    else:
        image, labels = nuclei(600, 600, count=1)
    assert dice(visionop.segment(image), labels) > 0.87


@pytest.mark.parametrize("kind", ["black", "white", "noise", "faint noise", "colour noise", "vignette"])
def test_an_empty_field_gives_an_empty_mask(kind):
    generator, shape = np.random.default_rng(0), (300, 420)
    glow = 900 - np.square(np.indices(shape) - 170).sum(0) / 200
    image = {
        "black": np.zeros(shape, np.uint8),
        "white": np.full(shape, 255, np.uint8),
        "noise": generator.poisson(200, shape).astype(np.uint16),
        "faint noise": generator.poisson(0.2, shape).astype(np.uint8),
        "colour noise": generator.normal(230, 3, (*shape, 3)).astype(np.uint8),
        "vignette": generator.poisson(glow).astype(np.uint16),
    }[kind]
    assert not visionop.segment(image).any()
    assert not visionop.segment(image, instances=True).any()


def test_tiles_leave_no_seams():
    image, labels = nuclei(500, 700, count=260)
    tiled, whole = (visionop.segment(image, instances=True, tile=tile) for tile in (192, 0))
    assert dice(tiled, whole) > 0.99
    assert count_matches(tiled, labels).tolist() == [labels.max()] * 3


def test_scale_shows_large_nuclei_at_a_size_that_it_knows():
    image, labels = (
        ndimage.zoom(IMAGE, 8, order=1, grid_mode=True, mode="nearest"),
        np.kron(LABELS, np.ones((8, 8), int)),
    )
    assert count_matches(visionop.segment(image, instances=True, scale=0.25), labels).tolist() == [9, 9, 9]


@settings(max_examples=12)
@given(st.integers(1, 70), st.integers(1, 70), st.booleans())
def test_any_size_comes_back(height, width, instances):
    assert visionop.segment(IMAGE[:height, :width], instances=instances).shape == (height, width)


def test_the_result_is_of_the_kind_given():
    mask, tensor = visionop.segment(IMAGE), torch.from_numpy(IMAGE)
    assert (mask.dtype, set(mask.ravel())) == (np.uint8, {0, 1})
    picture = visionop.segment(Image.fromarray(IMAGE))
    assert picture.mode == "P"
    assert np.array_equal(picture, mask)
    assert np.array_equal(visionop.segment(tensor[None] / 255), mask)
    batch = visionop.segment(torch.stack([tensor, 0 * tensor])[:, None])
    assert batch.dtype == torch.int64
    assert np.array_equal(batch, [mask, 0 * mask])
    assert np.array_equal(
        visionop.segment(np.dstack([IMAGE, 0 * IMAGE]), axes="YXZ"), np.dstack([mask, 0 * mask])
    )


def test_the_loaded_module_works_in_any_units_and_passes_gradients():
    x = (torch.from_numpy(IMAGE)[None, None] * 16.0).requires_grad_()
    outputs = visionop.load("nuclei")(x)
    assert dice(outputs[0, 1] > outputs[0, 0], visionop.segment(IMAGE, device="cpu")) > 0.999
    outputs.sum().backward()
    assert x.grad.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tile": 5}, "tile must be"),
        ({"scale": 0}, "scale must be"),
        ({"axes": "ABC"}, "axes takes"),
        ({"axes": "ZYX"}, "do not fit its shape"),
        ({"channel": 1}, "has no channel '1'"),
        ({"table": "a.csv"}, "needs instances"),
        ({"model": "upscale"}, "trained for the task 'upscale'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(VisionopError, match=message):
        visionop.segment(IMAGE, **options)


def test_its_scores_on_real_nuclei_beat_otsu(shared_data):
    score = visionop.evaluate("segment", shared_data / "nuclei")
    assert score.baseline["dice"] == pytest.approx(0.89, abs=0.01)
    assert score.dice > 0.92
    assert score.f1 > 0.88
