import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import relative_error
from torch import nn

import visionop
from visionop import VisionopError
from visionop.tasks.forecast import survey
from visionop.tasks.forecast.movies import read_movies

pytestmark = pytest.mark.usefixtures("no_plots")
STORED = Path(__file__).parents[1] / "stored_runs"
SMALL = {"width": 8, "depth": 2, "epochs": 1, "precision": "float32", "device": "cpu"}


def drifting(samples, times=range(8), size=(16, 12), seed=0):
    """Waves that travel along the first axis at a known speed."""
    t, y, x = np.meshgrid(np.array(times), *(np.arange(n) / n for n in size), indexing="ij")
    a, b, c = np.random.default_rng(seed).normal(size=(3, samples, 1, 1, 1))
    angle = 2 * np.pi * (y - 0.04 * t)
    return a * np.sin(angle) + b * np.cos(angle) + c * np.sin(2 * np.pi * x)


def stored_run_data():
    """Integers, so that the digest is the same on every machine."""
    return np.arange(4 * 5 * 8 * 8).reshape(4, 5, 8, 8) ** 2 % 11


def train(data, out, **options):
    return visionop.train("forecast", data, out, **(SMALL | options))


@pytest.fixture(scope="module")
def space_time_run(tmp_path_factory):
    return train(drifting(60), tmp_path_factory.mktemp("run"), network="fno3d", width=12, epochs=60)


@pytest.mark.parametrize("network", ["fno2d", "fourcastnet"])
def test_rolled_out_networks_learn_the_motion(network, tmp_path):
    run = train(drifting(60), tmp_path, network=network, width=16, epochs=20, given=1)
    score = visionop.evaluate("forecast", drifting(5, seed=1), run)
    assert score.error < score.persistence_error / 5
    assert len(score.lead_errors) == 7


def test_the_3d_fno_answers_on_a_finer_grid_at_a_higher_rate_and_past_its_horizon(space_time_run):
    times = np.arange(1.5, 13.5, 0.5)
    seen, truth = (drifting(4, each, (32, 24), seed=1) for each in ([0, 1], times))
    frames = visionop.predict(seen, space_time_run, steps=12, rate=2)
    errors = np.linalg.norm(frames - truth, axis=(2, 3)).mean(0) / np.linalg.norm(truth, axis=(2, 3)).mean(0)
    assert errors[:12].mean() < 0.15
    assert errors[12:].mean() < 0.5  # Persistence: over 1.


