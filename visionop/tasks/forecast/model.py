"""A trained forecaster: a network with the units, the mean field and the layout of its movies."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import VisionopError, first_line
from ...files.runs import Run
from ...operators.interpolation import resample
from ..stored import NEEDS_OWN_NETWORK, load_weights, stored_spec
from .networks import NETWORKS, SpaceTimeFNO


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that a forecaster is besides its weights. Run folders store it, so fields may only be added.

    Attributes:
        network: A key of `NETWORKS`, or None for one that the user built.
        arguments: For that class.
        given: Frames that it reads.
        horizon: Frames that it is scored on, and that the 3-D FNO predicts at once.
        size: The grid of the mean field, and of the first training data.
        periodic: Whether each axis of the grid wraps around.
        output_mean: Of each channel, as are the next four.
        step_change: The typical change from one frame to the next.
        leap_change: The typical change from the last given frame to those that one call predicts.
        ranges: The least and greatest training value.
        axes: Of the stored array, such as "NTYX".
        input_name: The stored array's name, if the data was a file.
        data_id: A digest of the training data, with any part that was held out.
        held_out: Whether the end of that data served for validation.
        generated: The settings that made that data, if this package did.
    """

    network: str | None
    arguments: dict[str, Any] = field(default_factory=dict)
    given: int
    horizon: int
    size: list[int]
    periodic: list[bool]
    output_mean: list[float]
    output_std: list[float]
    step_change: list[float]
    leap_change: list[float]
    ranges: list[list[float]]
    axes: str
    input_name: str | None = None
    data_id: str | None = None
    held_out: bool = False
    generated: dict[str, Any] | None = None


class Forecaster(nn.Module):
    """Maps frames, `(B, T, [C,] H, W)`, to those that follow, in the data's own units.

    The network sees the changes between the given frames, the last frame, and the training data's mean
    field, which shows it whatever stays in place, such as a forcing or a coast. It answers with changes.
    """

    mean_field: Tensor
    units: Tensor

    def __init__(self, network: nn.Module, spec: Spec) -> None:
        super().__init__()
        self.network, self.spec = network, spec
        self.training_frames: int | None = None  # How many frames a training step asks for, if not all.
        device = next(network.parameters()).device
        units = [spec.output_mean, spec.output_std, spec.step_change, spec.leap_change]
        self.register_buffer("units", torch.tensor(units, device=device)[..., None, None], persistent=False)
        self.register_buffer("mean_field", torch.zeros(len(spec.output_mean), *spec.size, device=device))

    @property
    def leaps(self) -> bool:
        """Whether one call of the network covers the whole horizon, rather than one frame."""
        return isinstance(self.network, SpaceTimeFNO)

    def forward(self, frames: Tensor, steps: int | None = None, rate: int = 1) -> Tensor:
        """The next `steps` frames, by default the horizon's. The 3-D FNO can give `rate` frames for each."""
        frames = torch.as_tensor(frames)
        if frames.dim() == 4 and len(self.mean_field) == 1:
            return self(frames[:, :, None], steps, rate)[:, :, 0]
        steps = self.spec.horizon if steps is None else steps
        self.check_request(tuple(frames.shape), steps, rate)
        recent = frames[:, -self.spec.given :].to(self.units.dtype)
        place = self._mean_field_on(list(frames.shape[3:])).expand(len(frames), -1, -1, -1)
        at_once = self.spec.horizon * rate if self.leaps else 1
        if self.training and self.training_frames:
            steps, at_once = self.training_frames, self.training_frames if self.leaps else 1
        pieces = []
        for _ in range(0, steps * rate, at_once):
            pieces.append(self._next(recent, place, at_once))
            recent = torch.cat([recent, pieces[-1][:, rate - 1 :: rate]], 1)[:, -self.spec.given :]
        return torch.cat(pieces, 1)[:, : steps * rate]

    def check_request(self, shape: tuple[int, ...], steps: int, rate: int) -> None:
        spec = self.spec
        if len(shape) != 5 or shape[1] < spec.given or shape[2] != len(self.mean_field):
            raise VisionopError(
                f"expected (samples, {spec.given} or more frames, {len(self.mean_field)}, height, width), "
                f"got shape {shape}"
            )
        if steps < 1 or rate < 1:
            raise VisionopError(f"steps and rate must be 1 or more, not {steps} and {rate}")
        if rate > 1 and not self.leaps:
            raise VisionopError("only the fno3d network can answer at another frame rate")
        (height, width), size = spec.size, list(shape[3:])
        is_same_domain = abs(size[0] * width - size[1] * height) <= max(height, width, *size)
        if size != spec.size and not (is_same_domain and spec.network in ("fno2d", "fno3d")):
            raise VisionopError(
                f"the model was trained on {height}×{width} frames, not {size[0]}×{size[1]}; "
                "only an FNO can change the grid, and only over the same domain"
            )

    def _mean_field_on(self, size: list[int]) -> Tensor:
        if size == self.spec.size:
            return self.mean_field
        return resample(self.mean_field[None], size, "periodic", all(self.spec.periodic))

    def _next(self, recent: Tensor, place: Tensor, count: int) -> Tensor:
        mean, std, step_change, leap_change = self.units
        changes = (recent.diff(dim=1) / step_change).flatten(1, 2)
        seen = torch.cat([changes, (recent[:, -1] - mean) / std, place], 1)
        change = self.network(seen, count) if self.leaps else self.network(seen)[:, None]
        return torch.addcmul(recent[:, -1:], change.to(recent.dtype), leap_change)


def from_run(run: Run, network: nn.Module | None = None) -> Forecaster:
    return load_weights(untrained(read_spec(run), network), run)


def read_spec(run: Run) -> Spec:
    return stored_spec(run, "forecast", Spec)


def untrained(spec: Spec, network: nn.Module | None = None) -> Forecaster:
    if network is not None:
        return Forecaster(network, spec)
    if spec.network is None:
        raise VisionopError(NEEDS_OWN_NETWORK)
    channels = len(spec.output_mean)
    try:
        built = NETWORKS[spec.network]((spec.given + 1) * channels, channels, **spec.arguments)
    except (ArithmeticError, RuntimeError, TypeError, ValueError) as error:
        raise VisionopError(f"cannot build the {spec.network} network: {first_line(error)}") from error
    return Forecaster(built, spec)
