"""From a scan of any size to its classes or objects, in bounded memory."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...errors import VisionopError
from ...files.label_maps import LabelMap
from ...files.raster import MAX_UNNAMED_CHANNELS
from ...files.scans import Scan, check_axes
from ..decoder import STRIDE
from ..tiles import blended, overlapping
from .channels import MAX_AMBIGUOUS_PAGES, Channel, check_fit, chosen, is_tinted_grey, settle_axes
from .masks import unpack
from .model import Segmenter, resized
from .objects import FULL_DEPTH, separate
from .options import check_scale

TILE_STRETCH = 1.5  # How much larger than a training crop a tile may be.
MIN_TILE, MAX_WHOLE_PIXELS = 64, 25_000_000
BATCH_PIXELS = {"cpu": 2**19, "cuda": 2**23}
MAX_VOXELS = 2**21
BAND_PIXELS = 2**18

Advance = Callable[[float], None]
Pieces = Iterator[tuple[tuple[slice, ...], Tensor]]


@dataclass(frozen=True)
class Predictor:
    """With the arguments of `visionop.segment`."""

    model: Segmenter
    instances: bool = False
    channel: Channel | None = None
    axes: str | None = None
    scale: float | None = None
    tile: int | None = None

    def __post_init__(self) -> None:
        spec = self.model.spec
        check_scale(self.scale)
        if self.axes is not None:
            check_axes(self.axes)
        if self.instances and not spec.has_objects:
            raise VisionopError("--instances needs a model that was trained on masks that number each object")
        if self.tile and self.tile < MIN_TILE:
            raise VisionopError(f"tile must be {MIN_TILE} or more, or 0 for the whole image, not {self.tile}")
        if spec.dims == 3 and (self.tile or self.scale):
            raise VisionopError("tile and scale are for images; a volume is always seen whole")

    def settle(self, scan: Scan) -> Scan:
        """The scan with all its channels, once it is known which axis holds them."""
        spec = self.model.spec
        pages = MAX_UNNAMED_CHANNELS if self.channel is not None else MAX_AMBIGUOUS_PAGES * bool(spec.channel)
        return settle_axes(scan, spec.dims, pages, 1 if spec.is_colour else spec.channels)

    def select(self, scan: Scan) -> Scan:
        """A settled scan with only the channels that the model is shown."""
        spec = self.model.spec
        recalled = spec.channel if spec.channel and scan.channels > 1 and not is_tinted_grey(scan) else None
        scan = chosen(scan, recalled if self.channel is None else self.channel)
        check_fit(scan, spec.channels, spec.is_colour)
        return scan

    def __call__(self, scan: Scan, advance: Advance = lambda _: None) -> LabelMap:
        """Of a settled scan. Objects are numbered on from plane to plane, so that no number comes twice."""
        spec, coding = self.model.spec, self.model.spec.coding
        written = coding.written_values
        values = np.zeros(scan.shape, np.uint32 if self.instances else written.dtype)
        targets = list(scan.parts(values[..., None], spec.dims))
        count = 0
        for pixels, target in zip(spec.parts(self.select(scan)), targets):
            classes, depth = self.predict(pixels, lambda share: advance(share / len(targets)))
            if depth is None:
                target[..., 0] = written[classes]
            else:
                objects = separate(classes.view(bool), depth)
                np.add(objects, count, out=target[..., 0], where=objects > 0, casting="unsafe")
                count += int(objects.max())
        if self.instances:
            return LabelMap(scan, values.astype(np.uint16) if count < 2**16 else values, None)
        return LabelMap(scan, values, unpack(coding.palette()) if written.itemsize == 1 else None)

    @torch.inference_mode()
    def predict(
        self, pixels: np.ndarray, advance: Advance = lambda _: None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """From one plane or volume `(*grid, C)` to each pixel's class and, if wanted, its depth."""
        count = self.model.spec.coding.classes
        classes = np.empty(pixels.shape[:-1], np.uint8)
        depth = np.empty(classes.shape, np.int8) if self.instances else None
        for place, outputs in self._outputs(pixels):
            likeliest = outputs[1] > outputs[0] if count == 2 else outputs[:count].max(0).indices
            classes[place] = likeliest.to(torch.uint8).cpu().numpy()
            if depth is not None:
                depth[place] = (outputs[-1].clamp(0, 1) * FULL_DEPTH).round().to(torch.int8).cpu().numpy()
            advance(likeliest.numel() / classes.size)
        return classes, depth

    def _outputs(self, pixels: np.ndarray) -> Pieces:
        """What is shown smaller is shrunk first, and its outputs are enlarged a band at a time."""
        spec, size = self.model.spec, list(pixels.shape[:-1])
        contrast, scale = spec.contrast(pixels), self.scale or spec.scale
        if spec.dims == 3:
            scale = min(1.0, (max(MAX_VOXELS, math.prod(spec.grid)) / math.prod(size)) ** (1 / 3))
        if scale >= 1:
            return self._tiled(lambda place: contrast.apply(pixels[place]), size, scale)
        seen = [max(1, round(side * scale)) for side in size]
        bands = (contrast.apply(pixels[band])[None] for band in _bands(size))
        values = resized(torch.cat([resized(band, [band.shape[2], *seen[1:]]) for band in bands], 2), seen)[0]
        outputs = torch.empty(spec.outputs, *seen, device=self._weight.device)
        for place, part in self._tiled(lambda place: values[:, *place], seen, 1.0):
            outputs[:, *place] = part
        return _enlarged(outputs, size)

    def _tiled(self, read: Callable[[tuple[slice, ...]], Tensor], size: list[int], scale: float) -> Pieces:
        spec = self.model.spec
        if self.tile == 0 and math.prod(size) * scale**2 > MAX_WHOLE_PIXELS:
            raise VisionopError(f"is over {MAX_WHOLE_PIXELS // 10**6} megapixels, too large for one tile")
        cuts = [self._cuts(length, crop, scale) for length, crop in zip(size, spec.grid)]
        places = list(itertools.product(*cuts))
        area = math.prod(cut.stop * scale for cut in places[0])
        at_once = max(1, int(BATCH_PIXELS.get(self._weight.device.type, 1) // area))

        def results() -> Iterator[Tensor]:
            for start in range(0, len(places), at_once):
                tiles = [spec.standardise(read(place)) for place in places[start : start + at_once]]
                yield from self._logits(torch.stack(tiles), scale)

        return zip(places, results()) if len(places) == 1 else blended(cuts[0], cuts[1], results())

    def _cuts(self, length: int, crop: int, scale: float) -> list[slice]:
        if self.tile == 0 or self.model.spec.dims == 3:
            return [slice(0, length)]
        side = self.tile or STRIDE * math.floor(TILE_STRETCH * crop / STRIDE)
        return overlapping(length, int(side / scale), math.ceil(max(STRIDE // 2, side / 10) / scale))

    def _logits(self, x: Tensor, scale: float) -> Tensor:
        return self.model.logits(x.to(self._weight), scale).float()

    @property
    def _weight(self) -> Tensor:
        return next(self.model.parameters())


def _bands(size: list[int]) -> list[slice]:
    rows = max(1, BAND_PIXELS // math.prod(size[1:]))
    return [slice(start, min(size[0], start + rows)) for start in range(0, size[0], rows)]


def _enlarged(outputs: Tensor, size: list[int]) -> Pieces:
    """Linear interpolation of `(C, *grid)` to `size`, in bands of the first axis."""
    last = outputs.shape[1] - 1
    for band in _bands(size):
        rows = torch.arange(band.start, band.stop, device=outputs.device)
        places = ((rows + 0.5) * (last + 1) / size[0] - 0.5).clamp(0, last)
        shares = places.frac().view(-1, *[1] * (len(size) - 1))
        between = outputs[:, places.long()].lerp(outputs[:, places.ceil().long()], shares)
        yield (band,), resized(between[None], [len(rows), *size[1:]])[0]
