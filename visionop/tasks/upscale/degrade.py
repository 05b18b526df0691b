"""The ways in which a small image comes from a large one. Images are `(C, H, W)` float32, from 0 to 1."""

import io

import numpy as np
from PIL import Image

FILTERS = {
    "bicubic": Image.Resampling.BICUBIC,
    "box": Image.Resampling.BOX,
    "lanczos": Image.Resampling.LANCZOS,
}


def resized(image: np.ndarray, width: int, height: int, filter_name: str = "bicubic") -> np.ndarray:
    """Antialiased, as MATLAB's `imresize` is, and not rounded between the two axes."""
    planes = (Image.fromarray(plane).resize((width, height), FILTERS[filter_name]) for plane in image)
    return np.stack([np.asarray(plane) for plane in planes])


def compressed(image: np.ndarray, quality: int, subsampling: str = "4:2:0", shift: int = 0) -> np.ndarray:
    """Through JPEG. `shift` moves the image against the blocks, as a later crop or turn does."""
    pixels = np.rint(image.clip(0, 1) * 255).astype(np.uint8).transpose(1, 2, 0)
    pixels = np.pad(pixels, [(shift, 0), (shift, 0), (0, 0)], "edge")
    file = io.BytesIO()
    picture = Image.fromarray(pixels if len(image) > 1 else pixels[..., 0])
    picture.save(file, "JPEG", quality=quality, subsampling=subsampling)
    decoded = np.atleast_3d(np.asarray(Image.open(file)))
    return decoded[shift:, shift:].transpose(2, 0, 1) / np.float32(255)
