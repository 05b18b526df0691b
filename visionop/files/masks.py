"""Finding the mask of each image."""

import unicodedata
from collections import defaultdict
from pathlib import Path

from ..errors import VisionopError
from .folders import find_images, stem_of

MASK_ENDINGS = ("_mask", "-mask", ".mask")


class Masks:
    """One file for every image, or a folder where each has its image's stem, perhaps with an ending."""

    def __init__(self, place: Path) -> None:
        if not place.exists():
            raise VisionopError(f"{place}: no such file or folder")
        self.place = place
        self.files = find_images(place) if place.is_dir() else [place]
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.files:
            self.by_stem[_key(path)].append(path)

    def among(self, inputs: list[Path]) -> list[Path]:
        """The files that are masks. Where the images lie among them, only an ending tells them apart."""
        is_shared = self.place.is_dir() and any(
            given.resolve().is_relative_to(self.place.resolve()) for given in inputs
        )
        return [path for path in self.files if not is_shared or self._ends_as_mask(_key(path))]

    def mask_of(self, image: Path) -> Path:
        """Among namesakes, the one whose subfolders repeat the most of the image's."""
        if not self.place.is_dir():
            return self.place
        named = (path for end in ("", *MASK_ENDINGS) for path in self.by_stem.get(_key(image) + end, []))
        by_depth = defaultdict(list)
        for path in named:
            folders = path.parent.relative_to(self.place).parts
            agrees = not folders or image.absolute().parent.parts[-len(folders) :] == folders
            if agrees and path.resolve() != image.resolve():
                by_depth[len(folders)].append(path)
        if not by_depth:
            raise VisionopError(f"{image}: has no mask of its name in {self.place}")
        mask, *rivals = by_depth[max(by_depth)]
        if rivals:
            raise VisionopError(f"{image}: could have either {mask} or {rivals[0]} as its mask")
        return mask

    def _ends_as_mask(self, key: str) -> bool:
        """A picture of a face mask has such an ending too, but also a mask of its own."""
        return key.endswith(MASK_ENDINGS) and not any(key + end in self.by_stem for end in MASK_ENDINGS)


def _key(path: Path) -> str:
    return unicodedata.normalize("NFC", stem_of(path)).casefold()
