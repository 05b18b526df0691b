"""The pieces that have an exact answer."""

import itertools

import numpy as np
import pytest
import skimage.draw
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from support import nuclei, randomise

from visionop import FNOSeg3D
from visionop.tasks.decoder import ConvNorm
from visionop.tasks.segment import objects, warps
from visionop.tasks.segment.contrast import measure_contrast
from visionop.tasks.segment.losses import confusion, iou_and_dice, segmentation_loss
from visionop.tasks.tiles import blended, overlapping


@given(st.integers(1, 400), st.integers(1, 400), st.integers(24, 130), st.integers(1, 8))
def test_blended_tiles_of_an_image_give_the_image(height, width, side, overlap):
    image = torch.randn(2, height, width)
    rows, columns = overlapping(height, side, overlap), overlapping(width, side, overlap)
    assert len({cut.stop - cut.start for cut in rows}) == 1
    assert rows[0].stop <= side
    assert all(a.stop - b.start >= overlap for a, b in itertools.pairwise(rows))
    result = torch.zeros_like(image)
    tiles = (image[:, row, column].clone() for row in rows for column in columns)
    for place, part in blended(rows, columns, tiles):
        result[:, *place] += part
    assert torch.allclose(result, image, atol=1e-6)


def test_tiles_that_disagree_leave_no_step():
    cuts = overlapping(200, 80, 20)
    result = torch.empty(200, 200)
    for place, part in blended(cuts, cuts, (torch.full((1, 80, 80), float(index % 2)) for index in range(9))):
        result[place] = part[0]
    assert max(result.diff(dim=axis).abs().max() for axis in (0, 1)) < 0.08


@given(st.integers(0, 50), st.sampled_from([1, 16, 257]), st.integers(0, 3000))
def test_contrast_does_not_depend_on_depth_or_offset(seed, gain, offset):
    image = nuclei(seed=seed)[0][..., None]
    deep = image.astype(np.int32) * gain + offset
    assert torch.equal(measure_contrast(deep, False).apply(deep), measure_contrast(image, False).apply(image))


def test_contrast_leaves_noise_faint_and_heeds_no_hot_pixel():
    noise = np.random.default_rng(0).poisson(100, (200, 200, 1)).astype(np.uint16)
    noise[5, 5] = 65535
    values = measure_contrast(noise, False).apply(noise)
    assert 0.02 < values[:, 10:].std() < 0.05


@given(st.integers(0, 10**6))
def test_a_view_shows_the_place_that_its_matrix_says(seed):
    warps.random.seed(seed)
    np.random.seed(seed)
    size, grid = np.array([300, 340]), np.array([32, 48])
    view = warps.plane_view(warps.Moves((0.5, 2), True, True, 0.3), size, grid, None)
    box, within = warps.footprint(view, size, grid)
    seen = warps.warp(torch.from_numpy(np.indices(size)[:, *box]).float(), within, grid, "bilinear")
    expected = np.tensordot(view[:2, :2], np.indices(grid), 1) + view[:2, 2, None, None]
    is_inside = ((expected >= 0) & (expected <= size[:, None, None] - 1)).all(0)
    assert is_inside.mean() > 0.5
    assert np.abs(seen.numpy() - expected)[:, is_inside].max() < 0.01


def test_a_whole_volume_is_viewed_as_torch_would_resize_it():
    volume, grid = torch.randn(1, 14, 20, 11), np.array([7, 12, 9])
    seen = warps.warp(volume, warps.whole_view(np.array([14, 20, 11]), grid), grid, "bilinear")
    assert torch.allclose(seen, F.interpolate(volume[None], grid.tolist(), mode="trilinear")[0], atol=1e-4)


