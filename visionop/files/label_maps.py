"""Writing classes or numbered objects on the grid, and with the scale, of the scan that they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import VisionopError
from .atomic import atomic_write
from .folders import NIFTI_SUFFIXES, SCAN_SUFFIXES, stem_of, suffix_of
from .metadata import Metadata, TiffLayout
from .outputs import Naming
from .raster import Raster
from .scans import Scan
from .writing import TIFF_SUFFIXES, write_rasters

IMAGEJ_SCALE = ("unit", "yunit", "zunit", "spacing", "finterval", "fps", "tunit")
OME_SCALE = ("PhysicalSize", "TimeIncrement")


@dataclass(frozen=True)
class LabelMap:
    """`values` has the shape of the scan, without channels. `palette` is `(256, 3)`, for 8-bit classes."""

    scan: Scan
    values: np.ndarray
    palette: np.ndarray | None

    def to_pillow(self) -> Image.Image:
        plane = self.values.reshape(self.values.shape[-2:])
        image = Image.fromarray(plane.astype(np.int32) if plane.itemsize > 2 else plane)
        if self.palette is not None:
            image.putpalette(self.palette.tobytes())
        return image


def _check_suffix(path: Path) -> None:
    if suffix_of(path) not in (".png", *TIFF_SUFFIXES, *NIFTI_SUFFIXES):
        raise VisionopError(f"{path}: masks are saved as .png, .tif, .nii or .nii.gz")


def _result_name(name: Path) -> Path:
    return name if suffix_of(name) in NIFTI_SUFFIXES else name.with_name(stem_of(name) + ".png")


MASKS = Naming(SCAN_SUFFIXES, _result_name, _check_suffix)


def is_one_plane(scans: Sequence[Scan]) -> bool:
    return len(scans) == 1 and not scans[0].geometry and max(scans[0].shape[:-2], default=1) == 1


def check_holds(path: Path, scans: Sequence[Scan]) -> None:
    _check_suffix(path)
    if scans[0].geometry and suffix_of(path) not in NIFTI_SUFFIXES:
        raise VisionopError(f"{path}: would lose the volume's geometry; save it as .nii or .nii.gz")
    if not scans[0].geometry and suffix_of(path) in NIFTI_SUFFIXES:
        raise VisionopError(f"{path}: only the mask of a NIfTI file is saved as one; save it as .tif")
    if suffix_of(path) == ".png" and not is_one_plane(scans):
        raise VisionopError(f"{path}: PNG cannot hold a stack; save it as .tif")


def write_label_maps(path: Path, maps: Sequence[LabelMap]) -> None:
    check_holds(path, [each.scan for each in maps])
    first = maps[0]
    if first.scan.geometry:
        from .nifti import write_nifti

        write_nifti(path, first.values, first.scan.geometry)
    elif suffix_of(path) != ".png":
        write_rasters(path, [_tiff_raster(each) for each in maps])
    elif first.values.itemsize > 2:
        raise VisionopError(f"{path}: PNG cannot number {first.values.max()} objects; save it as .tif")
    else:
        dpi = [25400 / first.scan.microns[axis] for axis in "XY" if axis in first.scan.microns]
        with atomic_write(path) as file:  # PNG counts pixels in a metre, in 31 bits.
            scale = {"dpi": dpi} if len(dpi) == 2 and max(dpi) < 2**31 * 0.0254 else {}
            first.to_pillow().save(file, "PNG", compress_level=2, **scale)


def _tiff_raster(labels: LabelMap) -> Raster:
    scan, source = labels.scan, labels.scan.metadata
    kind, said = (source.tiff.kind, source.tiff.description) if source.tiff else ("generic", {})
    axes = scan.stack_axes + "YX"
    scale = {key: value for key, value in said.items() if key in IMAGEJ_SCALE or key.startswith(OME_SCALE)}
    if kind == "imagej" and scan.stack_axes == "Q":
        axes = "ZYX"
    fits_imagej = labels.values.itemsize <= 2 and axes in ("YX", "ZYX", "TYX", "TZYX")
    if kind == "imagej" and not fits_imagej:
        kind, scale = "ome", {f"PhysicalSize{axis}": size for axis, size in scan.microns.items()}
    elif kind not in ("ome", "imagej"):
        kind, scale = "shaped", {"axes": axes}
    storage: dict[str, Any] = {"photometric": "minisblack", "compression": "zlib"}
    if labels.palette is not None and kind != "ome":
        storage |= {"photometric": "palette", "colormap": labels.palette.T.astype(np.uint16) * 257}
    layout = TiffLayout(axes=axes, storage=storage, kind=kind, description=scale)
    metadata = Metadata(density=source.density, density_unit=source.density_unit, tiff=layout)
    return Raster(labels.values[..., None], metadata=metadata)
