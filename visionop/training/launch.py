"""Starting and resuming runs."""

import json
from dataclasses import asdict, fields
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import nn

from ..console import note
from ..errors import UnknownOption, VisionopError
from ..files.runs import Run
from ..hardware import pick_device
from .job import Loss, Recipe, Settings
from .loop import Trainer, start_processes
from .randomness import private_generators


def launch(
    recipe: Recipe,
    data: Any,
    run: Run,
    options: dict[str, Any],
    *,
    network: nn.Module | None = None,
    loss: Loss | None = None,
    val_data: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str | torch.device | None = None,
    workers: int | None = None,
) -> Run:
    """Train, with the arguments of `visionop.train`. An option that is None takes its default."""
    options = {name: value for name, value in options.items() if value is not None}
    has_started = _check_folder(run, resume, overwrite)
    if has_started:
        options = _stored_options(run, recipe.task, options, has_own_loss=loss is not None)
    settings, task_options = _split_options(recipe, options)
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
            config = {
                "task": recipe.task,
                "model": job.description,
                "has_own_loss": loss is not None,
                "options": asdict(settings) | asdict(task_options),
            }
            if overwrite and run.weights_path.exists():
                run.start_at_first_save(config)
            elif not has_checkpoint:
                run.start(config)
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


def _stored_options(run: Run, task: str, given: dict[str, Any], has_own_loss: bool) -> dict[str, Any]:
    config = run.read_config(task)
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


def _split_options(recipe: Recipe, options: dict[str, Any]) -> tuple[Settings, Any]:
    shared, own = ({field.name for field in fields(kind)} for kind in (Settings, recipe.options))
    if unknown := options.keys() - shared - own:
        known = ", ".join(sorted(shared | own))
        raise UnknownOption(f"the task '{recipe.task}' has no option {min(unknown)!r}; it has {known}")
    try:
        json.dumps(options)
    except TypeError as error:
        raise VisionopError(
            f"options are stored with the run, so they must be plain values: {error}"
        ) from error
    options = {"batch_size": recipe.batch_size} | options
    return (
        Settings(**{name: options[name] for name in shared & options.keys()}),
        recipe.options(**{name: options[name] for name in own & options.keys()}),
    )
