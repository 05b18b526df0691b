"""An image as the grey or colour planes that the network takes one at a time, and their range."""

import numpy as np
import torch
from torch import Tensor

from ..errors import VisionopError
from ..files.raster import Raster

SENSOR_DEPTHS = (10, 12, 14, 16)
NO_DATA = 1e30  # Maps mark their gaps with a value near the end of the float range.


def channel_groups(raster: Raster) -> list[slice]:
    """Three channels are one colour picture, unless the file denies it. Others are each a grey one."""
    channels = raster.pixels.shape[-1] - raster.has_alpha
    if channels == 3 and raster.metadata.photometric in (None, "rgb") and not _has_empty_channel(raster):
        return [slice(0, 3)]
    return [slice(index, index + 1) for index in range(channels)]


def _has_empty_channel(raster: Raster) -> bool:
    """As in one or two stains saved as RGB. A look at the middle row spares most pictures the full check."""
    row = raster.pixels[..., raster.size[1] // 2, :, :]
    return any(not row[..., index].any() and not raster.pixels[..., index].any() for index in range(3))


def without_repeats(plane: np.ndarray) -> np.ndarray:
    """A network would tint a grey picture that was saved in colour, slightly."""
    is_grey = all(np.array_equal(plane[..., 0], plane[..., other]) for other in range(1, plane.shape[2]))
    return plane[..., :1] if is_grey else plane


def value_range(plane: np.ndarray) -> tuple[float, float]:
    """Black and white: those of the type or the sensor, else the values that the plane spans."""
    if plane.dtype in (np.bool_, np.uint8):
        return 0, 255 if plane.dtype == np.uint8 else 1
    low, high = float(plane.min()), float(plane.max())
    if not np.isfinite([low, high]).all():
        raise VisionopError("has NaN or infinite values")
    if max(-low, high) > NO_DATA:
        raise VisionopError(f"has values of {max(low, high, key=abs):.2g}, which mark missing data")
    if plane.dtype.kind == "u" and plane.itemsize == 2:
        return 0, next(2**bits - 1 for bits in SENSOR_DEPTHS if high < 2**bits)
    if plane.dtype.kind == "f" and low >= -0.5 and high <= 1.5:
        return min(low, 0), max(high, 1)
    return low, high


def to_unit(plane: np.ndarray, low: float, high: float) -> np.ndarray:
    """`(H, W, C)` values in that range to `(C, H, W)` float32 from 0 to 1."""
    exact = np.float32 if plane.itemsize <= 2 else np.float64
    values: np.ndarray = plane.transpose(2, 0, 1).astype(exact, order="C")
    values -= low
    values /= high - low or 1
    return values.astype(np.float32, copy=False)


def rounded(image: np.ndarray, levels: int = 255) -> np.ndarray:
    return np.rint(image.clip(0, 1) * levels) / levels


def store(values: Tensor, out: np.ndarray, low: float, high: float) -> None:
    """The way back, clamped and rounded, into `out`. It uses `values` up."""
    values = values.cpu().to(torch.float32 if out.itemsize <= 2 or out.dtype == np.float32 else torch.float64)
    values.mul_(high - low).add_(low).clamp_(low, _ceiling(out.dtype, high))
    torch.from_numpy(out).copy_((values if out.dtype.kind == "f" else values.round_()).permute(1, 2, 0))


def _ceiling(dtype: np.dtype, high: float) -> float:
    """A spot's peak lies between its samples, so it may rise to the full scale of the depth it came from."""
    full = next((2**bits - 1 for bits in (1, 8, *SENSOR_DEPTHS, 32) if high < 2**bits), high)
    largest = 1 if dtype.kind == "b" else (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max
    return max(high, min(full, float(largest)))
