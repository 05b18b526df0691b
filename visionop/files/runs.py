"""The run folder: what training leaves behind, in JSON and safetensors only."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from ..errors import VisionopError, first_line
from .atomic import atomic_write, remove_partial_files

FORMAT_VERSION = 1
CURVES_NAME = "curves.png"


class Run:
    """A run folder. It can be passed wherever a model or a path is expected."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.config_path = self.folder / "config.json"
        self.weights_path = self.folder / "model.safetensors"
        self.checkpoint_path = self.folder / "checkpoint.safetensors"
        self.metrics_path = self.folder / "metrics.json"
        self.curves_path = self.folder / CURVES_NAME
        self._next_config: Mapping[str, Any] | None = None

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def metrics(self) -> dict[str, float]:
        """The last validation, which after a finished run is that of the saved weights."""
        history = self._read_metrics()["history"]
        return history[-1] if history else {}

    def exists(self) -> bool:
        """Whether the folder holds a run, rather than nothing or other people's files of the same names."""
        try:
            config = _read_json(self.config_path)
        except (OSError, VisionopError):
            return False
        return _is_config(config)

    def is_unfinished(self) -> bool:
        return self.metrics_path.exists() and not self._read_metrics()["finished"]

    def existing_files(self) -> list[Path]:
        return [path for path in self._files() if path.exists()]

    def start(self, config: Mapping[str, Any]) -> None:
        """Replace any earlier run. Files that are not a run's are left alone."""
        for path in self._files():
            path.unlink(missing_ok=True)
        _write_json(self.config_path, {"format_version": FORMAT_VERSION, **config})

    def start_at_first_save(self, config: Mapping[str, Any]) -> None:
        """So that the earlier run outlives one that diverges, crashes or finds the disk full before then."""
        self._next_config = config

    def tidy(self) -> None:
        for path in self._files():
            remove_partial_files(path)

    def read_config(self, task: str | None = None) -> dict[str, Any]:
        if not self.config_path.exists():
            raise VisionopError(f"{self.folder}: not a run folder, as it has no config.json")
        config = _read_json(self.config_path)
        if not _is_config(config):
            raise VisionopError(f"{self.config_path}: not the configuration of a visionop run")
        if config["format_version"] != FORMAT_VERSION:
            raise VisionopError(
                f"{self.folder}: has format {config['format_version']}, and this release reads "
                f"format {FORMAT_VERSION}; upgrade visionop"
            )
        if task is not None and config["task"] != task:
            raise VisionopError(f"{self.folder}: was trained for the task '{config['task']}', not '{task}'")
        return config

    def read_weights(self) -> dict[str, Tensor]:
        if not self.weights_path.exists():
            raise VisionopError(f"{self.folder}: has no weights yet; continue its training with --resume")
        return _read_tensors(self.weights_path)[0]

    def read_checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors, metadata = _read_tensors(self.checkpoint_path)
        return tensors, json.loads(metadata["state"])

    def write_weights(self, tensors: Mapping[str, Tensor]) -> None:
        with atomic_write(self.weights_path) as file:
            file.write(_serialised(tensors, {}))

    def write_checkpoint(self, tensors: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        """Everything that resuming needs goes in one file, so that its parts can never disagree."""
        with atomic_write(self.checkpoint_path) as file:
            file.write(_serialised(tensors, {"state": json.dumps(state)}))
            file.flush()
            if self._next_config is not None:
                self.start(self._next_config)
                self._next_config = None

    def write_metrics(self, history: list[dict[str, float]], finished: bool) -> None:
        _write_json(self.metrics_path, {"finished": finished, "history": history})

    def _read_metrics(self) -> dict[str, Any]:
        metrics = _read_json(self.metrics_path)
        if not isinstance(metrics, dict) or not {"finished", "history"} <= metrics.keys():
            raise VisionopError(f"{self.metrics_path}: damaged; delete it, as the model does not need it")
        return metrics

    def _files(self) -> list[Path]:
        """In the order of deletion: weights must never outlive the configuration that describes them."""
        return [
            self.checkpoint_path,
            self.weights_path,
            self.metrics_path,
            self.curves_path,
            self.config_path,
        ]


def _is_config(value: Any) -> bool:
    return isinstance(value, dict) and {"format_version", "task", "model", "options"} <= value.keys()


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise VisionopError(f"{path}: damaged ({first_line(error)})") from error


def _write_json(path: Path, value: Mapping[str, Any]) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")


def _read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {key: file.get_tensor(key).clone() for key in file.keys()}, file.metadata()  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise VisionopError(f"{path}: damaged ({first_line(error)})") from error


def _serialised(tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> bytes:
    plain = {key: tensor.detach().to("cpu", copy=True).contiguous() for key, tensor in tensors.items()}
    return safetensors.torch.save(plain, {"format": "pt", **metadata})
