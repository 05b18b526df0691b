"""Running a classifier on images."""

import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor

from ...errors import VisionopError
from ...files.images import ImageLike
from ...overlap import WORKERS, overlapped
from .model import Classifier, Spec
from .views import centre_view, check_brightness, check_fit, load_reduced

# Batches are sized in pixels. On a CPU, small ones stay in the cache and are quicker.
BATCH_PIXELS = {"cpu": 8 * 224**2}
ACCELERATOR_BATCH_PIXELS = 64 * 224**2


class Prediction(NamedTuple):
    label: str
    probability: float


def probabilities(classifier: Classifier, images: Iterable[ImageLike]) -> Iterator[Tensor | VisionopError]:
    """For each image in order, a probability for every label, or the reason that it has none."""
    spec, device = classifier.spec, classifier.mean.device
    batch_size = max(1, BATCH_PIXELS.get(device.type, ACCELERATOR_BATCH_PIXELS) // spec.image_size**2)
    remaining = iter(images)
    batches = iter(lambda: list(itertools.islice(remaining, batch_size)), [])
    readers = torch.get_num_threads() // WORKERS

    def rows_of(batch: list[ImageLike]) -> list[Tensor | VisionopError]:
        views = list(
            (pool.map if min(len(batch), readers) > 1 else map)(_view, batch, itertools.repeat(spec))
        )
        rows = iter(_run(classifier, [view for view in views if isinstance(view, Tensor)]))
        return [next(rows) if isinstance(view, Tensor) else view for view in views]

    def runs_alone(batch: list[ImageLike]) -> bool:
        """Images in memory have nothing to read, and a last, short batch has no other to overlap with."""
        return len(batch) < max(2, batch_size) or not isinstance(batch[0], str | os.PathLike)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for rows in overlapped(rows_of, batches, runs_alone):
            yield from rows


def likeliest(row: Tensor | VisionopError, labels: list[str], top: int) -> list[Prediction]:
    if isinstance(row, VisionopError):
        raise row
    values, indices = row.topk(min(top, len(labels)))
    return [Prediction(labels[index], value) for index, value in zip(indices.tolist(), values.tolist())]


def _view(image: ImageLike, spec: Spec) -> Tensor | VisionopError:
    try:
        pixels = load_reduced(image, spec.image_size)
        check_fit(pixels, spec, image)
        check_brightness(pixels, spec, image)
        return centre_view(pixels.values, spec)
    except VisionopError as error:
        return error


@torch.inference_mode()
def _run(classifier: Classifier, views: list[Tensor]) -> list[Tensor]:
    if not views:
        return []
    return list(classifier(torch.stack(views).to(classifier.mean)).float().softmax(1).cpu())
