"""Training examples: a crop of a picture, at some scale, with holes."""

import math
import random
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..pictures import Album
from .holes import for_training
from .network import COLOURS

MAX_REDUCTION = 5.0  # A deep hole is filled in a reduced image, so the network has to know those too.
MAX_STRETCH = 1.5
BLOCK_SIDE = 512
GREY_SHARE, RECOLOURED_SHARE, TURNED_SHARE, PATTERN_SHARE = 0.05, 0.5, 0.25, 0.06
MIN_TRAINING_CROPS, VALIDATION_CROPS = 4096, 256


class Crops:
    """The input is the colours with their holes blanked, and then 1 where they are known."""

    def __init__(self, files: list[Path], side: int, is_training: bool, required: bool = True) -> None:
        self.side, self.is_training = side, is_training
        self.album = Album(files, side, max(BLOCK_SIDE, side), required)

    def __len__(self) -> int:
        if not self.album.pictures:
            return 0
        if not self.is_training:
            return VALIDATION_CROPS
        return max(MIN_TRAINING_CROPS, self.album.area // self.side**2)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        truth = _varied(self._crop()) if self.is_training else self._crop()
        hole = for_training((self.side, self.side), np.random.default_rng(random.getrandbits(64)))
        known = torch.from_numpy(~hole)[None].float()
        return torch.cat([truth * known, known]), truth.contiguous()

    def _crop(self) -> Tensor:
        picture = self.album.draw()
        height, width = picture.pixels.shape[:2]
        size = self.side * MAX_REDUCTION ** random.uniform(-0.3, 1)
        rows, columns = (
            min(limit, max(self.side, round(size * MAX_STRETCH ** random.uniform(-0.5, 0.5))))
            for limit in (height, width)
        )
        top, left = random.randint(0, height - rows), random.randint(0, width - columns)
        crop = torch.from_numpy(picture.part(top, left, rows, columns))
        if max(rows, columns) > self.side:
            crop = F.interpolate(crop[None], (self.side, self.side), mode="bicubic", antialias=True)[0]
        return crop.expand(COLOURS, -1, -1)


def _varied(crop: Tensor) -> Tensor:
    if random.random() < PATTERN_SHARE:
        crop = _as_pattern(crop)
    if random.random() < 0.5:
        crop = crop.flip(2)
    if random.random() < TURNED_SHARE:
        crop = crop.rot90(random.randint(1, 3), (1, 2))
    if random.random() < RECOLOURED_SHARE:
        crop = crop[random.sample(range(COLOURS), COLOURS)].clamp(0, 1) ** math.exp(random.uniform(-0.4, 0.4))
    if random.random() < GREY_SHARE:
        crop = crop.mean(0, keepdim=True).expand_as(crop)
    return crop


def _as_pattern(crop: Tensor) -> Tensor:
    """A small piece of the crop, repeated on a tilted lattice. Photographs hold too few fences and tiles."""
    side = crop.shape[-1]
    angle = random.choice((0, random.gauss(0, 0.1), random.uniform(0, math.pi)))
    rows, columns = torch.meshgrid(torch.arange(side), torch.arange(side), indexing="ij")
    places = []
    for turn in (angle, angle + math.pi / 2 + random.choice((0, random.gauss(0, 0.2)))):
        period = random.uniform(0.04, 0.25) * side
        phase = (columns * math.cos(turn) + rows * math.sin(turn)) % period / side
        places.append(random.uniform(-0.8, 0.3) + 2 * phase * random.choice((0, 1, 1, 1)))
    pattern = F.grid_sample(crop[None], torch.stack(places, -1)[None], align_corners=False)[0]
    return pattern.lerp(crop, random.uniform(0, 0.4))
