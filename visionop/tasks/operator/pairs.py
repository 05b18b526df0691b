"""Input and output fields, from files or from Python."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...errors import VisionopError
from ...files.fields import as_field, open_arrays, read_field
from .layout import Layout, find_layout, fitting_layout
from .model import Spec
from .names import pair_names

Data = str | os.PathLike[str] | tuple[Any, Any] | Callable[[], tuple[Any, Any]]
HELD_OUT_SHARE = 0.1


class Reading(NamedTuple):
    """What the user has said about the data."""

    input_name: str | None = None
    output_name: str | None = None
    dims: int | None = None
    channels: str | None = None


@dataclass(frozen=True)
class Pairs:
    """`inputs` and `targets` are `(samples, channels, *grid)`. `names` are those of the stored arrays."""

    name: str
    inputs: Tensor
    targets: Tensor
    layout: Layout
    names: tuple[str | None, str | None] = (None, None)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.inputs[index], self.targets[index]

    @property
    def size(self) -> list[int]:
        return list(self.inputs.shape[2:])

    def digest(self) -> str:
        return digest(self.inputs, self.targets)

    def hold_out(self) -> tuple["Pairs", "Pairs"]:
        """The last tenth, rather than a random one, as neighbouring samples may be frames of one run."""
        if len(self) < 2:
            raise VisionopError(f"{self.name}: training needs 2 samples or more, along the first axis")
        cut = len(self) - max(1, round(HELD_OUT_SHARE * len(self)))
        return (
            replace(self, inputs=self.inputs[:cut], targets=self.targets[:cut]),
            replace(
                self,
                name=f"the held-out end of {self.name}",
                inputs=self.inputs[cut:],
                targets=self.targets[cut:],
            ),
        )


def read_pairs(data: Data, reading: Reading, spec: Spec | None) -> Pairs:
    """Data for a new model, or for that of `spec`, whose training data settles what `reading` leaves open."""
    names: tuple[str | None, str | None] = None, None
    data = data() if callable(data) else data
    if isinstance(data, str | os.PathLike):
        path, source = Path(data), os.fspath(data)
        with open_arrays(path) as arrays:
            names = found = pair_names(path, arrays, reading.input_name, reading.output_name, spec)
            fields = {f"'{name}'": read_field(path, arrays, name) for name in found}
    elif isinstance(data, tuple | list) and len(data) == 2:
        source = "the given arrays"
        fields = {label: from_array(array, label) for label, array in zip(("the input", "the output"), data)}
    else:
        raise VisionopError("fields are given as a file, or as a pair of arrays (inputs, outputs)")
    described = " and ".join(f"{label} has shape {field.shape}" for label, field in fields.items())
    layout = _layout([field.shape for field in fields.values()], reading, spec, f"{source}: {described}")
    inputs, targets = (torch.from_numpy(layout.to_standard(field)) for field in fields.values())
    return Pairs(source, inputs, targets, layout, names)


def digest(*arrays: Tensor) -> str:
    hashed = hashlib.sha256(repr(tuple(tuple(array.shape) for array in arrays)).encode())
    for array in arrays:
        for sample in array:
            hashed.update(sample.contiguous().numpy().data)
    return hashed.hexdigest()[:16]


def from_array(array: Any, label: str) -> np.ndarray:
    if isinstance(array, Tensor):
        array = array.detach().to("cpu", torch.promote_types(array.dtype, torch.float32))
    if np.ma.is_masked(array):
        raise VisionopError(f"{label} has masked values; fill them first")
    try:
        values = np.asarray(array)
    except ValueError as error:
        raise VisionopError(f"{label} must be one array, with every sample on the same grid") from error
    return as_field(values, label)


def _layout(shapes: list[tuple[int, ...]], reading: Reading, spec: Spec | None, described: str) -> Layout:
    if shapes[0][0] != shapes[1][0]:
        raise VisionopError(f"{described}: their first axes, which count the samples, must be equal")
    if spec is None:
        return find_layout(shapes, reading.dims, reading.channels, described)
    counts, dims = (len(spec.input_mean), len(spec.output_mean)), len(spec.size)
    if layout := fitting_layout(list(zip(shapes, counts)), dims, reading.channels or spec.channels):
        return layout
    raise VisionopError(
        f"{described}, but the model maps {counts[0]} → {counts[1]} channels on a {dims}-D grid"
    )
