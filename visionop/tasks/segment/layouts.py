"""Finding each image's mask, in the folder layouts that people keep."""

import hashlib
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...errors import VisionopError
from ...files.folders import PLOT_NAMES, SCAN_SUFFIXES, find_images, split_folders, stem_of, subfolders

IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages", "imagestr", "volumes")
MASK_FOLDERS = ("segmentationclass", "masks", "mask", "labels", "label", "labelstr", "annotations", "gt")
MASK_ENDING = re.compile(r"[-_. ](cp_masks|masks?|labels?|seg|segmentation|gt|annotations?)$", re.I)
LABEL_LETTER = re.compile(r"_l$")  # As in CamVid. Beside images, it more likely means "left".
MASK_BEGINNING = re.compile(r"^(masks?|labels?|seg|gt)[-_. ]?", re.I)
IMAGE_MARK = re.compile(r"[-_. ](images?|img|raw|0000)$|^(images?|img)[-_. ]?", re.I)
CELLPOSE_BY_PRODUCTS = re.compile(r"_(flows|outlines|dP|cp_output)$")
HELD_OUT_SHARE, MIN_PAIRS_TO_HOLD_OUT = 0.1, 5
NAMED_IN_AN_ERROR = 5


class Pair(NamedTuple):
    image: Path
    mask: Path


@dataclass(frozen=True)
class Layout:
    """`splits` has any of "train", "val" and "test", or only "all"."""

    name: str
    splits: dict[str, list[Pair]]


def find_layout(data: object, wanted: Iterable[str]) -> Layout:
    """Only the `wanted` splits are paired, as a test split often comes without masks."""
    if not isinstance(data, str | os.PathLike):
        raise VisionopError(f"segmentation data is a folder of images and masks, not {type(data).__name__}")
    if not (root := Path(data)).is_dir():
        raise VisionopError(f"{root}: {'is not a folder' if root.exists() else 'no such folder'}")
    images, masks = _named_folders(root)
    if masks and masks.name.lower() == "segmentationclass":
        return Layout("Pascal VOC", _voc_splits(root, images or root, masks))
    if images and masks:
        inner, name = split_folders(images), f"{images.name}/ and {masks.name}/"
        if not inner:
            return Layout(name, {"all": _pair_folders(images, masks)})
        twins = split_folders(masks)
        return Layout(
            name,
            {s: _pair_folders(inner[s], twins.get(s, masks)) for s in wanted if s in inner},
        )
    if outer := split_folders(root):
        layouts = {split: find_layout(outer[split], ()) for split in wanted if split in outer}
        splits = {split: layout.splits["all"] for split, layout in layouts.items() if "all" in layout.splits}
        return Layout(next((layout.name for layout in layouts.values()), ""), splits)
    return Layout("masks beside their images", {"all": _pair_neighbours(root)})


def hold_out(pairs: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """Those to train on and those to validate on, by a hash of the names, so that no order can bias it."""
    count = max(1, round(HELD_OUT_SHARE * len(pairs))) if len(pairs) >= MIN_PAIRS_TO_HOLD_OUT else 0
    held = set(sorted(pairs, key=lambda pair: _hash(_key(stem_of(pair.image))))[:count])
    return [pair for pair in pairs if pair not in held], [pair for pair in pairs if pair in held]


def digest(pairs: list[Pair]) -> str:
    return _hash([(_key(file.name), file.stat().st_size) for pair in pairs for file in pair])[:16]


def listing(names: Iterable[object]) -> str:
    texts = list(map(str, names))
    more = len(texts) - NAMED_IN_AN_ERROR
    return ", ".join(texts[:NAMED_IN_AN_ERROR]) + (f" and {more} more" if more > 0 else "")


def _named_folders(root: Path) -> tuple[Path | None, Path | None]:
    folders = {folder.name.lower(): folder for folder in subfolders(root)}
    images, masks = (
        next((folders[name] for name in names if name in folders), None)
        for names in (IMAGE_FOLDERS, MASK_FOLDERS)
    )
    return images, masks


def _voc_splits(root: Path, images: Path, masks: Path) -> dict[str, list[Pair]]:
    """Most of VOC's images have no mask, so here the masks, or the lists, say what the data is."""
    pictures, labelled = _by_name(images, _files(images)), _by_name(masks, _files(masks))
    lists = {split: root / "ImageSets" / "Segmentation" / f"{split}.txt" for split in ("train", "val")}
    names = {
        split: [_key(line.strip()) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        for split, path in lists.items()
        if path.exists()
    } or {"all": list(labelled)}
    for folder, files in ((images, pictures), (masks, labelled)):
        if missing := [name for split in names.values() for name in split if name not in files]:
            raise VisionopError(f"{folder}: lacks {listing(missing)}")
    return {split: [Pair(pictures[name], labelled[name]) for name in each] for split, each in names.items()}


def _pair_folders(images: Path, masks: Path) -> list[Pair]:
    return _pair(_by_name(images, _files(images)), _by_name(masks, _files(masks)))


def _pair_neighbours(folder: Path) -> list[Pair]:
    files = [file for file in _files(folder) if not CELLPOSE_BY_PRODUCTS.search(stem_of(file))]
    masks = {file for file in files if MASK_ENDING.search(stem_of(file))}
    if not masks:
        raise VisionopError(
            f"{folder}: has no masks; expected images/ and masks/, Pascal VOC's folders, "
            "or x_masks.tif beside each x.tif"
        )
    images = [file for file in files if file not in masks]
    return _pair(_by_name(folder, images), _by_name(folder, sorted(masks)))


def _pair(images: dict[str, Path], masks: dict[str, Path]) -> list[Pair]:
    """By the whole name where that finds a mask, else without marks such as `_mask` and `_img`."""
    bare_masks = defaultdict(list)
    for name, mask in masks.items():
        if name not in images:
            ending = MASK_ENDING if MASK_ENDING.search(name) else LABEL_LETTER
            bare_masks[_bare(name, ending, MASK_BEGINNING, IMAGE_MARK)].append(mask)
    pairs, missing = [], []
    for name, image in images.items():
        found = [masks[name]] if name in masks else bare_masks[_bare(name, IMAGE_MARK)]
        if len(found) > 1:
            raise VisionopError(f"{image}: could go with any of {listing(found)}; keep one")
        pairs += [Pair(image, mask) for mask in found]
        missing += [] if found else [image]
    if missing:
        raise VisionopError(f"no mask for {listing(missing)}")
    return pairs


def _bare(name: str, *marks: re.Pattern[str]) -> str:
    folder, slash, stem = name.rpartition("/")
    for mark in marks:
        stem = mark.sub("", stem, count=1)
    return folder + slash + stem


def _files(folder: Path) -> list[Path]:
    plot = re.compile(rf"{Path(PLOT_NAMES['segment']).stem}(-\d+)?\.png")  # Left by an earlier scoring.
    files = [file for file in find_images(folder, SCAN_SUFFIXES) if not plot.fullmatch(file.name)]
    if not files:
        raise VisionopError(f"{folder}: has no images")
    return files


def _by_name(folder: Path, files: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for file in files:
        name = _key(file.relative_to(folder).with_name(stem_of(file)).as_posix()).replace(".ome", "")
        if named.setdefault(name, file) != file:
            raise VisionopError(f"{file}: shares its name with {named[name]}; keep one")
    return named


def _key(name: str) -> str:
    """macOS stores an accent apart from its letter, and most desktop file systems ignore case."""
    return unicodedata.normalize("NFC", name).casefold()


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
