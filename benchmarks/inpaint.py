"""The inpainter beside OpenCV's Telea and scikit-image's biharmonic fill: scores, patterns, speed, memory."""

import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import skimage.data
import torch
from feature_distance import FeatureDistance
from PIL import Image
from skimage.restoration import inpaint_biharmonic
from timing import device_parser, print_hardware, print_header, print_row, race

import visionop
from visionop.tasks.inpaint.holes import FOR_SCORING
from visionop.tasks.inpaint.predict import Filler
from visionop.tasks.inpaint.score import Case, biharmonic, cases, filled_by
from visionop.tasks.pictures import list_files

JUDGES = ("resnet18.a1_in1k", "resnet50.a1_in1k")
TELEA_RADIUS = 3


def telea(pixels: np.ndarray, hole: np.ndarray) -> np.ndarray:
    return cv2.inpaint(pixels, hole.astype(np.uint8), TELEA_RADIUS, cv2.INPAINT_TELEA)


def telea_on(case: Case) -> np.ndarray:
    return case.rounded(telea(np.rint(255 * case.given).astype(np.uint8), case.hole) / 255)


def batch(images: list[np.ndarray], device: str) -> torch.Tensor:
    return torch.from_numpy(np.stack(images)).movedim(-1, 1).to(device)


@torch.no_grad()
def scores(folder: Path, models: list[str], judged_by: list[str], device: str) -> None:
    """The first model is also scored without the copying of patterns and texture."""
    fillers = {name: Filler(visionop.load(name, device)) for name in models}
    fillers[f"{models[0]}, network alone"] = Filler(fillers[models[0]].model, copy=False)
    methods = {"Telea": telea_on, "Biharmonic": biharmonic}
    methods |= {name: partial(filled_by, filler) for name, filler in fillers.items()}
    judges = [FeatureDistance(name).to(device) for name in judged_by]
    print_header("Size", "Holes", "Fill", "PSNR", *(f"100 × distance in {name}" for name in judged_by))
    for size in (256, 512):
        figures = defaultdict(list)
        for case in cases(list_files(folder), ("strokes", "box"), size):
            fills = [fill(case) for fill in methods.values()]
            pair = batch(fills, device), batch([case.truth], device)
            distances = [(100 * judge(*pair)).tolist() for judge in judges]
            figures[case.kind].append([[case.psnr(fill) for fill in fills], *distances])
        for kind, table in figures.items():
            for name, means in zip(methods, np.mean(table, 0).T.tolist()):
                print_row(f"{size}²", kind, name, *means)


