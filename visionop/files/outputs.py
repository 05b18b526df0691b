"""Where the result of each input goes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import VisionopError
from .folders import IMAGE_SUFFIXES, SCAN_SUFFIXES, find_images, suffix_of
from .writing import TIFF_SUFFIXES, check_suffix

OTHER_PICTURE_SUFFIXES = frozenset({".dng", ".eps", ".exr", ".ico", ".jxl", ".pdf", ".psd", ".svg", ".tga"})


@dataclass(frozen=True)
class Naming:
    """
    Attributes:
        suffixes: Of the inputs to look for in a folder.
        result_name: From an input's name to its result's.
        check_suffix: Refuses a name that the user gave, if no result can be saved under it.
    """

    suffixes: frozenset[str]
    result_name: Callable[[Path], Path]
    check_suffix: Callable[[Path], None]


def _lossless(name: Path) -> Path:
    """A file of another suffix, such as .lsm, was named by the user, and is likely a microscope's TIFF."""
    if name.suffix.lower() in TIFF_SUFFIXES:
        return name
    return name.with_suffix(".png" if name.suffix.lower() in IMAGE_SUFFIXES else ".tif")


PICTURES = Naming(IMAGE_SUFFIXES, _lossless, check_suffix)


def names_a_file(out: Path) -> bool:
    return suffix_of(out) in SCAN_SUFFIXES | OTHER_PICTURE_SUFFIXES and not out.is_dir()


def plan_outputs(
    inputs: Sequence[Path],
    out: Path,
    overwrite: bool,
    naming: Naming = PICTURES,
    other_inputs: Sequence[Path] = (),
) -> dict[Path, Path | VisionopError]:
    """For each image among these files and folders, the path of its result, or why it can have none.

    `out` is a file if it has an image's suffix, else a folder that repeats the inputs' subfolders and stems.
    `other_inputs`, such as masks, are neither taken for a folder's images nor replaced.
    """
    is_file = names_a_file(out)
    others = {path.resolve() for path in other_inputs}
    names = dict(_relative_names(inputs, out, naming.suffixes, others))
    if is_file:
        naming.check_suffix(out)
        if len(names) > 1:
            raise VisionopError(f"{out}: is one file, and there are {len(names)} images; name a folder")
    elif out.exists() and not out.is_dir():
        raise VisionopError(f"{out}: is a file, and not an image's")
    paths = {source: out if is_file else out / naming.result_name(name) for source, name in names.items()}
    claims = defaultdict(list)
    for source, path in paths.items():
        claims[str(path).casefold()].append(source)  # Most desktop file systems ignore case.
    sources = {source.resolve() for source in paths} | others
    plan: dict[Path, Path | VisionopError] = {}
    for source, path in paths.items():
        try:
            if source.is_dir():
                raise VisionopError(f"{source}: has no images")
            if rival := next((other for other in claims[str(path).casefold()] if other != source), None):
                raise VisionopError(f"{source}: would share {path} with {rival}; do one of them apart")
            check_free(path, source if path.resolve() not in sources else path, overwrite)
            plan[source] = path
        except VisionopError as error:
            plan[source] = error
    return plan


def check_free(path: Path, source: Path | None, overwrite: bool) -> None:
    if path.exists() and source and source.exists() and path.samefile(source):
        raise VisionopError(f"{path}: is the input, which the result would replace; choose another place")
    if path.exists() and not overwrite:
        raise VisionopError(f"{path}: exists; replace it with --overwrite")


def _relative_names(
    inputs: Sequence[Path], out: Path, suffixes: frozenset[str], others: set[Path]
) -> Iterator[tuple[Path, Path]]:
    """Earlier results, in a folder `out` inside an input folder, are not inputs."""
    results = out.resolve()
    for given in inputs:
        images = find_images(given, suffixes) if given.is_dir() else []
        images = [image for image in images if not others or image.resolve() not in others]
        if given.resolve() in results.parents:
            images = [image for image in images if results not in image.resolve().parents]
        yield from [(image, image.relative_to(given)) for image in images] or [
            (given, Path(given.name or "_"))
        ]
