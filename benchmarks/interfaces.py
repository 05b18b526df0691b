"""What start-up, file reading and the command line add to the bare model."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import skimage.data
import timm
import torch
from PIL import Image
from timing import print_hardware, print_header, print_row, race

import visionop

FOLDER_IMAGES = 200
IMPORT_TIMER = (
    "import time, timm; start = time.perf_counter(); import visionop; print(time.perf_counter() - start)"
)


def python(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, *map(str, arguments)])


def write_photographs(folder: Path) -> tuple[Path, Path, list[Path]]:
    photo = Image.fromarray(skimage.data.coffee())
    small, large = folder / "small.jpg", folder / "large.jpg"
    photo.save(small)
    photo.resize((6000, 4000)).save(large)
    (folder / "many").mkdir()
    many = [folder / "many" / f"{index}.jpg" for index in range(FOLDER_IMAGES)]
    for index, path in enumerate(many):
        photo.resize((300 + 5 * index, 200 + 4 * index)).save(path)
    return small, large, many


def with_timm(model: torch.nn.Module, paths: list[Path]) -> None:
    """What a timm user would write."""
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    for start in range(0, len(paths), 8):
        with torch.inference_mode():
            model(
                torch.stack([transform(Image.open(path).convert("RGB")) for path in paths[start : start + 8]])
            )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_hardware("cpu")
    import_seconds = min(float(python("-c", IMPORT_TIMER)) for _ in range(3))
    print(f"`import visionop` after `import timm`: {import_seconds:.3f} s\n")
    ours, convnext = (
        timm.create_model(name, pretrained=True).eval() for name in ("afno_atto", "convnext_atto")
    )
    print_header(
        "Input",
        "timm, convnext_atto ms",
        "timm, afno_atto ms",
        "visionop.classify ms",
        "Command ms",
        "`import timm` ms",
    )
    with tempfile.TemporaryDirectory() as folder:
        small, large, many = write_photographs(Path(folder))
        for label, paths in [
            ("600×400 JPEG", [small]),
            ("24-megapixel JPEG", [large]),
            (f"{len(many)} JPEGs", many),
        ]:
            runners = [
                partial(with_timm, convnext, paths),
                partial(with_timm, ours, paths),
                partial(visionop.classify, paths, device="cpu"),
                partial(python, "-m", "visionop", "classify", "--device=cpu", *paths),
                partial(python, "-c", "import timm"),
            ]
            print_row(label, *(round(value) for value in race(dict(enumerate(runners)), rounds=2).values()))


if __name__ == "__main__":
    main()
