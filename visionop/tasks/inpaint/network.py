"""The segmenters' encoder and decoder, taught to carry known colours into holes along the picture's lines."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..decoder import DETAIL_WIDTH, WIDTH, EncoderDecoder, enlarged

COLOURS = 3
INPUTS = 2 * COLOURS + 2  # A smooth fill, its fine detail, the known pixels and the holes.
REACH = 2.0  # In pixels of a stage's own grid: where its sources start out, and the unit in which they move.
FEEDBACK_GAIN, DRAWING_GAIN = 3.0, 0.25


class Propagation(nn.Module):
    """Each pixel of a hole chooses a few places, and again and again takes a mean of their colours.

    So an edge is continued in its own colours, which a network that had to paint them would learn slowly.
    """

    def __init__(self, width: int, sources: int, steps: int) -> None:
        super().__init__()
        self.sources, self.steps = sources, steps
        self.steer = nn.Conv2d(width, 3 * sources + 1, 3, padding=1)
        for parameter in self.steer.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor, colours: Tensor, free: Tensor) -> Tensor:
        """The change to `colours`. `free` is 1 where they may change, and 0 where they are known."""
        steering = self.steer(features).to(colours.dtype).contiguous()
        if colours.shape[2:] != features.shape[2:]:
            steering = enlarged(steering, colours)
        weights, moves, trust = steering.split([self.sources, 2 * self.sources, 1], 1)
        weights, grid = weights.softmax(1)[:, None], self._places(moves)
        start = colours
        for _ in range(self.steps):
            taken = F.grid_sample(colours, grid, padding_mode="border", align_corners=False)
            colours = start.lerp((taken.unflatten(2, (self.sources, -1)) * weights).sum(2), free)
        return (colours - start) * (2 * trust.sigmoid())

    def _places(self, moves: Tensor) -> Tensor:
        """For `grid_sample`, with the sources one below another. Unmoved, they lie on a circle."""
        height, width = moves.shape[2:]
        like: dict[str, Any] = {"device": moves.device, "dtype": moves.dtype}
        angles = torch.arange(self.sources, **like).view(-1, 1, 1) * (math.tau / self.sources)
        across, down = moves.unflatten(1, (2, self.sources)).unbind(1)
        across = (REACH * (across + angles.cos()) + (torch.arange(width, **like) + 0.5)) * (2 / width) - 1
        down = (REACH * (down + angles.sin()) + (torch.arange(height, **like) + 0.5)[:, None]) * (
            2 / height
        ) - 1
        return torch.stack([across, down], -1).flatten(1, 2)


class Painter(EncoderDecoder):
    """From `INPUTS` channels to the change that the smooth fill needs."""

    def __init__(self, backbone: Any) -> None:
        super().__init__(backbone, INPUTS, COLOURS, blocks=1)
        self.coarse, self.fine = (
            Propagation(WIDTH, sources=8, steps=4),
            Propagation(DETAIL_WIDTH, sources=4, steps=2),
        )
        self.coarse_feedback = nn.Conv2d(COLOURS, WIDTH, 3, padding=1)
        self.fine_feedback = nn.Conv2d(COLOURS, DETAIL_WIDTH, 1)
        self.last = Propagation(DETAIL_WIDTH, sources=2, steps=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        y = self.merged(x)
        change = self.coarse(y, *_pooled(x, y))
        y = self.refined(y + self.coarse_feedback(_as_features(change)), x)
        colours, free = _pooled(x, y)
        change = enlarged(change, y) * free
        change = change + self.fine(y, colours + change, free)
        y = y + self.fine_feedback(_as_features(change))
        colours, free = x[:, :COLOURS].contiguous(), x[:, -1:].contiguous()
        change = enlarged(change, x) * free
        change = change + self.last(y, colours + change, free)
        return change + DRAWING_GAIN * self.drawn(y).to(x.dtype)


def _as_features(change: Tensor) -> Tensor:
    return (FEEDBACK_GAIN * change).contiguous(memory_format=torch.channels_last)


def _pooled(x: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """The smooth fill on a coarser grid, and how free its pixels are: not at all if half of one is known."""
    x = F.avg_pool2d(x, int(x.shape[2] // like.shape[2])).contiguous()
    return x[:, :COLOURS], (2 * x[:, -1:] - 1).clamp(min=0)


def see_only_colours(stem: nn.Conv2d) -> None:
    """timm spreads pretrained filters over all of the inputs. They were made for the first three."""
    with torch.no_grad():
        stem.weight[:, :COLOURS] *= INPUTS / COLOURS
        stem.weight[:, COLOURS:] = 0
