"""Turning a file, Pillow image, array or tensor into upright pixels at their own depth."""

import io
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
import torch
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..errors import VisionopError, first_line
from .raster import Raster, check_single_frame, check_size, ends_in_opacity, turn_upright

ImageLike = str | os.PathLike[str] | Image.Image | np.ndarray | torch.Tensor

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_DEPTH_OFFSET = 24
_PILLOW_LIMIT_LOCK = threading.Lock()

pillow_heif.register_heif_opener()


def to_raster(image: ImageLike, min_side: int | None = None) -> Raster:
    """Arrays are `(H, W[, C])` and tensors `(C, H, W)`. See `read_image` for `min_side`."""
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image), min_side)
    if isinstance(image, Image.Image):
        with _errors_naming(getattr(image, "filename", "") or "the Pillow image"):
            return _from_pillow(image)
    if isinstance(image, torch.Tensor):
        image = image.detach().cpu()
        image = image.float() if image.is_floating_point() else image
        return Raster(_checked((image.movedim(0, -1) if image.dim() == 3 else image).numpy()))
    if isinstance(image, np.ndarray):
        return Raster(pixels := _checked(image), ends_in_opacity(pixels))
    raise VisionopError(f"an image must be a path, Pillow image, array or tensor, not {type(image).__name__}")


def read_image(path: Path, min_side: int | None = None) -> Raster:
    """Read one image. With `min_side`, a large JPEG may be decoded at a smaller size, down to that side."""
    with _errors_naming(path):
        return _decode(path, min_side)


@contextmanager
def _errors_naming(source: object) -> Iterator[None]:
    try:
        yield
    except VisionopError as error:
        raise VisionopError(f"{source}: {error}") from None
    except UnidentifiedImageError:
        raise VisionopError(f"{source}: not an image, or in a format that cannot be read") from None
    except Exception as error:  # Decoders signal damage with every type of error.
        cause = getattr(error, "strerror", None) or f"damaged or truncated image ({first_line(error)})"
        raise VisionopError(f"{source}: {cause}") from error


def _decode(path: Path, min_side: int | None) -> Raster:
    with path.open("rb") as file:
        header = file.read(PNG_DEPTH_OFFSET + 1)
    if header.startswith(TIFF_SIGNATURES):
        from .tiff import read_tiff

        if raster := read_tiff(path):
            return raster
    # Given a path, Pillow maps the file into memory, and then scrambles a TIFF that has to be turned.
    with path.open("rb") as file, _open_without_pillow_limit(file) as image:
        check_size(*image.size)
        if image.format in (
            "GIF",
            "PNG",
            "WEBP",
            "AVIF",
        ):  # Extra frames of a camera's JPEG or HEIC are aids.
            check_single_frame(getattr(image, "n_frames", 1))
        if image.format == "PNG" and header[PNG_DEPTH_OFFSET] == 16:
            import imagecodecs  # Pillow would cut colour to 8 bits.

            return _upright(imagecodecs.png_decode(path.read_bytes()), _orientation(image))
        if min_side is not None:
            image.draft(None, (min_side, min_side))
        return _from_pillow(image)


def _open_without_pillow_limit(file: BinaryIO) -> Image.Image:
    """Pillow's own limit is under what phones take. Only the header is read here, and ours applies next."""
    with _PILLOW_LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _from_pillow(image: Image.Image) -> Raster:
    image.load()
    orientation = _orientation(image)
    if image.mode == "I" and image.format == "PPM":
        pixels = np.array(image).astype(np.uint16)
    elif image.mode.startswith(("I", "F")):
        pixels = np.array(image)
    else:
        mode = "L" if Image.getmodebase(image.mode) == "L" else "RGB"
        image = _to_srgb(image)
        mode += "A" if image.has_transparency_data else ""
        pixels = np.array(image if image.mode == mode else image.convert(mode))
    return _upright(pixels, orientation)


def _upright(decoded: np.ndarray, orientation: int) -> Raster:
    pixels = _checked(decoded)
    return Raster(turn_upright(pixels, orientation), has_alpha=pixels.shape[2] in (2, 4))


def _orientation(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # Malformed metadata does no harm to the pixels.
        return 1


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if not profile or image.mode not in ("RGB", "RGBA", "CMYK"):
        return image
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return image
        mode = "RGBA" if image.mode == "RGBA" else "RGB"
        return (
            ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode=mode) or image
        )
    except ImageCms.PyCMSError:  # Viewers, too, show an image with a broken profile as if it had none.
        return image


def _checked(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim not in (2, 3) or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise VisionopError(f"an array of shape {pixels.shape} and type {pixels.dtype} is not an image")
    return np.atleast_3d(pixels)
