"""The options of `visionop.train` that belong to operators, and the network that they describe."""

import math
from dataclasses import dataclass, field
from typing import Any

from ...errors import VisionopError
from ...operators.domain import grid_layout
from ...operators.fourier_kernels import modes_held
from ...operators.mgno import DEFAULT_LEVELS
from .layout import CHANNEL_PLACES
from .losses import LOSSES
from .model import KERNELS

CHOICES: dict[str, tuple[object, ...]] = {
    "kernel": tuple(KERNELS),
    "basis": ("mirror", "fourier", "cosine", "sine"),
    "sampling": ("periodic", "cell", "node"),
    "loss": tuple(LOSSES),
    "augment": ("none", "symmetries"),
    "dims": (1, 2, 3),
    "channels": CHANNEL_PLACES,
}
OWN_OPTIONS = {"modes": "modes", "basis": "basis", "dims": "dims", "grid": "sampling"}
MIRROR_MODES, DENSE_MODES = {1: 64, 2: 24, 3: 10}, {1: 24, 2: 12, 3: 6}
SHARE_OF_HELD_MODES = 0.75  # The finest waves of a grid are mostly aliases, which a finer grid will not have.


@dataclass(frozen=True, kw_only=True)
class Options:
    """See docs/operators.md. `model` is a run folder to start from."""

    model: str | None = None
    kernel: str | None = None
    width: int | None = None
    depth: int | None = None
    modes: int | list[int] | None = None
    basis: str | None = None
    kernel_args: dict[str, Any] = field(default_factory=dict)
    loss: str = "l2"
    weight_decay: float = 0.01
    incremental: bool = True
    augment: str = "none"
    sampling: str | None = None
    input_name: str | None = None
    output_name: str | None = None
    dims: int | None = None
    channels: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise VisionopError(f"{name} must be one of {', '.join(map(str, choices))}, not '{value}'")
        if not 0 <= self.weight_decay < math.inf:
            raise VisionopError(f"weight_decay must be 0 or more, not {self.weight_decay}")
        if taken := self.kernel_args.keys() & OWN_OPTIONS.keys():
            raise VisionopError(
                f"{min(taken)} is set by --{OWN_OPTIONS[min(taken)]}, not by a kernel argument"
            )
        if (
            not isinstance(padding := self.kernel_args.get("padding", 0), int | float)
            or not 0 <= padding < math.inf
        ):
            raise VisionopError(f"padding must be a fraction of the domain, not {padding!r}")
        if self.kernel not in (None, "fourier") and (self.modes is not None or self.basis):
            raise VisionopError(f"modes and basis belong to the fourier kernel, not to the {self.kernel} one")
        if self.kernel == "linear" and (self.width or self.depth):
            raise VisionopError("the linear kernel is one layer, with neither width nor depth")

    def shapes_a_network(self) -> bool:
        chosen = self.kernel, self.width, self.depth, self.modes, self.basis
        return bool(self.kernel_args) or any(value is not None for value in chosen)

    def network_arguments(self, size: list[int], sampling: str) -> dict[str, Any]:
        """Defaults ask for no more detail than the training grid has: nothing finer would be trained."""
        dims = len(size)
        layers = {} if self.kernel == "linear" else {"width": 32, "depth": 4}
        arguments: dict[str, Any] = layers | {"grid": sampling}
        arguments |= {
            name: value for name in ("width", "depth") if (value := getattr(self, name)) is not None
        }
        if self.kernel in (None, "fourier"):
            basis = self.basis or ("fourier" if self.kernel_args.get("padding") else "mirror")
            return (
                arguments | {"basis": basis, "modes": self._modes(size, sampling, basis)} | self.kernel_args
            )
        intervals = grid_layout(min(size), sampling)[1]
        by_kernel: dict[str, dict[str, Any]] = {
            "graph": {"radius": max(0.25, 2 / intervals)},
            "multipole": {"levels": max(1, min(DEFAULT_LEVELS[dims], int(math.log2(intervals))))},
            "low-rank": {"rank": max(1, min(64, intervals**dims // 4))},
            "linear": {"rank": max(1, min(64, intervals**dims // 2))},
        }
        return arguments | {"dims": dims} | by_kernel[str(self.kernel)] | self.kernel_args

    def _modes(self, size: list[int], sampling: str, basis: str) -> list[int]:
        held = [modes_held(samples, basis, sampling, self.kernel_args.get("padding", 0)) for samples in size]
        if self.modes is None:
            usual = (MIRROR_MODES if basis == "mirror" else DENSE_MODES)[len(size)]
            return [min(usual, math.ceil(SHARE_OF_HELD_MODES * count)) for count in held]
        modes = [self.modes] * len(size) if isinstance(self.modes, int) else list(self.modes)
        if len(modes) != len(size) or any(asked > count for asked, count in zip(modes, held)):
            raise VisionopError(f"a grid of size {size} holds at most {held} {basis} modes, not {self.modes}")
        return modes
