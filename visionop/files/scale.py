"""The size of a pixel in the specimen, from what OME, ImageJ or a plain resolution tag says."""

from .metadata import Metadata

MICRONS = {"pm": 1e-6, "å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0, "in": 25400.0}
MICRONS |= dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0)
MAX_MICRONS_FROM_DPI = 20  # Coarser than 1270 dpi, a resolution is a setting for printing.


def microns_of(metadata: Metadata) -> dict[str, float]:
    """Along those of X, Y and Z that have a scale."""
    kind, said = (metadata.tiff.kind, metadata.tiff.description) if metadata.tiff else (None, {})
    if kind == "ome":
        sizes = {
            axis: (said.get(f"PhysicalSize{axis}"), said.get(f"PhysicalSize{axis}Unit", "µm"))
            for axis in "XYZ"
        }
    elif kind == "imagej" and said.get("unit", "inch") != "inch":
        across, down = metadata.density or (1, 1)
        sizes = {
            "X": (1 / across, said["unit"]),
            "Y": (1 / down, said.get("yunit", said["unit"])),
            "Z": (said.get("spacing"), said.get("zunit", said["unit"])),
        }
    else:
        dpi = metadata.density if said.get("unit") == "inch" else metadata.dpi()
        fine = [each for each in dpi or () if each * MAX_MICRONS_FROM_DPI >= MICRONS["inch"]]
        sizes = {axis: (1 / each, "inch") for axis, each in zip("XY", fine)}
    return {
        axis: abs(size) * MICRONS[str(unit).lower()]
        for axis, (size, unit) in sizes.items()
        if isinstance(size, int | float) and size and str(unit).lower() in MICRONS
    }
