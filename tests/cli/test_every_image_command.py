"""What all four image commands owe their users: odd files, odd sizes, and failures that harm nothing."""

import errno
import json
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import nuclei, photo

import visionop as api
from visionop.files.images import read_rasters

STORED = Path(__file__).parents[1] / "stored_runs"
CLASSIFIER = STORED / "format_1"
COMMANDS = {
    "classify": ["classify", "--model", CLASSIFIER],
    "segment": ["segment", "-o", "out"],
    "inpaint": ["inpaint", "--mask", "masks", "-o", "out"],
    "upscale": ["upscale", "--scale", "1.5", "-o", "out"],
}
CALLS = {
    "classify": lambda image: np.array([each.probability for each in api.classify(image, CLASSIFIER)]),
    "segment": api.segment,
    "inpaint": lambda image: api.inpaint(image, hole_for(image.shape[1::-1])),
    "upscale": lambda image: api.upscale(image, 1.5),
}
every_command = pytest.mark.parametrize("task", COMMANDS)
every_writer = pytest.mark.parametrize("task", list(COMMANDS)[1:])


def hole_for(size):
    hole = np.zeros(size[::-1], bool)
    hole[size[1] // 2 : size[1] // 2 + 6, size[0] // 2 : size[0] // 2 + 6] = hole.size > 1
    return hole


def add_photograph(name):
    for folder in ("in", "masks"):
        Path(folder).mkdir(exist_ok=True)
    Image.fromarray(photo()).save(Path("in", name))
    Image.fromarray(hole_for((56, 40))).save(Path("masks", name).with_suffix(".png"))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@every_command
def test_every_sample_file_gives_a_result_or_its_cause(task, visionop, shared_data):
    add_photograph("plain.png")
    for path in (shared_data / "formats").rglob("*.*"):
        name = f"{path.parent.name}-{path.name}"
        shutil.copy(path, Path("in", name))
        size = (8, 8) if "animated" in name else read_rasters(path)[0].size
        Image.fromarray(hole_for(size)).save(Path("masks", name).with_suffix(".png"))
    results = {
        Path(each["file"]).name: each for each in json.loads(visionop(*COMMANDS[task], "in", "--json")[1])
    }
    refused = {name: each["error"] for name, each in results.items() if "error" in each}
    causes = {"webp-animated.webp": "frames"}
    if task == "classify":
        causes |= {"tiff-multipage_gray16.tiff": "35 pages"}
    assert len(results) == 75
    assert refused.keys() == causes.keys()
    assert all(cause in refused[name] for name, cause in causes.items())
    for name in results.keys() - refused.keys():
        result, (source,) = results[name], read_rasters(Path("in", name))
        if task == "classify":  # An interlaced PngSuite file holds the pixels of its plain twin.
            assert result["probability"] == pytest.approx(
                results[name.replace("basi", "basn")]["probability"]
            )
            continue
        (saved,) = read_rasters(Path(result["out"]))
        scale = 1.5 if task == "upscale" else 1
        assert saved.extent == (*(int(side * scale + 0.5) for side in source.size), source.extent.pages), name
        if task == "inpaint":
            known = ~hole_for(source.size)
            assert np.array_equal(saved.pixels[..., known, :], source.pixels[..., known, :]), name


@every_command
@settings(max_examples=12)
@given(st.sampled_from([1, 2, 3, 7, 33]), st.sampled_from([1, 2, 5, 31, 700]), st.booleans())
def test_any_size_from_one_pixel_up(task, height, width, is_turned):
    size = (width, height) if is_turned else (height, width)
    result = CALLS[task](np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))
    if task == "classify":
        assert result.sum() == pytest.approx(1)
    else:
        assert result.shape[:2] == tuple(int(side * (1.5 if task == "upscale" else 1) + 0.5) for side in size)


@every_command
def test_calls_from_several_threads_give_the_same_results(task):
    images = [np.dstack([nuclei(41 + 7 * i, 90 - 3 * i, i)[0]] * 3) for i in range(6)] * 2
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(CALLS[task], images))
    assert all(map(np.array_equal, together, map(CALLS[task], images)))


@every_writer
def test_a_folder_gives_the_files_of_lone_calls(task, visionop):
    names = [f"{index}.png" for index in range(5)]
    for index, name in enumerate(names):
        add_photograph(name)
        Image.fromarray(np.roll(photo(), 9 * index, 1)).save(Path("in", name))
        visionop(*COMMANDS[task], Path("in", name))
    alone = files()
    shutil.rmtree("out")
    assert visionop(*COMMANDS[task], "in")[0] == 0
    assert (files(), len(alone)) == (alone, 3 * len(names))


