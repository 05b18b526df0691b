"""How a forecaster is trained."""

import math
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import torch
from timm.optim import param_groups_weight_decay
from torch import Tensor, nn

from ...console import note
from ...errors import VisionopError
from ...files.runs import Run
from ...training.job import Job, Loss, Recipe
from ...training.soap import Soap
from ..operator.recipe import FINE_TUNING_LR, HALF_PRECISION_UNTIL, OWN_NETWORK_LR
from ..starting import earlier_model
from .curriculum import Curriculum
from .model import Forecaster, Spec, from_run, read_spec, untrained
from .movies import Movies, read_movies
from .options import Options
from .score import movie_errors, persistence_error
from .starting_point import clip_lengths, inherit, new_model

SCRATCH_LR = {"fno2d": 1e-2, "fno3d": 1e-2, "fourcastnet": 6e-3}
BATCH_SIZE = 8
DEFAULT_EPOCHS, DEFAULT_MIN_STEPS = 2, 4000
STEPS_BETWEEN_VALIDATIONS = 1000


def prepare(
    data: Any,
    val_data: Any,
    options: Options,
    network: nn.Module | None,
    loss: Loss | None,
    resumed: Run | None,
) -> Job:
    """The job of a new run, or of `resumed`, whose weights the loop will then restore."""
    if (network is not None or options.model) and options.shapes_a_network():
        raise VisionopError("a model that is given brings its own network, width, depth and modes")
    earlier = earlier_model(None if resumed else options.model, network, Forecaster, from_run)
    if options.model and not resumed and not earlier:
        raise VisionopError(f"{options.model}: not a run folder, as it has no config.json")
    known = read_spec(resumed) if resumed else earlier.spec if earlier else None
    whole = read_movies(data, options.input_name, options.axes, known)
    given, horizon = clip_lengths(whole, options, known)
    whole.clips(given, horizon)
    identity: dict[str, Any] = {"data_id": whole.digest(), "held_out": val_data is None}
    train = whole.hold_out(given + horizon)[0] if val_data is None else whole
    if resumed and known:
        if any(getattr(known, name) != value for name, value in identity.items()):
            raise VisionopError(
                f"{resumed.folder}: was started on other movies than {whole.name}, or another split"
            )
        model = untrained(known, earlier.network if earlier else network)
    else:
        model = (
            inherit(earlier, train, horizon)
            if earlier
            else new_model(train, options, given, horizon, network)
        )
        model.spec = replace(model.spec, generated=options.generated, **identity)
    spec = model.spec
    if val_data is None:
        val = whole.hold_out(given + horizon)[1]
    else:
        val = read_movies(val_data, options.input_name, options.axes, spec)
    for movies in (train, val):
        model.check_request(tuple(movies.frames.shape), horizon, 1)
    clips = train.clips(given, horizon if model.leaps else min(horizon, options.unroll), overlapping=True)
    _describe(model, train, val)
    val_clips = val.clips(given, horizon)
    baseline = {"persistence_error": persistence_error(val_clips, spec)}
    is_tuned = bool(options.model) or isinstance(network, Forecaster)
    return Job(
        model=model,
        parameter_groups=param_groups_weight_decay(model.network, options.weight_decay),
        optimizer=Soap,
        half_precision_until=HALF_PRECISION_UNTIL,
        default_budget=(DEFAULT_EPOCHS, DEFAULT_MIN_STEPS),
        steps_between_validations=STEPS_BETWEEN_VALIDATIONS,
        lr=FINE_TUNING_LR if is_tuned else SCRATCH_LR.get(str(spec.network), OWN_NETWORK_LR),
        train_set=clips,
        val_set=val_clips,
        curriculum=Curriculum(model, train.clips(given, horizon), options.incremental),
        loss=loss or partial(_standardised_error, spec=spec),
        tally=lambda y, truth: torch.tensor([movie_errors(y, truth, spec).sum(), len(truth)]),
        summarise=lambda sums: {"error": float(sums[0] / sums[1])} | baseline,
        description=asdict(spec),
    )


RECIPE = Recipe("forecast", Options, prepare, batch_size=BATCH_SIZE)


def _standardised_error(outputs: Tensor, truth: Tensor, spec: Spec) -> Tensor:
    """The root mean square in units of each channel's spread, so that no offset can hide a channel."""
    errors = (outputs - truth) / truth.new_tensor(spec.output_std)[:, None, None]
    return torch.linalg.vector_norm(errors, dim=(1, 3, 4)).mean() / math.sqrt(errors[0, :, 0].numel())


def _describe(model: Forecaster, train: Movies, val: Movies) -> None:
    spec, (samples, frames, channels, height, width) = model.spec, train.frames.shape
    wrapping = " and ".join(name for name, wraps in zip("YX", spec.periodic) if wraps)
    note(
        f"Read {train.name} as {train.axes}. Movies: {samples}, and {len(val.frames)} to validate on. "
        f"Frames: {frames} of {height}×{width}, periodic in {wrapping or 'neither axis'}. "
        f"Channels: {channels}."
    )
    weights = sum(parameter.numel() for parameter in model.parameters())
    note(
        f"The {spec.network or 'given'} network has {weights:,} weights. "
        f"Frames that it reads: {spec.given}. Frames that it is scored on: the next {spec.horizon}."
    )
