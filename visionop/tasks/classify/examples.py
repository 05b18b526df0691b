"""Training examples: every image is read and checked once before training, and kept if memory allows."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor

from ...console import progress_bar
from ...errors import VisionopError
from ..pixels import Pixels, as_float
from .model import Spec
from .sources import Source
from .views import check_fit, load_reduced

CACHE_BYTES = 2**31
READ_AT_ONCE = 64


@dataclass(frozen=True)
class Summary:
    """What is remembered of one image. `extremes` holds its lowest and highest value in each channel."""

    name: str
    short_side: int
    mean: Tensor
    mean_square: Tensor
    extremes: Pixels


class Images:
    def __init__(self, source: Source, image_size: int) -> None:
        self.source, self.image_size = source, image_size
        self.summaries: list[Summary] = []
        self._cache: dict[int, Tensor] = {}
        errors, cached_bytes = [], 0
        with progress_bar() as bar:
            for index, pixels in enumerate(bar.track(self._read_all(), len(source), description="Reading")):
                if isinstance(pixels, VisionopError):
                    errors.append(pixels)
                    continue
                self.summaries.append(_summarise(pixels, self.source.describe(index)))
                cached_bytes += pixels.values.nbytes
                if source.are_files and cached_bytes <= CACHE_BYTES:
                    self._cache[index] = pixels.values
        if errors:
            others = f" (and {len(errors) - 1} more that cannot be read)" if len(errors) > 1 else ""
            raise VisionopError(f"{errors[0]}{others}")

    def __getitem__(self, index: int) -> Tensor:
        if index in self._cache:
            return self._cache[index]
        return load_reduced(self.source.image(index), self.image_size).values

    def set_image_size(self, image_size: int) -> None:
        """Afterwards every image is as if it had been read for this size in the first place."""
        if image_size != self.image_size:
            self.image_size = image_size
            for index in self._cache:
                if self.summaries[index].short_side > 2 * image_size:
                    self._cache[index] = load_reduced(self.source.image(index), image_size).values

    def check_fit(self, spec: Spec) -> None:
        for summary in self.summaries:
            check_fit(summary.extremes, spec, summary.name)

    def _read_all(self) -> Iterator[Pixels | VisionopError]:
        indices = range(len(self.source))
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for start in indices[::READ_AT_ONCE]:
                chunk = indices[start : start + READ_AT_ONCE]
                yield from pool.map(self._read, chunk) if self.source.are_files else map(self._read, chunk)

    def _read(self, index: int) -> Pixels | VisionopError:
        try:
            return load_reduced(self.source.image(index), self.image_size)
        except VisionopError as error:
            return (
                error if self.source.are_files else VisionopError(f"{self.source.describe(index)}: {error}")
            )


class Views:
    """Pairs of a view of an image and its class index."""

    def __init__(self, images: Images, labels: list[str], view: Callable[[Tensor], Tensor]) -> None:
        indices = {label: index for index, label in enumerate(labels)}
        self.images, self.view = images, view
        self.targets = [indices[label] for label in images.source.labels]

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.view(self.images[index]), self.targets[index]


def _summarise(pixels: Pixels, name: str) -> Summary:
    values = pixels.values
    sample = as_float(values[:, ::3, ::3].flatten(1)).double()
    extremes = sample if pixels.has_scale else values.flatten(1)
    bounds = Pixels(torch.stack(extremes.aminmax(dim=1), 1).unsqueeze(1), pixels.has_scale)
    return Summary(name, min(values.shape[1:]), sample.mean(1), sample.square().mean(1), bounds)
