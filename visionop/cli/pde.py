"""`visionop pde`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import visionop

from ..console import printable
from ..files.shipped import DARCY_MODEL
from . import arguments as shared
from .flows import forecast, invert
from .poisson import poisson
from .reports import print_report, run_folder

app = typer.Typer(help="Neural operators for partial differential equations.", no_args_is_help=True)


@app.command()
def darcy(
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The run folder. [default: a new darcy-run]")
    ] = None,
    grid: Annotated[
        int | None,
        typer.Option(help="Nodes a side to train on; the paper has 85. [default: 16, or the model's]"),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Score this run or shipped model instead of training.")
    ] = None,
    init: Annotated[str | None, typer.Option(help="A run folder or shipped model to start from.")] = None,
    samples: Annotated[int, typer.Option(help="For training.")] = 1000,
    test_samples: int = 200,
    solver_grid: Annotated[
        int | None,
        typer.Option(help="Nodes a side for the truth. [default: up to 8 times finer; the paper's 421]"),
    ] = None,
    data_seed: int = 0,
    augment: Annotated[str | None, typer.Option(help="none or symmetries. [default: none]")] = None,
    kernel: shared.Kernel = None,
    width: shared.Width = None,
    depth: shared.Depth = None,
    modes: shared.Modes = None,
    basis: shared.Basis = None,
    kernel_arg: shared.KernelArgs = None,
    loss: shared.FieldLoss = None,
    weight_decay: shared.WeightDecay = None,
    incremental: shared.Incremental = None,
    epochs: shared.Epochs = None,
    minutes: shared.Minutes = None,
    lr: shared.LearningRate = None,
    batch_size: shared.BatchSize = None,
    seed: shared.Seed = None,
    precision: shared.Precision = None,
    resume: shared.Resume = False,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Generate Darcy flow, train an operator on it, and score and draw that on finer grids too."""
    options = shared.given(
        augment=augment,
        kernel=kernel,
        width=width,
        depth=depth,
        modes=modes,
        basis=basis,
        kernel_args=shared.parse_assignments("--kernel-arg", kernel_arg),
        loss=loss,
        weight_decay=weight_decay,
        incremental=incremental,
        epochs=epochs,
        minutes=minutes,
        lr=lr,
        batch_size=batch_size,
        seed=seed,
        precision=precision,
    )
    report = visionop.darcy(
        run_folder(out, "darcy-run", resume, overwrite),
        grid,
        model=model,
        init=init,
        samples=samples,
        test_samples=test_samples,
        solver_grid=solver_grid,
        data_seed=data_seed,
        resume=resume,
        overwrite=overwrite,
        device=device,
        **options,
    )
    print_report(report, as_json)


app.command()(poisson)
app.command()(forecast)
app.command()(invert)


@app.command()
def predict(
    data: Annotated[Path, typer.Argument(help="A .npz, .npy, HDF5 or .mat file of input fields.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A file of any of those kinds, or a folder.")],
    model: Annotated[str, typer.Option(help="A run folder or a shipped model.")] = DARCY_MODEL,
    size: Annotated[
        str | None, typer.Option(help="The output's grid in the arrays' axis order, such as 64x48.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(help="Frames to forecast. [default: the model's horizon]")
    ] = None,
    rate: Annotated[int, typer.Option(help="Frames for each step, from an fno3d forecaster.")] = 1,
    axes: shared.Axes = None,
    input_name: shared.InputName = None,
    extrapolate: Annotated[
        bool, typer.Option("--extrapolate", help="Accept inputs outside the training range.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")] = False,
    as_json: shared.Json = False,
    device: shared.Device = None,
) -> None:
    """Apply a trained operator to your own fields, or a forecaster to your own frames."""
    from ..files.fields import check_suffix, write_field
    from ..files.outputs import check_free

    path = out / f"{data.stem}.npz" if out.is_dir() or not out.suffix else out
    check_suffix(path)
    check_free(path, data, overwrite)
    outputs = visionop.predict(
        data,
        model,
        shared.parse_size(size),
        input_name,
        device,
        extrapolate,
        steps=steps,
        rate=rate,
        axes=axes,
    )
    write_field(path, "prediction", outputs)
    if as_json:
        print(json.dumps({"file": str(path), "array": "prediction", "shape": outputs.shape}))
    else:
        print(f"Saved {printable(str(path))}: 'prediction' of shape {outputs.shape}")
