"""A set of images and masks: checked once before training, and kept in memory as far as it fits."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ...console import progress_bar
from ...errors import VisionopError, naming
from .channels import check_fit
from .contrast import measure_contrast
from .examples import Part, Views, prepare_parts
from .labelled import Labelled, read_labelled
from .layouts import NAMED_IN_AN_ERROR, Pair
from .model import Spec
from .options import Options
from .survey import Regions, survey

MEMORY_BYTES = 3 * 2**30


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Of one pair. `value_range` has a row for each channel."""

    plane_shape: tuple[int, ...]
    planes: int
    volume_shape: tuple[int, ...] | None
    channels: int
    is_colour: bool
    value_range: np.ndarray
    regions: Regions


class Dataset:
    def __init__(self, pairs: list[Pair], options: Options, budget: int = MEMORY_BYTES) -> None:
        self.pairs, self.options, self.budget = pairs, options, budget
        self.summaries: list[Summary] = []
        self._kept: dict[int, Labelled] = {}
        errors = []
        with progress_bar() as bar:
            for index in bar.track(range(len(pairs)), description="Reading"):
                try:
                    labelled = self._read(index)
                except VisionopError as error:
                    errors.append(str(error))
                    continue
                self.summaries.append(_summarise(labelled))
                if (budget := budget - labelled.nbytes) > 0:
                    self._kept[index] = labelled
        if errors:
            more = len(errors) - NAMED_IN_AN_ERROR
            raise VisionopError("; ".join(errors[:NAMED_IN_AN_ERROR]) + (f"; and {more} more" * (more > 0)))

    def views(self, spec: Spec, augment: str | None) -> Views:
        prepare = functools.lru_cache(maxsize=2)(functools.partial(self._prepare, spec=spec))
        kept, sizes, budget = {}, [], self.budget
        with progress_bar() as bar:
            for index in bar.track(range(len(self.pairs)), description="Preparing"):
                parts = prepare(index)
                sizes.append([part.size for part in parts])
                if (budget := budget - sum(part.nbytes for part in parts)) > 0:
                    kept[index] = parts
        return Views(lambda index: kept.get(index) or prepare(index), sizes, spec, augment)

    def _read(self, index: int) -> Labelled:
        return read_labelled(self.pairs[index], self.options.channel, self.options.axes)

    def _prepare(self, index: int, spec: Spec) -> list[Part]:
        labelled = (self._kept.pop(index, None) or self._read(index)).settled(spec.dims)
        with naming(labelled.pair.image):
            check_fit(labelled.scan, spec.channels, spec.is_colour)
        return prepare_parts(labelled, spec)


def _summarise(labelled: Labelled) -> Summary:
    scan, volume_shape = labelled.scan, None
    if labelled.is_volume:
        deep = labelled.settled(3).scan
        volume_shape = next(deep.parts(deep.pixels, 3)).shape[:-1]
    low, span = measure_contrast(scan.pixels, scan.is_colour)
    plane_shape = next(scan.parts(scan.pixels, 2)).shape[:-1]
    return Summary(
        plane_shape=plane_shape,
        planes=math.prod(scan.shape) // math.prod(plane_shape),
        volume_shape=volume_shape,
        channels=scan.channels,
        is_colour=scan.is_colour,
        value_range=np.stack([low, low + span], 1),
        regions=survey(labelled.mask, scan.pixels),
    )
