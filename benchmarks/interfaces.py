"""Every task through Python and the command line, and what files and start-up add to the bare model."""

import argparse
import contextlib
import io
import itertools
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
import torch
from sample_files import SCALE, Samples, training_data
from timing import print_hardware, print_header, print_row, race

import visionop
from visionop.allocator import keep_freed_memory, stop_collecting_imports
from visionop.api.inference import DEFAULT_MODELS
from visionop.cli.commands import app
from visionop.training.batches import Batches

TASKS = "classify", "segment", "inpaint", "upscale"
SMALL, MEDIUM, LARGE = (320, 240), (1164, 860), (3680, 2720)  # The last two are 1 and 10 megapixels.
FOLDER_SIDES, MEMORY_SIDES = (96, 448), (32, 256)
TURNS = 9  # The folder and the bare model take turns, a part of the images at a time.
TRAINING_SECONDS = 10


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def command(task: str, source: Path, samples: Samples) -> list[str]:
    own = {"inpaint": ["--mask", samples.masks], "upscale": ["--scale", SCALE]}.get(task, [])
    saving = [] if task == "classify" else ["-o", samples.results, "--overwrite"]
    return list(map(str, [task, source, *own, *saving, "--device=cpu"]))


def call(task: str, source: Path, samples: Samples, save: bool = True) -> Any:
    own = {"inpaint": [samples.masks / f"{source.stem}.png"], "upscale": [SCALE]}.get(task, [])
    saving = {"out": samples.results / f"{source.stem}.png", "overwrite": True}
    return getattr(visionop, task)(
        source, *own, device="cpu", **saving if save and task != "classify" else {}
    )


def after_start_up(arguments: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        assert not app(arguments, standalone_mode=False)


def seconds(runners: list[Callable[[], object]], rounds: int) -> list[float]:
    return [each / 1000 for each in race(dict(enumerate(runners)), 0, rounds).values()]


def clocked(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def small(task: str, samples: Samples) -> list[object]:
    source = samples.write("small", *SMALL)
    (inside,) = seconds([partial(call, task, source, samples)], 15)
    commands = ["-m", "visionop", *command(task, source, samples)], ["-c", "import timm"]
    outside, imports = seconds([partial(python, *each) for each in commands], 5)
    return [1000 * inside, outside, imports, outside - imports]


def large(task: str, samples: Samples) -> list[object]:
    medium, big = samples.write("medium", *MEDIUM), samples.write("large", *LARGE)
    (less,) = seconds([partial(call, task, medium, samples)], 3)
    more = clocked(partial(call, task, big, samples))
    return [less, more, more / less, clocked(partial(python, "-m", "visionop", *command(task, big, samples)))]


def folder(task: str, samples: Samples, count: int = 500) -> list[object]:
    """The bare model gets tensors that are ready in memory, and keeps no result."""
    model = visionop.load(DEFAULT_MODELS[task])

    @torch.inference_mode()
    def bare(inputs: list[tuple[Any, ...]]) -> None:
        for arguments in inputs:
            model(*arguments)

    def from_python(sources: list[Path]) -> object:
        if task == "classify":
            return visionop.classify(sources, device="cpu")
        return [call(task, source, samples) for source in sources]

    totals, sizes = np.zeros(3), np.random.default_rng(0).integers(*FOLDER_SIDES, (count, 2))
    call(task, samples.write("first", *SMALL), samples)
    for turn, part in enumerate(np.array_split(sizes, TURNS)):
        sources = [samples.write(f"{turn}/{turn}-{i}", *size) for i, size in enumerate(part.tolist())]
        runners = [
            partial(bare, samples.tensors(sources)),
            partial(from_python, sources),
            partial(after_start_up, command(task, sources[0].parent, samples)),
        ]
        for index in np.roll(range(3), turn):  # The first to meet a size prepares torch's kernels for it.
            totals[index] += clocked(runners[index])
    return [*(count / totals).tolist(), f"{totals[0] / totals[2]:.0%}"]


def memory(task: str, samples: Samples) -> list[object]:
    sides = np.random.default_rng(0).permutation(list(itertools.product(range(*MEMORY_SIDES), repeat=2)))
    readings = []
    for size in sides[:1000].tolist():
        call(task, samples.write("any", *size), samples, save=False)
        readings.append(psutil.Process().memory_info().rss // 2**20)
    return [max(readings[end - 100 : end]) for end in (100, 250, 500, 750, 1000)]


def threads(task: str, samples: Samples) -> list[object]:
    sources = [samples.write(str(index), 100 + 13 * index, 260 - 7 * index) for index in range(24)]
    run = partial(call, task, samples=samples, save=False)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, sources))
    return [f"{sum(map(np.array_equal, together, map(run, sources)))} of {len(sources)}"]


def training(task: str, samples: Samples) -> list[object]:
    """From the end of the first step: the time in the steps, and that spent waiting for their batches."""
    waits, steps, batches = [], [], Batches.training

    def watched(*arguments: Any) -> Iterator[Any]:
        asked = time.perf_counter()
        for batch in batches(*arguments):
            waits.append((given := time.perf_counter()) - asked)
            yield batch
            steps.append((asked := time.perf_counter()) - given)

    data = training_data(task, samples)
    with mock.patch.object(Batches, "training", watched), contextlib.redirect_stderr(io.StringIO()):
        visionop.train(task, data, samples.results, minutes=TRAINING_SECONDS / 60, device="cpu")
    wait, step = np.mean(waits[1:]), np.mean(steps[1:])
    return [1000 * step, 1000 * wait, f"{wait / (wait + step):.1%}"]


PARTS: dict[str, tuple[Callable[[str, Samples], list[object]], list[str]]] = {
    "small": (small, ["Python ms", "Command s", "`import timm` s", "Difference s"]),
    "large": (large, ["Python, 1 MP s", "Python, 10 MP s", "Ratio", "Command, 10 MP s"]),
    "folder": (folder, ["Bare model, images/s", "Python", "Command", "Command over bare model"]),
    "memory": (memory, ["MiB at 100 images", "250", "500", "750", "1,000"]),
    "threads": (threads, ["The same from 4 threads"]),
    "training": (training, ["Step ms", "Waiting for data ms", "Share"]),
}


def measured(part: str, task: str) -> list[object]:
    keep_freed_memory()  # As the command does, and so for the bare model too.
    stop_collecting_imports()
    with tempfile.TemporaryDirectory() as scratch:
        return PARTS[part][0](task, Samples(task, Path(scratch)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--tasks", nargs="+", help="all by default")
    options = parser.parse_args()
    print_hardware("cpu")
    for name in options.parts:
        print_header(name.title(), *PARTS[name][1])
        for task in options.tasks or TASKS + ("operator", "forecast") * (name == "training"):
            # The memory that an earlier row freed would hide any growth.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                print_row(task, *fresh.submit(measured, name, task).result())
        print()


if __name__ == "__main__":
    main()
