import itertools
import json
import math
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import grid_points, relative_error
from torch import nn

import visionop
from visionop import VisionopError
from visionop.tasks.operator.incremental import Incremental
from visionop.tasks.operator.layout import find_layout
from visionop.tasks.operator.losses import relative_errors
from visionop.tasks.operator.model import KERNELS, Spec
from visionop.tasks.operator.pairs import Reading, read_pairs
from visionop.tasks.operator.symmetries import Symmetries

pytestmark = pytest.mark.usefixtures("no_plots")
STORED = Path(__file__).parents[1] / "stored_runs"
SMALL = {"width": 8, "depth": 2, "epochs": 1, "precision": "float32", "device": "cpu"}


def running_integrals(samples, size, seed=0):
    """Fields, and their integrals along the last axis: a map that no mirroring or transposition keeps."""
    x, y = grid_points(size, "node").T.reshape(2, *size).numpy()
    a, b, c = np.random.default_rng(seed).normal(size=(3, samples, 1, 1))
    return a + b * x + c * np.cos(3 * y), (a + b * x) * y + c * np.sin(3 * y) / 3


def stored_run_data():
    """Integers, so that the digest is the same on every machine."""
    inputs = np.arange(10 * 9 * 9).reshape(10, 9, 9) ** 2 % 11
    return inputs, inputs.cumsum(2)


def train(data, out, **options):
    return visionop.train("operator", data, out, **(SMALL | options))


def weights(run):
    return torch.cat([value.flatten().float() for _, value in sorted(run.read_weights().items())])


def save_matlab_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_kernel_learns_in_physical_units_and_carries_over_to_a_finer_grid(kernel, tmp_path):
    def in_units(fields):
        return fields[0] * 1e-22, fields[1] * 1e20

    arguments = {"radius": 0.8, "neighbours": None} if kernel == "graph" else {}
    data = in_units(running_integrals(90, [9, 11]))
    one_layer = {"width": None, "depth": None} if kernel == "linear" else {}
    run = train(data, tmp_path, kernel=kernel, kernel_args=arguments, epochs=20, **one_layer)
    same, finer = (
        visionop.evaluate("operator", in_units(running_integrals(20, size, seed=1)), run)
        for size in ([9, 11], [17, 21])
    )
    assert same.error < same.mean_field_error / 3
    # One linear layer fits so closely that it also learns the coarse grid's error of quadrature.
    assert finer.error < (2.5 if one_layer else 1.5) * same.error
    held_out = visionop.evaluate("operator", data, run)
    assert (held_out.samples, held_out.error) == (9, pytest.approx(run.metrics["error"], rel=1e-4))


def test_every_file_format_gives_the_same_fields(tmp_path):
    a, u = running_integrals(9, [8, 10])
    savers = {
        "é 1.npz": lambda path: np.savez_compressed(
            path, x=np.asfortranarray(a), y=u.astype(">f8"), visc=0.1
        ),
        "old.MAT": lambda path: scipy.io.savemat(path, {"coeff": a, "sol": u, "notes": "text"}),
        "new.mat": lambda path: save_matlab_73(path, a=a, u=u),
        "grid.h5": lambda path: save_hdf5(path, input=a, output=u, x=np.arange(8), y=np.arange(10)),
    }
    for name, save in savers.items():
        save(tmp_path / name)
        pairs = read_pairs(tmp_path / name, Reading(), None)
        assert torch.equal(pairs.inputs[:, 0], torch.tensor(a).float())
        assert torch.equal(pairs.targets[:, 0], torch.tensor(u).float())
    save_hdf5(
        tmp_path / "named.hdf5",
        **{"in/k": a, "p": u, "out/p": h5py.SoftLink("/p"), "in/up": h5py.SoftLink("/")},
    )
    assert torch.equal(
        read_pairs(tmp_path / "named.hdf5", Reading("/in/k", "out/p"), None).targets, pairs.targets
    )