@pytest.mark.parametrize("block", [1024, 40])
@given(st.integers(4, 20), st.integers(4, 20), st.floats(0, 3))
def test_true_depth_separates_touching_discs(block, first, second, angle):
    labels, reach = np.zeros((120, 120), np.int32), 0.85 * (first + second)
    labels[skimage.draw.disk((60, 60), first)] = 1
    labels[skimage.draw.disk((60 + reach * np.sin(angle), 60 + reach * np.cos(angle)), second)] = 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(objects.BLOCK_SIDE, 2, block)
        found = objects.separate(labels > 0, objects.depth_map(labels))
    assert objects.count_matches(found, labels).tolist() == [2, 2, 2]
    assert np.array_equal(found > 0, labels > 0)


def test_foreground_without_a_core_is_an_object_unless_it_is_a_speck():
    foreground = np.zeros((20, 20), bool)
    foreground[1, 1] = foreground[5:8, 5:8] = foreground[12:15, 12:15] = True
    found = objects.separate(foreground, np.zeros((20, 20), np.int8))
    assert np.bincount(found.ravel())[1:].tolist() == [9, 9]
    depth = np.zeros((20, 20), np.int8)
    foreground[10:, 10:], depth[15, 15] = True, objects.FULL_DEPTH
    assert np.bincount(objects.separate(foreground, depth).ravel())[1:].tolist() == [100]


@given(st.integers(0, 100), st.integers(0, 8))
def test_matches_agree_with_comparing_every_pair(seed, shift):
    truth = nuclei(seed=seed)[1]
    found = ndimage.label(np.roll(truth, shift, 1) > 1)[0]
    masks = [[labels == number for number in range(1, labels.max() + 1)] for labels in (found, truth)]
    matched = sum((a & b).sum() / (a | b).sum() > 0.5 for a, b in itertools.product(*masks))
    assert objects.count_matches(found, truth).tolist() == [matched, *map(len, masks)]


def test_iou_and_dice_of_a_worked_example():
    truth, found = torch.tensor([0, 0, 1, 1, 1, -1]), torch.tensor([0, 1, 1, 1, 0, 2])
    iou, dice = iou_and_dice(confusion(found, truth, 3))
    assert iou[:2].tolist() == pytest.approx([1 / 3, 1 / 2])
    assert dice[:2].tolist() == pytest.approx([1 / 2, 2 / 3])
    assert iou[2].isnan()


@pytest.mark.parametrize("has_depth", [False, True])
def test_ignored_pixels_get_no_gradient(has_depth, device):
    outputs = torch.randn(2, 3, 8, 8, device=device, requires_grad=True)
    classes = torch.randint(-1, 2, (2, 8, 8), device=device)
    targets = torch.stack([classes, torch.rand(2, 8, 8, device=device)], 1) if has_depth else classes
    segmentation_loss(outputs, targets).backward()
    assert torch.equal(outputs.grad.abs().sum(1) == 0, classes < 0)
    assert segmentation_loss(outputs, torch.full_like(targets, -1)) == 0


def test_a_folded_batch_norm_changes_nothing():
    layer, x = ConvNorm(3, 5, 4, 2), torch.randn(2, 3, 10, 12)
    randomise(layer)(3 * x + 1)
    assert torch.allclose(layer.eval()(x), layer[1](layer[0](x)), atol=1e-5)


def test_fnoseg3d_gives_one_function_on_every_grid(device):
    model = FNOSeg3D(1, 2, modes=4, width=8, depth=2).to(device)

    def run(*size):
        x, y, z = torch.meshgrid(*((torch.arange(side) + 0.5) / side for side in size), indexing="ij")
        return model((torch.sin(4 * x) * torch.cos(3 * y + z))[None, None].to(device))

    coarse, fine = run(12, 15, 10), run(36, 45, 30)[..., 1::3, 1::3, 1::3]
    assert (coarse - fine).norm() < 0.01 * (fine - fine.mean((2, 3, 4), keepdim=True)).norm()
    fine.square().sum().backward()
    assert all(parameter.grad.any() for parameter in model.parameters())
