"""Labelled images from class folders, torchvision's data sets or a torch `Dataset`, split for training."""

import hashlib
import itertools
import operator
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from timm.data import create_dataset
from torch.utils.data import IterableDataset, Subset

from ...errors import VisionopError, first_line
from ...files.folders import find_images, split_folders, subfolders
from ...files.images import ImageLike
from ...files.runs import Run

Data = str | os.PathLike[str] | torch.utils.data.Dataset | Sequence[tuple[Any, Any]]

HELD_OUT_SHARE = 0.15
MAX_STREAMED = 1_000_000


@dataclass(frozen=True)
class Source:
    """Images with a class name each.

    Attributes:
        keys: A hash for each image that survives moving the data.
        are_files: Files may be read in parallel and cached. A `Dataset` may augment, so it never is.
    """

    name: str
    images: Sequence[Any]
    labels: list[str]
    keys: list[str]
    classes: list[str]
    are_files: bool

    def __len__(self) -> int:
        return len(self.labels)

    def image(self, index: int) -> ImageLike:
        return self.images[index] if self.are_files else self.images[index][0]

    def describe(self, index: int) -> str:
        if self.are_files:
            return str(self.images[index])
        return (
            f"item {self.images.indices[index] if isinstance(self.images, Subset) else index} of the data set"
        )

    def subset(self, indices: list[int], name: str) -> "Source":
        labels, keys = [self.labels[i] for i in indices], [self.keys[i] for i in indices]
        images: Any = Subset(self.images, indices)  # type: ignore[arg-type]
        return Source(name, images, labels, keys, self.classes, self.are_files)

    def digest(self) -> str:
        return _hash(*self.keys)


def open_splits(data: Data) -> dict[str, Callable[[], Source]]:
    """Openers for those of "train", "val" and "test" that `data` has. Unsplit data is all "train"."""
    if not isinstance(data, str | os.PathLike):
        return {"train": lambda: _from_dataset(data, "the data set")}
    path = Path(data)
    if str(data).startswith("torch/") and not path.exists():
        return {split: partial(_from_torchvision, str(data), split) for split in ("train", "test")}
    if not path.is_dir():
        raise VisionopError(f"{path}: no such folder")
    return {split: partial(_from_folder, folder) for split, folder in _split_folders(path).items()}


def _split_folders(path: Path) -> dict[str, Path]:
    named = split_folders(path)
    others = [folder for folder in subfolders(path) if folder not in named.values()]
    splits = {split: folder for split, folder in named.items() if subfolders(folder)}
    if named and not splits and not others:
        raise _no_classes(next(iter(named.values())))
    if len(splits) == 1 and (beside := next(filter(find_images, others), None)):  # "train" may be a vehicle.
        (folder,) = splits.values()
        raise VisionopError(
            f"{folder}: could be a split, or a class like '{beside.name}'; name it as the data, or rename it"
        )
    return splits or {"train": path}


def open_for_scoring(data: Data) -> Source:
    """The validation split, else the test split, else everything."""
    splits = open_splits(data)
    return next(splits[name] for name in ("val", "test", "train") if name in splits)()


def open_for_training(data: Data, val_data: Data | None) -> tuple[Source, Source, dict[str, str]]:
    """Training images, validation images, and the cuts that held those out if the data had none."""
    splits = open_splits(data)
    if "train" not in splits:
        raise VisionopError(f"{data}: has no train folder")
    train = splits["train"]()
    if len(set(train.labels)) < 2:
        raise VisionopError(f"{train.name}: has only one class, '{train.labels[0]}'; at least two are needed")
    if val_data is None and "val" not in splits:
        cuts = _choose_cuts(train)
        return *split_at(train, cuts), cuts
    val = splits["val"]() if val_data is None else open_for_scoring(val_data)
    if unknown := sorted(set(val.labels) - set(train.classes)):
        raise VisionopError(f"{val.name}: class '{unknown[0]}' has no training images")
    return train, val, {}


