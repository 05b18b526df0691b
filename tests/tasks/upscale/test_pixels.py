"""What `visionop.upscale` does to arrays, tensors and Pillow images."""

from unittest import mock

import numpy as np
import pytest
import skimage.data
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import grid_points, photo, psnr, relative_error

import visionop
from visionop import VisionopError, upscale
from visionop.tasks.tiles import tiles
from visionop.tasks.upscale import predict


@pytest.mark.parametrize(
    ("size", "scale", "expected"),
    [
        ((100, 10), 1.15, (115, 12)),
        ((5, 7), 2.5, (13, 18)),
        ((1, 1), (2, 3.5), (2, 4)),
        ((9, 3), 0.1, (1, 1)),
    ],
)
def test_sizes_round_halves_up(size, scale, expected):
    assert upscale(Image.effect_noise(size, 30), scale).size == expected


@pytest.mark.parametrize("scale", [0, -2, float("nan"), float("inf"), "2", (1, 2, 3), (2, 0), 1e5, 1e300])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(VisionopError, match=r"scale|over the limit"):
        upscale(photo(), scale)


@pytest.mark.parametrize(
    "options", [{}, {"scale": 2, "size": (9, 9)}, {"size": (0, 4)}, {"scale": 2, "tile": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(VisionopError):
        upscale(photo(), **options)


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [([[1, np.nan]], "NaN"), ([[1, -3.4e38]], "missing data"), (np.ones((3, 48, 64)), "looks like a stack")],
)
def test_an_array_that_would_give_nonsense_is_refused(pixels, cause):
    with pytest.raises(VisionopError, match=cause):
        upscale(np.array(pixels), 2)


def test_every_kind_of_image_gives_its_own_kind_and_the_same_pixels(device):
    array = photo()
    expected = upscale(array, size=(131, 90), device=device)
    assert (expected.shape, expected.dtype) == ((90, 131, 3), np.uint8)
    assert np.array_equal(array, photo())
    assert np.array_equal(upscale(Image.fromarray(array), size=(131, 90), device=device), expected)
    tensor = torch.from_numpy(array).permute(2, 0, 1).to(device)
    assert np.array_equal(upscale(tensor, size=(131, 90)).permute(1, 2, 0).cpu(), expected)
    for dtype in (torch.float64, torch.float32, torch.bfloat16):
        batch = upscale(torch.stack([tensor.flip(1), tensor]).to(dtype) / 255, size=(131, 90))
        assert (batch.dtype, batch.device, batch.is_contiguous()) == (dtype, tensor.device, True)
        assert psnr(255 * batch[1].float().permute(1, 2, 0).cpu(), expected) > 48
    assert upscale(tensor[0], 2).shape == upscale(array[..., 0], 2).shape == (80, 112)
    assert not upscale(tensor, 2).is_inference()


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("u2", 257, 0), (">u2", 16, 0), ("i2", 9, -1000), ("i8", 1, 0), ("f4", 1e-9, 0), ("f8", 1e-3, 1e7)],
)
def test_depth_and_units_make_no_difference(dtype, gain, offset):
    grey = photo()[..., 1]
    grey[0, :2] = 0, 255
    result = upscale((grey.astype(float) * gain + offset).astype(dtype), 3)
    assert result.dtype == np.dtype(dtype).newbyteorder("=")
    assert psnr(((result.astype(float) - offset) / gain).clip(0, 255), upscale(grey, 3)) > 55


def test_twelve_bits_stay_twelve_bits():
    assert upscale(np.eye(20, dtype=np.uint16) * 4095, 3).max() == 4095


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_a_peak_is_not_cut_off_at_the_brightest_sample(dtype):
    y, x = np.mgrid[-8:9, -8:9]
    spot = np.rint(1500 * np.exp(-(x * x + y * y)))
    peak = visionop.load("upscale")(torch.from_numpy(spot).float()[None, None], 4).max().item()
    assert peak > spot.max()
    assert upscale(spot.astype(dtype), 4).max() == pytest.approx(peak, abs=1)


@pytest.mark.parametrize("photons", [0.3, 5])
def test_noisy_counts_keep_their_mean(photons):
    counts = torch.from_numpy(np.random.default_rng(0).poisson(photons, (1, 1, 48, 48))).float()
    assert visionop.load("upscale")(counts, 3).mean().item() == pytest.approx(counts.mean().item(), rel=0.01)


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_mask_in_the_last_channel_destroys_nothing(is_masked):
    mask = np.zeros((40, 56), np.uint8)
    mask[10:30, 10:30] = 255
    image = photo()[..., 0] * (mask > 0) if is_masked else photo()[..., 0]
    result = upscale(np.dstack([image, mask]), 2)
    assert psnr(result[:16, :, 0], upscale(image, 2)[:16]) > 40


