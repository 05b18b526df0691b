"""`visionop train`."""

from pathlib import Path
from typing import Annotated

import typer

import visionop

from ..backbones import DEFAULT_BACKBONE
from ..console import is_first_process, printable
from ..errors import VisionopError
from . import arguments as shared

SCORES = {
    "top1": ": validation top-1 {:.1%}",
    "miou": ": validation mIoU {:.3f}",
    "error": ": validation relative L2 error {:.4g}",
    "persistence_error": " (persistence: {:.4g})",
    "psnr": ": validation PSNR {:.2f} dB",
}


def train(
    task: shared.Task,
    data: shared.Data,
    out: Annotated[Path, typer.Option("--out", "-o", help="The run folder.")],
    init: Annotated[
        str | None, typer.Option(help="A run folder, shipped model or pretrained timm name to start from.")
    ] = None,
    val: Annotated[str | None, typer.Option(help="Validation data. [default: part of DATA]")] = None,
    epochs: shared.Epochs = None,
    minutes: shared.Minutes = None,
    lr: shared.LearningRate = None,
    batch_size: shared.BatchSize = None,
    seed: shared.Seed = None,
    augment: Annotated[
        str | None,
        typer.Option(
            help="Images: crop-flip (default), crop or none; to segment also microscope, and by default as "
            "suits the data. Fields: none (default) or symmetries."
        ),
    ] = None,
    precision: shared.Precision = None,
    workers: Annotated[int | None, typer.Option(min=0, help="Processes that load data.")] = None,
    resume: shared.Resume = False,
    overwrite: shared.Overwrite = False,
    device: shared.Device = None,
    backbone: Annotated[
        str | None,
        typer.Option(
            help=f"A timm name. [default: {DEFAULT_BACKBONE}; fno_sr_tiny to upscale; fnoseg3d for volumes]"
        ),
    ] = None,
    backbone_arg: Annotated[list[str] | None, typer.Option(help="NAME=VALUE for timm.create_model.")] = None,
    pretrained: Annotated[bool | None, typer.Option(help="[default: if the backbone has weights]")] = None,
    image_size: Annotated[
        int | None, typer.Option(help="[default: the model's, or less for small images; 32 to upscale]")
    ] = None,
    masks: Annotated[
        str | None,
        typer.Option(help="What masks hold: binary, classes or objects. [default: from the masks]"),
    ] = None,
    ignore: shared.Ignore = None,
    channel: shared.Channel = None,
    axes: shared.Axes = None,
    scale: shared.ModelScale = None,
    contrast: Annotated[
        str | None, typer.Option(help="To segment: image (default) stretches each image; fixed keeps units.")
    ] = None,
    kernel: shared.Kernel = None,
    width: shared.Width = None,
    depth: shared.Depth = None,
    modes: shared.Modes = None,
    basis: shared.Basis = None,
    kernel_arg: shared.KernelArgs = None,
    loss: shared.FieldLoss = None,
    weight_decay: shared.WeightDecay = None,
    incremental: shared.Incremental = None,
    network: shared.Network = None,
    network_arg: shared.NetworkArgs = None,
    given: shared.Given = None,
    horizon: shared.Horizon = None,
    unroll: shared.Unroll = None,
    periodic: shared.Periodic = None,
    input_name: shared.InputName = None,
    output_name: shared.OutputName = None,
    dims: Annotated[
        int | None,
        typer.Option(help="Axes of the fields' grid; to segment, 2 or 3. [default: from the data]"),
    ] = None,
    channels: Annotated[str | None, typer.Option(help="first or last. [default: from the shapes]")] = None,
    sampling: Annotated[
        str | None,
        typer.Option(help="periodic, cell or node. [default: node if all sides are odd, else periodic]"),
    ] = None,
) -> None:
    """Train or fine-tune a model."""
    if backbone and init:
        raise VisionopError("choose either --backbone or --init")
    run = visionop.train(
        task,
        data,
        out,
        model=backbone or init,
        val_data=val,
        epochs=epochs,
        minutes=minutes,
        lr=lr,
        batch_size=batch_size,
        seed=seed,
        augment=augment,
        precision=precision,
        workers=workers,
        resume=resume,
        overwrite=overwrite,
        device=device,
        backbone_args=shared.parse_assignments("--backbone-arg", backbone_arg),
        pretrained=True if init and pretrained is None and task == "classify" else pretrained,
        image_size=image_size,
        masks=masks,
        ignore=ignore,
        channel=shared.parse_channel(channel),
        axes=axes,
        scale=scale,
        contrast=contrast,
        kernel=kernel,
        width=width,
        depth=depth,
        modes=modes,
        basis=basis,
        kernel_args=shared.parse_assignments("--kernel-arg", kernel_arg),
        loss=loss,
        weight_decay=weight_decay,
        incremental=incremental,
        network=network,
        network_args=shared.parse_assignments("--network-arg", network_arg),
        given=given,
        horizon=horizon,
        unroll=unroll,
        periodic=periodic,
        input_name=input_name,
        output_name=output_name,
        dims=dims,
        channels=channels,
        sampling=sampling,
    )
    if is_first_process():
        scores = [SCORES[name].format(value) for name, value in run.metrics.items() if name in SCORES]
        print(f"Saved {printable(str(out))}{''.join(scores)}")
