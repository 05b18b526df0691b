"""Training examples: a view of an image or volume, and the same view of its mask."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from . import lighting, warps
from .coding import IGNORED
from .contrast import Contrast
from .labelled import Labelled
from .model import Spec, resized
from .objects import FULL_DEPTH, depth_map

MOVES = {
    "microscope": warps.Moves((0.42, 2.4), flips=True, turns=True, exact_share=0.4),
    "crop-flip": warps.Moves((0.75, 1.6), flips=True, exact_share=0.1),
    "crop": warps.Moves((0.75, 1.6), exact_share=0.1),
    "none": warps.Moves(exact_share=1.0),
}
FOCUSED_SHARE, FOCI_PER_CLASS = 0.4, 64
EMPTY_SHARE = 0.06
MIN_EPOCH, MAX_VALIDATION_CROPS = 16, 256


@dataclass(frozen=True)
class Part:
    """One plane or volume, ready to be cropped.

    Attributes:
        pixels: `(*grid, C)`.
        depth: In the objects, if they are numbered.
        foci: For each class but the first, some of its pixels, so that rare ones are shown often enough.
    """

    pixels: np.ndarray
    contrast: Contrast
    classes: np.ndarray
    depth: np.ndarray | None
    foci: list[np.ndarray]

    @property
    def size(self) -> np.ndarray:
        return np.array(self.classes.shape)

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + 2 * self.classes.nbytes


def prepare_parts(labelled: Labelled, spec: Spec) -> list[Part]:
    parts = []
    for pixels, (classes, objects) in zip(spec.parts(labelled.scan), labelled.truths(spec.coding, spec.dims)):
        contrast = spec.contrast(pixels)
        if (size := _working_size(classes.shape, spec)) != list(classes.shape):
            pixels = resized(contrast.apply(pixels)[None], size)[0].movedim(0, -1).numpy()
            contrast = Contrast(np.zeros(1), np.ones(1))
            nearest = np.ix_(*((np.arange(n) + 0.5) * old // n for n, old in zip(size, classes.shape)))
            nearest = tuple(index.astype(int) for index in nearest)
            classes, objects = classes[nearest], None if objects is None else objects[nearest]
        depth = None if objects is None else depth_map(objects)
        parts.append(Part(pixels, contrast, classes, depth, _foci(classes) if spec.dims == 2 else []))
    return parts


class Views:
    """Targets are classes `(*grid)`, or for numbered objects `(2, *grid)`: class and depth.

    Args:
        read: From the number of a file to its parts.
        sizes: Of each file's parts.
        augment: A key of `MOVES`, or None for the fixed views of validation.
    """

    def __init__(
        self,
        read: Callable[[int], list[Part]],
        sizes: list[list[np.ndarray]],
        spec: Spec,
        augment: str | None,
    ) -> None:
        self.read, self.spec, self.augment = read, spec, augment
        self.grid = np.array(spec.grid)
        self.places = [
            (file, part, turn)
            for file, parts in enumerate(sizes)
            for part, size in enumerate(parts)
            for turn in range(self._turns(size))
        ]
        if augment is None:
            self.places = self.places[:: math.ceil(len(self.places) / MAX_VALIDATION_CROPS) or 1]
        else:
            self.places *= math.ceil(MIN_EPOCH / len(self.places))

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        spec, grid = self.spec, self.grid
        file, number, turn = self.places[index]
        part = self.read(file)[number]
        box, view = warps.footprint(self._view(part, turn), part.size, grid)
        values = part.contrast.apply(part.pixels[box])
        if part.depth is not None:
            values = torch.cat([values, torch.from_numpy(part.depth[box] / np.float32(FULL_DEPTH))[None]])
        values = warps.warp(values, view, grid, "bilinear")
        classes = warps.warp(
            torch.from_numpy(part.classes[box].astype(np.float32))[None], view, grid, "nearest"
        )
        if self.augment is None and spec.dims == 2:  # Mirrored copies are not scored.
            classes = _padded(classes, part.size, grid)
        if part.depth is None:
            target = classes[0].long()
        else:
            values, target = values[:-1], torch.cat([classes, values[-1:]])
        if self.augment == "microscope" and spec.coding.kind != "classes" and random.random() < EMPTY_SHARE:
            values, target = lighting.empty_field(spec.channels, spec.grid, spec.is_colour), 0 * target
        elif self.augment == "microscope":
            values = lighting.microscope(values, spec.is_colour, spec.has_objects)
        elif self.augment not in (None, "none") and spec.value_range is None:
            values = lighting.daylight(values)
        return spec.standardise(values), target

    def _turns(self, size: np.ndarray) -> int:
        """How often a part comes up in an epoch. A large image counts for more, but does not rule."""
        if self.spec.dims == 3:
            return 1
        crops = np.maximum(1, np.round(size / self.grid)).prod()
        return int(crops if self.augment is None else round(crops**0.5))

    def _view(self, part: Part, turn: int) -> np.ndarray:
        size, grid = part.size, self.grid
        if self.spec.dims == 3:
            if self.augment is None or self.augment == "none":
                return warps.whole_view(size, grid)
            return warps.volume_view(MOVES[self.augment], size, grid)
        if self.augment is None:
            counts = np.maximum(1, np.round(size / grid)).astype(int)
            share = (np.array(np.unravel_index(turn, counts)) + 0.5) / counts
            return warps.shifted_view(np.round(share * size - grid / 2).clip(0, np.maximum(0, size - grid)))
        is_focused = part.foci and random.random() < FOCUSED_SHARE
        focus = random.choice(random.choice(part.foci)) if is_focused else None  # type: ignore[arg-type]
        return warps.plane_view(MOVES[self.augment], size, grid, focus)


def _working_size(size: tuple[int, ...], spec: Spec) -> list[int]:
    if spec.dims == 2:
        return [max(1, round(side * spec.scale)) for side in size]
    return [side if side <= 1.5 * wanted else wanted for side, wanted in zip(size, spec.grid)]


def _foci(classes: np.ndarray) -> list[np.ndarray]:
    step = math.ceil((classes.size / 2**16) ** 0.5)
    coarse = classes[::step, ::step]
    places = [np.argwhere(coarse == each) * step for each in np.unique(coarse) if each > 0]
    return [each[:: math.ceil(len(each) / FOCI_PER_CLASS)].copy() for each in places]


def _padded(classes: Tensor, size: np.ndarray, grid: np.ndarray) -> Tensor:
    rows, columns = np.minimum(size, grid).tolist()
    return F.pad(classes[:, :rows, :columns], (0, grid[1] - columns, 0, grid[0] - rows), value=IGNORED)
