"""Finding images among the other things that folders hold."""

from pathlib import Path

from .runs import CURVES_NAME, Run

IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp".split()  # noqa: SIM905
)
NIFTI_SUFFIXES = (".nii", ".nii.gz")
SCAN_SUFFIXES = IMAGE_SUFFIXES | {*NIFTI_SUFFIXES}
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}
PLOT_NAMES = {
    "classify": "confusion.png",
    "segment": "segmented.png",
    "inpaint": "inpainted.png",
    "upscale": "upscaled.png",
    "operator": "fields.png",
    "forecast": "forecast.png",
}
SYSTEM_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in _visible_entries(folder) if entry.is_dir()]


def split_folders(folder: Path) -> dict[str, Path]:
    """Those of "train", "val" and "test" that it has, under any of their usual names."""
    return {SPLIT_NAMES[f.name.lower()]: f for f in subfolders(folder) if f.name.lower() in SPLIT_NAMES}


def suffix_of(path: Path) -> str:
    """In lower case, and with both parts of `.nii.gz`."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def find_images(
    folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES, ancestors: frozenset[Path] = frozenset()
) -> list[Path]:
    """Image files at any depth, in a fixed order. Links are followed, but not in circles."""
    if folder.resolve() in ancestors:
        return []
    images = []
    for entry in _visible_entries(folder):
        if entry.is_dir():
            images += find_images(entry, suffixes, ancestors | {folder.resolve()})
        elif suffix_of(entry) in suffixes and not _is_plot_of_a_run(entry):
            images.append(entry)
    return images


def _is_plot_of_a_run(path: Path) -> bool:
    return path.name == CURVES_NAME and Run(path.parent).exists()


def _visible_entries(folder: Path) -> list[Path]:
    entries = folder.iterdir()
    return sorted(
        entry for entry in entries if not entry.name.startswith(".") and entry.name not in SYSTEM_FOLDERS
    )
