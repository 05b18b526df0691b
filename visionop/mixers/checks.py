"""Argument checks that the mixers share."""

from torch import Tensor


def check_feature_map(x: Tensor, dim: int) -> None:
    if x.dim() != 4 or x.shape[1] != dim:
        raise ValueError(f"expected a feature map (B, {dim}, H, W), got shape {list(x.shape)}")


def block_width(dim: int, num_blocks: int) -> int:
    if num_blocks < 1 or dim % num_blocks:
        raise ValueError(f"num_blocks must divide the {dim} channels, but is {num_blocks}")
    return dim // num_blocks


def check_kernel_size(kernel_size: int) -> None:
    if kernel_size < 1 or kernel_size % 2 == 0:
        raise ValueError(f"kernel_size must be odd and positive, not {kernel_size}")


def check_window(window: int | None) -> None:
    if window is not None and window < 1:
        raise ValueError(f"window must be positive, not {window}")
