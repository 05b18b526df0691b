"""How a segmenter is trained."""

import copy
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from torch import Tensor, nn

from ...console import note
from ...errors import VisionopError
from ...files.runs import Run
from ...training.job import Job, Loss, Recipe
from ...training.soap import Soap
from ..starting import EARLIER_MODEL, check_no_backbone_options, earlier_model, parameter_groups
from .dataset import MEMORY_BYTES, Dataset
from .layouts import Pair, digest, find_layout, hold_out
from .losses import iou_and_dice, segmentation_loss, tally
from .model import Segmenter, Spec, from_run, read_spec, untrained
from .options import Options
from .starting_point import starting_model
from .survey import infer_coding

LR, VOLUME_LR, FINE_TUNING_LR = 2e-3, 1.5e-2, 5e-4
BACKBONE_LR_SCALE = 0.25
WEIGHT_DECAY = 0.05
MAX_SOAP_SIDE = 640
BATCH_SIZE = 4
DEFAULT_EPOCHS, DEFAULT_MIN_STEPS = 20, 1000


def prepare(
    data: Any,
    val_data: Any,
    options: Options,
    network: nn.Module | None,
    loss: Loss | None,
    resumed: Run | None,
) -> Job:
    """The job of a new run, or of `resumed`, whose weights the loop will then restore."""
    earlier = None if resumed else earlier_model(options.model, network, Segmenter, from_run)
    if earlier:
        check_no_backbone_options(options)
    layout = find_layout(data, ("train",) if val_data else ("train", "val"))
    pairs = layout.splits.get("train") or layout.splits.get("all")
    if not pairs:
        raise VisionopError(f"{data}: has no train folder")
    val_pairs = _all_pairs(val_data) if val_data else layout.splits.get("val")
    identity: dict[str, Any] = {"data_id": digest(pairs), "held_out": not val_pairs}
    train_pairs, val_pairs = (pairs, val_pairs) if val_pairs else hold_out(pairs)
    train, val = Dataset(train_pairs, options), Dataset(val_pairs, options, MEMORY_BYTES // 4)
    if resumed:
        model = untrained(read_spec(resumed), _own_network(network))
        if replace(model.spec, **identity) != model.spec:
            raise VisionopError(f"{resumed.folder}: was started on other data than {data}, or another split")
    else:
        summaries = train.summaries + val.summaries
        kind = options.masks or ("classes" if layout.name == "Pascal VOC" else None)
        coding = infer_coding([summary.regions for summary in summaries], kind, options.ignore)
        model = starting_model(summaries, coding, options, earlier, network)
        model.spec = replace(model.spec, **identity)
    spec = model.spec
    augment = options.augment or _default_augment(spec)
    _describe(spec, layout.name, len(train_pairs), len(val_pairs), augment)
    return Job(
        model=model.network,
        parameter_groups=parameter_groups(model.network, spec.origin, WEIGHT_DECAY, BACKBONE_LR_SCALE),
        optimizer=partial(Soap, max_side=MAX_SOAP_SIDE, steps_between_bases=40),
        lr=FINE_TUNING_LR if spec.origin == EARLIER_MODEL else LR if spec.dims == 2 else VOLUME_LR,
        decay=lambda progress: 1 - progress,
        default_budget=(DEFAULT_EPOCHS, DEFAULT_MIN_STEPS),
        steps_between_validations=100,
        train_set=train.views(spec, augment),
        val_set=val.views(spec, None),
        loss=loss or segmentation_loss,
        tally=partial(tally, classes=spec.coding.classes),
        summarise=_summarise,
        description=asdict(spec),
    )


RECIPE = Recipe("segment", Options, prepare, batch_size=BATCH_SIZE)


def _all_pairs(data: Any) -> list[Pair]:
    splits = find_layout(data, ("val",)).splits
    if not (pairs := splits.get("val") or splits.get("all")):
        raise VisionopError(f"{data}: has no val folder")
    return pairs


def _own_network(network: nn.Module | None) -> nn.Module | None:
    if isinstance(network, Segmenter):  # It was only the starting point, and stays as it is.
        return None if network.spec.backbone else copy.deepcopy(network.network)
    return network


def _default_augment(spec: Spec) -> str:
    """Scenes have an up. Anatomy has a left and a right too."""
    if spec.has_objects or (spec.dims == 2 and spec.coding.kind == "binary" and not spec.is_colour):
        return "microscope" if spec.value_range is None else "crop-flip"
    return "crop-flip" if spec.dims == 2 and spec.is_colour else "crop"


def _describe(spec: Spec, layout: str, trained: int, validated: int, augment: str) -> None:
    things = "images" if spec.dims == 2 else "volumes"
    channels = "colour" if spec.is_colour else "grey" if spec.channels == 1 else f"{spec.channels}-channel"
    note(f"Found {layout}: {trained} {channels} {things}; validating on {validated} more.")
    note(f"The masks hold {spec.coding.describe()}.")
    grid = "×".join(map(str, reversed(spec.grid)))
    seen = f"crops of {grid}" if spec.dims == 2 else f"a grid of {grid}"
    seen += f", at {spec.scale:g} times the images' size" if spec.scale != 1 else ""
    note(f"{spec.backbone or 'The network'} on {seen}, augmented as '{augment}', from {spec.origin}.")


def _summarise(counts: Tensor) -> dict[str, float]:
    return {"miou": float(iou_and_dice(counts)[0].nanmean().nan_to_num())}