@pytest.mark.parametrize(
    ("shapes", "told", "expected"),
    [
        ([(5, 16), (5, 16)], {}, (1, "first")),
        ([(5, 16), (5, 17, 16)], {}, (1, "first")),
        ([(5, 6, 6), (5, 6, 6)], {}, (2, "first")),
        ([(5, 3, 64), (5, 2, 64)], {}, (1, "first")),
        ([(5, 1, 16, 16), (5, 16, 16)], {}, (2, "first")),
        ([(5, 16, 16, 3), (5, 16, 16, 1)], {}, (2, "last")),
        ([(5, 8, 16, 16), (5, 8, 16, 16)], {}, (3, "first")),
        ([(5, 16, 16, 10), (5, 16, 16, 40)], {"dims": 2}, (2, "last")),
        ([(5, 16, 16, 10), (5, 16, 16, 10)], {"channels": "last"}, (2, "last")),
        ([(5, 16, 16, 10), (5, 16, 16, 10)], {"dims": 2}, "--channels"),
        ([(5, 16, 16), (5, 16, 15)], {}, "one grid"),
        ([(5,), (5,)], {}, "one grid"),
    ],
)
def test_channels_are_told_from_the_grid(shapes, told, expected):
    def find():
        return find_layout(shapes, told.get("dims"), told.get("channels"), "")

    if isinstance(expected, str):
        with pytest.raises(VisionopError, match=expected):
            find()
    else:
        assert find() == expected


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": np.ones((9, 8, 9))}, {}, r"'y' has shape \(9, 8, 9\)"),
        ({"y": np.ones((8, 8, 10))}, {}, r"'y' has shape \(8, 8, 10\).*count the samples"),
        (
            {"x": np.where(np.arange(720).reshape(9, 8, 10) == 171, np.nan, 1)},
            {},
            r"'x' has NaN at index \(2, 1, 1\)",
        ),
        ({"y": np.full((9, 8, 10), 1e300)}, {}, "'y' has a value that is infinite"),
        ({"y": np.ones((9, 8, 10), complex)}, {}, "'y' must hold real numbers"),
        ({"y": np.array([{}], object)}, {}, "'y'"),
        ({"x": np.ones((1, 8, 8)), "y": np.ones((1, 8, 8))}, {}, "2 samples or more"),
        ({"z": np.ones((9, 8, 10))}, {}, "choose with --input-name"),
        ({}, {"output_name": "p"}, "no array 'p'; it has 'x'"),
        ({}, {"modes": 30}, "holds at most"),
        ({}, {"kernel": "graph", "modes": 3}, "belong to the fourier kernel"),
        ({}, {"kernel_args": {"colour": 1}}, "cannot build.*colour"),
        ({}, {"kernel_args": {"modes": 4}}, "set by --modes"),
        ({}, {"kernel_args": {"padding": "abc"}}, "padding must be"),
        ({}, {"loss": "l7"}, "loss must be one of"),
        ({}, {"image_size": 8}, "no option 'image_size'"),
    ],
)
def test_bad_data_is_named_before_anything_is_written(change, options, message, tmp_path):
    np.savez(tmp_path / "fields.npz", **dict(zip("xy", running_integrals(9, [8, 10]))) | change)
    with pytest.raises(VisionopError, match=message):
        train(tmp_path / "fields.npz", tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("suffix", [".npz", ".npy", ".mat", ".h5"])
@pytest.mark.parametrize("content", [b"", b"text " * 20, b"text " * 60])
def test_a_damaged_file_is_named(suffix, content, tmp_path):
    (tmp_path / f"fields{suffix}").write_bytes(content)
    with pytest.raises(VisionopError, match=f"fields{suffix}: cannot be read"):
        train(tmp_path / f"fields{suffix}", tmp_path / "run")


@given(st.integers(1, 4), st.floats(0.01, 1))
def test_the_losses_of_a_known_error(k, amplitude):
    x = torch.linspace(0, 1, 2001).double().view(1, 1, -1)
    truth, wave = torch.sin(math.pi * x), amplitude * torch.sin(k * math.pi * x)
    spec = Spec(
        kernel=None, size=[9], sampling="node", input_mean=[0], input_std=[1], output_mean=[3], output_std=[4]
    )
    h1 = amplitude * math.sqrt((1 + (k * math.pi) ** 2) / (1 + math.pi**2))
    assert relative_errors(truth + wave, truth, spec).item() == pytest.approx(amplitude, rel=1e-3)
    assert relative_errors(truth + wave, truth, spec, 1).item() == pytest.approx(h1, rel=1e-3)
    assert relative_errors(0 * x + amplitude, 1e-9 * x, spec).item() == pytest.approx(amplitude / 5)


def test_predictions_are_laid_out_like_their_inputs(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 10, 9, 12, 3))
    run = train((x, y[..., :2]), tmp_path, loss="h1")
    expected = visionop.load(run)(torch.tensor(x).movedim(-1, 1)).movedim(1, -1)
    assert relative_error(visionop.predict(x, run), expected) < 1e-5
    assert relative_error(visionop.predict(x[3], run), expected[3]) < 1e-5
    assert (
        relative_error(visionop.predict(torch.tensor(x).movedim(-1, 1), run), expected.movedim(-1, 1)) < 1e-5
    )
    assert visionop.predict(x, run, size=(20, 8)).shape == (10, 20, 8, 2)
    with pytest.raises(VisionopError, match=r"has shape \(10, 9, 12, 2\), but the model takes"):
        visionop.predict(x[..., :2], run)
    with pytest.raises(VisionopError, match="'operator', not 'classify'"):
        visionop.classify(np.zeros((8, 8)), run)