def test_an_array_with_opacity_has_no_fringe():
    pixels = np.zeros((20, 20, 4), np.uint8)
    pixels[5:15, 5:15] = 200, 160, 20, 255
    result = upscale(pixels, 3)
    assert (result[result[..., 3] > 0, :3] == (200, 160, 20)).all()


def test_grey_stays_neutral_and_channels_do_not_leak():
    grey = photo()[..., 0]
    expected = upscale(grey, 2)
    assert np.array_equal(upscale(np.dstack([grey] * 3), 2), np.dstack([expected] * 3))
    channels = upscale(np.dstack([0 * grey, grey, grey[::-1], 0 * grey + 7, grey]), 2)
    assert np.array_equal(channels[..., 1], expected)
    assert (channels[..., 0] == 0).all()
    assert (channels[..., 3] == 7).all()
    assert np.array_equal(upscale(np.dstack([0 * grey, grey, grey[::-1]]), 2), channels[..., :3])


@pytest.mark.parametrize("scale", [3, 0.6, (0.5, 2)])
def test_transparency_has_no_fringe(scale):
    y, x = np.mgrid[-24:24, -24:24]
    opacity = np.rint(255 * (15 - np.hypot(x, y)).clip(0, 1)).astype(np.uint8)
    colours = np.where(opacity[..., None] > 0, (20, 60, 200), (255, 0, 0)).astype(np.uint8)
    result = np.array(upscale(Image.fromarray(np.dstack([colours, opacity])), scale))
    assert np.abs(result[result[..., 3] > 0, :3] - np.array([20, 60, 200])).max() <= 1
    assert result[..., 3].mean() == pytest.approx(opacity.mean(), rel=0.02)
    assert not result[: len(result) // 8, :, 3].any()
    assert result[len(result) // 2, result.shape[1] // 2, 3] == 255


def test_the_same_size_is_the_same_picture_and_a_smaller_one_is_bicubic():
    assert np.array_equal(upscale(photo(), 1), photo())
    assert psnr(upscale(photo(), size=(20, 17)), Image.fromarray(photo()).resize((20, 17))) > 50


@given(st.integers(1, 900), st.integers(16, 400))
def test_tiles_cover_each_pixel_once_and_start_on_the_step(length, side):
    rows = [row for row, _ in tiles((length, 1), side, 16, 8)]
    assert [index for row in rows for index in range(length)[row.core]] == list(range(length))
    assert all(row.context.start % 8 == 0 and row.core.stop - row.core.start < side + 8 for row in rows)


@pytest.mark.parametrize("scale", [2, (1.37, 9.1)])
def test_tiles_leave_no_seams(scale):
    image = photo(150, 130) / np.float32(255)
    whole, tiled = (upscale(image, scale, tile=tile) for tile in (0, 48))
    assert psnr(tiled, whole, 1) > 60
    assert np.abs(tiled - whole).max() < 2 / 255


def test_the_output_is_made_in_blocks_whose_size_changes_nothing(monkeypatch):
    image = photo(20, 30) / np.float32(255)
    whole = upscale(image, 7.3)
    monkeypatch.setattr(predict, "BLOCK", 50)
    with mock.patch.object(predict, "synthesise_cells", wraps=predict.synthesise_cells) as synthesis:
        assert relative_error(upscale(image, 7.3), whole) < 1e-4
    assert max(span.pixels for call in synthesis.call_args_list for span in call.args[1:]) == 50


def test_the_loaded_model_is_the_same_function_on_grids_and_at_points():
    model, x = (
        visionop.load("upscale"),
        torch.from_numpy(photo(12, 9) / np.float32(255)).permute(2, 0, 1)[None],
    )
    with torch.no_grad():
        assert relative_error(model(x, 130).clamp(0, 1), upscale(x, 130)) < 1e-4
        fine = model(x, size=(240, 180))
        assert relative_error(model.at(x, grid_points((240, 180), "cell")).view_as(fine), fine) < 2e-3
        assert relative_error(model(40 * x - 3, 2), 40 * model(x, 2) - 3) < 1e-4


def test_timm_gives_the_shipped_trunk():
    x = torch.rand(1, 3, 20, 20)
    features = timm.create_model("fno_sr_tiny", pretrained=True, num_classes=5).forward_features(x)
    assert relative_error(features, visionop.load("upscale").network.trunk.forward_features(x)) < 1e-4


@pytest.mark.parametrize("scale", [1.3, 2, 4, (2, 3.5), 8])
def test_it_is_nearer_the_truth_than_lanczos(scale):
    truth = Image.fromarray(skimage.data.astronaut()[:256, 100:356])
    small = truth.resize(np.rint(256 / np.broadcast_to(scale, 2)).astype(int).tolist())
    lanczos = small.resize(truth.size, Image.Resampling.LANCZOS)
    assert psnr(upscale(small, size=truth.size), truth) > psnr(lanczos, truth) + 0.7
