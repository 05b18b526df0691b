"""A trained operator: a network with the units and the layout of its data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import VisionopError, first_line
from ...files.runs import Run
from ...operators import FNO, GNO, LNO, MGNO, LinearOperator
from ..stored import NEEDS_OWN_NETWORK, load_weights, stored_spec

KERNELS: dict[str, type[nn.Module]] = {
    "fourier": FNO,
    "graph": GNO,
    "multipole": MGNO,
    "low-rank": LNO,
    "linear": LinearOperator,
}


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that an operator is besides its weights. Run folders store it, so fields may only be added.

    Attributes:
        kernel: A key of `KERNELS`, or None for a network that the user built.
        arguments: For that class.
        size: The grid of the training data.
        sampling: Where its samples sit: "periodic", "cell" or "node".
        input_ranges: The least and greatest training value of each input channel.
        channels: Where the stored arrays had their channels: "first" or "last".
        input_name: The stored arrays' names, if the data was a file.
        data_id: A digest of the training data, with any part that was held out.
        held_out: Whether the end of that data served for validation.
    """

    kernel: str | None
    arguments: dict[str, Any] = field(default_factory=dict)
    size: list[int]
    sampling: str
    input_mean: list[float]
    input_std: list[float]
    output_mean: list[float]
    output_std: list[float]
    input_ranges: list[list[float]] = field(default_factory=list)
    channels: str = "first"
    input_name: str | None = None
    output_name: str | None = None
    data_id: str | None = None
    held_out: bool = False


class FieldModel(nn.Module):
    """Maps `(B, C, *grid)` to `(B, C', *grid)` in the data's own units. It is called as its network is."""

    input_mean: Tensor
    input_std: Tensor
    output_mean: Tensor
    output_std: Tensor

    def __init__(self, network: nn.Module, spec: Spec) -> None:
        super().__init__()
        self.network: Any = network
        self.spec = spec
        device = next(network.parameters()).device
        for name in ("input_mean", "input_std", "output_mean", "output_std"):
            self.register_buffer(name, torch.tensor(getattr(spec, name), device=device), persistent=False)

    def forward(self, x: Tensor, size: Sequence[int] | None = None, **scattered: Tensor) -> Tensor:
        on_grid = [] if size is None else [size]
        return self._in_units(self.network(self._standardised(x), *on_grid, **scattered))

    def at(self, x: Tensor, points: Tensor, **scattered: Tensor) -> Tensor:
        return self._in_units(self.network.at(self._standardised(x), points, **scattered))

    def _standardised(self, x: Tensor) -> Tensor:
        x = torch.as_tensor(x)
        if x.dim() < 3 or x.shape[1] != len(self.input_mean):
            raise VisionopError(
                f"expected (samples, {len(self.input_mean)}, *grid), got a tensor of shape {tuple(x.shape)}"
            )
        return ((x.to(self.input_mean.dtype).movedim(1, -1) - self.input_mean) / self.input_std).movedim(
            -1, 1
        )

    def _in_units(self, y: Tensor) -> Tensor:
        return (y.movedim(1, -1) * self.output_std + self.output_mean).movedim(-1, 1)


def from_run(run: Run, network: nn.Module | None = None) -> FieldModel:
    return load_weights(untrained(read_spec(run), network), run)


def read_spec(run: Run) -> Spec:
    return stored_spec(run, "operator", Spec)


def untrained(spec: Spec, network: nn.Module | None = None) -> FieldModel:
    if network is not None:
        return FieldModel(network, spec)
    if spec.kernel is None:
        raise VisionopError(NEEDS_OWN_NETWORK)
    try:
        built = KERNELS[spec.kernel](len(spec.input_mean), len(spec.output_mean), **spec.arguments)
    except (TypeError, ValueError) as error:
        raise VisionopError(f"cannot build the {spec.kernel} operator: {first_line(error)}") from error
    return FieldModel(built, spec)
