"""IoU, Dice and the F1 of objects, beside a plain baseline's."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...console import progress_bar
from ...errors import VisionopError, naming
from ...files.figures import saved_figure
from .baseline import otsu, split_by_watershed
from .channels import Channel, check_fit
from .coding import Coding, parse_ignored
from .labelled import read_labelled
from .layouts import Pair, digest, find_layout, hold_out
from .losses import confusion, iou_and_dice
from .model import Segmenter
from .objects import count_matches, separate
from .overlay import overlay_palette, overlay_plane
from .predict import Predictor

SHOWN_SIDE = 768


@dataclass
class Tally:
    """Of one file: its pixels by true and found class, and its matched, found and true objects."""

    pixels: Tensor
    objects: np.ndarray = field(default_factory=lambda: np.zeros(3, int))

    def add(self, found: np.ndarray, truth: np.ndarray) -> None:
        for found_rows, true_rows in zip(*(np.array_split(x, 1 + x.size // 2**22) for x in (found, truth))):
            self.pixels += confusion(torch.tensor(found_rows), torch.tensor(true_rows), len(self.pixels))

    @property
    def dice(self) -> float:
        """The mean over the classes but the first; 1 if there is none of them, and none was found."""
        return float(iou_and_dice(self.pixels)[1][1:].nanmean().nan_to_num(1.0))

    @property
    def f1(self) -> float:
        matched, found, true = self.objects.tolist()
        return 2 * matched / (found + true) if found + true else 1.0


class Example(NamedTuple):
    file: str
    dice: float
    panels: list[np.ndarray]


@dataclass(frozen=True)
class Score:
    """
    Attributes:
        miou: The mean over classes of the IoU of all files' pixels together.
        dice: The mean over files of each one's Dice, itself a mean over the classes but the first.
        f1: The mean over files of the F1 of objects at an IoU of 0.5; None unless objects are numbered.
        classes: Each class's IoU and Dice, of all files' pixels together; None where it never occurs.
        baseline: The name and the same figures of a plain method.
        rows: Each file's figures.
    """

    data: str
    miou: float
    dice: float
    f1: float | None
    classes: dict[str, dict[str, float | None]]
    baseline: dict[str, Any]
    rows: list[dict[str, Any]]
    examples: list[Example]

    def figures(self) -> dict[str, object]:
        names = "miou", "dice", "f1", "classes", "baseline", "data", "rows"
        present = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return present | {"images": len(self.rows)}

    def summary(self) -> str:
        def headline(figures: dict[str, Any]) -> str:
            titles = {"miou": "mIoU", "dice": "Dice", "f1": "object F1"}
            return ", ".join(
                f"{title} {figures[name]:.3f}" for name, title in titles.items() if name in figures
            )

        plain = f"{self.baseline['name']}: {headline(self.baseline)}"
        lines = [f"{headline(self.figures())} on {len(self.rows)} images of {self.data} ({plain})"]
        lines.append(f"{'Class':<12}{'IoU':>7}{'Dice':>7}")
        for name, row in self.classes.items():
            lines.append(
                f"{name:<12}" + "".join("      -" if v is None else f"{v:7.3f}" for v in row.values())
            )
        return "\n".join(lines)

    def plot(self, path: str | Path) -> None:
        with saved_figure(Path(path), 11, 7.5) as figure:
            for axes, label, example in zip(figure.subplots(2, 3), ("Best", "Worst"), self.examples):
                for ax, title, panel in zip(
                    axes, ("Image", f"Model, Dice {example.dice:.3f}", "Truth"), example.panels
                ):
                    ax.imshow(panel)
                    ax.set(title=title, xticks=[], yticks=[])
                axes[0].set_ylabel(f"{label}: {Path(example.file).name}")


def score(
    model: Segmenter,
    data: object,
    ignore: int | str | None = None,
    channel: Channel | None = None,
    axes: str | None = None,
    scale: float | None = None,
) -> Score:
    spec, coding = model.spec, model.spec.coding
    predictor = Predictor(model, spec.has_objects, channel, axes, scale)
    if ignore is not None:
        coding = replace(coding, ignore=parse_ignored(ignore, coding.by_colour))
    pairs, name = _pairs_to_score(model, data)
    ours, plain, extremes = [], [], list[Example]()
    with progress_bar() as bar:
        for pair in bar.track(pairs, description="Scoring"):
            tally, plain_tally, example = _score_pair(predictor, coding, pair)
            ours.append(tally)
            plain.append(plain_tally)
            ranked = sorted([*extremes, example], key=lambda one: one.dice)
            extremes = [ranked[-1], ranked[0]]
    counts = torch.stack([tally.pixels for tally in ours]).sum(0)
    if not counts.any():
        raise VisionopError(f"{name}: every pixel of its masks is ignored")
    are_numbered = max(tally.objects[2] for tally in ours) > 1  # Plain foreground says nothing of objects.
    plain_name = "Otsu with watershed" if are_numbered else "Otsu"
    if coding.kind == "classes":
        plain_name, is_commonest = (
            "the commonest class",
            torch.eye(len(counts))[counts.sum(1).argmax()].long(),
        )
        plain = [Tally(tally.pixels.sum(1, keepdim=True) * is_commonest) for tally in ours]
    figures = _figures(ours, are_numbered)
    return Score(
        data=name,
        miou=figures["miou"],
        dice=figures["dice"],
        f1=figures.get("f1"),
        classes={
            label: {key: None if value.isnan() else float(value) for key, value in zip(("iou", "dice"), both)}
            for label, *both in zip(coding.names(), *iou_and_dice(counts))
        },
        baseline={"name": plain_name} | _figures(plain, are_numbered),
        rows=[{"file": str(pair.image)} | _figures([one], are_numbered) for pair, one in zip(pairs, ours)],
        examples=extremes,
    )


def _pairs_to_score(model: Segmenter, data: object) -> tuple[list[Pair], str]:
    for split in ("val", "test", "train"):
        splits = find_layout(data, [split]).splits
        if pairs := splits.get(split) or splits.get("all"):
            if model.spec.held_out and digest(pairs) == model.spec.data_id and (held := hold_out(pairs)[1]):
                return held, f"the held-out part of {data}"
            return pairs, f"{data} ({split})" if split in splits else str(data)
    raise VisionopError(f"{data}: has no images with masks")


def _score_pair(predictor: Predictor, coding: Coding, pair: Pair) -> tuple[Tally, Tally, Example]:
    spec = predictor.model.spec
    channel = spec.channel if predictor.channel is None else predictor.channel
    labelled = read_labelled(pair, channel, predictor.axes).settled(spec.dims)
    with naming(pair.image):
        check_fit(labelled.scan, spec.channels, spec.is_colour)
    ours, plain = (Tally(torch.zeros(coding.classes, coding.classes, dtype=torch.long)) for _ in range(2))
    fullest, panels = -1, []
    for pixels, (truth, true_objects) in zip(spec.parts(labelled.scan), labelled.truths(coding, spec.dims)):
        found, depth = predictor.predict(pixels)
        ours.add(found, truth)
        drawn = [coding.written_values[each.clip(min=0)] for each in (found, truth)]
        if coding.kind != "classes":
            plain.add(foreground := otsu(pixels), truth)
        if depth is not None and true_objects is not None:
            drawn = [separate(found.view(bool), depth), true_objects]
            ours.objects += count_matches(drawn[0] * (truth >= 0), true_objects)
            plain.objects += count_matches(split_by_watershed(foreground) * (truth >= 0), true_objects)
        if (area := int(np.count_nonzero(truth > 0))) > fullest:
            fullest, panels = area, _panels(pixels, drawn, coding)
    return ours, plain, Example(str(pair.image), ours.dice, panels)


def _panels(pixels: np.ndarray, labels: list[np.ndarray], coding: Coding) -> list[np.ndarray]:
    """The image alone and under each of `labels`; of a volume, the slice with the most truth in it."""
    if pixels.ndim == 4:
        index = (labels[-1] > 0).sum((1, 2)).argmax()
        pixels, labels = pixels[index], [each[index] for each in labels]
    step = 1 + max(pixels.shape[:2]) // SHOWN_SIDE
    return [
        overlay_plane(pixels[::step, ::step], each[::step, ::step], overlay_palette(coding))
        for each in (0 * labels[0], *labels)
    ]


def _figures(tallies: list[Tally], with_objects: bool) -> dict[str, float]:
    iou = iou_and_dice(torch.stack([tally.pixels for tally in tallies]).sum(0))[0]
    figures = {
        "miou": float(iou.nanmean().nan_to_num(1.0)),
        "dice": float(np.mean([t.dice for t in tallies])),
    }
    return figures | ({"f1": float(np.mean([tally.f1 for tally in tallies]))} if with_objects else {})
