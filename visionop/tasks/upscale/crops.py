"""Training examples: a crop of a picture, and a small, perhaps damaged, copy of it."""

import random
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..pictures import Album, Picture
from ..planes import rounded
from .degrade import compressed, resized
from .model import COLOURS

SCALES = (1.5, 2, 2, 2, 3, 3, 4, 4, 4, 4)
FILTER_SHARES = {"bicubic": 0.89, "box": 0.07, "lanczos": 0.04}
JPEG_SHARE, JPEG_QUALITIES = 0.12, (55, 96)
GREY_SHARE = 0.05
CANDIDATES = 3
BLOCK_SIDE = 256
MIN_TRAINING_CROPS, VALIDATION_CROPS = 4096, 512


class Crops:
    """The input is `side` pixels square. The target's size is drawn, so it comes padded with NaN.

    Crops for validation are plain bicubic reductions, so that scores compare from run to run.
    """

    def __init__(self, files: list[Path], side: int, is_training: bool, required: bool = True) -> None:
        self.side, self.largest, self.is_training = side, side * int(max(SCALES)), is_training
        self.album = Album(files, self.largest, max(BLOCK_SIDE, self.largest), required)

    def __len__(self) -> int:
        if not self.album.pictures:
            return 0
        if not self.is_training:
            return VALIDATION_CROPS
        return max(MIN_TRAINING_CROPS, self.album.area // self.largest**2)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        size = round(self.side * random.choice(SCALES))
        # Most of a photograph is smooth, and teaches little.
        picture, top, left = max((self._place(size) for _ in range(CANDIDATES)), key=partial(_detail, size))
        truth = picture.part(top, left, size, size)
        if self.is_training:
            small, truth = self._varied(truth)
        else:
            small = resized(truth, self.side, self.side)
        target = np.full((COLOURS, self.largest, self.largest), np.nan, np.float32)
        target[:, :size, :size] = truth
        given = torch.from_numpy(rounded(small, picture.levels)).expand(COLOURS, -1, -1)
        return given, torch.from_numpy(target)

    def _place(self, size: int) -> tuple[Picture, int, int]:
        picture = self.album.draw()
        height, width = picture.pixels.shape[:2]
        return picture, random.randint(0, height - size), random.randint(0, width - size)

    def _varied(self, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        truth = truth[:, :: random.choice((1, -1)), :: random.choice((1, -1))]
        truth = np.ascontiguousarray(truth.swapaxes(1, 2) if random.random() < 0.5 else truth)
        if random.random() < GREY_SHARE:
            truth = truth.mean(0, keepdims=True)
        (filter_name,) = random.choices(list(FILTER_SHARES), list(FILTER_SHARES.values()))
        small = resized(truth, self.side, self.side, filter_name)
        if random.random() < JPEG_SHARE:
            subsampling = random.choice(("4:2:0", "4:2:0", "4:4:4"))
            shift = random.choice((0, random.randrange(8)))
            small = compressed(small, random.randint(*JPEG_QUALITIES), subsampling, shift)
        return small, truth


def _detail(size: int, place: tuple[Picture, int, int]) -> float:
    picture, top, left = place
    rows = picture.pixels[top : top + size : 4, left : left + size, 0].astype(np.float32)
    low, high = picture.value_range
    return float(np.abs(np.diff(rows)).mean()) / (high - low or 1)
