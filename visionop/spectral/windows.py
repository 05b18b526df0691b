"""Cut an image into square windows, so that a global operation acts on each by itself."""

import torch.nn.functional as F
from torch import Tensor


def split_windows(x: Tensor, window: int) -> Tensor:
    """`(B, C, H, W)` to `(B × windows, C, window, window)`, with zeros past the bottom and right edges."""
    batch, channels, height, width = x.shape
    rows, columns = (height + window - 1) // window, (width + window - 1) // window
    z = F.pad(x.movedim(1, -1), [0, 0, 0, columns * window - width, 0, rows * window - height])
    z = z.reshape(batch, rows, window, columns, window, channels).transpose(2, 3)
    return z.reshape(-1, window, window, channels).movedim(-1, 1)


def merge_windows(windows: Tensor, size: list[int]) -> Tensor:
    """Undo `split_windows` for an image of `size`."""
    channels, window = windows.shape[1], windows.shape[2]
    rows, columns = (size[0] + window - 1) // window, (size[1] + window - 1) // window
    z = windows.movedim(1, -1).reshape(-1, rows, columns, window, window, channels).transpose(2, 3)
    z = z.reshape(-1, rows * window, columns * window, channels)
    return F.pad(z, [0, 0, 0, size[1] - columns * window, 0, size[0] - rows * window]).movedim(-1, 1)
