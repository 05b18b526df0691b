"""The pictures in a folder, to train on or to score."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...console import note, progress_bar
from ...errors import VisionopError, naming
from ...files.folders import PLOT_NAMES, find_images
from ...files.images import read_rasters
from .planes import channel_groups, to_unit, value_range

HELD_OUT_EVERY = 20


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


def list_files(data: object) -> list[Path]:
    if not isinstance(data, str | os.PathLike):
        raise VisionopError(f"an upscaler's data is a folder of images, not {type(data).__name__}")
    if not (path := Path(data)).exists():
        raise VisionopError(f"{path}: no such file or folder")
    plot = Path(PLOT_NAMES["upscale"]).resolve()  # Left in the working folder by an earlier scoring.
    files = [file for file in find_images(path) if file.resolve() != plot] if path.is_dir() else [path]
    if not files:
        raise VisionopError(f"{path}: has no images")
    return files


def named_split(data: object, *names: str) -> Path | None:
    """The first of these subfolders, if `data` is a folder that has been split."""
    if not isinstance(data, str | os.PathLike) or not (Path(data) / "train").is_dir():
        return None
    return next((Path(data) / name for name in names if (Path(data) / name).is_dir()), None)


def hold_out(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """The files to train on, and one in twenty to validate on. A single file is trained on."""
    held = files[1::HELD_OUT_EVERY]
    return sorted(set(files) - set(held)), held


def digest(files: list[Path]) -> str:
    listing = [(file.name, file.stat().st_size) for file in files if file.exists()]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()[:16]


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
