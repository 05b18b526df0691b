"""Turning a file, Pillow image, array or tensor into upright pixels at their own depth."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
import torch
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from ..errors import VisionopError, first_line
from . import metadata
from .deep_colour import deep_pixels, png_coding
from .raster import Admit, Extent, Raster, check_single_frame, check_size, ends_in_opacity, turn_upright

ImageLike = str | os.PathLike[str] | Image.Image | np.ndarray | torch.Tensor

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")  # Extra frames of a camera's JPEG or HEIC are aids.
_PILLOW_LIMIT_LOCK = threading.Lock()

pillow_heif.register_heif_opener()


def to_raster(image: ImageLike, min_side: int | None = None, as_stored: bool = False) -> Raster:
    """Arrays are `(H, W[, C])` and tensors `(C, H, W)`. See `read_image` for `min_side`.

    With `as_stored`, a Pillow image keeps its colours and metadata, as in `read_rasters`, and a tensor may
    be a batch.
    """
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image), min_side)
    if isinstance(image, Image.Image):
        with errors_naming(getattr(image, "filename", "") or "the Pillow image"):
            return _from_pillow(image, as_stored)
    if isinstance(image, torch.Tensor):
        pixels = to_numpy(image.movedim(-3, -1) if image.dim() >= 3 else image)
        return Raster(_checked(pixels, may_be_stack=as_stored))
    if isinstance(image, np.ndarray):
        return Raster(pixels := _checked(image), ends_in_opacity(pixels), alpha_is_guess=True)
    raise VisionopError(f"an image must be a path, Pillow image, array or tensor, not {type(image).__name__}")


def to_numpy(tensor: torch.Tensor) -> np.ndarray:
    """Half precision becomes float32."""
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor).numpy()


def read_image(path: Path, min_side: int | None = None) -> Raster:
    """One image, in sRGB. With `min_side`, a large JPEG may be decoded smaller, down to that side."""
    with errors_naming(path):
        if _header(path).startswith(TIFF_SIGNATURES):
            from .tiff import read_tiff

            if raster := read_tiff(path):
                return raster
        return _decode(path, check_size, min_side=min_side)


def read_rasters(path: Path, admit: Admit = check_size, keep_indices: bool = False) -> list[Raster]:
    """Every image or stack in a file, in its own colours and with its metadata, to be written out again.

    With `keep_indices`, as for a mask, a palette is returned beside the pixels and not applied to them.
    """
    with errors_naming(path):
        if _header(path).startswith(TIFF_SIGNATURES):
            from .tiff import read_tiff_stacks

            return read_tiff_stacks(path, admit, partial(_tiff_pages, path), keep_indices)
        return [_decode(path, admit, as_stored=True, keep_indices=keep_indices)]


@contextmanager
def errors_naming(source: object) -> Iterator[None]:
    try:
        yield
    except VisionopError as error:
        raise VisionopError(f"{source}: {error}") from None
    except UnidentifiedImageError:
        raise VisionopError(f"{source}: not an image, or in a format that cannot be read") from None
    except Exception as error:  # Decoders signal damage with every type of error.
        cause = getattr(error, "strerror", None) or f"damaged or truncated image ({first_line(error)})"
        raise VisionopError(f"{source}: {cause}") from error


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(TIFF_SIGNATURES[0]))


def _decode(
    path: Path, admit: Admit, min_side: int | None = None, as_stored: bool = False, keep_indices: bool = False
) -> Raster:
    # Given a path, Pillow maps the file into memory, and then scrambles a TIFF that has to be turned.
    with path.open("rb") as file, _open_without_pillow_limit(file) as image:
        # Pillow would decode a PNG to look for EXIF behind the pixels.
        admit([Extent(*image.size).turned(_orientation(image) if "exif" in image.info else 1)])
        if image.format in ANIMATED_FORMATS:
            check_single_frame(getattr(image, "n_frames", 1))
        if keep_indices and image.mode == "P":
            indices = _upright(np.array(image), image, as_stored)
            return replace(indices, palette=np.array(image.getpalette(), np.uint8).reshape(-1, 3))
        if as_stored and image.format == "PNG" and (coding := png_coding(path)):
            image.info["nclx_profile"] = dict(zip(("color_primaries", "transfer_characteristics"), coding))
        # The others are photographs, which a classifier is better given in 8-bit sRGB.
        if (as_stored or image.format == "PNG") and (pixels := deep_pixels(path, image)) is not None:
            return _upright(pixels, image, as_stored)
        if min_side is not None:
            image.draft(None, (min_side, min_side))
        return _from_pillow(image, as_stored)


def _tiff_pages(path: Path, indices: list[int]) -> Iterator[Raster]:
    with path.open("rb") as file, _open_without_pillow_limit(file) as image:
        for index in indices:
            image.seek(index)
            yield _from_pillow(image, as_stored=True)


def _open_without_pillow_limit(file: BinaryIO) -> Image.Image:
    """Pillow's own limit is under what phones take. Only the header is read here, and ours applies next."""
    with _PILLOW_LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _from_pillow(image: Image.Image, as_stored: bool) -> Raster:
    image.load()
    if image.mode == "I" and image.format == "PPM":
        pixels = np.array(image).astype(np.uint16)
    elif image.mode.startswith(("I", "F")):
        pixels = np.array(image)
    else:
        mode = "L" if _is_grey(image, as_stored) else "RGB"
        shown = image if as_stored and image.mode != "CMYK" else _to_srgb(image)
        mode += "A" if shown.has_transparency_data else ""
        pixels = np.array(shown if shown.mode == mode else shown.convert(mode))
    return _upright(pixels, image, as_stored)


def _is_grey(image: Image.Image, as_stored: bool) -> bool:
    if as_stored and image.mode in ("P", "PA") and not image.info.get("icc_profile"):
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return Image.getmodebase(image.mode) == "L"


def _upright(decoded: np.ndarray, image: Image.Image, as_stored: bool) -> Raster:
    pixels, orientation = _checked(decoded), _orientation(image)
    raster = Raster(turn_upright(pixels, orientation), has_alpha=pixels.shape[2] in (2, 4))
    if not as_stored:
        return raster
    kept = metadata.from_pillow(image).upright(orientation)
    is_converted = image.mode in ("CMYK", "LAB")
    return replace(raster, metadata=replace(kept, icc_profile=None) if is_converted else kept)


def _orientation(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except metadata.EXIF_ERRORS:  # Malformed metadata does no harm to the pixels.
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


def _checked(pixels: np.ndarray, may_be_stack: bool = False) -> np.ndarray:
    if not 2 <= pixels.ndim <= 3 + may_be_stack or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise VisionopError(f"an array of shape {pixels.shape} and type {pixels.dtype} is not an image")
    return np.atleast_3d(pixels)
