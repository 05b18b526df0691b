"""Incremental training (iFNO, George et al. 2022): few modes and a coarse grid first, then more of each."""

import math

import torch
from torch import Tensor, nn

from ...operators import FNO
from ...operators.domain import grid_layout
from ...operators.interpolation import resample
from .pairs import Pairs

STAGES = ((0.2, 3), (0.65, 2))  # Until this share of the budget, the grid is this many times coarser.
MIN_INTERVALS = 24
MAX_DETAIL_LOST, SAMPLES_INSPECTED = 0.1, 8
FIRST_MODES, OUTER_MODES, OUTER_SHARE, GROWTH = 6, 2, 0.01, 1.15
STEPS_BETWEEN_CHECKS = 20


class Incremental:
    """Its state is the run's progress and the network's kept modes, so a resumed run needs nothing more."""

    def __init__(self, network: nn.Module, train: Pairs, sampling: str, is_new: bool) -> None:
        self.sampling, self.full = sampling, train.size
        targets = train.targets[:: math.ceil(len(train) / SAMPLES_INSPECTED)]
        self.stages = [(until, self._coarsest(targets, factor)) for until, factor in STAGES]
        self.fno = network if isinstance(network, FNO) else None
        if self.fno and is_new:
            self.fno.keep_modes([min(FIRST_MODES, count) for count in self.fno.modes])
            for kernel in self.fno.kernels:
                kernel.clear_unused()

    def __call__(self, inputs: Tensor, targets: Tensor, step: int, progress: float) -> tuple[Tensor, Tensor]:
        size = next((size for until, size in self.stages if progress < until), None)
        if self.fno and size is None:  # A quiet band of modes must not hide those above it for good.
            self.fno.keep_modes(self.fno.modes)
        elif self.fno and size and step % STEPS_BETWEEN_CHECKS == STEPS_BETWEEN_CHECKS - 1:
            _grow_modes(self.fno, size)
        if size is None or size == self.full:
            return inputs, targets
        return resample(inputs, size, self.sampling), resample(targets, size, self.sampling)

    def _coarsest(self, targets: Tensor, factor: int) -> list[int]:
        """Up to `factor` times coarser, while the grid can still show the targets."""
        size = [self._coarser(samples, factor) for samples in self.full]
        if size == self.full:
            return size
        rebuilt = resample(resample(targets, size, self.sampling), self.full, self.sampling)
        lost, spread = (
            field.transpose(0, 1).flatten(1).double().std(1) for field in (rebuilt - targets, targets)
        )
        return size if (lost <= MAX_DETAIL_LOST * spread).all() else self._coarsest(targets, factor - 1)

    def _coarser(self, samples: int, factor: int) -> int:
        _, intervals = grid_layout(samples, self.sampling)
        factor = max(1, min(factor, intervals // MIN_INTERVALS))
        return samples - intervals + math.ceil(intervals / factor)


@torch.no_grad()
def _grow_modes(fno: FNO, size: list[int]) -> None:
    """An axis gains modes while its outermost ones hold enough of the energy, and the grid has room."""
    kept = fno.kept_modes.tolist()
    for axis, energies in enumerate(zip(*(kernel.energy() for kernel in fno.kernels))):
        energy = torch.stack(energies).sum(0)
        room = min(fno.modes[axis], fno.kernels[0].modes_held(size[axis], axis))
        if kept[axis] < room and energy[-OUTER_MODES:].sum() > OUTER_SHARE * energy.sum():
            kept[axis] = min(room, math.ceil(GROWTH * kept[axis]))
    fno.keep_modes(kept)
