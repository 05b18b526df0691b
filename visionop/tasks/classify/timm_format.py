"""A classifier as the folder that `timm.create_model("local-dir:…")` opens."""

import tempfile
from pathlib import Path
from typing import Any

import timm
from timm.models._hub import save_for_hf
from torch import nn

from ...errors import VisionopError
from ...files.atomic import atomic_write
from ...files.outputs import check_free
from ...files.runs import Run
from .model import Classifier

FILE_NAMES = "model.safetensors", "config.json"


def check_timm_folder(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise VisionopError(f"{folder}: is a file, not a folder")
    if Run(folder).exists():
        raise VisionopError(f"{folder}: holds a run, whose files have the same names; choose another folder")
    for name in FILE_NAMES:
        check_free(folder / name, None, overwrite)


def save_for_timm(classifier: Classifier, folder: Path) -> nn.Module:
    """With its labels and preprocessing. Returns what timm makes of the files."""
    spec = classifier.spec
    if spec.backbone is None:
        raise VisionopError("timm cannot rebuild a network of your own; export it as .onnx")
    preprocessing = {
        "input_size": (spec.channels, spec.image_size, spec.image_size),
        "mean": tuple(spec.mean),
        "std": tuple(spec.std),
        "crop_pct": spec.crop_fraction,
        "crop_mode": "center",
        "interpolation": spec.interpolation,
    }
    labels: dict[str, Any] = {"label_names": spec.label_ids or spec.labels}
    if spec.label_ids:
        labels["label_descriptions"] = dict(zip(spec.label_ids, spec.labels))
    with (
        atomic_write(folder / FILE_NAMES[0]) as weights,
        atomic_write(folder / FILE_NAMES[1]) as config,
        tempfile.TemporaryDirectory() as scratch,
    ):
        save_for_hf(classifier.network, scratch, labels, safe_serialization=True, data_config=preprocessing)
        reopened = timm.create_model(f"local-dir:{scratch}", pretrained=True).eval()
        for file, name in zip((weights, config), FILE_NAMES):
            file.write(Path(scratch, name).read_bytes())
            file.flush()
    return reopened
