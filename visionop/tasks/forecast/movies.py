"""Movies of fields, from files or from Python, and the clips that are cut from them."""

import itertools
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import VisionopError
from ...files.fields import describe, open_arrays, read_field
from ..operator.pairs import HELD_OUT_SHARE, digest, from_array
from .model import Spec

STANDARD_AXES = "NTCYX"
MAX_COLOURS, MAX_LIKELY_CHANNELS, MAX_LIKELY_ASPECT = 3, 4, 4


@dataclass(frozen=True)
class Movies:
    """`frames` is `(samples, time, C, H, W)`; `axes` and `array_name` are as it was stored."""

    name: str
    frames: Tensor
    axes: str
    array_name: str | None = None

    @property
    def size(self) -> list[int]:
        return list(self.frames.shape[3:])

    def digest(self) -> str:
        return digest(self.frames)

    def hold_out(self, length: int) -> tuple["Movies", "Movies"]:
        """The last tenth of the movies. Of a single one, the last tenth in time, or `length` frames."""
        axis = 0 if len(self.frames) > 1 else 1
        total = self.frames.shape[axis]
        held = max(length if axis else 1, round(HELD_OUT_SHARE * total))
        if axis and total - held < length:
            raise VisionopError(
                f"{self.name}: a single movie needs {2 * length} frames, to train on and to validate on, "
                f"and has {total}" + ("; shorten --horizon or --given" if length > 2 else "")
            )
        kept, end = self.frames.split([total - held, held], axis)
        return replace(self, frames=kept), replace(self, frames=end, name=f"the held-out end of {self.name}")

    def clips(self, given: int, ahead: int, overlapping: bool = False) -> "Clips":
        if self.frames.shape[1] < given + ahead:
            raise VisionopError(
                f"{self.name}: has {self.frames.shape[1]} frames a movie, too few for {given} given "
                f"and {ahead} to predict"
            )
        return Clips(self.frames.unfold(1, given + ahead, 1 if overlapping else ahead).movedim(-1, 2), given)

    def as_stored(self, frames: Tensor) -> np.ndarray:
        """Other frames, laid out as these were."""
        present = [axis for axis in STANDARD_AXES if axis in self.axes]
        squeezed = frames.reshape(
            [side for axis, side in zip(STANDARD_AXES, frames.shape) if axis in present]
        )
        return squeezed.permute([present.index(axis) for axis in self.axes]).contiguous().numpy()


@dataclass(frozen=True)
class Clips:
    """Pairs of given frames and those that follow. `windows` is `(samples, starts, time, C, H, W)`."""

    windows: Tensor
    given: int

    def __len__(self) -> int:
        return self.windows.shape[0] * self.windows.shape[1]

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        clip = self.windows[divmod(index, self.windows.shape[1])]
        return clip[: self.given], clip[self.given :]

    def batch(self, indices: range) -> tuple[Tensor, Tensor]:
        given, following = zip(*(self[index] for index in indices))
        return torch.stack(given), torch.stack(following)


def read_movies(data: Any, name: str | None, axes: str | None, spec: Spec | None) -> Movies:
    """Data for a new model, or for that of `spec`, whose training data settles what is left open."""
    data = data() if callable(data) else data
    if isinstance(data, str | os.PathLike):
        path = Path(data)
        with open_arrays(path) as arrays:
            found = [each for each, array in arrays.items() if len(array.shape) >= 3]
            if spec and spec.input_name in found:
                found = [spec.input_name]
            if not name and len(found) != 1:
                raise VisionopError(f"{path}: has {describe(arrays)}; choose the movies with --input-name")
            name = name or found[0]
            source, label, array = os.fspath(data), f"{path}: '{name}'", read_field(path, arrays, name)
    else:
        source, label, name = "the given array", "the array", None
        array = from_array(data, label)
    described = f"{label} has shape {array.shape}"
    axes = (
        _checked_axes(axes.upper(), array.ndim, described)
        if axes
        else _likely_axes(array.shape, spec, described)
    )
    missing = [axis for axis in STANDARD_AXES if axis not in axes]
    frames = torch.from_numpy(array).view(*[1] * len(missing), *array.shape)
    frames = frames.permute([[*missing, *axes].index(axis) for axis in STANDARD_AXES])
    if min(frames.shape[3:]) < 2:
        raise VisionopError(f"{described}, read as {axes}: a frame needs 2 points a side or more")
    if spec and frames.shape[2] != len(spec.output_mean):
        raise VisionopError(
            f"{described}, read as {axes}, but the model has {len(spec.output_mean)} channels"
        )
    return Movies(source, frames, axes, name)


def _checked_axes(axes: str, rank: int, described: str) -> str:
    if not len(axes) == len(set(axes)) == rank or not set("TYX") <= set(axes) <= set(STANDARD_AXES):
        raise VisionopError(
            f"{described}, which '{axes}' does not name: give T, Y, X and any N (samples) and C, once each"
        )
    return axes


def _likely_axes(shape: tuple[int, ...], spec: Spec | None, described: str) -> str:
    if not 3 <= len(shape) <= 5:
        raise VisionopError(f"{described}, but movies are (samples, time, [channels,] height, width)")
    if spec:
        batched = spec.axes if "N" in spec.axes else f"N{spec.axes}"
        for axes in (batched, batched.replace("N", "")):
            if len(axes) == len(shape) and dict(zip(axes, shape)).get("C", 1) == len(spec.output_mean):
                return axes
    if len(shape) < 5:
        axes = "NTYX"[-len(shape) :]
    else:
        axes = "NTYXC" if shape[-1] <= MAX_LIKELY_CHANNELS < shape[-3] else STANDARD_AXES
    if _is_doubtful(dict(zip(axes, shape))):
        first = "N" * (len(shape) > 3)
        others = "NCTYX or NYXTC" if len(shape) == 5 else f"{first}YXT, TCYX or TYXC" if first else "YXT"
        raise VisionopError(f"{described}; name its axes with --axes, such as {axes}, {others} (N: samples)")
    return axes


def _is_doubtful(sides: dict[str, int]) -> bool:
    """Videos may have channels where time is expected; the FNO paper's files, from MATLAB, have time last."""
    frame, others = (sides["Y"], sides["X"]), [side for axis, side in sides.items() if axis != "N"]
    is_square_elsewhere = any(a == b > MAX_LIKELY_CHANNELS for a, b in itertools.pairwise(others))
    return (
        (frame[0] != frame[1] and is_square_elsewhere)
        or max(frame) > MAX_LIKELY_ASPECT * min(frame)
        or ("N" in sides and sides["T"] <= MAX_COLOURS and sides.get("C", math.inf) > sides["T"])
    )