@pytest.mark.parametrize("shape", [(6, 20), (6, 8, 9, 8)])
def test_lines_and_volumes_train_and_are_drawn(shape, tmp_path):
    data = torch.randn(shape), torch.randn(shape)
    visionop.evaluate("operator", data, train(data, tmp_path)).plot(tmp_path / "fields.png")
    assert (tmp_path / "fields.png").stat().st_size > 10_000


@pytest.mark.parametrize("basis", ["mirror", "cosine"])
def test_resuming_incremental_training_equals_an_unbroken_run(basis, tmp_path):
    data = tuple(field[:, 0] for field in running_integrals(40, [2, 97]))
    steps = itertools.count()

    def loss(outputs, targets, stop_at=None):
        if outputs.requires_grad and stop_at and next(steps) == stop_at:
            signal.raise_signal(signal.SIGINT)
        return (outputs - targets).square().mean()

    options = {"basis": basis, "epochs": 18, "augment": "symmetries"}
    unbroken = train(data, tmp_path / "unbroken", loss=loss, **options)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "run", loss=lambda *pair: loss(*pair, stop_at=25), **options)
    with pytest.raises(VisionopError, match="other fields"):
        train((data[0], -data[1]), tmp_path / "run", loss=loss, resume=True, **options)
    assert torch.equal(
        weights(train(data, tmp_path / "run", loss=loss, resume=True, **options)), weights(unbroken)
    )


def test_the_grid_grows_as_far_as_the_targets_need():
    smooth, rough = (
        torch.tensor(running_integrals(2, [85, 85])[1])[:, None].float(),
        torch.randn(2, 1, 85, 85),
    )
    for x, strides in (smooth, [3, 2, 1]), (rough, [1, 1, 1]):
        schedule = Incremental(nn.Identity(), read_pairs((x, x), Reading(), None), "node", is_new=True)
        for progress, stride in zip([0, 0.3, 0.99], strides):
            assert relative_error(schedule(x, x, 0, progress)[1], x[..., ::stride, ::stride]) < 1e-4


