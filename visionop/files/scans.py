"""An image, stack or volume with named axes, whatever it was read from."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from torch import Tensor

from ..errors import VisionopError
from .folders import NIFTI_SUFFIXES, suffix_of
from .images import ImageLike, errors_naming, read_rasters, to_numpy, to_raster
from .metadata import Metadata
from .raster import MAX_UNNAMED_CHANNELS, Extent, Raster, check_size, ends_in_opacity
from .scale import microns_of

if TYPE_CHECKING:
    from .nifti import Geometry

UNNAMED = "Q"
AXIS_LETTERS = "TZCYXS"


@dataclass(frozen=True, kw_only=True)
class Scan:
    """
    Attributes:
        pixels: `(*stack, Y, X, C)`, at the source's own depth, without opacity.
        stack_axes: A letter for each axis in front: Z, T, or `UNNAMED` if the source does not say.
        is_colour: Whether the channels are red, green and blue.
        opacity: `(*stack, Y, X, 1)`, if there is any.
        palette: The colours of a mask's indices.
        microns: The size of a pixel along those of X, Y and Z for which the source gives it.
        geometry: Of a NIfTI file.
    """

    pixels: np.ndarray
    stack_axes: str = ""
    is_colour: bool = False
    channel_names: tuple[str, ...] = ()
    opacity: np.ndarray | None = None
    palette: np.ndarray | None = None
    microns: dict[str, float] = field(default_factory=dict)
    metadata: Metadata = field(default_factory=Metadata)
    geometry: "Geometry | None" = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    @property
    def channels(self) -> int:
        return self.pixels.shape[-1]

    def describe_size(self) -> str:
        return "×".join(map(str, reversed(self.shape)))

    def with_channels_on(self, axis: int) -> "Scan":
        """Take an axis of the stack for the channels."""
        pixels = np.moveaxis(self.pixels[..., 0], axis, -1)
        stack_axes = self.stack_axes[:axis] + self.stack_axes[axis + 1 :]
        return replace(self, pixels=pixels, stack_axes=stack_axes, opacity=None)

    def grid_axes(self, dims: int) -> str:
        """The axes of what `parts` gives. NIfTI volumes keep the order in which nibabel hands them out."""
        if self.geometry:
            return "XYZ" if dims == 3 else "ZYX".replace(self.geometry.slice_axis(self.shape), "")
        return "ZYX"[-dims:]

    def parts(self, array: np.ndarray, dims: int) -> Iterator[np.ndarray]:
        """Views of each plane or volume of an array that is laid out like `pixels`."""
        axes = [(self.stack_axes + "YX").rindex(axis) for axis in self.grid_axes(dims)]
        moved = np.moveaxis(array, axes, range(-dims - 1, -1))
        return (moved[index] for index in np.ndindex(moved.shape[: -dims - 1]))


def to_scans(image: ImageLike, axes: str | None = None, keep_indices: bool = False) -> list[Scan]:
    """Each image that a file holds, or the one in memory. `axes` overrules what the source says of them."""
    if isinstance(image, str | os.PathLike):
        path = Path(image)
        if suffix_of(path) in NIFTI_SUFFIXES:
            return [_from_nifti(path)]
        rasters = read_rasters(path, keep_indices=keep_indices)
        with errors_naming(path):
            return [_from_raster(raster, axes) for raster in rasters]
    if isinstance(image, np.ndarray | Tensor):
        return [_from_array(image, axes)]
    if isinstance(image, Image.Image):
        check_size([Extent(*image.size)])  # It may not have been decoded yet.
    return [_from_raster(to_raster(image, as_stored=True), axes)]


def check_axes(axes: str) -> None:
    letters = axes.upper()
    if len(set(letters)) < len(letters) or not {*"YX"} <= set(letters) <= set(AXIS_LETTERS):
        raise VisionopError(f"axes takes Y, X and any of T, Z, C and S once each, such as CYX, not '{axes}'")


def _from_nifti(path: Path) -> Scan:
    from .nifti import read_nifti

    with errors_naming(path):
        pixels, geometry = read_nifti(path)
    return Scan(pixels=pixels, stack_axes="Z", microns=geometry.microns(), geometry=geometry)


def _from_raster(raster: Raster, axes: str | None) -> Scan:
    from .tiff_metadata import in_file_order

    pixels, kept, layout = raster.pixels, raster.metadata, raster.metadata.tiff
    stored = layout.axes if layout else "YXS" if pixels.shape[-1] > 1 else "YX"
    pixels = in_file_order(pixels, stored)
    has_alpha, is_rgb = raster.has_alpha, kept.photometric in (None, "rgb")
    if layout and layout.kind == "shaped" and stored.endswith("SYX") and "axes" not in layout.description:
        # `tifffile.imwrite` takes any stack of three or four planes for colours, unless it is told otherwise.
        stored, has_alpha = stored.replace("S", UNNAMED), False
    # A flat picture among the stacks of a folder keeps its own axes.
    if axes and stored != "YX" and (stored != "YXS" or axes.upper().startswith("YX")):
        stored = axes.upper()
    scan = _arranged(pixels, stored, has_alpha, is_rgb)
    names = layout.description.get("Channel", {}).get("Name", ()) if layout and layout.kind == "ome" else ()
    names = tuple(names) if len(names) == scan.channels else ()
    return replace(scan, channel_names=names, palette=raster.palette, microns=microns_of(kept), metadata=kept)


def _from_array(image: np.ndarray | Tensor, axes: str | None) -> Scan:
    pixels = to_numpy(image) if isinstance(image, Tensor) else image
    if not 2 <= pixels.ndim <= 5 or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise VisionopError(f"an array of shape {pixels.shape} and type {pixels.dtype} is not an image")
    if axes:
        stored = axes.upper()
    elif isinstance(image, Tensor):
        stored = {2: "YX", 3: "SYX", 4: "TSYX", 5: "TSZYX"}[pixels.ndim]
    elif pixels.ndim > 2 and pixels.shape[-1] <= MAX_UNNAMED_CHANNELS:
        stored = "YXS".rjust(pixels.ndim, UNNAMED)
    else:
        stored = "YX".rjust(pixels.ndim, UNNAMED)
    has_alpha = stored.endswith("S") and pixels.shape[-1] == 4 and ends_in_opacity(pixels)
    scan = _arranged(pixels, stored, has_alpha, is_rgb=True)
    check_size([Raster(scan.pixels).extent])
    return scan


def _arranged(pixels: np.ndarray, axes: str, has_alpha: bool, is_rgb: bool) -> Scan:
    if len(axes) != pixels.ndim:
        raise VisionopError(f"the axes {axes} do not fit its shape of {pixels.shape}")
    for letter in "CS":
        if letter not in axes:
            pixels, axes = pixels[..., None], axes + letter
    stack = [index for index, letter in enumerate(axes) if letter not in "YXCS"]
    pixels = pixels.transpose(*stack, *map(axes.index, "YXCS"))
    opacity = pixels[..., 0, -1:] if has_alpha and pixels.shape[-1] > 1 else None
    pixels = pixels if opacity is None else pixels[..., :-1]
    return Scan(
        pixels=pixels.reshape(*pixels.shape[:-2], -1),
        stack_axes="".join(axes[index] if axes[index] in "TZ" else UNNAMED for index in stack),
        is_colour=is_rgb and pixels.shape[-2:] == (1, 3),
        opacity=opacity,
    )
