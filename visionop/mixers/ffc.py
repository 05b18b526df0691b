"""The Fast Fourier Convolution of Chi et al. (2020), without the local Fourier unit, as LaMa uses it."""

from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import register_notrace_module
from torch import Tensor, nn

from .. import spectral
from .checks import check_feature_map, check_kernel_size


class FourierUnit(nn.Module):
    """Adds to `x` a 1×1 convolution, batch norm and ReLU of its spectrum, real parts before imaginary."""

    def __init__(self, dim: int, route: str = "auto", **factory: Any) -> None:
        super().__init__()
        self.route = route
        self.conv = nn.Conv2d(2 * dim, 2 * dim, 1, bias=False, **factory)
        self.norm = nn.BatchNorm2d(2 * dim, **factory)

    def forward(self, x: Tensor) -> Tensor:
        parts = spectral.dft(x, None, self.route).movedim(1, 3).flatten(3).movedim(3, 1)
        parts = self.norm(self.conv(parts)).relu()
        spectrum = parts.movedim(1, 3).unflatten(3, [2, -1]).movedim(3, 1)
        return x + spectral.inverse_dft(spectrum, list(x.shape[2:]), spectral.is_channels_last(x), self.route)


@register_notrace_module
class FFCMixer(nn.Module):
    """A convolution whose last channels are global: they reach each other through the spectrum instead.

    Args:
        dim: Channels.
        out_dim: Channels of the result, if they differ.
        kernel_size: Side of the kernels from and to the local channels; odd.
        stride, dilation: As in a convolution. The global channels are averaged down before they are mixed.
        global_ratio: The share of the channels that are global.
        route: "matrix" or "fft" overrules the cost rule.
    """

    def __init__(
        self,
        dim: int,
        out_dim: int | None = None,
        kernel_size: int = 3,
        stride: int = 1,
        dilation: int = 1,
        global_ratio: float = 0.5,
        route: str = "auto",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        out_dim = out_dim or dim
        check_kernel_size(kernel_size)
        global_in, global_out = int(dim * global_ratio), int(out_dim * global_ratio)
        if not (0 < global_in < dim and 0 < global_out < out_dim):
            raise ValueError(
                f"global_ratio={global_ratio} leaves one part of {min(dim, out_dim)} channels empty"
            )
        factory: dict[str, Any] = {"device": device, "dtype": dtype}
        self.dim, self.stride = dim, stride
        padding = dilation * (kernel_size // 2)
        spatial: dict[str, Any] = {"stride": stride, "padding": padding, "dilation": dilation, **factory}
        self.to_local = nn.Conv2d(dim, out_dim - global_out, kernel_size, bias=False, **spatial)
        self.local_to_global = nn.Conv2d(dim - global_in, global_out, kernel_size, bias=False, **spatial)
        hidden = max(1, global_out // 2)
        self.global_to_global = nn.Sequential(
            nn.Conv2d(global_in, hidden, 1, bias=False, **factory),
            nn.BatchNorm2d(hidden, **factory),
            nn.ReLU(inplace=True),
            FourierUnit(hidden, route, **factory),
            nn.Conv2d(hidden, global_out, 1, bias=False, **factory),
        )

    def forward(self, x: Tensor) -> Tensor:
        check_feature_map(x, self.dim)
        x = spectral.to_compute_dtype(x)
        local_in = self.local_to_global.in_channels
        local, wide = x.split([local_in, self.dim - local_in], 1)
        if self.stride > 1:
            wide = F.avg_pool2d(wide, self.stride, ceil_mode=True)
        return torch.cat([self.to_local(x), self.local_to_global(local) + self.global_to_global(wide)], 1)
