"""An image and its mask, read and checked against each other."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...errors import VisionopError, naming
from ...files.scans import UNNAMED, Scan, to_scans
from .channels import Channel, chosen, settle_axes
from .coding import Coding, distinct
from .layouts import Pair
from .masks import Mask, read_mask


@dataclass(frozen=True)
class Labelled:
    pair: Pair
    scan: Scan
    mask: Mask

    @property
    def nbytes(self) -> int:
        return self.scan.pixels.nbytes + self.mask.values.nbytes

    @property
    def is_volume(self) -> bool:
        """Whether it has depth, or may have."""
        return any(axis != "T" and side > 1 for axis, side in zip(self.scan.stack_axes, self.scan.shape))

    def settled(self, dims: int) -> "Labelled":
        with naming(self.pair.image):
            return replace(self, scan=settle_axes(self.scan, dims)) if dims == 3 else self

    def truths(self, coding: Coding, dims: int) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """For each plane or volume: its classes and, if the masks number them, its objects from 1 up."""
        with naming(self.pair.mask):
            classes = coding.classes_of(self.mask)
        for part, values in zip(self.scan.parts(classes, dims), self.scan.parts(self.mask.values, dims)):
            objects = None
            if coding.kind == "objects":
                objects = np.where(part > 0, distinct(values)[1].astype(np.int32) + 1, 0)[..., 0]
            yield part[..., 0], objects


def read_labelled(pair: Pair, channel: Channel | None, axes: str | None) -> Labelled:
    scan, *others = to_scans(pair.image, axes)
    if others:
        raise VisionopError(f"{pair.image}: holds {1 + len(others)} images; save each as its own file")
    mask = read_mask(pair.mask)
    if bool(scan.geometry) != bool(mask.scan.geometry):
        raise VisionopError(f"{pair.mask}: it and its image must both be NIfTI, or neither, to lie alike")
    sides = _without_ones(mask.scan.shape)
    # An unnamed axis that the mask lacks holds channels.
    for axis, letter in reversed(list(enumerate(scan.stack_axes))):
        others_sides = _without_ones(scan.shape[:axis] + scan.shape[axis + 1 :])
        if letter == UNNAMED and scan.channels == 1 and others_sides == sides != _without_ones(scan.shape):
            scan = scan.with_channels_on(axis)
            break
    if _without_ones(scan.shape) != sides or scan.shape[-2:] != mask.scan.shape[-2:]:
        raise VisionopError(
            f"{pair.image}: is {scan.describe_size()}, "
            f"but its mask {pair.mask} is {mask.scan.describe_size()}"
        )
    if scan.geometry and mask.scan.geometry and scan.geometry.contradicts(mask.scan.geometry):
        raise VisionopError(f"{pair.mask}: its affine places it elsewhere than {pair.image}")
    mask = replace(mask, scan=replace(mask.scan, pixels=mask.values.reshape(*scan.shape, 1)))
    with naming(pair.image):
        return Labelled(pair, chosen(scan, channel if scan.channels > 1 else None), mask)


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side > 1]
