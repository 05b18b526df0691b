"""Labelled images from class folders, torchvision's data sets or a torch `Dataset`, split for training."""

import hashlib
import itertools
import operator
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from timm.data import create_dataset
from torch.utils.data import IterableDataset, Subset

from ...errors import VisionopError, first_line
from ...files.folders import find_images, subfolders
from ...files.images import ImageLike

Data = str | os.PathLike[str] | torch.utils.data.Dataset | Sequence[tuple[Any, Any]]

HELD_OUT_SHARE = 0.15
MAX_STREAMED = 1_000_000
SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


@dataclass(frozen=True)
class Source:
    """Images with a class name each.

    Attributes:
        keys: A name for each image that survives moving the data.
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

    def subset(self, indices: list[int], name: str) -> "Source":
        labels, keys = [self.labels[i] for i in indices], [self.keys[i] for i in indices]
        images: Any = Subset(self.images, indices)  # type: ignore[arg-type]
        return Source(name, images, labels, keys, self.classes, self.are_files)

    def digest(self) -> str:
        return _hash("\n".join(f"{key}\t{label}" for key, label in zip(self.keys, self.labels)))


def open_splits(data: Data) -> dict[str, Callable[[], Source]]:
    """Openers for those of "train", "val" and "test" that `data` has. Unsplit data is all "train"."""
    if not isinstance(data, str | os.PathLike):
        return {"train": lambda: _from_dataset(data, "the data set")}
    path = Path(data)
    if str(data).startswith("torch/") and not path.exists():
        return {split: lambda split=split: _from_torchvision(str(data), split) for split in ("train", "test")}  # type: ignore[misc]
    if not path.is_dir():
        raise VisionopError(f"{path}: no such folder")
    folders = {SPLIT_NAMES[f.name.lower()]: f for f in subfolders(path) if f.name.lower() in SPLIT_NAMES}
    # A class may itself be called "train": a split holds folders.
    folders = {split: folder for split, folder in folders.items() if subfolders(folder)} or {"train": path}
    return {split: lambda folder=folder: _from_folder(folder) for split, folder in folders.items()}  # type: ignore[misc]


def open_for_scoring(data: Data) -> tuple[Source, bool]:
    """The validation split, else the test split, else everything; and whether it is the last."""
    splits = open_splits(data)
    split = next(name for name in ("val", "test", "train") if name in splits)
    return splits[split](), split == "train"


def open_for_training(data: Data, val_data: Data | None) -> tuple[Source, Source, str, bool]:
    """Training and validation images, the training split's digest, and whether part of it was held out."""
    splits = open_splits(data)
    if "train" not in splits:
        raise VisionopError(f"{data}: has no train folder")
    train = splits["train"]()
    digest = train.digest()
    if len(set(train.labels)) < 2:
        raise VisionopError(f"{train.name}: has only one class, '{train.labels[0]}'; at least two are needed")
    if val_data is not None:
        val, _ = open_for_scoring(val_data)
    elif "val" in splits:
        val = splits["val"]()
    else:
        train, val = hold_out(train)
    if unknown := sorted(set(val.labels) - set(train.classes)):
        raise VisionopError(f"{val.name}: class '{unknown[0]}' has no training images")
    return train, val, digest, val_data is None and "val" not in splits


def hold_out(source: Source) -> tuple[Source, Source]:
    """Set part of each class aside, by a hash of the names, so that every run holds out the same images."""
    members = defaultdict(list)
    for index in sorted(range(len(source)), key=lambda index: _hash(source.keys[index])):
        members[source.labels[index]].append(index)
    held: set[int] = set()
    for indices in members.values():
        held.update(indices[: min(len(indices) - 1, max(1, round(HELD_OUT_SHARE * len(indices))))])
    kept = [index for index in range(len(source)) if index not in held]
    return source.subset(kept, source.name), source.subset(
        sorted(held), f"the held-out part of {source.name}"
    )


def _from_folder(folder: Path) -> Source:
    paths, labels = [], []
    for class_folder in subfolders(folder):
        if (class_folder / "config.json").exists():  # A run that was saved beside the classes.
            continue
        images = find_images(class_folder)
        if not images:
            raise VisionopError(f"{class_folder}: this class has no images; add some or remove the folder")
        paths += images
        labels += [_composed(class_folder.name)] * len(images)
    if not paths:
        raise VisionopError(
            f"{folder}: has no class folders; put the images of each class in a folder of its own"
        )
    keys = [_composed(path.relative_to(folder).as_posix()) for path in paths]
    return Source(str(folder), paths, labels, keys, sorted(set(labels)), are_files=True)


def _from_torchvision(name: str, split: str) -> Source:
    root = Path(torch.hub.get_dir()).parent / "datasets"
    try:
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
    targets = [_target(dataset[index]) for index in range(len(dataset))]
    whole = dataset
    while isinstance(whole, Subset):
        whole = whole.dataset
    classes = [str(label) for label in getattr(whole, "classes", [])]
    if classes and _are_indices(targets, len(classes)) and len(set(classes)) == len(classes):
        labels = [classes[int(target)] for target in targets]
    else:
        classes = [str(target) for target in sorted(set(targets), key=lambda t: (isinstance(t, str), t))]
        labels = [str(target) for target in targets]
    return Source(
        name, dataset, labels, [str(index) for index in range(len(labels))], classes, are_files=False
    )


def _target(item: Any) -> int | str:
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


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
