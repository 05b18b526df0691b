"""From whatever names a model to the model."""

import importlib
import os
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import timm
import torch
from torch import nn

from ..errors import VisionopError
from ..files.runs import Run
from ..files.shipped import shipped_runs
from ..hardware import pick_device
from ..tasks.classify.model import Classifier, from_name
from ..tasks.forecast.model import Forecaster
from ..tasks.inpaint.model import Inpainter
from ..tasks.networks import network_config
from ..tasks.operator.model import FieldModel
from ..tasks.segment.model import Segmenter
from ..tasks.upscale.model import Upscaler

ModelLike = str | os.PathLike[str] | nn.Module
Device = str | torch.device | None
TASKS = {
    "classify": Classifier,
    "segment": Segmenter,
    "inpaint": Inpainter,
    "operator": FieldModel,
    "forecast": Forecaster,
    "upscale": Upscaler,
}


def load(model: str | os.PathLike[str], device: Device = "cpu", network: nn.Module | None = None) -> Any:
    """A model in evaluation mode that works in the data's own units.

    Args:
        model: A run folder, a shipped model such as "darcy", or the timm name of a pretrained model.
        device: Where to put it.
        network: For a run that trained a network of your own, a new one of the same kind to load into.
    """
    if run := find_run(model):
        loaded = task_module(run.read_config()["task"], "model").from_run(run, network)
    else:
        loaded = from_name(str(model))
    return loaded.to(pick_device(device)).eval()


def ready(task: str, model: ModelLike, device: Device) -> Any:
    """The model for one call. Named ones are kept, so that a loop over images loads them once."""
    if isinstance(model, nn.Module) and isinstance(model, TASKS[task]):
        return (model if device is None else model.to(pick_device(device))).eval()
    if isinstance(model, tuple(TASKS.values())):
        raise VisionopError(f"this model was trained for another task than '{task}'")
    if isinstance(model, nn.Module):
        raise VisionopError(
            "a bare network has no labels or units; pass a name, a run folder or what visionop.load returns"
        )
    run = find_run(model)
    if run:
        run.read_config(task)
    elif task != "classify":
        raise VisionopError(f"'{model}' is neither a run folder nor one of {', '.join(shipped_runs())}")
    weights = run.weights_path.stat() if run and run.weights_path.exists() else None
    stamp = weights and (weights.st_ino, weights.st_mtime_ns)
    return _load_once(os.fspath(model), pick_device(device), stamp)


@lru_cache(maxsize=4)
def _load_once(model: str, device: torch.device, stamp: object) -> nn.Module:
    return load(model, device)


def find_run(model: str | os.PathLike[str]) -> Run | None:
    """The run that `model` names, or None for a timm name. The user's own folder comes first."""
    run = Run(model)
    if run.config_path.exists():
        return run
    if isinstance(model, str) and (shipped := shipped_runs().get(model)):
        return shipped
    if isinstance(model, str) and timm.is_model(model):
        return None
    if run.folder.exists():
        raise VisionopError(f"{model}: not a run folder, as it has no config.json")
    if not isinstance(model, str) or len(Path(model).parts) > 1:
        raise VisionopError(f"{model}: no such run folder")
    return None


def task_module(task: str, name: str) -> ModuleType:
    """A task's `model`, `recipe` or `score`, imported now so that no task pays for another's libraries."""
    if task not in TASKS:
        raise VisionopError(f"unknown task '{task}'; this release has: {', '.join(TASKS)}")
    return importlib.import_module(f"..tasks.{task}.{name}", __package__)


def list_backbones() -> list[tuple[str, int, str | None]]:
    """Each backbone's name, its number of parameters, and where its pretrained weights come from."""
    rows = []
    for name in timm.list_models(module=["spectral_convnext", "spectral_vit", "spectral_sr", "ffc_resnet"]):
        model = timm.create_model(name, device="meta")
        config = network_config(name)
        source = (
            f"converted from {config.hf_hub_id}" if config.hf_hub_id else "shipped" if config.file else None
        )
        rows.append((name, sum(p.numel() for p in model.parameters()), source))
    return rows
