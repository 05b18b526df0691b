"""NIfTI volumes, turned to one orientation for the model and back to their own for the file."""

import gzip
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel import orientations

from ..errors import VisionopError
from .atomic import atomic_write
from .folders import suffix_of
from .raster import Extent, check_size

MICRONS = {"meter": 1e6, "mm": 1e3, "micron": 1.0}
RAS = orientations.axcodes2ornt("RAS")


@dataclass(frozen=True)
class Geometry:
    """Where a file's voxels lie. `image` has its header; its voxels are not held."""

    image: Any

    @property
    def orientation(self) -> np.ndarray:
        return orientations.io_orientation(self.image.affine)

    @property
    def affine(self) -> np.ndarray:
        """Of the turned volume."""
        return self.image.affine @ orientations.inv_ornt_aff(self.orientation, (*self.image.shape, 1)[:3])

    def slice_axis(self, size: tuple[int, ...]) -> str:
        """Across the slices of a volume of this `(Z, Y, X)` size: a flat axis, else the coarsest, else Z."""
        spacing = nibabel.affines.voxel_sizes(self.affine)[::-1] * (1.2, 1, 1)
        return "ZYX"[size.index(1) if 1 in size else spacing.argmax()]

    def microns(self) -> dict[str, float]:
        unit = MICRONS.get(self.image.header.get_xyzt_units()[0])
        return dict(zip("XYZ", (unit * nibabel.affines.voxel_sizes(self.affine)).tolist())) if unit else {}

    def contradicts(self, other: "Geometry") -> bool:
        """Whether the two are stored in different orientations, and do not meet once they are turned."""
        voxel = nibabel.affines.voxel_sizes(self.affine).min()
        is_stored_alike = np.array_equal(self.orientation, other.orientation)
        return not is_stored_alike and not np.allclose(self.affine, other.affine, atol=voxel / 2)


def read_nifti(path: Path) -> tuple[np.ndarray, Geometry]:
    """`(Z, Y, X, C)`, running toward the head, the front and the right. Further axes are channels."""
    path.stat()  # For the usual words about a missing file.
    image: Any = nibabel.load(path, mmap=False)
    grid = (*image.shape, 1, 1)[:3]
    check_size([Extent(grid[0], grid[1], math.prod(image.shape[2:]))])
    voxels = np.asanyarray(image.dataobj)
    if voxels.dtype.kind not in "buif" or voxels.size == 0:
        raise VisionopError(f"holds {voxels.size} values of type {voxels.dtype}, which are not a volume's")
    geometry = Geometry(image)
    if np.isnan(geometry.orientation).any():
        raise VisionopError("has an affine that gives one of its axes no direction")
    turned = orientations.apply_orientation(voxels.reshape(*grid, -1), geometry.orientation)
    return turned.transpose(2, 1, 0, 3), geometry


def as_stored(labels: np.ndarray, geometry: Geometry) -> np.ndarray:
    """From `(Z, Y, X)` back to the file's own axes."""
    back = orientations.ornt_transform(RAS, geometry.orientation)
    return orientations.apply_orientation(labels.T, back).reshape(geometry.image.shape[:3])


def write_nifti(path: Path, labels: np.ndarray, geometry: Geometry) -> None:
    """`(Z, Y, X)` labels, on the grid and with the header of the volume that they were made from."""
    source = geometry.image
    image = type(source)(as_stored(labels, geometry), source.affine, source.header, dtype=labels.dtype)
    image.header["cal_min"] = image.header["cal_max"] = 0
    image.header.set_intent("label")
    data = image.to_bytes()
    with atomic_write(path) as file:
        file.write(gzip.compress(data, compresslevel=3, mtime=0) if suffix_of(path) == ".nii.gz" else data)
