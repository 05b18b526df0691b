"""The metadata of a TIFF: its axes, its scale, and what ImageJ, OME or a camera wrote in it."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from .metadata import EXIF_ERRORS, Metadata, TiffLayout, camera_tags

# tifffile derives the first from the array. Regions and overlays are in pixels of the old grid.
IMAGEJ_LEFT_OUT = {"ImageJ", "images", "channels", "slices", "frames", "hyperstack"}
IMAGEJ_LEFT_OUT |= {"ROI", "Overlays", "overlays", "xorigin", "yorigin"}
PHOTOMETRIC_NAMES = {
    PHOTOMETRIC.MINISWHITE: "miniswhite",
    PHOTOMETRIC.PALETTE: "palette",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.YCBCR: "rgb",
}


def stack_order(axes: str) -> list[int]:
    """From a file's axes, with S added at the end if it has none, to `(*stack, H, W, C)`."""
    axes += "" if "S" in axes else "S"
    return sorted(range(len(axes)), key=lambda index: "YXS".find(axes[index]))


def in_file_order(pixels: np.ndarray, axes: str) -> np.ndarray:
    """From `(*stack, H, W, C)` back to a file's axes."""
    pixels = pixels.transpose(np.argsort(stack_order(axes)))
    return pixels if "S" in axes else pixels[..., 0]


def tiff_metadata(file: tifffile.TiffFile, part: Any, index: int, axes: str) -> Metadata:
    """Of the file's `index`th series or page."""
    page = part.keyframe
    density = page.resolution if "XResolution" in page.tags else None
    is_placeholder = density is None or min(density) <= 0 or (density == (1, 1) and not file.is_imagej)
    kind = getattr(part, "kind", "generic")
    if file.is_ome and kind not in ("ome", "imagej"):  # One file of a set: its pages, at the set's scale.
        kind, description = "ome", _ome_description(file, 0)
        description.pop("Channel", None)
    else:
        description = _description(file, page, kind, index)
    return Metadata(
        icc_profile=page.iccprofile,
        exif=_exif(file, page) if index == 0 else None,
        xmp=page.tags.valueof("XMP"),
        density=None if is_placeholder else density,
        density_unit=int(page.resolutionunit),
        tiff=TiffLayout(axes=axes, storage=_storage(page), kind=kind, description=description),
    ).upright(page.tags.valueof("Orientation", 1))


def converted_metadata(stored: Metadata, channels: int) -> Metadata:
    """For a palette or CMYK that has become so many channels of grey or RGB."""
    layout: Any = stored.tiff
    axes = layout.axes.replace("S", "") + "S" * (channels > 1)
    return replace(stored, icc_profile=None, tiff=replace(layout, axes=axes, storage={}))


def _storage(page: Any) -> dict[str, Any]:
    """The reader turns YCbCr into RGB, and undoes premultiplied opacity."""
    photometric = PHOTOMETRIC_NAMES.get(page.photometric, "minisblack")
    extras = [
        EXTRASAMPLE.UNASSALPHA if kind == EXTRASAMPLE.ASSOCALPHA else kind for kind in page.extrasamples
    ]
    return {
        "photometric": photometric,
        "colormap": page.colormap if photometric == "palette" or page.parent.is_imagej else None,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": extras or None,
    }


def _exif(file: tifffile.TiffFile, page: Any) -> bytes | None:
    tags = Image.Exif()
    tags.endian, tags.bigtiff = file.byteorder, file.is_bigtiff
    try:
        with Path(file.filehandle.path).open("rb") as handle:
            tags.load_from_fp(handle, page.offset)
            return camera_tags(tags)
    except EXIF_ERRORS:
        return None


def _description(file: tifffile.TiffFile, page: Any, kind: str, index: int) -> dict[str, Any]:
    if kind == "imagej":
        return {
            key: value for key, value in (file.imagej_metadata or {}).items() if key not in IMAGEJ_LEFT_OUT
        }
    if kind == "ome":
        return _ome_description(file, index)
    if kind == "shaped":
        return {key: value for key, value in (file.shaped_metadata or [])[index].items() if key != "shape"}
    return {"text": page.description} if page.description else {}


def _ome_description(file: tifffile.TiffFile, index: int) -> dict[str, Any]:
    """The image's name, date and scales, its channels' names, and the attributes that they all have."""
    if not (images := ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image")):
        return {}  # They are in another file of the set.
    image = images[index]
    (pixels,) = image.findall("{*}Pixels")
    description: dict[str, Any] = {
        key: value if key.endswith("Unit") else float(value)
        for key, value in pixels.items()
        if key.startswith(("PhysicalSize", "TimeIncrement"))
    }
    texts = {key: image.findtext("{*}" + key) for key in ("AcquisitionDate", "Description")}
    description |= {key: text for key, text in (texts | {"Name": image.get("Name")}).items() if text}
    if channels := pixels.findall("{*}Channel"):
        keys = set.intersection(*(set(channel.keys()) for channel in channels)) - {"ID", "SamplesPerPixel"}
        keys |= {"Name" for channel in channels if channel.get("Name")}
        description["Channel"] = {key: [channel.get(key, "") for channel in channels] for key in sorted(keys)}
    return description