@every_command
def test_a_tiff_without_an_image_is_called_damaged(task, visionop):
    add_photograph("a.tif")
    Path("in/a.tif").write_bytes(b"II*\0" + b"junk" * 20)
    code, _, err = visionop(*COMMANDS[task], "in")
    assert (code, "a.tif: is damaged" in err) == (1, True), err


@every_command
def test_a_file_that_declares_an_enormous_size_stops_no_other(task, visionop):
    for name in ("bomb.png", "fine.png"):
        add_photograph(name)
    content = Path("in/bomb.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 10**6, 10**6) + content[24:29]
    Path("in/bomb.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    code, out, err = visionop(*COMMANDS[task], "in")
    assert (code, "fine.png" in out) == (1, True)
    assert "bomb.png: " in err
    assert "over the limit" in err


@every_writer
def test_two_inputs_that_would_share_a_name_are_both_refused(task, visionop):
    for name in ("a.jpg", "a.png"):
        add_photograph(name)
    code, _, err = visionop(*COMMANDS[task], "in")
    assert (code, err.count("would share"), Path("out").exists()) == (1, 2, False)


@pytest.fixture(params=["No space left on device", "Read-only file system"])
def failing_disk(request, monkeypatch):
    """Returns the switch. A full disk fails in the middle of a file; a read-only one, before it."""
    opened = Path.open

    def refuse(path, mode="r", *rest, **options):
        if "w" not in mode:
            return opened(path, mode, *rest, **options)
        if "Read-only" in request.param:
            raise OSError(errno.EROFS, request.param)
        opened(path, "wb").close()
        return opened(Path("/dev/full"), mode, *rest, **options)

    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    return lambda: monkeypatch.setattr(Path, "open", refuse) or request.param


@pytest.mark.parametrize(
    "command",
    [
        *[[*COMMANDS[task], "in"] for task in list(COMMANDS)[1:]],
        ["segment", "in", "--instances", "--overlay", "-o", "out"],
        ["train", "operator", "fields.npz", "-o", "out", "--epochs", 1, "--width", 4],
        ["pde", "predict", "fields.npz", "-o", "out"],
        ["eval", "operator", "fields.npz", "-o", "out"],
        ["export", CLASSIFIER, "-o", "out"],
    ],
    ids=lambda command: f"{command[0]}-{len(command)}",
)
def test_a_failing_disk_gets_one_line_and_leaves_earlier_results_whole(command, visionop, failing_disk):
    add_photograph("a.png")
    np.savez("fields.npz", **dict(zip("xy", api.pde.darcy_data(4, 9))))
    assert visionop(*command)[0] == 0
    before, cause = files(), failing_disk()
    code, _, err = visionop(*command, "--overwrite")
    (line,) = [line for line in err.splitlines() if line.startswith("error")]
    assert (code, cause in line, line.startswith("error: out")) == (1, True, True), line
    assert files() == before


@pytest.mark.parametrize(
    ("stored", "command"),
    [
        ("format_1", ["classify", "in"]),
        ("segment_format_1", [*COMMANDS["segment"], "in"]),
        ("inpaint_format_1", [*COMMANDS["inpaint"], "in"]),
        ("upscale_format_1", [*COMMANDS["upscale"], "in"]),
        ("operator_format_1/fourier", ["pde", "predict", "in/a.npy", "-o", "out"]),
        ("forecast_format_1/fno2d", ["pde", "predict", "in/a.npy", "-o", "out"]),
    ],
)
@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("config.json", lambda old: old.replace(b'"format_version": 1', b'"format_version": 9'), "upgrade"),
        ("config.json", lambda old: old[:50], "damaged"),
        ("config.json", lambda old: old.replace(b'"model": {', b'"model": {"new": 1,'), "damaged"),
        ("model.safetensors", lambda old: old[:-9], "damaged"),
        ("metrics.json", lambda old: b"[]", "damaged"),
    ],
    ids=["newer", "cut", "unknown-field", "weights", "metrics"],
)
def test_a_damaged_or_newer_run_gets_one_line(stored, command, name, damage, cause, visionop):
    add_photograph("a.png")
    path = shutil.copytree(STORED / stored, Path("run")) / name
    path.write_bytes(damage(path.read_bytes()))
    code, _, err = visionop(*command, "--model", "run")
    assert (code, err.count("\n"), cause in err, Path("out").exists()) == (1, 1, True, False), err
