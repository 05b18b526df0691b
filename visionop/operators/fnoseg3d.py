"""FNOSeg3D (Wong et al. 2023): a Fourier neural operator that labels the voxels of a volume."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import spectral
from .neural_operator import check_positive

PADDING = 0.15  # Of the domain, so that one face of the volume does not wrap around to the other.


class SharedModeLayer(nn.Module):
    """As in the paper, all modes share one matrix. Each mode also has a complex gain for each channel."""

    def __init__(self, width: int, modes: list[int]) -> None:
        super().__init__()
        self.modes, self.waves = modes, spectral.wave_counts(modes, "fourier")
        self.shared = nn.Linear(width, width, bias=False)
        self.pointwise = nn.Linear(width, width)
        self.project = nn.Linear(width, width)
        # Each filter starts as a blur, shifted a little: a random gain for each mode would reach everywhere.
        frequencies = torch.cartesian_prod(*_signed_frequencies(modes)) / torch.tensor(modes)
        blur = torch.exp(-frequencies.square().sum(1, keepdim=True) * 4 * torch.rand(width) ** -1)
        phase = frequencies @ (4 * torch.randn(3, width))
        self.gains = nn.Parameter(torch.stack([blur * phase.cos(), blur * phase.sin()]))

    def forward(self, v: Tensor) -> Tensor:
        """`(B, *grid, C)` in and out."""
        coefficients = spectral.analyse(v.movedim(-1, 1), self.modes, "fourier", "cell", padding=PADDING)
        mixed = self.shared(spectral.multiply(coefficients, self.gains.unflatten(1, self.waves)))
        spread = spectral.synthesise(mixed, list(v.shape[1:-1]), "fourier", "cell", True, padding=PADDING)
        return v + self.project(F.gelu(self.pointwise(v) + spread.movedim(1, -1)))


def _signed_frequencies(modes: list[int]) -> list[Tensor]:
    """In the order of the core's coefficients."""
    signed = [torch.cat([torch.arange(count), torch.arange(1 - count, 0)]) for count in modes[:-1]]
    return [each.float() for each in (*signed, torch.arange(modes[-1]))]


class FNOSeg3D(nn.Module):
    """From `(B, in_channels, *grid)` to logits `(B, out_channels, *grid)`.

    Nothing in it is fixed in voxels, so it can be trained on a coarse grid and run on a fine one.

    Args:
        in_channels: Channels of the input.
        out_channels: Channels of the output.
        modes: Keep the frequencies `|k| < modes`, on all three axes or on each.
        width: Channels between the layers.
        depth: Fourier layers.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        modes: int | Sequence[int] = 10,
        width: int = 32,
        depth: int = 6,
    ) -> None:
        super().__init__()
        counts = [modes] * 3 if isinstance(modes, int) else list(modes)
        if len(counts) != 3:
            raise ValueError(f"modes must be one number or three, not {modes}")
        check_positive(modes=min(counts), width=width, depth=depth)
        self.lift = nn.Linear(in_channels, width)
        self.place = nn.Linear(3, width, bias=False)
        self.layers = nn.Sequential(*(SharedModeLayer(width, counts) for _ in range(depth)))
        self.head = nn.Linear(width, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        centres = [(2 * torch.arange(side, device=x.device) + 1) / side - 1 for side in x.shape[2:]]
        positions = torch.stack(torch.meshgrid(*centres, indexing="ij"), -1).to(x.dtype)
        v = F.gelu(self.lift(x.movedim(1, -1)) + self.place(positions))
        return self.head(self.layers(v)).movedim(-1, 1)
