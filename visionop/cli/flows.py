"""`visionop pde forecast` and `visionop pde invert`."""

from pathlib import Path
from typing import Annotated

import typer

import visionop

from . import arguments as shared
from .reports import print_report, run_folder


def forecast(
    data: Annotated[
        Path | None,
        typer.Argument(help="A .npz, .npy, HDF5 or .mat file of your own movies. [default: generated flows]"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The run folder. [default: a new forecast-run]")
    ] = None,
    network: shared.Network = None,
    model: Annotated[str | None, typer.Option(help="Score this run instead of training.")] = None,
    init: Annotated[str | None, typer.Option(help="A run folder to start from.")] = None,
    grid: Annotated[int | None, typer.Option(help="Of generated flows. [default: 64]")] = None,
    viscosity: Annotated[float | None, typer.Option(help="[default: 0.001]")] = None,
    samples: Annotated[int | None, typer.Option(help="Flows to train on. [default: 1000]")] = None,
    test_samples: Annotated[int | None, typer.Option(help="[default: 200]")] = None,
    data_seed: shared.Seed = None,
    val: Annotated[
        Path | None, typer.Option(help="Your movies to score on. [default: the end of DATA]")
    ] = None,
    input_name: Annotated[str | None, typer.Option(help="The array of movies in DATA.")] = None,
    axes: shared.Axes = None,
    periodic: shared.Periodic = None,
    given: shared.Given = None,
    horizon: shared.Horizon = None,
    unroll: shared.Unroll = None,
    width: Annotated[int | None, typer.Option(help="Channels. [default: by the network]")] = None,
    depth: shared.Depth = None,
    modes: Annotated[
        int | None, typer.Option(help="On each axis of a frame. [default: from the data]")
    ] = None,
    network_arg: shared.NetworkArgs = None,
    incremental: shared.Incremental = None,
    weight_decay: shared.WeightDecay = None,
    epochs: shared.Epochs = None,
    minutes: Annotated[float | None, typer.Option(help="The budget. [default: 3]")] = None,
    lr: shared.LearningRate = None,
    batch_size: shared.BatchSize = None,
    seed: shared.Seed = None,
    precision: shared.Precision = None,
    resume: shared.Resume = False,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Train a forecaster on Navier–Stokes flows or your own movies; score, plot and animate it."""
    options = shared.given(
        network=network,
        input_name=input_name,
        axes=axes,
        periodic=periodic,
        given=given,
        horizon=horizon,
        unroll=unroll,
        width=width,
        depth=depth,
        modes=modes,
        network_args=shared.parse_assignments("--network-arg", network_arg),
        incremental=incremental,
        weight_decay=weight_decay,
        epochs=epochs,
        minutes=minutes,
        lr=lr,
        batch_size=batch_size,
        seed=seed,
        precision=precision,
    )
    report = visionop.forecast(
        run_folder(out, "forecast-run", resume, overwrite),
        data,
        model=model,
        init=init,
        val_data=val,
        grid=grid,
        viscosity=viscosity,
        samples=samples,
        test_samples=test_samples,
        data_seed=data_seed,
        resume=resume,
        overwrite=overwrite,
        device=device,
        **options,
    )
    print_report(report, as_json)


def invert(
    observed: Annotated[
        Path | None,
        typer.Argument(help="A file of your own n×n values at T = 50. [default: a simulated flow's]"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The folder. [default: a new invert-run]")
    ] = None,
    forward: Annotated[str, typer.Option(help="fno or solver.")] = "fno",
    model: Annotated[
        str | None, typer.Option(help="A run folder of --train. [default: the shipped flow]")
    ] = None,
    sensors: Annotated[int | None, typer.Option(help="Observed points a side. [default: 7]")] = None,
    noise: Annotated[float, typer.Option(help="Its standard deviation.")] = 0.1,
    chains: Annotated[int, typer.Option(help="They run as one batch.")] = 8,
    steps: Annotated[int, typer.Option(help="Of each chain, burn-in included.")] = 30_000,
    burn_in: Annotated[int | None, typer.Option(help="[default: a sixth of the steps]")] = None,
    grid: Annotated[int, typer.Option(help="Of the solver, and of the results.")] = 64,
    compare: Annotated[
        bool,
        typer.Option(
            "--compare", help="Also compare the FNO's posterior with the solver's on a small problem."
        ),
    ] = False,
    seed: int = 0,
    data_seed: int = 0,
    train: Annotated[
        bool, typer.Option("--train", help="First train a forward model in the folder.")
    ] = False,
    samples: Annotated[int | None, typer.Option(help="Flows to train on. [default: 10000]")] = None,
    epochs: shared.Epochs = None,
    minutes: Annotated[float | None, typer.Option(help="The budget of training. [default: 2]")] = None,
    resume: shared.Resume = False,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Recover a flow's initial vorticity from noisy values at T = 50, by MCMC."""
    report = visionop.invert(
        run_folder(out, "invert-run", resume, overwrite),
        observed,
        forward=forward,
        model=model,
        sensors=sensors,
        noise=noise,
        chains=chains,
        steps=steps,
        burn_in=burn_in,
        grid=grid,
        compare=compare,
        seed=seed,
        data_seed=data_seed,
        train=train,
        samples=samples,
        resume=resume,
        overwrite=overwrite,
        device=device,
        **shared.given(epochs=epochs, minutes=minutes),
    )
    print_report(report, as_json)
