import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from visionop.tasks.inpaint import holes
from visionop.tasks.inpaint.masks import grown
from visionop.tasks.inpaint.network import Propagation
from visionop.tasks.inpaint.patches import match, quilt
from visionop.tasks.inpaint.pyramid import push_pull, widened
from visionop.tasks.inpaint.regions import regions

shapes, seeds = st.tuples(st.integers(1, 60), st.integers(1, 60)), st.integers(0, 999)


@given(shapes, st.integers(0, 70), seeds)
def test_widening_is_a_maximum_filter(shape, pixels, seed):
    where = np.random.default_rng(seed).random(shape) < 0.01
    expected = ndimage.maximum_filter(where, 2 * pixels + 1)
    assert np.array_equal(widened(torch.from_numpy(where), pixels), expected)


@given(st.floats(1, 90), seeds)
def test_growing_tile_by_tile_equals_growing_the_whole(pixels, seed):
    hole = np.random.default_rng(seed).random((40, 900)) < 0.0005
    assert np.array_equal(grown(hole, pixels), ndimage.distance_transform_edt(~hole) <= pixels)


@given(shapes, st.sampled_from([0.001, 0.5]))
def test_a_smooth_fill_keeps_known_pixels_and_stays_within_them(shape, share):
    x, known = torch.rand(1, 1, *shape), torch.rand(1, 1, *shape) < share
    known[..., -1, 0] = True
    filled = push_pull(x.where(known, 9), known.float())
    assert torch.equal(filled[known], x[known])
    assert x[known].min() - 1e-5 <= filled.min() <= filled.max() <= x[known].max() + 1e-5


@given(st.tuples(st.integers(20, 200), st.integers(20, 1800)), seeds)
def test_regions_hold_each_hole_once_with_its_true_depth(shape, seed):
    hole = holes.for_training(shape, np.random.default_rng(seed))
    count, depths = np.zeros(shape, int), ndimage.distance_transform_cdt(hole)
    for window, todo, depth in regions(hole):
        count[window] += todo
        assert depth == depths[window][todo].max()
        assert not hole[window].all()
    assert np.array_equal(count, hole)


@pytest.mark.parametrize("side", [256, 512])
def test_scored_holes_cover_what_the_docs_say(side):
    for seed in range(10):
        share = {
            kind: make((side, side), np.random.default_rng(seed)).mean()
            for kind, make in holes.FOR_SCORING.items()
        }
        assert 0.1 <= share["strokes"] <= 0.31
        assert share["box"] == 0.25
        assert 0.06 < share["blob"] < 0.11
        assert share["scattered"] == pytest.approx(0.5, abs=0.01)


def test_propagation_takes_colours_from_where_it_is_steered():
    layer, colours = Propagation(1, sources=1, steps=2), torch.rand(1, 3, 9, 9)
    with torch.no_grad():  # Its one source starts two pixels to the right. Move it to two above.
        layer.steer.bias[1:3] = torch.tensor([-1.0, -1.0])
    free = torch.zeros(1, 1, 9, 9)
    free[..., 4:8, :] = 1
    result = colours + layer(torch.zeros(1, 1, 9, 9), colours, free)
    torch.testing.assert_close(result, colours[:, :, [0, 1, 2, 3, 2, 3, 2, 3, 8]])


def test_patches_come_from_known_places_of_the_same_colour():
    colours, known = torch.zeros(1, 1, 32, 64), torch.ones(1, 1, 32, 64)
    colours[..., 32:] = 1
    known[..., 12:20, 8:16] = known[..., 12:20, 48:56] = 0
    targets, sources = match(colours, torch.zeros(1, 1, 16, 32), known)
    assert torch.equal(targets[:, 1] >= 32, sources[:, 1] >= 28)
    assert all(known[..., row : row + 8, column : column + 8].all() for row, column in sources)


def test_a_quilt_nearly_keeps_the_contrast_of_noise_across_its_seams():
    noise, corners = torch.randn(1, 200, 32, 32), torch.cartesian_prod(*[torch.arange(-4, 16, 4)] * 2)
    sources = torch.randint(9, (len(corners), 2))
    assert (quilt(noise, corners, sources, cell=2).std(1) - 1).abs().mean() < 0.1
