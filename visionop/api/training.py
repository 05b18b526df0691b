"""Starting and resuming runs."""

import json
import os
from dataclasses import asdict, fields
from typing import Any

from accelerate.utils import gather_object
from torch import nn

from ..console import note
from ..errors import VisionopError
from ..files.runs import Run
from ..hardware import pick_device
from ..tasks.classify import recipe
from ..tasks.classify.sources import Data
from ..training.job import Loss, Settings
from ..training.loop import Trainer, start_processes
from ..training.randomness import private_generators
from .models import Device, ModelLike, check_task, find_run


def train(
    task: str,
    data: Data,
    out: str | os.PathLike[str] = "run",
    *,
    model: ModelLike | None = None,
    loss: Loss | None = None,
    val_data: Data | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: Device = None,
    workers: int | None = None,
    **options: Any,
) -> Run:
    """Train a model, and keep it in the run folder `out`.

    Args:
        task: "classify".
        data: A folder of class folders, with or without `train` and `val`; a torchvision data set by timm's
            name, such as "torch/cifar10"; or a torch `Dataset` of (image, label).
        out: The run folder.
        model: A timm name ("afno_atto" by default), a run to start from, or a network to train in place.
        loss: From a batch's outputs and targets to their mean loss.
        val_data: Validation data. Without it or a `val` folder, part of `data` is held out.
        resume: Continue the run in `out`, with the options that it was started with.
        overwrite: Replace the run in `out`.
        device: The best one present by default.
        workers: Processes that load images; chosen from the cores by default.
        options: `epochs` or `minutes`, `lr`, `batch_size`, `seed`, `precision`, `image_size`, `pretrained`,
            `backbone_args` and `augment`. See docs/training.md.
    """
    check_task(task)
    run = Run(out)
    network = model if isinstance(model, nn.Module) else None
    if model is not None and not isinstance(model, nn.Module):
        options["model"] = _starting_name(model, run)
    options = {name: value for name, value in options.items() if value is not None}
    has_started = _check_folder(run, resume, overwrite)
    if has_started:
        options = _stored_options(run, options, has_own_loss=loss is not None)
    settings, task_options = _split_options(options)
    chosen_device = pick_device(device)
    accelerator = start_processes(chosen_device)
    has_checkpoint = has_started and run.checkpoint_path.exists()
    if len(set(gather_object([has_checkpoint]))) > 1:
        raise VisionopError(f"{run.folder}: only some processes can see it; put it on a shared disk")
    with private_generators(settings.seed):
        job = recipe.prepare(data, val_data, task_options, network, loss, run if has_checkpoint else None)
        trainer = Trainer(job, settings, run, accelerator, chosen_device, workers)
        accelerator.wait_for_everyone()  # Every process has looked at the folder before the first changes it.
        if accelerator.is_main_process:
            run.tidy()
            if not has_checkpoint:
                run.start(
                    {
                        "task": task,
                        "model": job.description,
                        "has_own_loss": loss is not None,
                        "options": asdict(settings) | asdict(task_options),
                    }
                )
        if has_checkpoint:
            trainer.restore()
        try:
            trainer.fit()
        except KeyboardInterrupt:
            flag = "--resume in place of --overwrite" if overwrite else "--resume"
            note(f"Stopped. The same command with {flag} continues {run.folder}.")
            raise
    accelerator.wait_for_everyone()
    return run


def _starting_name(model: str | os.PathLike[str], run: Run) -> str:
    earlier = find_run(model)
    if earlier and earlier.folder.resolve() == run.folder.resolve():
        raise VisionopError(
            f"{run.folder}: a run cannot replace the one that it starts from; choose another folder"
        )
    return os.fspath(model)


def _check_folder(run: Run, resume: bool, overwrite: bool) -> bool:
    """Whether there is a run to resume. A process killed before it wrote anything leaves none."""
    if resume and overwrite:
        raise VisionopError("choose either --resume or --overwrite")
    if run.folder.exists() and not run.folder.is_dir():
        raise VisionopError(f"{run.folder}: is a file, not a folder")
    existing = run.existing_files()
    if existing and not run.exists():
        raise VisionopError(
            f"{existing[-1]}: is not part of a readable run, so it is left alone; choose another folder"
        )
    if not existing or overwrite:
        return False
    if not resume:
        raise VisionopError(
            f"{run.folder}: already holds a run; continue it with --resume or replace it with --overwrite"
        )
    if run.weights_path.exists() and not run.checkpoint_path.exists():
        raise VisionopError(
            f"{run.folder}: has no {run.checkpoint_path.name} to resume; start from its weights with --init"
        )
    return True


def _stored_options(run: Run, given: dict[str, Any], has_own_loss: bool) -> dict[str, Any]:
    config = run.read_config()
    if config["has_own_loss"] != has_own_loss:
        raise VisionopError(
            f"{run.folder}: was started {'without' if has_own_loss else 'with'} a loss of your own"
        )
    stored = config["options"]
    for name, value in json.loads(json.dumps(given)).items():
        if name in stored and stored[name] != value:
            raise VisionopError(
                f"{run.folder}: was started with {name}={stored[name]}, not {value}; "
                "to change it, start a new run from this one with --init"
            )
    return given | stored


def _split_options(options: dict[str, Any]) -> tuple[Settings, recipe.Options]:
    shared, own = ({field.name for field in fields(kind)} for kind in (Settings, recipe.Options))
    if unknown := options.keys() - shared - own:
        raise TypeError(f"train() has no option {min(unknown)!r}; it has {', '.join(sorted(shared | own))}")
    try:
        json.dumps(options)
    except TypeError as error:
        raise VisionopError(
            f"options are stored with the run, so they must be plain values: {error}"
        ) from error
    return (
        Settings(**{name: options[name] for name in shared & options.keys()}),
        recipe.Options(**{name: options[name] for name in own & options.keys()}),
    )
