"""The nuclei model: scores at three scales, speed beside a U-Net's, and memory on a large image."""

import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import segmentation_models_pytorch as smp
import skimage.data
import tifffile
import torch
from PIL import Image
from timing import LAYOUTS, best, device_parser, print_hardware, print_header, print_row, race

import visionop


def field(side: int) -> np.ndarray:
    """Stained tissue, tiled."""
    return np.tile(skimage.data.immunohistochemistry(), (side // 512 + 1, side // 512 + 1, 1))[:side, :side]


def scores(data: Path, model: str, device: str) -> None:
    """Pillow resizes images bicubically and masks by nearest neighbour. The model is not told."""
    print_header("Scale", "Dice", "Object F1", "Otsu's Dice", "F1 with watershed")
    for scale in (1, 0.5, 2):
        with tempfile.TemporaryDirectory() as folder:
            for kind, resample in (("images", Image.Resampling.BICUBIC), ("masks", Image.Resampling.NEAREST)):
                Path(folder, kind).mkdir()
                for path in (data / kind).glob("*.png"):
                    image = Image.open(path)
                    size = round(image.width * scale), round(image.height * scale)
                    image.resize(size, resample).save(Path(folder, kind, path.name), compress_level=1)
            score = visionop.evaluate("segment", folder, model, device)
        figures = score.dice, score.f1, score.baseline["dice"], score.baseline["f1"]
        print_row(f"×{scale}", *(f"{figure:.3f}" for figure in figures))


@torch.inference_mode()
def speed(model: str, device: str) -> None:
    """Ours goes from pixels to a mask, contrast and tiling included. The peer is timed to its logits."""
    print_header("Input", "visionop ms", "Its network alone, ms", "U-Net ms", "Speed ×", "Network alone ×")
    segmenter = visionop.load(model, device)
    for side in (256, 512, 1200, 2048):
        pixels = field(side)
        x = torch.randn(1, 3, side + -side % 32, side + -side % 32, device=device)
        runners = {
            ("ours", ""): partial(visionop.segment, pixels, segmenter),
            ("network", ""): partial(segmenter.network, x),
        }
        for name, layout in LAYOUTS.items():
            peer = (
                smp.Unet("resnet18", encoder_weights=None, classes=2).eval().to(device, memory_format=layout)
            )
            runners["peer", name] = partial(peer, x.contiguous(memory_format=layout))
        times = race(runners, seconds=1.5)
        ours, network, peer_time = (best(times, side) for side in ("ours", "network", "peer"))
        print_row(f"{side}²", ours, network, peer_time, peer_time / ours, peer_time / network)


def files(data: Path, model: str, device: str) -> None:
    """A 16-bit mosaic of nuclei, by command. The peak is the largest so far, so the rows rise in size."""
    print_header("16-bit TIFF", "Result", "Seconds", "Peak GiB")
    images = (np.array(Image.open(path)) for path in sorted((data / "images").glob("*.png")))
    tiles = [image for image in images if image.shape == (256, 256)][:64]
    mosaic = np.block([[tiles[(8 * row + column) % len(tiles)] for column in range(8)] for row in range(8)])
    with tempfile.TemporaryDirectory() as folder:
        for side in (256, 3162, 10_000):
            source = Path(folder, f"{side}.tif")
            tifffile.imwrite(source, np.tile(mosaic.astype(np.uint16) * 16, (5, 5))[:side, :side])
            for result, flags in (("mask", []), ("objects and table", ["--instances"])):
                command = [
                    "segment",
                    source,
                    "-o",
                    Path(folder, result),
                    "--model",
                    model,
                    "--device",
                    device,
                ]
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-m", "visionop", *command, "--overwrite", *flags],
                    check=True,
                    capture_output=True,
                )
                peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
                print_row(f"{side}²", result, time.perf_counter() - start, peak)


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("part", choices=["scores", "speed", "files"])
    parser.add_argument("data", type=Path, nargs="?", help="a folder with images/ and masks/ of nuclei")
    parser.add_argument("--model", default="nuclei")
    options = parser.parse_args()
    print_hardware(options.device)
    if options.part == "speed":
        speed(options.model, options.device)
    else:
        {"scores": scores, "files": files}[options.part](options.data, options.model, options.device)


if __name__ == "__main__":
    main()
