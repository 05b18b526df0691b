"""The options of `visionop.train` that belong to forecasting, and the network that they describe."""

import math
from dataclasses import dataclass, field
from typing import Any

from ...errors import VisionopError
from ...operators.fourier_kernels import modes_held
from .networks import NETWORKS

DEFAULT_NETWORK, DEFAULT_GIVEN, MAX_DEFAULT_HORIZON = "fno2d", 2, 40
PADDING = 0.25  # Of time, and of an axis that is not periodic.
MIN_MODES, MAX_MODES, TIME_MODES = 4, {"fno2d": 16, "fno3d": 8}, 8
WIDTHS = {"fno2d": 32, "fno3d": 20, "fourcastnet": 96}
PATCHES_A_SIDE, MAX_PATCH = 8, 8


@dataclass(frozen=True, kw_only=True)
class Options:
    """See docs/forecasting.md. `model` is a run folder to start from, and `generated` is `Spec`'s."""

    model: str | None = None
    network: str | None = None
    given: int | None = None
    horizon: int | None = None
    width: int | None = None
    depth: int | None = None
    modes: int | None = None
    network_args: dict[str, Any] = field(default_factory=dict)
    periodic: bool | list[bool] | None = None
    unroll: int = 4
    incremental: bool = True
    weight_decay: float = 0.01
    input_name: str | None = None
    axes: str | None = None
    generated: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.network not in (None, *NETWORKS):
            raise VisionopError(f"network must be one of {', '.join(NETWORKS)}, not '{self.network}'")
        for name in ("given", "horizon", "width", "depth", "modes", "unroll"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise VisionopError(f"{name} must be 1 or more, not {value}")
        if not 0 <= self.weight_decay < math.inf:
            raise VisionopError(f"weight_decay must be 0 or more, not {self.weight_decay}")
        if self.network == "fourcastnet" and self.modes:
            raise VisionopError("modes belong to the FNO networks; fourcastnet keeps them all")
        if isinstance(self.periodic, list | tuple) and len(self.periodic) != 2:
            raise VisionopError(f"periodic is one truth value, or one for each of two axes: {self.periodic}")

    def shapes_a_network(self) -> bool:
        chosen = self.network, self.width, self.depth, self.modes
        return bool(self.network_args) or any(value is not None for value in chosen)

    def network_arguments(
        self, size: list[int], periodic: list[bool], needed_modes: list[int], horizon: int
    ) -> dict[str, Any]:
        network = self.network or DEFAULT_NETWORK
        width, depth = self.width or WIDTHS[network], self.depth or 4
        if network == "fourcastnet":
            patch_size = max(1, min(MAX_PATCH, min(size) // PATCHES_A_SIDE))
            shape = {"embed_dim": width, "depth": depth, "img_size": size, "patch_size": patch_size}
            return shape | {"mlp_ratio": 2, "num_blocks": 2 - width % 2} | self.network_args
        padding = [0.0 if wraps else PADDING for wraps in periodic]
        held = [modes_held(samples, "fourier", "periodic", share) for samples, share in zip(size, padding)]
        if self.modes and self.modes > min(held):
            raise VisionopError(f"a grid of size {size} holds at most {min(held)} modes, not {self.modes}")
        modes = [
            self.modes or min(room, MAX_MODES[network], max(MIN_MODES, math.ceil(needed * (1 + share))))
            for room, needed, share in zip(held, needed_modes, padding)
        ]
        if network == "fno3d":
            modes = [min(TIME_MODES, modes_held(horizon, "fourier", "periodic", PADDING)), *modes]
            padding = [PADDING, *padding]
        return {"modes": modes, "width": width, "depth": depth, "padding": padding} | self.network_args
