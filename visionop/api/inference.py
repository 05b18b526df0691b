"""Using and scoring models."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ..backbones import DEFAULT_BACKBONE
from ..errors import VisionopError
from ..files.images import ImageLike
from ..files.shipped import DARCY_MODEL, INPAINT_MODEL, NUCLEI_MODEL, UPSCALE_MODEL
from ..tasks.classify.predict import Prediction, likeliest, probabilities
from .models import Device, ModelLike, ready, task_module

DEFAULT_MODELS = {
    "classify": DEFAULT_BACKBONE,
    "segment": NUCLEI_MODEL,
    "inpaint": INPAINT_MODEL,
    "operator": DARCY_MODEL,
    "upscale": UPSCALE_MODEL,
}


def classify(
    image: ImageLike | Sequence[ImageLike],
    model: ModelLike = DEFAULT_BACKBONE,
    top: int = 5,
    device: Device = None,
) -> list[Prediction] | list[list[Prediction]]:
    """The `top` likeliest labels of an image, as (label, probability), the likeliest first.

    Args:
        image: A path, Pillow image, `(H, W[, C])` array or `(C, H, W)` tensor. A list of them, or a
            `(B, C, H, W)` tensor, gives a list of results.
        model: A run folder, a timm name, or what `load` returned.
        top: How many labels to return.
        device: The best one present by default.
    """
    if top < 1:
        raise VisionopError(f"top must be 1 or more, not {top}")
    classifier = ready("classify", model, device)
    several = isinstance(image, list | tuple) or (isinstance(image, Tensor) and image.dim() == 4)
    rows = probabilities(classifier, image if several else [image])  # type: ignore[arg-type,list-item]
    results = [likeliest(row, classifier.labels, top) for row in rows]
    return results if several else results[0]


def evaluate(
    task: str, data: Any, model: ModelLike | None = None, device: Device = None, **options: Any
) -> Any:
    """Score a model. The result has the task's figures as attributes, and `plot(path)`.

    A model is scored on the validation split of `data`, else on its test split, else on all of it.
    Given the unsplit data that a run was trained on, only the part that the run held out is scored.
    `options` are `input_name` and `output_name` for an operator; `input_name` and `axes` for a forecaster;
    `scale`, `reduce` and `jpeg` for an upscaler; `holes` and `size` for an inpainter; and `ignore`,
    `channel`, `axes` and `scale` for a segmenter.
    """
    score = task_module(task, "score").score
    if model is None and task not in DEFAULT_MODELS:
        raise VisionopError(f"no model is shipped for the task '{task}'; name a run with --model")
    return score(ready(task, DEFAULT_MODELS[task] if model is None else model, device), data, **options)
