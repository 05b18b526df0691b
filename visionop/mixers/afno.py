"""The adaptive Fourier neural operator of Guibas et al. (2022)."""

from fractions import Fraction

import torch
from timm.layers import register_notrace_module
from torch import Tensor, nn

from .. import spectral
from .checks import block_width, check_feature_map, check_window


@register_notrace_module
class AFNOMixer(nn.Module):
    """A block-diagonal complex MLP on every frequency, then soft-shrinkage, as published.

    `w1`, `b1`, `w2` and `b2` have the reference layer's shapes, so its state dict loads as it is.
    The biases and the ReLU make the result depend on position and resolution; `FNOMixer` does not.

    Args:
        dim: Channels.
        num_blocks: Groups of channels that the MLP mixes separately.
        residual: Add the input to the result.
        sparsity_threshold: The amount of soft-shrinkage.
        hard_thresholding_fraction: The share of each axis's frequencies to keep, from the lowest up.
        hidden_size_factor: The MLP's hidden width over `dim`.
        window: Mix within squares of this many tokens a side instead of across the image.
        proj_drop: Dropout on the mixed part.
        route: "matrix" or "fft" overrules the cost rule.
    """

    def __init__(
        self,
        dim: int,
        num_blocks: int = 8,
        residual: bool = True,
        sparsity_threshold: float = 0.01,
        hard_thresholding_fraction: float = 1.0,
        hidden_size_factor: int = 1,
        window: int | None = None,
        proj_drop: float = 0.0,
        route: str = "auto",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        if not 0 < hard_thresholding_fraction <= 1:
            raise ValueError(
                f"hard_thresholding_fraction must be in (0, 1], not {hard_thresholding_fraction}"
            )
        check_window(window)
        width = block_width(dim, num_blocks)
        hidden = width * hidden_size_factor
        self.dim = dim
        self.residual = residual
        self.sparsity_threshold = float(sparsity_threshold)
        # A ratio of integers, so that an exported graph works out the kept modes from its input's size.
        self.kept_share = Fraction(hard_thresholding_fraction).limit_denominator(1000).as_integer_ratio()
        self.window = window
        self.route = route
        self.w1 = nn.Parameter(torch.empty(2, num_blocks, width, hidden, device=device, dtype=dtype))
        self.b1 = nn.Parameter(torch.empty(2, num_blocks, hidden, device=device, dtype=dtype))
        self.w2 = nn.Parameter(torch.empty(2, num_blocks, hidden, width, device=device, dtype=dtype))
        self.b2 = nn.Parameter(torch.empty(2, num_blocks, width, device=device, dtype=dtype))
        self.drop = nn.Dropout(proj_drop)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Each layer keeps the variance. Much smaller weights would start out under the shrinkage."""
        for weight, bias in ((self.w1, self.b1), (self.w2, self.b2)):
            nn.init.normal_(weight, std=(2 * weight.shape[2]) ** -0.5)
            nn.init.zeros_(bias)

    def forward(self, x: Tensor) -> Tensor:
        check_feature_map(x, self.dim)
        blocks = self.w1.shape[1]
        images_at_once, blocks_at_once = spectral.piece_size(x, blocks)
        if images_at_once == 0:
            return self._mix(x, [self.w1, self.b1, self.w2, self.b2])
        weights = [weight.split(blocks_at_once, 1) for weight in [self.w1, self.b1, self.w2, self.b2]]
        rows: list[Tensor] = []
        for images in x.split(images_at_once):
            pieces = images.split(blocks_at_once * self.dim // blocks, 1)
            mixed = [self._mix(piece, [weight[i] for weight in weights]) for i, piece in enumerate(pieces)]
            rows.append(mixed[0] if len(mixed) == 1 else torch.cat(mixed, 1))
        return rows[0] if len(rows) == 1 else torch.cat(rows)

    def _mix(self, x: Tensor, weights: list[Tensor]) -> Tensor:
        window = self.window
        z = x if window is None else spectral.split_windows(x, window)
        size = list(z.shape[2:])
        kept, of = self.kept_share
        modes: list[int] | None = None
        if kept < of:
            modes = [max(1, (samples // 2 + 1) * kept // of) for samples in size]
        w1, b1, w2, b2 = weights
        spectrum = spectral.block_mlp(
            spectral.dft(z, modes, self.route), w1, b1, w2, b2, self.sparsity_threshold
        )
        y = spectral.inverse_dft(spectrum, size, spectral.is_channels_last(z), self.route)
        y = self.drop(y if window is None else spectral.merge_windows(y, list(x.shape[2:])))
        return x + y if self.residual else y.to(x.dtype)

    def extra_repr(self) -> str:
        return f"{self.dim}, num_blocks={self.w1.shape[1]}, residual={self.residual}"
