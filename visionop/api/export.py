"""Taking a model elsewhere: as ONNX, or in timm's own format."""

import copy
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..console import note
from ..errors import VisionopError
from ..files.onnx_graphs import difference, write_onnx
from ..files.outputs import check_free
from ..tasks.classify.model import Classifier
from ..tasks.classify.timm_format import check_timm_folder, save_for_timm
from ..tasks.inpaint.model import Inpainter
from ..tasks.networks import create_network, network_config
from ..tasks.segment.model import Segmenter
from ..tasks.upscale.model import Upscaler
from ..tasks.upscale.sizes import Scale, Target
from .models import TASKS, ModelLike, find_run, load

# A batch and a grid to record on, and two to check on. No two sizes are equal, or they would be tied.
SHAPES = {2: [[2, 96, 128], [1, 75, 53], [3, 160, 227]], 3: [[2, 12, 16, 20], [1, 9, 14, 7], [3, 21, 18, 26]]}
AXIS_NAMES = "depth", "height", "width"


def export(
    model: ModelLike, out: str | os.PathLike[str], *, scale: Scale | None = None, overwrite: bool = False
) -> float:
    """Write a model as one ONNX file with free batch, height and width, or a classifier as timm's folder.

    Args:
        model: A run folder, a shipped model, a timm name, what `load` returned, or a timm network.
        out: A `.onnx` file, or a folder.
        scale: An upscaler's factor, or two for (across, down): 2 by default.
        overwrite: Replace an earlier export.

    Returns:
        The largest difference between what was written and the model, on inputs of two other sizes.
    """
    path = Path(out)
    is_onnx = path.suffix.lower() == ".onnx"
    if is_onnx:
        check_free(path, None, overwrite)
    elif path.suffix[1:].isalpha() and not path.is_dir():
        raise VisionopError(f"{path}: models are exported as a .onnx file, or to a folder for timm")
    else:
        check_timm_folder(path, overwrite)
    module = _opened(model)
    if scale is not None and not isinstance(module, Upscaler):
        raise VisionopError("only an upscaler takes a scale")
    graph = _graph(module, 2 if scale is None else scale)
    examples = graph.examples()
    if is_onnx:
        note("Recording the graph, which can take a minute.")
        metadata = {name: json.dumps(value) for name, value in graph.metadata.items()}
        return write_onnx(path, graph.module, examples, graph.output, graph.free_axes(), metadata)
    if not isinstance(module, Classifier):
        raise VisionopError(f"{path}: timm's format holds only trained classifiers; name a .onnx file")
    reopened = save_for_timm(module, path)
    with torch.no_grad():
        images = [each["image"] for each in examples[1:]]
        return max(difference(reopened((x - module.mean) / module.std), module(x)) for x in images)


def _opened(model: ModelLike) -> nn.Module:
    if isinstance(model, nn.Module):
        return copy.deepcopy(model).to("cpu", torch.float32).eval()
    if not find_run(model):
        config = network_config(str(model))
        if not config.has_weights:
            note(f"{model} has no pretrained weights, so those in the file are random.")
        if not (config.has_weights and config.num_classes):
            return create_network(str(model), config.has_weights).eval()
    return load(model)


@dataclass(frozen=True)
class _Graph:
    """What to record. `ranges` are those of each channel's values; `side` is set if the size is fixed."""

    module: nn.Module
    output: str
    ranges: list[list[float]]
    dims: int = 2
    side: int | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    def free_axes(self) -> dict[int, str]:
        return {0: "batch"} | ({} if self.side else dict(enumerate(AXIS_NAMES[-self.dims :], 2)))

    def examples(self) -> list[dict[str, Tensor]]:
        generator, examples = torch.Generator().manual_seed(0), []
        low, high = torch.tensor(self.ranges, dtype=torch.float32).T.reshape(2, -1, *[1] * self.dims)
        for batch, *grid in SHAPES[self.dims]:
            grid = [self.side or side for side in grid]
            coarse = torch.rand(batch, len(self.ranges) + 1, *[6] * self.dims, generator=generator)
            blobs = F.interpolate(coarse, grid, mode="bilinear" if self.dims == 2 else "trilinear")
            blobs = blobs.lerp(torch.rand(blobs.shape, generator=generator), 0.05)
            holes = {"holes": (blobs[:, -1:] > 0.7).float()} if isinstance(self.module, Inpainter) else {}
            examples.append({"image": low.lerp(high, blobs[:, :-1]).contiguous()} | holes)
        return examples


def _graph(module: Any, scale: Scale) -> _Graph:
    colours = [[0.0, 1.0]] * 3
    if isinstance(module, Inpainter):
        return _Graph(module, "filled", colours)
    if isinstance(module, Upscaler):
        return _Graph(_AtScale(module, scale), "enlarged", colours, metadata={"scale": scale})
    if isinstance(module, Segmenter):
        spec = module.spec
        ranges = (spec.value_range or colours[:1]) * (1 if len(spec.value_range or ()) > 1 else spec.channels)
        return _Graph(
            module, "logits", ranges, spec.dims, metadata={"values": spec.coding.written_values.tolist()}
        )
    if isinstance(module, Classifier):
        seen = module.spec
        is_fixed = getattr(module.network, "pretrained_cfg", {}).get("fixed_input_size")
        names = "labels", "image_size", "crop_fraction", "value_range"
        metadata = {name: getattr(seen, name) for name in names}
        side = seen.image_size if is_fixed else None
        return _Graph(module, "logits", [seen.value_range] * seen.channels, side=side, metadata=metadata)
    if isinstance(module, tuple(TASKS.values())) or not hasattr(module, "pretrained_cfg"):
        raise VisionopError(
            "export takes the image tasks' models and timm's networks; for others, see docs/layers.md"
        )
    config = module.pretrained_cfg
    side = config["input_size"][-1] if config.get("fixed_input_size") else None
    return _Graph(
        module, "output", colours[:1] * getattr(module, "in_chans", config["input_size"][0]), side=side
    )


class _AtScale(nn.Module):
    def __init__(self, upscaler: Upscaler, scale: Scale) -> None:
        super().__init__()
        if min(Target(scale).scale or ()) < 1:
            raise VisionopError(f"the model only enlarges, so the scale must be 1 or more, not {scale}")
        self.upscaler, self.scale, self.training = upscaler, scale, False

    def forward(self, image: Tensor) -> Tensor:
        return self.upscaler(image, self.scale)