def _choose_cuts(source: Source) -> dict[str, str]:
    """For each class, the key up to which its images are held out.

    Keys are hashes, so the choice is arbitrary but the same on every run, and it still separates seen
    from unseen images after others have been added or removed.
    """
    keys = defaultdict(list)
    for key, label in sorted(zip(source.keys, source.labels)):
        keys[label].append(key)
    return {
        label: own[max(1, round(HELD_OUT_SHARE * len(own))) - 1]
        for label, own in keys.items()
        if len(own) > 1
    }


def split_at(source: Source, cuts: dict[str, str]) -> tuple[Source, Source]:
    is_held = [key <= cuts.get(label, "") for key, label in zip(source.keys, source.labels)]
    kept, held = ([i for i, flag in enumerate(is_held) if flag == wanted] for wanted in (False, True))
    return source.subset(kept, source.name), source.subset(held, f"the held-out part of {source.name}")


def _from_folder(folder: Path) -> Source:
    paths, labels = [], []
    for class_folder in subfolders(folder):
        images = find_images(class_folder)
        if not images and not any(Run(path.parent).exists() for path in class_folder.rglob("config.json")):
            raise VisionopError(f"{class_folder}: this class has no images; add some or remove the folder")
        paths += images
        labels += [_composed(class_folder.name)] * len(images)
    if not paths:
        raise _no_classes(folder)
    keys = [_hash(_composed(path.relative_to(folder).as_posix()), path.stat().st_size) for path in paths]
    return Source(str(folder), paths, labels, keys, sorted(set(labels)), are_files=True)


def _no_classes(folder: Path) -> VisionopError:
    return VisionopError(
        f"{folder}: has no class folders; put the images of each class in a folder of its own"
    )


def _from_torchvision(name: str, split: str) -> Source:
    root = Path(torch.hub.get_dir()).parent / "datasets"
    try:
        with FileLock(root / "download.lock"):  # The processes of one run all arrive here at once.
            dataset = create_dataset(
                name, str(root), "train" if split == "train" else "validation", download=True
            )
    except (AssertionError, OSError, RuntimeError) as error:
        raise VisionopError(
            f"{name}: cannot be opened in or downloaded to {root}: {first_line(error)}"
        ) from error
    return _from_dataset(dataset, f"{name} ({split})")


def _from_dataset(dataset: Any, name: str) -> Source:
    if isinstance(dataset, IterableDataset):
        dataset = list(itertools.islice(dataset, MAX_STREAMED + 1))
        if len(dataset) > MAX_STREAMED:
            raise VisionopError(
                f"an IterableDataset is read into memory, so it must end within {MAX_STREAMED} items"
            )
    if not hasattr(dataset, "__len__") or not len(dataset):
        raise VisionopError(f"{name} must have a length, and at least one (image, label) pair")
    targets = [_target(dataset, index) for index in range(len(dataset))]
    whole = dataset
    while isinstance(whole, Subset):
        whole = whole.dataset
    classes = [str(label) for label in getattr(whole, "classes", [])]
    if classes and _are_indices(targets, len(classes)) and len(set(classes)) == len(classes):
        labels = [classes[int(target)] for target in targets]
    else:
        classes = [str(target) for target in sorted(set(targets), key=lambda t: (isinstance(t, str), t))]
        labels = [str(target) for target in targets]
    identity = _hash(*labels)
    keys = [_hash(identity, index) for index in range(len(labels))]
    return Source(name, dataset, labels, keys, classes, are_files=False)


def _target(dataset: Any, index: int) -> int | str:
    try:
        item = dataset[index]
    except OSError as error:
        raise VisionopError(f"item {index} of the data set cannot be read: {first_line(error)}") from error
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise VisionopError(f"a data set must give (image, label) pairs, not {type(item).__name__}")
    try:
        return item[1] if isinstance(item[1], str) else operator.index(item[1])
    except TypeError:
        raise VisionopError(f"a label must be one integer or a name, not {item[1]!r}") from None


def _are_indices(targets: Iterable[int | str], count: int) -> bool:
    return all(isinstance(target, int) and 0 <= target < count for target in targets)


def _composed(name: str) -> str:
    """macOS stores accents apart from their letters; other systems do not."""
    return unicodedata.normalize("NFC", name)


def _hash(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode(errors="surrogateescape")).hexdigest()[:16]
