"""Writing pixels with their metadata, in a format that can hold them."""

import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..errors import VisionopError, first_line
from .atomic import atomic_write
from .raster import Raster, full_scale

PNG_HEADER_BYTES = 33
PNG_FIXED_POINT = 100_000


@dataclass(frozen=True)
class Format:
    """A format of one grey or colour picture. `options` are Pillow's; lossy ones are set to lose little."""

    name: str
    max_side: int
    options: dict[str, Any] = field(default_factory=dict)
    dtypes: tuple[str, ...] = ("uint8",)
    has_alpha: bool = True
    has_grey: bool = True


PNG = Format("PNG", 1_000_000, dtypes=("uint8", "uint16"))
JPEG = Format("JPEG", 65_500, {"quality": 95, "subsampling": "4:4:4"}, has_alpha=False)
HEIF = Format("HEIF", 16_384, {"quality": 90, "chroma": 444})
FORMATS = {
    ".png": PNG,
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), JPEG),
    **dict.fromkeys((".heic", ".heif"), HEIF),
    ".webp": Format(
        "WEBP", 16_383, {"lossless": True, "exact": True, "method": 1, "quality": 25}, has_grey=False
    ),
    ".avif": Format("AVIF", 16_384, {"quality": 90, "subsampling": "4:4:4", "speed": 8}, has_grey=False),
}
TIFF_SUFFIXES = (".tif", ".tiff")


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (*FORMATS, *TIFF_SUFFIXES):
        raise VisionopError(f"{path}: images are saved as .png, .tif, .jpg, .webp, .avif or .heic")


def check_writable(path: Path, rasters: Sequence[Raster], size: tuple[int, int] | None = None) -> None:
    """That the format of `path` can hold these, or ones like them of another `size`."""
    check_suffix(path)
    kind, raster = FORMATS.get(path.suffix.lower()), rasters[0]
    if raster.metadata.hdr and kind is not PNG:
        raise VisionopError(f"{path}: would lose the image's high dynamic range; save it as .png")
    if kind and (lacking := _lacking(kind, rasters, size or raster.size)):
        better = ".tif" if _lacking(PNG, rasters, size or raster.size) else ".png or .tif"
        raise VisionopError(f"{path}: {kind.name} cannot hold {lacking}; save it as {better}")


def write_rasters(path: Path, rasters: Sequence[Raster]) -> None:
    check_writable(path, rasters)
    kind = FORMATS.get(path.suffix.lower())
    try:
        with atomic_write(path) as file:
            if kind is None:
                from .tiff_writing import write_tiff

                write_tiff(file, rasters)
            elif kind is PNG:
                _write_png(file, rasters[0])
            else:
                image = to_pillow(rasters[0], keep_alpha=kind.has_alpha)
                image.save(file, kind.name, **kind.options, **_info(rasters[0]))
    except (OSError, ValueError, RuntimeError) as error:  # Or EXIF that is too long for a JPEG.
        raise VisionopError(f"{path}: cannot be written ({first_line(error)})") from error


def fits_pillow(rasters: Sequence[Raster]) -> bool:
    pixels = rasters[0].pixels
    if len(rasters) > 1 or rasters[0].extent.pages > 1:
        return False
    if pixels.dtype == np.uint8:
        return pixels.shape[-1] - rasters[0].has_alpha in (1, 3)
    is_plain_grey = pixels.shape[-1] == 1 and rasters[0].metadata.photometric != "miniswhite"
    return is_plain_grey and pixels.dtype.name in ("uint16", "int32", "float32")


def to_pillow(raster: Raster, keep_alpha: bool = True) -> Image.Image:
    """Its `info` holds the metadata, under the names that `save` takes."""
    pixels = _page(raster)
    pixels = pixels[..., :-1] if raster.has_alpha and not keep_alpha else pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.info.update(_info(raster).items())
    return image


def _lacking(kind: Format, rasters: Sequence[Raster], size: tuple[int, int]) -> str | None:
    pixels, has_alpha = rasters[0].pixels, rasters[0].has_alpha
    channels = pixels.shape[-1] - has_alpha
    if (pages := sum(raster.extent.pages for raster in rasters)) > 1:
        return f"{pages} pages or channels"
    if channels not in (1, 3):
        return f"{channels} channels"
    if pixels.dtype.name not in kind.dtypes:
        return f"{8 * pixels.itemsize}-bit values of type {pixels.dtype.name}"
    if pixels.itemsize > 1 and rasters[0].metadata.photometric == "miniswhite":
        return "values in which white is zero"
    if has_alpha and not kind.has_alpha and pixels[..., -1].min() < full_scale(pixels):
        return "transparency"
    if channels == 1 and not kind.has_grey:
        return "a grey image"
    return f"a side of {max(size)} pixels" if max(size) > kind.max_side else None


def _page(raster: Raster) -> np.ndarray:
    """The one page, with black as zero."""
    page = raster.pixels.reshape(raster.pixels.shape[-3:])
    if raster.metadata.photometric == "miniswhite":
        return np.concatenate([~page[..., :1], page[..., 1:]], axis=2)
    return page


def _info(raster: Raster) -> dict[str, Any]:
    kept = raster.metadata
    profile = kept.colour_profile(is_grey=raster.pixels.shape[-1] < 3)
    info = {"icc_profile": profile, "exif": kept.exif, "xmp": kept.xmp, "dpi": kept.dpi()}
    return {name: value for name, value in info.items() if value}


def _write_png(file: BinaryIO, raster: Raster) -> None:
    """Pillow cannot write 16-bit colour and libpng is given no metadata, so each does its part."""
    import imagecodecs

    kept, chunks = raster.metadata, PngInfo()
    for name, values in ((b"gAMA", kept.gamma and [kept.gamma]), (b"cHRM", kept.chromaticity)):
        if values:
            chunks.add(name, struct.pack(f">{len(values)}I", *(round(v * PNG_FIXED_POINT) for v in values)))
    if kept.hdr:
        chunks.add(b"cICP", bytes([*kept.hdr, 0, 1]))
    if kept.xmp:
        chunks.add_itxt("XML:com.adobe.xmp", kept.xmp)
    buffer = io.BytesIO()
    Image.new("L", (1, 1)).save(
        buffer, "PNG", pnginfo=chunks, **_info(raster) | {"icc_profile": kept.icc_profile}
    )
    donor = buffer.getvalue()
    # Run-length matching alone is several times quicker than zlib's default, and as small on photographs.
    encoded = memoryview(
        imagecodecs.png_encode(
            np.ascontiguousarray(_page(raster)),
            strategy=imagecodecs.PNG.STRATEGY.RLE,
            filter=imagecodecs.PNG.FILTER.PAETH,
        )
    )
    file.write(encoded[:PNG_HEADER_BYTES])
    file.write(donor[PNG_HEADER_BYTES : donor.rindex(b"IDAT") - 4])
    file.write(encoded[PNG_HEADER_BYTES:])
