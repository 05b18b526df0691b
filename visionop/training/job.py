"""What a task gives the loop, and the settings that the user gives it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor, nn

from ..errors import VisionopError
from ..hardware import PRECISIONS

Loss = Callable[[Tensor, Tensor], Tensor]


class Examples(Protocol):
    """Pairs of input and target. Random augmentation may use the global generators: the loop seeds them."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> tuple[Any, Any]: ...


@dataclass(frozen=True, kw_only=True)
class Job:
    """
    Attributes:
        parameter_groups: For AdamW. A group's `lr_scale` multiplies the learning rate.
        lr: The peak learning rate, unless the user sets one.
        loss: The mean over a batch, from outputs and targets.
        tally: Counts from a batch's outputs and targets, which are summed over the validation set.
        summarise: Named scores from that sum.
        description: JSON from which the task can rebuild the model.
    """

    model: nn.Module
    parameter_groups: list[dict[str, Any]]
    lr: float
    train_set: Examples
    val_set: Examples
    loss: Loss
    tally: Callable[[Tensor, Tensor], Tensor]
    summarise: Callable[[Tensor], dict[str, float]]
    description: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `visionop.train` that every task shares. `batch_size` is the total over processes."""

    epochs: int | None = None
    minutes: float | None = None
    lr: float | None = None
    batch_size: int = 32
    seed: int = 0
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.epochs is not None and self.minutes is not None:
            raise VisionopError("give a budget in epochs or in minutes, not both")
        for name in ("epochs", "minutes", "lr", "batch_size"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise VisionopError(f"{name} must be positive and finite, not {value}")
        if self.seed < 0:
            raise VisionopError(f"seed must be 0 or more, not {self.seed}")
        if self.precision not in ("auto", *PRECISIONS):
            raise VisionopError(f"precision must be auto, {', '.join(PRECISIONS)}, not '{self.precision}'")