def patterns(model: str, device: str) -> None:
    """Tilted, unevenly lit and noisy, at a period that is no whole number of pixels."""
    print_header("Size", "Pattern", "Hole", "PSNR in the hole", "Telea", "Biharmonic")
    for size, period, side in ((256, 17.3, 80), (512, 41.7, 200)):
        rows, columns = np.mgrid[:size, :size]
        across, down = (
            (columns * np.cos(turn) + rows * np.sin(turn)) / period for turn in (0.3, 0.3 + np.pi / 2)
        )
        shapes = {
            "stripes": across % 1 < 0.5,
            "checks": (across % 1 < 0.5) ^ (down % 1 < 0.5),
            "drawn brick": (2 * down % 1 < 0.25) | ((across + np.floor(2 * down) / 2) % 1 < 0.12),
        }
        noise = np.random.default_rng(0).normal(0, 4, (size, size))
        images = {name: (60 + 150 * on) * (0.7 + 0.3 * columns / size) + noise for name, on in shapes.items()}
        images["photographed brick"] = np.asarray(Image.fromarray(skimage.data.brick()).resize((size, size)))
        hole = np.pad(np.ones((side, side), bool), (size - side) // 2)
        for name, image in images.items():
            truth = image.round().astype(np.uint8)
            given = truth * ~hole
            ours = visionop.inpaint(given, hole, model, device=device)
            fills = ours, telea(given, hole), 255 * inpaint_biharmonic(given, hole)
            errors = (np.mean((fill[hole] - truth[hole].astype(float)) ** 2) for fill in fills)
            print_row(
                f"{size}²", name, f"{side}²", *(float(10 * np.log10(255**2 / error)) for error in errors)
            )


def speed(model: str, device: str) -> None:
    print_header("Size", "Holes", "visionop ms", "Biharmonic ms", "Speed ×", "Telea ms")
    for size, kind in ((512, "box"), (512, "strokes"), (512, "blob"), (256, "box"), (1024, "box")):
        image = np.asarray(Image.fromarray(skimage.data.astronaut()).resize((size, size)))
        hole = FOR_SCORING[kind]((size, size), np.random.default_rng(0))
        runners = {
            "ours": partial(visionop.inpaint, image, hole, model, device=device),
            "biharmonic": partial(inpaint_biharmonic, image, hole, channel_axis=-1),
            "telea": partial(telea, image, hole),
        }
        ours, theirs, quickest = race(runners, seconds=2, rounds=1 if size > 512 else 3).values()
        print_row(f"{size}²", kind, ours, theirs, theirs / ours, quickest)


def large(model: str, device: str) -> None:
    photograph = np.tile(skimage.data.astronaut(), (6, 8, 1))[:3000, :4000].copy()
    holes = {
        name: np.zeros(photograph.shape[:2], bool) for name in ("300²", "scratch", "300 specks", "1500²")
    }
    holes["300²"][1300:1600, 1800:2100] = holes["1500²"][700:2200, 1200:2700] = True
    for row in range(3000):
        holes["scratch"][row, row * 4 // 3 : row * 4 // 3 + 8] = True
    for top, left in np.random.default_rng(0).integers(0, (2990, 3990), (300, 2)):
        holes["300 specks"][top : top + 6, left : left + 6] = True
    fill = partial(visionop.inpaint, model=model, device=device)
    region = np.s_[1150:1750, 1650:2250]
    whole, alone = race(
        {
            "whole": lambda: fill(photograph, holes["300²"]),
            "alone": lambda: fill(photograph[region], holes["300²"][region]),
        },
        seconds=3,
    ).values()
    print(
        f"300² hole: {whole:.0f} ms in 12 megapixels, {alone:.0f} in its 600² alone, {whole / alone:.2f}×\n"
    )
    print_header(
        "Holes in 12 megapixels", "Seconds from Python", "By command, JPEG to PNG", "Peak GiB so far"
    )
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(photograph).save(path := Path(folder) / "photo.jpg", quality=92)
        commands = {}
        for name, hole in holes.items():
            Image.fromarray(hole).save(mask := Path(folder) / "mask.png")
            arguments = [
                path,
                "--mask",
                mask,
                "-o",
                folder,
                "--overwrite",
                "--model",
                model,
                "--device",
                device,
            ]
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "visionop", "inpaint", *arguments], check=True, capture_output=True
            )
            commands[name] = (
                time.perf_counter() - started,
                resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20,
            )
    for name, hole in holes.items():
        print_row(
            name, race({name: partial(fill, photograph, hole)}, 0, rounds=1)[name] / 1000, *commands[name]
        )


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("what", choices=["scores", "patterns", "speed", "large"])
    parser.add_argument("folder", nargs="?", type=Path, help="for `scores`: the photographs")
    parser.add_argument("--models", nargs="+", default=["inpaint"], help="all but `scores` take the first")
    parser.add_argument("--judges", nargs="*", default=JUDGES, help="timm networks for the feature distance")
    options = parser.parse_args()
    print_hardware(options.device)
    if options.what == "scores":
        scores(options.folder, options.models, options.judges, options.device)
    else:
        {"patterns": patterns, "speed": speed, "large": large}[options.what](
            options.models[0], options.device
        )


if __name__ == "__main__":
    main()
