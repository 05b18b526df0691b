"""How a classifier is trained."""

import copy
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from timm.optim import param_groups_layer_decay, param_groups_weight_decay
from torch import nn

from ...console import note
from ...errors import VisionopError
from ...files.runs import Run
from ...training.job import Job, Loss, Recipe
from ..starting import OWN_NETWORK, RANDOM_WEIGHTS
from .examples import Images, Views
from .model import Classifier, read_spec, untrained
from .sources import Data, open_for_training
from .starting_point import Options, starting_model, starting_spec
from .views import centre_view, random_view

FINE_TUNING_LR, SCRATCH_LR = 2.5e-4, 5e-4
LAYER_DECAY = 0.8
WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.1


def prepare(
    data: Data,
    val_data: Data | None,
    options: Options,
    network: nn.Module | None,
    loss: Loss | None,
    resumed: Run | None,
) -> Job:
    """The job of a new run, or of `resumed`, whose weights the loop will then restore."""
    start = read_spec(resumed) if resumed else starting_spec(options, network)
    train, val, cuts = open_for_training(data, val_data)
    train_images, val_images = Images(train, start.image_size), Images(val, start.image_size)
    if resumed:
        if train.digest() != start.data_id:
            raise VisionopError(
                f"{resumed.folder}: was started on other images than those of {train.name}, or another split"
            )
        if isinstance(network, Classifier):  # It was only the starting point, and stays as it is.
            network = None if start.backbone else copy.deepcopy(network.network)
        model = untrained(start, network)
    else:
        start = replace(start, data_id=train.digest(), held_out_cuts=cuts)
        model = starting_model(start, train_images.summaries, train.classes, options, network)
    spec = model.spec
    for images in (train_images, val_images):
        images.check_fit(spec)
        images.set_image_size(spec.image_size)
    note(f"{len(train)} images in {len(spec.labels)} classes; validating on {len(val)} from {val.name}.")
    note(f"{spec.backbone or 'The network'} at {spec.image_size} pixels, starting from {spec.origin}.")
    centre = partial(centre_view, spec=spec)
    augmented = partial(random_view, spec=spec, flip=options.augment == "crop-flip")
    from_scratch = spec.origin in (RANDOM_WEIGHTS, OWN_NETWORK)
    return Job(
        model=model,
        parameter_groups=_parameter_groups(model.network, from_scratch),
        lr=SCRATCH_LR if from_scratch else FINE_TUNING_LR,
        train_set=Views(train_images, spec.labels, centre if options.augment == "none" else augmented),
        val_set=Views(val_images, spec.labels, centre),
        loss=loss or partial(F.cross_entropy, label_smoothing=LABEL_SMOOTHING),
        tally=lambda logits, targets: torch.tensor([(logits.argmax(1) == targets).sum(), len(targets)]),
        summarise=lambda counts: {"top1": int(counts[0]) / int(counts[1])},
        description=asdict(spec),
    )


RECIPE = Recipe("classify", Options, prepare, batch_size=32)


def _parameter_groups(network: nn.Module, from_scratch: bool) -> list[dict[str, Any]]:
    """In fine-tuning, a layer learns more slowly the further it is from the head."""
    exempt: set[str] = getattr(network, "no_weight_decay", set)()
    if from_scratch or not hasattr(network, "group_matcher"):
        return param_groups_weight_decay(network, WEIGHT_DECAY, no_weight_decay_list=exempt)
    return param_groups_layer_decay(
        network, WEIGHT_DECAY, no_weight_decay_list=exempt, layer_decay=LAYER_DECAY
    )
