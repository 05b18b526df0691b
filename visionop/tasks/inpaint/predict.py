"""Filling the holes of pictures of any size, depth and channels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...errors import VisionopError
from ...files.raster import Raster, ends_in_opacity, full_scale
from ..opacity import backdrop, without_hidden_colours
from ..planes import channel_groups, to_unit, value_range, without_repeats
from .model import Inpainter
from .pattern import continue_pattern
from .pyramid import widened
from .regions import Region, regions
from .structure import fill_structure
from .texture import add_texture

SPREAD = 0.2  # Every window is brought to a photograph's contrast, whatever its depth and exposure.
MIN_DEPTH_TO_COPY = 3
MIN_RIM, RIM_RANGES = 6, 2


@dataclass(frozen=True)
class Filler:
    """Without `copy`, the fill is the network's alone."""

    model: Inpainter
    copy: bool = True

    @torch.inference_mode()
    def __call__(
        self, raster: Raster, holes: Sequence[np.ndarray], advance: Callable[[float], None] = lambda _: None
    ) -> Raster:
        """`holes` has an `(H, W)` array for each page, never all true. `advance` is told pixels done."""
        pixels = raster.pixels.astype(raster.pixels.dtype.newbyteorder("="), order="C")
        for page, hole in zip(pixels.reshape(-1, *pixels.shape[-3:]), holes, strict=True):
            plan, unfilled = list(regions(hole)), hole.copy()
            # Before anything looks at the page, so that no choice depends on what the holes held.
            stand_in = page[np.unravel_index(hole.argmin(), hole.shape)].copy()
            for region in plan:
                page[region.window][region.todo] = stand_in
            has_alpha = ends_in_opacity(page) if raster.alpha_is_guess else raster.has_alpha
            groups = channel_groups(Raster(page, has_alpha, raster.metadata))
            # What only may be opacity must hide no data, just a plain backdrop.
            hides = has_alpha and (not raster.alpha_is_guess or backdrop(page) is not None)
            for region in plan:
                hidden = unfilled[region.window]
                self._fill(page[region.window], hidden, region, groups + [slice(-1, None)] * has_alpha, hides)
                hidden[region.todo] = False
                advance(int(np.count_nonzero(region.todo)))
        return replace(raster, pixels=pixels)

    def _fill(
        self, pixels: np.ndarray, hole: np.ndarray, region: Region, groups: list[slice], hides: bool
    ) -> None:
        # The stand-in may come from far away, and would widen the range.
        pixels[hole] = pixels[np.unravel_index(hole.argmin(), hole.shape)]
        planes = [without_repeats(pixels[..., group]) for group in groups]
        rim = widened(torch.from_numpy(hole), max(MIN_RIM, region.depth // 2)).numpy() & ~hole
        ranges = [_range(plane, rim) for plane in planes]
        values = [
            to_unit(plane, *limits).clip(0, limits[1] > limits[0]) for plane, limits in zip(planes, ranges)
        ]
        if hides and pixels[..., -1].min() < full_scale(pixels):
            opacity = to_unit(pixels[..., -1:], 0, full_scale(pixels)) * ~hole
            values[:-1] = [without_hidden_colours(colours, opacity) for colours in values[:-1]]
        fills = self._filled(values, hole, region.depth)
        for group, (low, high), given, filled in zip(groups, ranges, values, fills):
            new = filled[:, region.todo].T.clip(given.min((1, 2)), given.max((1, 2)))
            new = new.astype(np.float64) * (high - low) + low
            pixels[..., group][region.todo] = new if pixels.dtype.kind == "f" else new.round()

    def _filled(self, planes: list[np.ndarray], hole: np.ndarray, depth: int) -> list[np.ndarray]:
        """The network takes the planes one by one. Copying takes them together, so that they stay aligned."""
        varied = {index: plane for index, plane in enumerate(planes) if np.ptp(plane, (1, 2)).any()}
        if not varied:
            return planes
        like = next(self.model.parameters())
        holes = torch.from_numpy(hole)[None, None].to(like.device)
        gains = [SPREAD / _spread(plane, hole) for plane in varied.values()]
        given = [torch.from_numpy(plane * gain)[None].to(like) for plane, gain in zip(varied.values(), gains)]
        x = torch.cat([fill_structure(self.model, plane, holes) for plane in given], 1).float()
        if self.copy and depth >= MIN_DEPTH_TO_COPY:
            x, need = continue_pattern(x, holes, depth)
            x = add_texture(x, holes, need, depth)
        if not x.isfinite().all():
            raise VisionopError("cannot be filled: the model gives NaN or infinite values")
        parts = x[0].cpu().split([len(plane) for plane in varied.values()])
        filled = {index: part.numpy() / gain for index, part, gain in zip(varied, parts, gains)}
        return [filled.get(index, plane) for index, plane in enumerate(planes)]


def _range(plane: np.ndarray, rim: np.ndarray) -> tuple[float, float]:
    """Without values far from the rim's: a bright bead nearby would drown the contrast that matters."""
    value_range(plane)  # Refuses what is not a number.
    near = np.compress(rim.ravel(), plane.reshape(rim.size, -1), 0)
    low, high = float(near.min()), float(near.max())
    slack = RIM_RANGES * (high - low)
    return max(float(plane.min()), low - slack), min(float(plane.max()), high + slack)


def _spread(plane: np.ndarray, hole: np.ndarray) -> float:
    known = ~hole
    return float(np.sqrt(np.mean([channel[known].var() for channel in plane]))) or 1.0
