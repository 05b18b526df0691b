"""The pictures in a folder, to train on or to score."""

import hashlib
import itertools
import math
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..console import note, progress_bar
from ..errors import VisionopError, naming
from ..files.folders import PLOT_NAMES, find_images, split_folders
from ..files.images import read_rasters
from ..files.runs import Run
from .planes import channel_groups, to_unit, value_range

HELD_OUT_EVERY = 20
MEMORY_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Picture:
    """One grey or colour plane `(H, W, C)` of a file, at its own depth."""

    path: Path
    pixels: np.ndarray
    value_range: tuple[float, float]

    @property
    def levels(self) -> int:
        """The steps to which a reduction of it is rounded."""
        return 255 if self.pixels.dtype == np.uint8 else 65535

    def part(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        return to_unit(self.pixels[top : top + height, left : left + width], *self.value_range)


class Album:
    """The pictures of some files, in memory. Where they would not fit, blocks of `block_side` stand in."""

    def __init__(self, files: list[Path], min_side: int, block_side: int, required: bool) -> None:
        self.pictures: list[Picture] = []
        for pictures in read_pictures(files, min_side, "Reading", required):
            self.pictures += _within(pictures, MEMORY_BYTES // len(files), block_side)
        areas = [math.prod(picture.pixels.shape[:2]) for picture in self.pictures]
        self.area, self._area_so_far = sum(areas), list(itertools.accumulate(areas))
        self.images = len({picture.path for picture in self.pictures})

    def draw(self) -> Picture:
        """One at random, the larger ones more often."""
        return random.choices(self.pictures, cum_weights=self._area_so_far)[0]


class TrainingFiles:
    """The `train` and `val` files of a folder. `identity` holds the fields by which a spec recalls them."""

    def __init__(self, data: object, val_data: object) -> None:
        splits = _splits(data)
        val_data = val_data or splits.get("val")
        self.data, files = data, list_files(splits.get("train", data))
        self.identity: dict[str, Any] = {"data_id": digest(files), "held_out": val_data is None}
        self.train, self.val = hold_out(files) if val_data is None else (files, list_files(val_data))

    def check_same(self, spec: Any, run: Run) -> None:
        if replace(spec, **self.identity) != spec:
            raise VisionopError(
                f"{run.folder}: was started on other images than {self.data}, or another split"
            )


def list_files(data: object) -> list[Path]:
    if not isinstance(data, str | os.PathLike):
        raise VisionopError(f"this task's data is a folder of images, not {type(data).__name__}")
    if not (path := Path(data)).exists():
        raise VisionopError(f"{path}: no such file or folder")
    # Left in the working folder by an earlier scoring.
    plots = {Path(PLOT_NAMES[task]).resolve() for task in ("inpaint", "upscale")}
    files = [file for file in find_images(path) if file.resolve() not in plots] if path.is_dir() else [path]
    if not files:
        raise VisionopError(f"{path}: has no images")
    return files


def _splits(data: object) -> dict[str, Path]:
    """Without a training folder, one that is called "test" is just more pictures."""
    splits = split_folders(Path(data)) if isinstance(data, str | os.PathLike) and Path(data).is_dir() else {}
    return splits if "train" in splits else {}


def hold_out(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """The files to train on, and one in twenty to validate on. A single file is trained on."""
    held = files[1::HELD_OUT_EVERY]
    return sorted(set(files) - set(held)), held


def digest(files: list[Path]) -> str:
    listing = [(file.name, file.stat().st_size) for file in files if file.exists()]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()[:16]


def files_to_score(data: object, trained_on: str | None) -> tuple[list[Path], str]:
    """And what to call them. Of the files whose digest is `trained_on`, only the held-out ones."""
    splits = _splits(data)
    folder = splits.get("val") or splits.get("test") or splits.get("train") or data
    files = list_files(folder)
    if digest(files) == trained_on and len(files) > 1:
        return hold_out(files)[1], f"the held-out part of {folder}"
    return files, str(folder)


def read_pictures(
    files: list[Path], min_side: int, action: str, required: bool = True
) -> Iterator[list[Picture]]:
    """Each file's planes but the blank ones. A file that has none, or is too small, is named and left out."""
    found = False
    with progress_bar() as bar:
        for path in bar.track(files, description=action):
            try:
                pictures = _planes_of(path, min_side)
            except VisionopError as error:
                note(f"Skipping {error}")
                continue
            found = True
            yield pictures
    if required and not found:
        raise VisionopError(f"{files[0].parent}: has no readable image of {min_side} pixels a side or more")


def _planes_of(path: Path, min_side: int) -> list[Picture]:
    planes = [
        raster.pixels[page][..., group]
        for raster in read_rasters(path)
        for page in np.ndindex(raster.pixels.shape[:-3])
        for group in channel_groups(raster)
        if min(raster.size) >= min_side
    ]
    with naming(path):
        if not planes:
            raise VisionopError(f"is under {min_side} pixels a side")
        pictures = [
            Picture(path, plane, value_range(plane)) for plane in planes if (plane != plane[0, 0]).any()
        ]
        if not pictures:
            raise VisionopError("is blank")
        return pictures


def _within(pictures: list[Picture], budget: int, side: int) -> list[Picture]:
    """A file's planes, or, if they are over its share of the memory, some blocks of them."""
    if sum(picture.pixels.nbytes for picture in pictures) <= budget:
        return pictures
    blocks = [
        replace(picture, pixels=picture.pixels[top : top + side, left : left + side])
        for picture in pictures
        for top in range(0, max(1, picture.pixels.shape[0] - side + 1), side)
        for left in range(0, max(1, picture.pixels.shape[1] - side + 1), side)
    ]
    kept = random.Random(0).sample(blocks, min(len(blocks), max(1, budget // blocks[0].pixels.nbytes)))
    return [replace(block, pixels=block.pixels.copy()) for block in kept]
