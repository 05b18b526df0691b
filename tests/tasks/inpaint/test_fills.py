"""What the shipped model puts into a hole."""

import numpy as np
import pytest
import skimage.data
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.restoration import inpaint_biharmonic
from support import photo, psnr

import visionop
from visionop.tasks.inpaint.holes import FOR_SCORING


def square(size, side):
    return np.pad(np.ones((side, side), bool), (size - side) // 2)


@settings(max_examples=25)
@given(
    st.tuples(st.integers(1, 70), st.integers(2, 70), st.integers(1, 5)),
    st.sampled_from(["uint8", "uint16", "int16", "float32", "float64"]),
    st.sampled_from([0.05, 0.5, 0.99]),
    st.integers(0, 99),
)
def test_known_pixels_are_kept_and_what_the_holes_held_has_no_effect(shape, dtype, share, seed):
    random = np.random.default_rng(seed)
    image = (random.random(shape) * 200).astype(dtype)
    hole = np.kron(random.random((10, 10)) < share, np.ones((7, 7), bool))[: shape[0], : shape[1]]
    hole[random.integers(shape[0]), random.integers(shape[1])] = False
    other = image.copy()
    other[hole] = np.nan if image.dtype.kind == "f" else np.iinfo(dtype).max
    before, result = image.copy(), visionop.inpaint(image, hole)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.array_equal(image, before)
    assert np.array_equal(result[~hole], image[~hole])
    assert np.array_equal(result, visionop.inpaint(other, hole))
    assert image.min() <= result.min() <= result.max() <= image.max()


@pytest.mark.parametrize("kind", ["strokes", "blob", "scattered"])
def test_it_beats_the_biharmonic_fill_on_photographs(kind, device):
    gains = []
    for seed, name in enumerate(["astronaut", "coffee", "rocket", "chelsea"]):
        image = getattr(skimage.data, name)()[40:296, 100:356]
        hole = FOR_SCORING[kind]((256, 256), np.random.default_rng(seed))
        plain = 255 * inpaint_biharmonic(image, hole, channel_axis=-1)
        gains.append(psnr(visionop.inpaint(image, hole, device=device), image) - psnr(plain, image))
    assert np.mean(gains) > (-0.5 if kind == "scattered" else 0.5)


@pytest.mark.parametrize("period", [6.4, 17.3])
@pytest.mark.parametrize("turn", [0, 0.4])
@pytest.mark.parametrize("kind", ["stripes", "checks"])
def test_a_pattern_continues(kind, turn, period):
    cv2 = pytest.importorskip("cv2")
    rows, columns = np.mgrid[:200, :200]
    across, down = (
        np.sin(2 * np.pi * (columns * np.cos(angle) + rows * np.sin(angle)) / period)
        for angle in (turn, turn + np.pi / 2)
    )
    wave = across if kind == "stripes" else across * down
    image = ((120 + 90 * np.tanh(3 * wave)) * (0.8 + columns / 1000)).astype(np.uint8)
    hole = square(200, 70)
    telea = cv2.inpaint(image, hole.astype(np.uint8), 3, cv2.INPAINT_TELEA)
    assert psnr(visionop.inpaint(image, hole), image) > psnr(telea, image) + 10


@pytest.mark.parametrize("name", ["grass", "gravel"])
def test_texture_is_not_smeared(name):
    image, middle = getattr(skimage.data, name)()[:320, :320], np.s_[125:195, 125:195]
    result = visionop.inpaint(image, square(320, 120))
    ours, true = (np.abs(np.diff(one[middle].astype(float))).mean() for one in (result, image))
    assert 0.65 < ours / true < 1.2
    assert result[middle].std() > 0.55 * image[middle].std()


def test_a_straight_edge_crosses_a_deep_hole():
    rows, columns = np.mgrid[:300, :300]
    image = np.where((rows > 110 + 0.27 * columns)[..., None], (30, 110, 40), (150, 190, 250)).astype(
        np.uint8
    )
    hole = square(300, 110)
    plain = 255 * inpaint_biharmonic(image, hole, channel_axis=-1)
    assert psnr(visionop.inpaint(image, hole), image) > psnr(plain, image) + 3


def test_a_ramp_stays_smooth_along_a_scratch_through_several_tiles():
    ramp = np.add.outer(np.linspace(0, 0.1, 80), np.linspace(0, 0.9, 1700)).astype(np.float32)
    hole = np.zeros(ramp.shape, bool)
    hole[35:45, 20:-20] = True
    assert np.abs(visionop.inpaint(ramp, hole) - ramp).max() < 3 / 255


def test_the_rest_of_a_large_image_is_not_looked_at():
    image, hole = np.tile(photo(200, 200), (5, 6, 1)), np.zeros((1000, 1176), bool)
    hole[500:530, 700:740] = True
    near, seen = np.s_[430:600, 630:810], []
    model = visionop.load("inpaint")
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0, 0].numel()))
    result = visionop.inpaint(image, hole, model)
    assert sum(seen) < 150**2
    assert np.array_equal(result[near], visionop.inpaint(image[near], hole[near]))


def test_depth_and_units_do_not_matter():
    image, hole = photo(64, 64), square(64, 20)
    expected = visionop.inpaint(image, hole)
    assert psnr(visionop.inpaint(image * np.uint16(257), hole) / 257, expected) > 50
    assert psnr((visionop.inpaint(image * 1e-9 + 1e-3, hole) - 1e-3) * 1e9, expected) > 50


def test_a_bright_bead_nearby_does_not_disturb_the_fill():
    image, hole = np.random.default_rng(0).poisson(100, (120, 120)).astype(np.uint16), square(120, 24)
    image[20:24, 50:54] = 30_000
    fill = visionop.inpaint(image, hole)[hole]
    assert fill.mean() == pytest.approx(100, abs=2)
    assert 6 < fill.std() < 11


def test_grey_stays_grey_and_an_empty_channel_empty():
    image, hole = photo(64, 64), square(64, 20)
    assert not np.ptp(visionop.inpaint(image[..., [0, 0, 0]], hole), axis=2).any()
    assert not visionop.inpaint(image * np.uint8([1, 1, 0]), hole)[..., 2].any()


def test_a_batch_equals_its_images_and_takes_a_mask_for_each(device):
    images = torch.from_numpy(np.stack([photo(), photo()[::-1]])).movedim(-1, 1).to(device) / 255
    holes = torch.zeros(2, 40, 56, device=device)
    holes[0, 5:15] = holes[1, :, 30:40] = 1
    expected = torch.stack([visionop.inpaint(image, hole) for image, hole in zip(images, holes)])
    assert torch.equal(visionop.inpaint(images, holes), expected)
    assert torch.equal(visionop.inpaint(images, holes[:, None]), expected)
    assert torch.equal(visionop.inpaint(images, holes[0])[0], expected[0])


def test_the_network_is_differentiable_and_blind_in_the_holes():
    x, holes = torch.rand(2, 2, 37, 53, requires_grad=True), torch.rand(2, 1, 37, 53) < 0.3
    y = visionop.load("inpaint")(x, holes)
    y[holes.expand_as(y)].sum().backward()
    assert torch.equal(y * ~holes, x * ~holes)
    assert x.grad.any()
    assert not (x.grad * holes).any()


def test_writing_nearby_is_not_copied_onto_blank_paper():
    paper = np.random.default_rng(0).normal(220, 2, (240, 240))
    paper[:40] -= 200 * (skimage.data.page()[50:90, 100:340] < 100)
    hole = square(240, 110)
    assert visionop.inpaint(paper, hole)[hole].min() > 205
