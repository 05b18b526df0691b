"""The model that a new run starts from, fitted to its movies' units, edges and detail."""

from dataclasses import replace

import torch
from torch import nn

from ...errors import VisionopError, first_line
from ..operator.units import channel_moments, channel_ranges
from . import survey
from .model import Forecaster, Spec, untrained
from .movies import Movies
from .options import DEFAULT_GIVEN, DEFAULT_NETWORK, MAX_DEFAULT_HORIZON, Options

DETAIL_BEYOND_MODES = 0.02  # It is left to the pointwise terms.


def clip_lengths(movies: Movies, options: Options, known: Spec | None) -> tuple[int, int]:
    """How many frames are given, and how many predicted."""
    if known:
        if options.given not in (None, known.given):
            raise VisionopError(f"the model reads {known.given} frames, not {options.given}")
        if known.network == "fno3d" and options.horizon not in (None, known.horizon):
            raise VisionopError(f"the model predicts {known.horizon} frames at once, not {options.horizon}")
        if options.periodic not in (None, known.periodic) and [options.periodic] * 2 != known.periodic:
            raise VisionopError(f"the model's axes wrap around as it was built: {known.periodic}")
        return known.given, options.horizon or known.horizon
    samples, frames = movies.frames.shape[:2]
    usable = frames if samples > 1 else frames // 4  # A single movie also has to validate.
    given = options.given or max(1, min(DEFAULT_GIVEN, usable - 1))
    return given, options.horizon or max(1, min(MAX_DEFAULT_HORIZON, usable - given))


def new_model(
    train: Movies, options: Options, given: int, horizon: int, network: nn.Module | None
) -> Forecaster:
    clips = train.clips(given, horizon)
    known, following = clips.batch(survey.spread_indices(len(clips), clips.windows[0, 0].numel()))
    by_channel = train.frames.transpose(1, 2)
    mean, std = channel_moments(by_channel if len(by_channel) > 1 else train.frames[0])
    step_change = survey.typical_change(torch.cat([known, following], 1).diff(dim=1), std)
    periodic = options.periodic
    if periodic is None:
        periodic = [survey.is_periodic(following, axis) for axis in (3, 4)]
    periodic = list(periodic) if isinstance(periodic, list | tuple) else [periodic] * 2
    needed = [
        survey.modes_needed(survey.detail_lost(following, axis, wraps), DETAIL_BEYOND_MODES)
        for axis, wraps in zip((3, 4), periodic)
    ]
    spec = Spec(
        network=None if network is not None else options.network or DEFAULT_NETWORK,
        arguments={}
        if network is not None
        else options.network_arguments(train.size, periodic, needed, horizon),
        given=given,
        horizon=horizon,
        size=train.size,
        periodic=periodic,
        output_mean=mean,
        output_std=std,
        step_change=step_change,
        leap_change=survey.typical_change(following - known[:, -1:], std)
        if options.network == "fno3d"
        else step_change,
        ranges=channel_ranges(by_channel),
        axes=train.axes,
        input_name=train.array_name,
    )
    model = untrained(spec, network)
    mean_field = train.frames.mean(1).mean(0).to(model.units.device)
    model.mean_field.copy_((mean_field - model.units[0]) / model.units[1])
    if network is not None:
        _try_network(model)
    return model


def inherit(earlier: Forecaster, train: Movies, horizon: int) -> Forecaster:
    """The earlier model's units and mean field stay, as its weights were learned with them."""
    ranges = channel_ranges(train.frames.transpose(1, 2), earlier.spec.ranges)
    earlier.spec = replace(
        earlier.spec, horizon=horizon, ranges=ranges, axes=train.axes, input_name=train.array_name
    )
    return earlier


def _try_network(model: Forecaster) -> None:
    wanted = (2, *model.mean_field.shape)
    seen = model.mean_field.repeat(2, model.spec.given + 1, 1, 1)
    mapping = f"the network must map {tuple(seen.shape)} to {wanted}"
    try:
        with torch.no_grad():
            shape = tuple(model.network.eval()(seen).shape)
    except (RuntimeError, ValueError) as error:
        raise VisionopError(f"{mapping}, but fails: {first_line(error)}") from error
    if shape != wanted:
        raise VisionopError(f"{mapping}, but gives {shape}")
