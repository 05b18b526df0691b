"""Forecasting the paper's flows against the clock, beside neuraloperator's FNO."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial

import torch
from peer_fno import PeerSettings, train_peer
from timing import print_hardware, print_header, print_row, race
from torch import Tensor

import visionop
from visionop.pde.navier_stokes.forecasting import DEFAULT_FLOWS, HORIZON, Problem

Rollout = Callable[[Tensor], Tensor]  # From `(B, 1, H, W)` to the `HORIZON` frames that follow.
# Chosen on validation data. docs/pde-benchmarks.md lists what else was tried.
PEER = PeerSettings(modes=12, width=16, batch_size=16, lr=2e-2, channel_mlp=False, stages=((1, 4),))


def ours(train: Tensor, val: Tensor, seconds: float) -> Rollout:
    with tempfile.TemporaryDirectory() as folder:
        options = {"val_data": val, "given": 1, "minutes": seconds / 60, "device": "cpu"}
        run = visionop.train("forecast", train, folder, **options)
        return partial(visionop.load(run), steps=HORIZON)


def peer(train: Tensor, _: Tensor, seconds: float, settings: PeerSettings = PEER) -> Rollout:
    """Like ours, it learns the change from one frame to the next, and on coarser grids."""
    pairs = (frames.flatten(0, 1)[:, None] for frames in (train[:, :-1], train.diff(dim=1)))
    model = train_peer(tuple(pairs), seconds, settings)

    def rollout(frame: Tensor) -> Tensor:
        return torch.cat([frame := frame + model(frame) for _ in range(HORIZON)], 1)

    return rollout


@torch.no_grad()
def error(rollout: Rollout, movies: Tensor) -> float:
    truth, frames = movies[:, 1:], torch.cat([rollout(first) for first in movies[:, :1].split(8)])
    return float(((frames - truth).flatten(1).norm(dim=1) / truth.flatten(1).norm(dim=1)).mean())


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_hardware("cpu")
    problem = Problem(**DEFAULT_FLOWS, test_samples=200, given=1)
    train, val, test = *(make() for make in problem.sets()), problem.movies(200, "test")
    print_header("Model", "Seconds of training", "Error")
    rollouts = {}
    for name, trainer, seconds in (
        ("visionop", ours, 30),
        ("neuraloperator", peer, 30),
        ("neuraloperator", peer, 60),
        ("neuraloperator", peer, 120),
    ):
        rollouts[name] = trainer(train, val, seconds)
        print_row(name, seconds, f"{error(rollouts[name], test):.4f}")
    with torch.no_grad():
        times = race({name: partial(rollout, test[:8, :1]) for name, rollout in rollouts.items()})
    print(f"\n{HORIZON} frames of 8 flows:", ", ".join(f"{name} {ms:.0f} ms" for name, ms in times.items()))


if __name__ == "__main__":
    main()
