"""Writing images and stacks as a TIFF that is laid out like the one they came from."""

import io
import struct
from collections.abc import Sequence
from typing import Any, BinaryIO

import tifffile
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from .metadata import CAMERA_TAGS, NESTED_TAGS, TiffLayout, as_read, parsed
from .raster import Raster
from .tiff_metadata import in_file_order

MAX_CLASSIC_BYTES = 2**32 - 2**28
XMP_TAG = 700
IMAGEJ_UNICODE = ("Info", "Labels")  # These have a tag of their own; the description is ASCII.


def write_tiff(file: BinaryIO, rasters: Sequence[Raster]) -> None:
    layouts = [raster.metadata.tiff or _plain_layout(raster) for raster in rasters]
    kind, exif = layouts[0].kind, parsed(rasters[0].metadata.exif or b"")
    is_big = sum(raster.pixels.nbytes for raster in rasters) > MAX_CLASSIC_BYTES and kind != "imagej"
    nested = {tag: exif.get_ifd(tag) for tag in NESTED_TAGS if exif.get_ifd(tag)}
    # tifffile refuses tags that point to other tags. Their neighbours in the numbering keep their places.
    camera_tags: list[Any] = [(tag - 1, "Q" if is_big else "I", 1, 0, True) for tag in nested]
    camera_tags += [(tag, "s", 0, as_read(str(exif[tag])), True) for tag in CAMERA_TAGS if tag in exif]
    with tifffile.TiffWriter(
        file, bigtiff=is_big, byteorder="<", imagej=kind == "imagej", ome=kind == "ome"
    ) as writer:
        for index, (raster, layout) in enumerate(zip(rasters, layouts)):
            xmp = raster.metadata.xmp
            writer.write(
                in_file_order(raster.pixels, layout.axes),
                iccprofile=raster.metadata.colour_profile(is_grey=raster.pixels.shape[-1] < 3),
                resolution=raster.metadata.density,
                resolutionunit=raster.metadata.density_unit if raster.metadata.density else None,
                software=False,
                extratags=(camera_tags if index == 0 else [])
                + ([(XMP_TAG, "B", len(xmp), xmp, True)] if xmp else []),
                **layout.storage or _plain_layout(raster).storage,
                **_description(layout),
            )
    for tag, values in nested.items():
        _append_directory(file, tag, values)


def _plain_layout(raster: Raster) -> TiffLayout:
    channels = raster.pixels.shape[-1]
    colours = 3 if channels - raster.has_alpha == 3 else 1
    extras = ["unspecified"] * (channels - colours - raster.has_alpha) + ["unassalpha"] * raster.has_alpha
    storage = {
        "photometric": "rgb" if colours == 3 else "minisblack",
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": extras or None,
    }
    axes = "Q" * (raster.pixels.ndim - 3) + ("YXS" if channels > 1 else "YX")
    caption = parsed(raster.metadata.exif or b"").get(Base.ImageDescription, "")
    return TiffLayout(axes=axes, storage=storage, kind="generic", description={"text": as_read(caption)})


def _description(layout: TiffLayout) -> dict[str, Any]:
    if layout.kind == "shaped":
        return {"metadata": dict(layout.description)}
    if layout.kind == "imagej":  # It calls the planes of a stack without named axes slices.
        escaped = {
            key: _escaped(text) for key, text in layout.description.items() if key not in IMAGEJ_UNICODE
        }
        return {"metadata": layout.description | escaped | {"axes": layout.axes.replace("I", "Z")}}
    if layout.kind == "ome":
        return {"metadata": layout.description | {"axes": layout.axes.replace("I", "Q")}}
    if len(layout.axes.replace("S", "")) > 3:  # Pages alone would not keep the stack's shape.
        return {"metadata": {"axes": layout.axes}}
    text = layout.description.get("text") or None
    return {"metadata": None, "description": text.encode() if isinstance(text, str) else text}


def _escaped(value: Any) -> Any:
    """As ImageJ writes µm."""
    if not isinstance(value, str):
        return value
    return "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in value)


def _append_directory(file: BinaryIO, tag: int, values: dict[int, Any]) -> None:
    """Write a directory of tags at the end of the file, and point the tag that kept its place to it."""
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        placeholder, is_big = written.pages.first.tags[tag - 1], written.is_bigtiff
    file.seek(0)
    directory = ImageFileDirectory_v2(file.read(16 if is_big else 8), group=tag)
    directory.update({key: as_read(value) for key, value in values.items() if key != IFD.Interop})
    file.write(bytes(file.seek(0, io.SEEK_END) % 2))
    offset = file.tell()
    file.write(directory.tobytes(offset))
    file.seek(placeholder.offset)
    file.write(struct.pack("<HHQQ" if is_big else "<HHII", tag, placeholder.dtype, 1, offset))
