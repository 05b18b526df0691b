"""A per-channel Fourier filter with a local part, fixed in pixels, and a global part, fixed to the image."""

import torch
from timm.layers import register_notrace_module, trunc_normal_
from torch import Tensor, nn

from .. import spectral
from .checks import block_width, check_feature_map, check_kernel_size, check_window


class LowModes(nn.Module):
    """The global part: a complex gain for each low mode and channel, and optionally AFNO's MLP beside it.

    The output starts at zero. The MLP has no bias or shrinkage, so it is the same on every grid and its
    zero output weights still receive gradients.
    """

    def __init__(
        self,
        dim: int,
        modes: int,
        num_blocks: int,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.modes = [modes, modes]
        self.waves = spectral.wave_counts(self.modes, "fourier")
        # Rank 3, so that `channels_last` does not restride it.
        self.gains = nn.Parameter(
            torch.empty(2, self.waves[0] * self.waves[1], dim, device=device, dtype=dtype)
        )
        self.w1: nn.Parameter | None = None
        self.w2: nn.Parameter | None = None
        if num_blocks:
            width = block_width(dim, num_blocks)
            self.w1 = nn.Parameter(torch.empty(2, num_blocks, width, width, device=device, dtype=dtype))
            self.w2 = nn.Parameter(torch.empty_like(self.w1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.gains)
        if self.w1 is not None and self.w2 is not None:
            nn.init.normal_(self.w1, std=self.w1.shape[2] ** -0.5)
            nn.init.zeros_(self.w2)

    def forward(self, x: Tensor, route: str) -> Tensor:
        coefficients = spectral.analyse(x, self.modes, route=route)
        mixed = spectral.multiply(coefficients, self.gains.unflatten(1, self.waves))
        w1, w2 = self.w1, self.w2
        if w1 is not None and w2 is not None:
            mixed = mixed + spectral.block_mlp(coefficients, w1, None, w2, None)
        channels_last = spectral.is_channels_last(x)
        return spectral.synthesise(mixed, list(x.shape[2:]), channels_last=channels_last, route=route)

    def extra_repr(self) -> str:
        return f"modes={self.modes[0]}, num_blocks={0 if self.w1 is None else self.w1.shape[1]}"


@register_notrace_module
class FNOMixer(nn.Module):
    """Filters each channel by the spectrum of a zero-padded kernel plus learned low modes.

    The low modes start at zero, so a new mixer equals a depthwise convolution with the same `weight`
    and `bias`. Large kernels cost little more than small ones.

    Args:
        dim: Channels.
        kernel_size: Side of the kernel in tokens; odd.
        modes: Learn the frequencies `|k| < modes`, in cycles across the image; 0 for none.
        num_blocks: Also pass the low modes through AFNO's MLP, with this many blocks; 0 for none.
        dilation: The distance between the kernel's taps.
        window: Tie the low modes to squares of this many tokens a side instead of the image.
        proj_drop: Dropout on the output.
        route: "direct", "matrix" or "fft" overrules the cost rule.
        bias: Whether to add one.
    """

    def __init__(
        self,
        dim: int,
        kernel_size: int = 7,
        modes: int = 8,
        num_blocks: int = 0,
        dilation: int = 1,
        window: int | None = None,
        proj_drop: float = 0.0,
        route: str = "auto",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_kernel_size(kernel_size)
        if modes < 0:
            raise ValueError(f"modes must be 0 or more, not {modes}")
        check_window(window)
        self.dim = dim
        self.dilation = dilation
        self.window = window
        self.route = route
        self.weight = nn.Parameter(torch.empty(dim, 1, kernel_size, kernel_size, device=device, dtype=dtype))
        self.bias = nn.Parameter(torch.empty(dim, device=device, dtype=dtype)) if bias else None
        self.low_modes = LowModes(dim, modes, num_blocks, device, dtype) if modes else None
        self.drop = nn.Dropout(proj_drop)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        trunc_normal_(self.weight, std=0.02)
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        if self.low_modes is not None:
            self.low_modes.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        check_feature_map(x, self.dim)
        z = spectral.to_compute_dtype(x)
        y = spectral.convolve(z, self.weight, self.bias, self.dilation, self.route)
        if self.low_modes is not None:
            route = "auto" if self.route == "direct" else self.route
            window = self.window
            if window is None:
                y += self.low_modes(z, route)
            else:
                y += spectral.merge_windows(
                    self.low_modes(spectral.split_windows(z, window), route), list(z.shape[2:])
                )
        return self.drop(y).to(x.dtype)

    def extra_repr(self) -> str:
        return f"{self.dim}, kernel_size={self.weight.shape[-1]}, dilation={self.dilation}"
