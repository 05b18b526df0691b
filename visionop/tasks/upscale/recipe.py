"""How an upscaler is trained."""

import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from timm.optim import param_groups_weight_decay
from torch import nn

from ...console import note
from ...files.runs import Run
from ...files.shipped import UPSCALE_MODEL, shipped_runs
from ...training.job import Job, Loss, Recipe
from ...training.soap import Soap
from ..networks import network_config
from ..pictures import TrainingFiles
from ..starting import (
    EARLIER_MODEL,
    OWN_NETWORK,
    RANDOM_WEIGHTS,
    BackboneOptions,
    check_image_size,
    continued,
    earlier_model,
)
from .crops import Crops
from .losses import batch_loss, log_l1, tally_psnr
from .model import Spec, Upscaler, from_run, read_spec, untrained

DEFAULT_BACKBONE = "fno_sr_tiny"
SCRATCH_LR, FINE_TUNING_LR, WEIGHT_DECAY = 3e-3, 3e-4, 0.1
BATCH_SIZE = 24
DEFAULT_EPOCHS, DEFAULT_MIN_STEPS = 3, 1000
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 8, 512


@dataclass(frozen=True, kw_only=True)
class Options(BackboneOptions):
    """The options of `visionop.train` that belong to upscaling. `image_size` is the side of an input crop."""

    image_size: int = 32

    def __post_init__(self) -> None:
        check_image_size(self.image_size, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE)
        super().__post_init__()


def prepare(
    data: Any,
    val_data: Any,
    options: Options,
    network: nn.Module | None,
    loss: Loss | None,
    resumed: Run | None,
) -> Job:
    """The job of a new run, or of `resumed`, whose weights the loop will then restore."""
    files = TrainingFiles(data, val_data)
    if resumed:
        own = copy.deepcopy(network.network.trunk) if isinstance(network, Upscaler) else network
        model = untrained(read_spec(resumed), own)
        files.check_same(model.spec, resumed)
    else:
        model = _starting_model(options, network)
        model.spec = replace(model.spec, **files.identity)
    spec = model.spec
    train = Crops(files.train, options.image_size, is_training=True)
    val = Crops(files.val, options.image_size, is_training=False, required=not spec.held_out)
    note(f"{train.album.images} images; validating on {val.album.images} more. Starting from {spec.origin}.")
    return Job(
        model=model.network,
        parameter_groups=param_groups_weight_decay(model.network, WEIGHT_DECAY),
        optimizer=partial(Soap, max_side=1024, steps_between_bases=20),
        lr=FINE_TUNING_LR if model.spec.origin == EARLIER_MODEL else SCRATCH_LR,
        decay=lambda progress: 1 - progress,
        default_budget=(DEFAULT_EPOCHS, DEFAULT_MIN_STEPS),
        train_set=train,
        val_set=val,
        loss=partial(batch_loss, loss=loss or log_l1),
        tally=tally_psnr,
        summarise=lambda sums: {"psnr": float(sums[0] / sums[1])},
        description=asdict(model.spec),
    )


RECIPE = Recipe("upscale", Options, prepare, batch_size=BATCH_SIZE)


def _starting_model(options: Options, network: nn.Module | None) -> Upscaler:
    if earlier := earlier_model(options.model, network, Upscaler, from_run):
        return continued(earlier, options)
    if network is not None:
        return untrained(Spec(backbone=None, origin=OWN_NETWORK), network)
    name = options.model or DEFAULT_BACKBONE
    pretrained = options.pretrained
    if pretrained is None:
        pretrained = network_config(name).has_weights and not options.backbone_args
    if pretrained and name.split(".")[0] == DEFAULT_BACKBONE:  # Its head is worth having too.
        return continued(from_run(shipped_runs()[UPSCALE_MODEL]), options)
    origin = f"the pretrained {name}" if pretrained else RANDOM_WEIGHTS
    return untrained(
        Spec(backbone=name, backbone_args=options.backbone_args, origin=origin), None, pretrained
    )
