"""Random views of an image or volume, and the same view of its mask."""

import math
import random
from dataclasses import dataclass

import numpy as np
import torch
from kornia.geometry.transform import warp_affine, warp_affine3d
from scipy.spatial.transform import Rotation
from torch import Tensor

VOLUME_DEGREES, VOLUME_ZOOM, VOLUME_SHIFT = 12, 0.12, 0.06


@dataclass(frozen=True)
class Moves:
    """
    Attributes:
        zoom: The least and greatest enlargement.
        flips: Whether left and right may swap.
        turns: Whether the image has no up, so that any turn is as good.
        exact_share: Of the views, those whose pixels are not resampled, as at prediction.
    """

    zoom: tuple[float, float] = (1.0, 1.0)
    flips: bool = False
    turns: bool = False
    exact_share: float = 0.0


def plane_view(moves: Moves, size: np.ndarray, crop: np.ndarray, focus: np.ndarray | None) -> np.ndarray:
    """The 3×3 matrix from a crop's (row, column) to the image's. The crop shows `focus`, if given."""
    linear = np.diag([1.0, random.choice((1, -1)) if moves.flips else 1])
    is_exact = random.random() < moves.exact_share
    if moves.turns:
        angle = random.randrange(4) * math.pi / 2
        angle += random.uniform(0, math.pi / 2) if not is_exact and random.random() < 0.5 else 0
        linear = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) @ linear
    if not is_exact:
        stretch = random.uniform(-0.08, 0.08)
        linear = linear / np.exp(random.uniform(*np.log(moves.zoom)) + np.array([stretch, -stretch]))
    reach = np.linalg.norm(linear * crop, axis=1) / 2
    anywhere = np.random.rand(2) * size if focus is None else focus + np.random.uniform(-0.8, 0.8, 2) * reach
    margin = np.minimum(reach, size / 2)
    centre = margin + (size - 2 * margin) * np.random.rand(2) if focus is None else anywhere
    offset = centre.clip(margin, size - margin) - 0.5 - linear @ (crop - 1) / 2
    return _homogeneous(linear, offset.round() if is_exact else offset)


def volume_view(moves: Moves, size: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The 4×4 matrix from the training grid to the whole volume, a little turned, stretched and shifted."""
    turn = Rotation.from_rotvec(np.random.uniform(-VOLUME_DEGREES, VOLUME_DEGREES, 3), degrees=True)
    linear = (size / grid)[:, None] * turn.as_matrix() * np.exp(np.random.uniform(-1, 1, 3) * VOLUME_ZOOM)
    if moves.flips:
        linear = linear * np.random.choice((1, -1), 3)
    centre = (size - 1) / 2 + np.random.uniform(-1, 1, 3) * VOLUME_SHIFT * size
    return _homogeneous(linear, centre - linear @ (grid - 1) / 2)


def whole_view(size: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return _homogeneous(np.diag(size / grid), (size / grid - 1) / 2)


def shifted_view(corner: np.ndarray) -> np.ndarray:
    return _homogeneous(np.eye(len(corner)), corner)


def footprint(view: np.ndarray, size: np.ndarray, grid: np.ndarray) -> tuple[tuple[slice, ...], np.ndarray]:
    """The part of the source that a view reads, and the view of that part alone."""
    linear, offset = view[:-1, :-1], view[:-1, -1]
    centre, reach = linear @ (grid - 1) / 2 + offset, np.abs(linear) @ (grid - 1) / 2
    start = np.floor(centre - reach - 1).clip(0, size - 1).astype(int)
    stop = np.ceil(centre + reach + 2).clip(start + 1, size).astype(int)
    return tuple(map(slice, start, stop)), _homogeneous(linear, offset - start)


def warp(values: Tensor, view: np.ndarray, grid: np.ndarray, mode: str) -> Tensor:
    """Floats `(C, *source)` to `(C, *grid)`. Beyond its border, the source is mirrored."""
    order = [*range(len(grid))][::-1] + [len(grid)]  # kornia puts x first.
    forward = torch.from_numpy(np.linalg.inv(view)[np.ix_(order, order)][None, :-1]).float()
    function = warp_affine if len(grid) == 2 else warp_affine3d
    return function(values[None], forward, tuple(grid.tolist()), mode, "reflection", True)[0]


def _homogeneous(linear: np.ndarray, offset: np.ndarray) -> np.ndarray:
    matrix = np.eye(len(offset) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = linear, offset
    return matrix
