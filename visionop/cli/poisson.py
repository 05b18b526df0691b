"""`visionop pde poisson`."""

from pathlib import Path
from typing import Annotated

import typer

import visionop

from . import arguments as shared
from .reports import print_report, run_folder


def poisson(
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The run folder. [default: a new poisson-run]")
    ] = None,
    grid: Annotated[int | None, typer.Option(help="Nodes to train on. [default: 129]")] = None,
    model: Annotated[str | None, typer.Option(help="Score this run instead of training.")] = None,
    rank: Annotated[int | None, typer.Option(help="Terms in the kernel. [default: 64]")] = None,
    samples: Annotated[int, typer.Option(help="For training.")] = 1000,
    test_samples: int = 200,
    data_seed: int = 0,
    epochs: shared.Epochs = None,
    minutes: shared.Minutes = None,
    lr: shared.LearningRate = None,
    batch_size: Annotated[int | None, typer.Option(help="[default: 64]")] = None,
    seed: shared.Seed = None,
    resume: shared.Resume = False,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Learn the Green's function of Poisson's equation from sources and solutions, and draw it."""
    report = visionop.poisson(
        run_folder(out, "poisson-run", resume, overwrite),
        grid,
        model=model,
        rank=rank,
        samples=samples,
        test_samples=test_samples,
        data_seed=data_seed,
        resume=resume,
        overwrite=overwrite,
        device=device,
        **shared.given(epochs=epochs, minutes=minutes, lr=lr, batch_size=batch_size, seed=seed),
    )
    print_report(report, as_json)
