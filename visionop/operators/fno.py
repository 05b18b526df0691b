"""The Fourier neural operator of Li et al. (2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import spectral
from .fourier_kernels import DenseKernel, MirrorKernel
from .neural_operator import Kernel, NeuralOperator, check_positive
from .spectral_conv import modes_by_axis


class FNO(NeuralOperator):
    """A neural operator whose kernels act on the low modes of a grid in 1 to 3 dimensions.

    Args:
        in_channels: Channels of the input, `(B, in_channels, *grid)`.
        out_channels: Channels of the output.
        modes: One number for each axis, as for `SpectralConv`.
        width: Channels between the layers.
        depth: Kernel layers.
        basis: "fourier", "cosine" or "sine" give each mode a matrix. "mirror" mixes cosines with sines
            through a few smooth filters: it has far fewer weights, and suits bounded domains best.
        grid: Samples sit at j/N ("periodic"), (j + ½)/N ("cell") or j/(N − 1) ("node").
        padding: For the Fourier basis, the fraction of the domain to follow each kernel's input with zeros.
            A list has one for each axis, and 0 for those that are periodic.
        rank: The filters of the mirror basis; twice the width by default.
        coordinates: Give the lift each point's position too. Without it, the model commutes with circular
            shifts on the unpadded Fourier basis.
    """

    kept_modes: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        modes: int | Sequence[int] = (12, 12),
        width: int = 32,
        depth: int = 4,
        *,
        basis: str = "fourier",
        grid: str = "periodic",
        padding: float | Sequence[float] = 0.0,
        rank: int | None = None,
        coordinates: bool = True,
    ) -> None:
        counts = modes_by_axis(modes)
        shares = spectral.padding_by_axis(
            list(padding) if isinstance(padding, Sequence) else padding, len(counts)
        )
        spectral.check_options(basis, grid, shares)
        if rank is not None:
            check_positive(rank=rank)
            if basis != "mirror":
                raise ValueError(f"rank belongs to the 'mirror' basis, not to '{basis}'")

        def kernel() -> Kernel:
            if basis == "mirror":
                return MirrorKernel(width, counts, grid, rank or 2 * width)
            return DenseKernel(width, counts, basis, grid, shares)

        super().__init__(in_channels, out_channels, kernel, len(counts), width, depth, grid, coordinates)
        self.modes = counts
        self.wraps = basis == "fourier" and not any(shares) and grid != "node"
        self.register_buffer("kept_modes", torch.tensor(counts))
        self.register_load_state_dict_post_hook(_keep_loaded_modes)

    def keep_modes(self, counts: Sequence[int]) -> None:
        """Use only the lowest `counts` modes. The state dict remembers it."""
        if len(counts) != len(self.modes) or not all(0 < a <= b for a, b in zip(counts, self.modes)):
            raise ValueError(f"can keep from 1 to {self.modes} modes, not {counts}")
        self.kept_modes.copy_(torch.tensor(counts))
        for kernel in self.kernels:
            kernel.kept = list(counts)


def _keep_loaded_modes(model: FNO, _: object) -> None:
    model.keep_modes(model.kept_modes.tolist())