def test_the_scores_are_what_they_say(space_time_run, tmp_path):
    movies = drifting(5, seed=1)
    score, truth = visionop.evaluate("forecast", movies, space_time_run), movies[:, 2:]

    def errors(frames, axes):
        return np.sqrt(((frames - truth) ** 2).sum(axes) / (truth**2).sum(axes)).mean(0)

    assert score.error == pytest.approx(
        errors(visionop.predict(movies[:, :2], space_time_run), (1, 2, 3)), rel=1e-3
    )
    assert score.persistence_lead_errors == pytest.approx(errors(movies[:, 1:2], (2, 3)), rel=1e-4)
    assert visionop.evaluate("forecast", drifting(60), space_time_run).samples == 6
    score.plot(tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == 6


def test_units_do_not_matter(tmp_path):
    movies = np.stack([drifting(10), drifting(10, seed=1)], 2)
    scale, offset = np.array([1e-6, 40])[:, None, None], np.array([0, 300])[:, None, None]
    plain, physical = train(movies, tmp_path / "a"), train(movies * scale + offset, tmp_path / "b")
    frames = (visionop.predict(movies[0] * scale + offset, physical) - offset) / scale
    assert relative_error(frames, visionop.predict(movies[0], plain)) < 0.02
    with pytest.raises(VisionopError, match="convert its units"):
        visionop.predict(movies, physical)


@given(st.sampled_from(["TYX", "NTYX", "TCYX", "NTCYX"]).flatmap(st.permutations))
def test_any_order_of_axes_is_read_and_given_back(order):
    sides = dict(zip("NTCYX", range(2, 7)))
    array = np.random.default_rng(0).normal(size=[sides[axis] for axis in order]).astype(np.float32)
    movies = read_movies(array, None, "".join(order), None)
    assert movies.frames.shape == tuple(sides[axis] if axis in order else 1 for axis in "NTCYX")
    assert np.array_equal(movies.as_stored(movies.frames), array)


def test_the_papers_layout_is_asked_about_and_then_remembered(tmp_path):
    movies = np.moveaxis(drifting(10, size=(12, 12)), 1, -1)
    scipy.io.savemat(tmp_path / "flow.mat", {"u": movies, "t": np.arange(8)})
    with pytest.raises(VisionopError, match=r"--axes.*NYXT"):
        train(tmp_path / "flow.mat", tmp_path / "run")
    run = train(tmp_path / "flow.mat", tmp_path / "run", axes="nyxt")
    assert visionop.predict(tmp_path / "flow.mat", run, steps=3).shape == (10, 12, 12, 3)
    assert visionop.predict(torch.tensor(movies[0]), run, steps=3).shape == (12, 12, 3)


@pytest.mark.parametrize(
    "shape",
    [
        (60, 3, 16, 16),
        (60, 16, 16, 3),
        (9, 16, 16, 20, 2),
        (9, 20, 32, 32, 6),
        (9, 2, 20, 16, 16),
        (12, 16, 300),
    ],
)
def test_doubtful_shapes_are_asked_about(shape):
    with pytest.raises(VisionopError, match="--axes"):
        read_movies(np.ones(shape), None, None, None)


def test_one_long_movie_validates_on_its_end(tmp_path):
    movie = drifting(1, range(60))[0]
    run = train(movie, tmp_path, horizon=5)
    score = visionop.evaluate("forecast", movie, run)
    assert (score.samples, score.error) == (1, pytest.approx(run.metrics["error"], rel=1e-4))
    assert score.persistence_error == pytest.approx(run.metrics["persistence_error"])
    assert score.error == visionop.evaluate("forecast", movie[-7:], run).error


def test_edges_and_detail_are_read_from_the_frames():
    frames = torch.tensor(drifting(8, size=(32, 32)))[:, :, None]
    assert [survey.is_periodic(frames[..., :20], axis) for axis in (3, 4)] == [True, False]
    walled = frames * torch.linspace(0, torch.pi, 32).sin()
    assert not survey.is_periodic(walled, 4)
    assert not survey.is_periodic(frames * (torch.arange(1, 33) * torch.pi / 33).sin(), 4)
    assert survey.modes_needed(survey.detail_lost(frames**3, 3, True), 1e-6) == 4


def test_a_smooth_movie_trains_on_a_coarse_grid_and_a_rough_one_does_not(tmp_path):
    for noise, expected in (0, {16}), (0.1, {32}):
        movies = drifting(10, size=(32, 32)) + noise * np.random.default_rng(0).normal(size=(10, 8, 32, 32))
        sides = set()

        def loss(frames, truth, sides=sides):
            sides.update([frames.shape[-1]] * frames.requires_grad)
            return (frames - truth).square().mean()

        train(movies, tmp_path, loss=loss, overwrite=True)
        assert sides == expected


def test_fine_tuning_and_a_network_of_your_own(space_time_run, tmp_path):
    tuned = visionop.train("forecast", drifting(10, seed=2), tmp_path / "a", model=space_time_run, epochs=1)
    assert tuned.metrics["error"] < 0.2
    run = visionop.train("forecast", drifting(10), tmp_path / "b", model=nn.Conv2d(3, 1, 1), epochs=1)
    assert visionop.load(run, network=nn.Conv2d(3, 1, 1))(torch.ones(2, 2, 16, 12)).shape == (2, 6, 16, 12)
    with pytest.raises(VisionopError, match=r"must map \(2, 3, 16, 12\)"):
        visionop.train("forecast", drifting(10), tmp_path / "c", model=nn.Conv2d(2, 1, 1))


@pytest.mark.parametrize("stored", sorted(STORED.glob("forecast_format_*/*")), ids=lambda path: path.name)
def test_stored_runs_still_predict_and_resume(stored, tmp_path):
    out, data = shutil.copytree(stored, tmp_path / "run"), stored_run_data()
    assert relative_error(visionop.predict(data[0], out), np.load(stored / "prediction.npy")) < 1e-4
    assert visionop.train("forecast", data, out, resume=True, device="cpu").metrics["epoch"] == 4


@pytest.mark.parametrize(
    ("movies", "options", "message"),
    [
        (np.ones((4, 8)), {}, r"shape \(4, 8\)"),
        (drifting(4)[:, :1], {"axes": "NTYX"}, "too few"),
        (drifting(4), {"horizon": 7}, "too few"),
        (drifting(1), {"horizon": 5}, "single movie"),
        (drifting(4) * np.nan, {}, "NaN"),
        (drifting(4), {"axes": "NTY"}, "does not name"),
        (drifting(4), {"network": "unet"}, "network must be"),
        (drifting(4), {"modes": 9}, "at most 6 modes"),
        (drifting(4), {"val_data": drifting(2, size=(16, 16))}, "same domain"),
    ],
)
def test_bad_training_requests_leave_nothing(movies, options, message, tmp_path):
    with pytest.raises(VisionopError, match=message):
        train(movies, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("stored", "frames", "options", "message"),
    [
        ("fno2d", (1, 8, 8), {}, "2 or more frames"),
        ("fno2d", (1, 5, 3, 8, 8), {}, "1 channels"),
        ("fno2d", (2, 8, 8), {"rate": 2}, "only the fno3d"),
        ("fno2d", (2, 8, 8), {"steps": 10**10}, "limit"),
        ("fno2d", (2, 8, 8), {"size": 4}, "no size"),
        ("fourcastnet", (2, 16, 16), {}, "only an FNO"),
    ],
)
def test_bad_forecasts_are_refused(stored, frames, options, message):
    with pytest.raises(VisionopError, match=message):
        visionop.predict(np.ones(frames), STORED / "forecast_format_1" / stored, **options)


def test_a_rollout_that_blows_up_says_when():
    model = visionop.load(STORED / "forecast_format_1" / "fno2d")
    model.network.project.weight.data *= 1e12
    with pytest.raises(VisionopError, match=r"blew up at frame \d"):
        visionop.predict(stored_run_data(), model, steps=30)