def test_only_axes_with_energy_at_their_edge_gain_modes_until_the_last_stage():
    model, x = visionop.FNO(1, 1, (12, 12), 4, 1, basis="cosine", grid="node"), torch.randn(2, 1, 15, 15)
    schedule = Incremental(model, read_pairs((x, x), Reading(), None), "node", is_new=True)
    model.kernels[0].weight.data.view(12, 12, 4, 4)[:, 3:] = 0
    for step in range(200):
        schedule(x, x, step, 0.3)
    assert model.kept_modes.tolist() == [9, 6]
    schedule(x, x, 200, 0.9)
    assert model.kept_modes.tolist() == [12, 12]


def test_coordinates_are_never_taken_for_the_fields(tmp_path):
    a, u = running_integrals(9, [8, 10])
    scipy.io.savemat(tmp_path / "m.mat", dict(zip("XY", np.indices((8, 10)))) | {"data": {"K": a, "P": u}})
    with pytest.raises(VisionopError, match=r"'data/K' .*--input-name and --output-name"):
        read_pairs(tmp_path / "m.mat", Reading(), None)
    with pytest.raises(VisionopError, match="--input-name"):
        visionop.predict(tmp_path / "m.mat")
    assert (
        relative_error(read_pairs(tmp_path / "m.mat", Reading("data/K", "data/P"), None).targets[:, 0], u)
        < 1e-6
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (np.full((9, 9), 3e-12), "mostly outside the training data's 3 to 12"),
        (np.full((9, 9), 1e-60), "too small for float32"),
        (np.ma.masked_equal(np.eye(9) + 3, 4), "masked"),
        ([np.ones((9, 9)), np.ones((8, 8))], "same grid"),
    ],
)
def test_inputs_that_would_get_a_wrong_answer_are_refused(fields, message):
    with pytest.raises(VisionopError, match=message):
        visionop.predict(fields)


def test_symmetries_give_all_eight_views_of_both_fields_alike():
    x = torch.arange(64.0).view(1, 8, 8)
    views = [Symmetries(read_pairs((x, -x), Reading(), None))[0] for _ in range(100)]
    assert all(torch.equal(inputs, -targets) for inputs, targets in views)
    assert len({tuple(inputs.flatten().tolist()) for inputs, _ in views}) == 8


def test_fine_tuning_starts_from_the_earlier_weights(tmp_path):
    first = train(running_integrals(20, [9, 9]), tmp_path / "first")
    finer = running_integrals(20, [17, 17], seed=1)
    for index, start in enumerate([first, visionop.load(first)]):
        second = visionop.train("operator", finer, tmp_path / str(index), model=start, epochs=1, lr=1e-9)
        assert relative_error(visionop.predict(finer[0], second), visionop.predict(finer[0], first)) < 1e-5
    with pytest.raises(VisionopError, match="brings its own"):
        train(finer, tmp_path / "third", model=first)


def test_a_network_of_your_own(tmp_path):
    data = running_integrals(20, [9, 9])
    run = visionop.train("operator", data, tmp_path, model=nn.Conv2d(1, 1, 3, padding=1), epochs=2)
    model = visionop.load(run, network=nn.Conv2d(1, 1, 3, padding=1))
    assert visionop.evaluate("operator", data, model).error == pytest.approx(run.metrics["error"], rel=1e-4)
    assert json.loads(run.config_path.read_text())["model"]["kernel"] is None


def test_burgers_trajectories_from_their_initial_states(shared_data, tmp_path):
    run = train(shared_data / "pde" / "burgers_train_16.npz", tmp_path, width=16, epochs=3)
    score = visionop.evaluate("operator", shared_data / "pde" / "burgers_test_16.npz", run)
    assert score.error < score.mean_field_error / 10


@pytest.mark.parametrize("stored", sorted(STORED.glob("operator_format_*/*")), ids=lambda path: path.name)
def test_stored_runs_of_every_format_and_kernel_still_predict_and_resume(stored, tmp_path):
    out, data = shutil.copytree(stored, tmp_path / "run"), stored_run_data()
    assert relative_error(visionop.predict(data[0][0], out), np.load(stored / "prediction.npy")) < 1e-4
    assert visionop.train("operator", data, out, resume=True, device="cpu").metrics["epoch"] == 4
