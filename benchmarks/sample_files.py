"""Inputs of any size for each task, made of scikit-image's bundled pictures."""

import itertools
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import skimage
import torch
from PIL import Image
from torchvision.transforms.v2.functional import pil_to_tensor

import visionop
from visionop.tasks.inpaint.holes import strokes

SCALE = 2
HOLE_SHARE, HOLE_TILE = 0.1, 512


@cache
def pictures(task: str) -> list[np.ndarray]:
    if task == "segment":
        stain = skimage.color.rgb2hed(skimage.data.immunohistochemistry())[..., 0]
        return [skimage.exposure.rescale_intensity(skimage.filters.gaussian(stain), out_range=np.uint8)]
    return [skimage.data.coffee(), skimage.data.astronaut(), skimage.data.chelsea(), skimage.data.rocket()]


def mirrored(pixels: np.ndarray, width: int, height: int) -> Image.Image:
    """Continued and not enlarged, so that a large image has as much detail in each pixel as a small one."""
    sides = [(0, max(0, wanted - side)) for wanted, side in zip((height, width, 0), pixels.shape)]
    return Image.fromarray(np.pad(pixels, sides, "symmetric")[:height, :width])


class Samples:
    """JPEG photographs, PNG microscope fields, and masks whose strokes cover a tenth."""

    def __init__(self, task: str, folder: Path) -> None:
        self.task, self.images, self.masks, self.results = (
            task,
            *(folder / n for n in ("images", "masks", "out")),
        )
        self.pictures, self.random = itertools.cycle(pictures(task)), np.random.default_rng(0)
        self.masks.mkdir()

    def write(self, name: str, width: int, height: int) -> Path:
        path = self.images / f"{name}.{'png' if self.task == 'segment' else 'jpg'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        mirrored(next(self.pictures), width, height).save(path, quality=90)
        if self.task == "inpaint":
            shape = min(height, HOLE_TILE), min(width, HOLE_TILE)
            hole = strokes(shape, self.random, HOLE_SHARE, (0.015, 0.06))
            mirrored(hole, width, height).save(self.masks / f"{path.stem}.png")
        return path

    def tensors(self, paths: list[Path]) -> list[tuple[Any, ...]]:
        """The arguments of the bare model's calls."""

        def read(path: Path) -> torch.Tensor:
            return pil_to_tensor(Image.open(path))[None]

        if self.task == "classify":
            return [(batch,) for batch in torch.rand(len(paths), 3, 224, 224).split(8)]
        if self.task == "inpaint":
            return [(read(path) / 255, read(self.masks / f"{path.stem}.png").float()) for path in paths]
        return [(read(path) / 255, *[SCALE] * (self.task == "upscale")) for path in paths]


def training_data(task: str, samples: Samples) -> Any:
    if task == "operator":
        return visionop.pde.darcy_data(200, 85, 85)
    if task == "forecast":
        return visionop.pde.navier_stokes_data(32, times=range(10, 30))
    for index in range(128):
        path = samples.write(f"{index % 4}/{index}" if task == "classify" else str(index), 640, 480)
        if task == "segment":
            field = np.asarray(Image.open(path))
            labels = skimage.measure.label(field > skimage.filters.threshold_otsu(field))
            Image.fromarray(labels.astype(np.uint16)).save(samples.masks / path.name)
    return samples.images.parent if task == "segment" else samples.images
