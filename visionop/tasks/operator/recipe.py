"""How an operator is trained."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
from timm.optim import param_groups_weight_decay
from torch import nn

from ...console import note
from ...errors import VisionopError
from ...files.runs import Run
from ...operators import FNO, LinearOperator, NeuralOperator
from ...training.job import Job, Loss, Recipe
from ...training.soap import Soap
from ..starting import earlier_model
from .incremental import Incremental
from .losses import named_loss, relative_errors
from .model import FieldModel, from_run, read_spec, untrained
from .options import Options
from .pairs import Data, Pairs, Reading, read_pairs
from .starting_point import inherit, new_spec, try_network
from .symmetries import Symmetries

SCRATCH_LR, FINE_TUNING_LR, OWN_NETWORK_LR = 1e-2, 2e-3, 2e-3
BATCH_SIZE = 8
DEFAULT_EPOCHS, DEFAULT_MIN_STEPS = 15, 1500
STEPS_BETWEEN_VALIDATIONS = 100
# A model fitted to bfloat16's rounding can be a fifth worse in float32, in which it will be used.
HALF_PRECISION_UNTIL = 0.88


def prepare(
    data: Data,
    val_data: Data | None,
    options: Options,
    network: nn.Module | None,
    loss: Loss | None,
    resumed: Run | None,
) -> Job:
    """The job of a new run, or of `resumed`, whose weights the loop will then restore."""
    if (network is not None or options.model) and options.shapes_a_network():
        raise VisionopError("a model that is given brings its own kernel, width, depth and modes")
    earlier = earlier_model(None if resumed else options.model, network, FieldModel, from_run)
    if options.model and not resumed and not earlier:
        raise VisionopError(f"{options.model}: not a run folder, as it has no config.json")
    known = read_spec(resumed) if resumed else earlier.spec if earlier else None
    reading = Reading(options.input_name, options.output_name, options.dims, options.channels)
    whole = read_pairs(data, reading, known)
    identity: dict[str, Any] = {"data_id": whole.digest(), "held_out": val_data is None}
    train = whole.hold_out()[0] if val_data is None else whole
    if resumed and known:
        if any(getattr(known, name) != value for name, value in identity.items()):
            raise VisionopError(
                f"{resumed.folder}: was started on other fields than {whole.name}, or another split"
            )
        model = untrained(known, earlier.network if earlier else network)
    elif earlier:
        model = inherit(earlier, train, options, identity)
    else:
        model = untrained(replace(new_spec(train, options, network), **identity), network)
    spec = model.spec
    val = whole.hold_out()[1] if val_data is None else read_pairs(val_data, reading, spec)
    if network is not None:
        try_network(model, train)
    _describe(model, train, val)
    from_scratch = not options.model and not isinstance(network, FieldModel)
    is_operator = isinstance(model.network, NeuralOperator)
    is_linear = isinstance(model.network, LinearOperator)
    curriculum = None
    if options.incremental and is_operator:
        curriculum = Incremental(
            model.network, train, spec.sampling, is_new=network is None and not options.model
        )
    elif isinstance(model.network, FNO) and not from_scratch:  # An unfinished run may lack some.
        model.network.keep_modes(model.network.modes)
    return Job(
        model=model,
        parameter_groups=param_groups_weight_decay(model.network, options.weight_decay),
        optimizer=Soap,
        half_precision_until=0 if is_linear else HALF_PRECISION_UNTIL,
        default_budget=(DEFAULT_EPOCHS, DEFAULT_MIN_STEPS),
        steps_between_validations=STEPS_BETWEEN_VALIDATIONS,
        lr=OWN_NETWORK_LR
        if not (is_operator or is_linear)
        else SCRATCH_LR
        if from_scratch
        else FINE_TUNING_LR,
        train_set=Symmetries(train) if options.augment == "symmetries" else train,
        val_set=val,
        curriculum=curriculum,
        loss=loss or partial(named_loss, spec=spec, name=options.loss),
        tally=lambda y, targets: torch.tensor([relative_errors(y, targets, spec).sum(), len(targets)]),
        summarise=lambda sums: {"error": float(sums[0] / sums[1])},
        description=asdict(spec),
    )


RECIPE = Recipe("operator", Options, prepare, batch_size=BATCH_SIZE)


def _describe(model: FieldModel, train: Pairs, val: Pairs) -> None:
    spec = model.spec
    grid = f"a {len(train.size)}-D '{spec.sampling}' grid of {'×'.join(map(str, train.size))}"
    channels = f"{len(spec.input_mean)} → {len(spec.output_mean)} channels"
    if spec.input_name:
        note(f"Learning '{spec.input_name}' → '{spec.output_name}' from {train.name}.")
    note(f"{len(train)} samples of {channels} on {grid}; validating on {len(val)} more.")
    weights = sum(parameter.numel() for parameter in model.parameters())
    note(f"{f'The {spec.kernel} operator' if spec.kernel else 'The network'} has {weights:,} weights.")
