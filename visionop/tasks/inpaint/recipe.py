"""How an inpainter is trained."""

import copy
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from torch import nn

from ...backbones import DEFAULT_BACKBONE
from ...console import note
from ...files.runs import Run
from ...files.shipped import INPAINT_MODEL, shipped_runs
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
    parameter_groups,
)
from .crops import Crops
from .losses import log_rms, tally_psnr
from .model import Inpainter, Spec, from_run, read_spec, untrained

LR, FINE_TUNING_LR, BACKBONE_LR_SCALE, WEIGHT_DECAY = 1.5e-3, 3e-4, 0.4, 0.05
MAX_SOAP_SIDE = 600
BATCH_SIZE = 16
DEFAULT_EPOCHS, DEFAULT_MIN_STEPS = 3, 1000
MIN_IMAGE_SIZE, DEFAULT_IMAGE_SIZE, MAX_IMAGE_SIZE = 32, 96, 1024


@dataclass(frozen=True, kw_only=True)
class Options(BackboneOptions):
    """The options of `visionop.train` that belong to inpainting. `image_size` is the side of a crop."""

    image_size: int | None = None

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
        model = untrained(read_spec(resumed), _own_network(network))
        files.check_same(model.spec, resumed)
    else:
        model = _starting_model(options, network)
        model.spec = replace(
            model.spec, image_size=options.image_size or model.spec.image_size, **files.identity
        )
    spec = model.spec
    train = Crops(files.train, spec.image_size, is_training=True)
    val = Crops(files.val, spec.image_size, is_training=False, required=not spec.held_out)
    note(f"{train.album.images} images; validating on {val.album.images} more. Starting from {spec.origin}.")
    return Job(
        model=model.network,
        parameter_groups=parameter_groups(model.network.body, spec.origin, WEIGHT_DECAY, BACKBONE_LR_SCALE),
        optimizer=partial(Soap, max_side=MAX_SOAP_SIDE, steps_between_bases=40),
        lr=FINE_TUNING_LR if spec.origin == EARLIER_MODEL else LR,
        decay=lambda progress: 1 - progress,
        default_budget=(DEFAULT_EPOCHS, DEFAULT_MIN_STEPS),
        train_set=train,
        val_set=val,
        loss=loss or log_rms,
        tally=tally_psnr,
        summarise=lambda sums: {"psnr": float(sums[0] / sums[1])},
        description=asdict(spec),
    )


RECIPE = Recipe("inpaint", Options, prepare, batch_size=BATCH_SIZE)


def _starting_model(options: Options, network: nn.Module | None) -> Inpainter:
    if earlier := earlier_model(options.model, network, Inpainter, from_run):
        return continued(earlier, options)
    if network is not None:
        return untrained(Spec(backbone=None, image_size=DEFAULT_IMAGE_SIZE, origin=OWN_NETWORK), network)
    if not options.model and not options.backbone_args and options.pretrained is not False:
        return continued(from_run(shipped_runs()[INPAINT_MODEL]), options)
    name = options.model or DEFAULT_BACKBONE
    pretrained = network_config(name).has_weights if options.pretrained is None else options.pretrained
    origin = f"the pretrained {name}" if pretrained else RANDOM_WEIGHTS
    spec = Spec(
        backbone=name, backbone_args=options.backbone_args, image_size=DEFAULT_IMAGE_SIZE, origin=origin
    )
    return untrained(spec, None, pretrained)


def _own_network(network: nn.Module | None) -> nn.Module | None:
    if isinstance(network, Inpainter):  # It was only the starting point, and stays as it is.
        return None if network.spec.backbone else copy.deepcopy(network.network.body)
    return network
