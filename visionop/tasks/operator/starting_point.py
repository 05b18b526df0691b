"""The model that a new run starts from, fitted to its data's grid and units."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from ...errors import VisionopError, first_line
from ...operators import NeuralOperator
from .model import FieldModel, Spec
from .options import Options
from .pairs import Pairs
from .units import channel_moments, channel_ranges


def new_spec(train: Pairs, options: Options, network: nn.Module | None) -> Spec:
    # Grids that include both walls are nearly always odd, such as 85 or 2ᵏ + 1.
    sampling = options.sampling or ("node" if all(side % 2 for side in train.size) else "periodic")
    if isinstance(network, NeuralOperator):
        if options.sampling not in (None, network.grid):
            raise VisionopError(
                f"the network was built for '{network.grid}' grids, not '{options.sampling}' ones"
            )
        sampling = network.grid
    (input_mean, input_std), (output_mean, output_std) = map(channel_moments, (train.inputs, train.targets))
    if options.kernel == "linear":  # Taking the means away would amount to a bias.
        input_mean, output_mean = [0.0] * len(input_mean), [0.0] * len(output_mean)
    return Spec(
        kernel=None if network is not None else options.kernel or "fourier",
        arguments={} if network is not None else options.network_arguments(train.size, sampling),
        size=train.size,
        sampling=sampling,
        input_mean=input_mean,
        input_std=input_std,
        output_mean=output_mean,
        output_std=output_std,
        input_ranges=channel_ranges(train.inputs),
        channels=train.layout.channels,
        input_name=train.names[0],
        output_name=train.names[1],
    )


def inherit(earlier: FieldModel, train: Pairs, options: Options, identity: dict[str, Any]) -> FieldModel:
    """The earlier model's units stay, as its weights were learned in them."""
    spec = earlier.spec
    sampling = options.sampling or spec.sampling
    if sampling != spec.sampling:
        raise VisionopError(f"the model was trained on '{spec.sampling}' grids, not '{sampling}' ones")
    stored: dict[str, Any] = {
        "input_ranges": channel_ranges(train.inputs, spec.input_ranges),
        "channels": train.layout.channels,
        "input_name": train.names[0],
        "output_name": train.names[1],
    }
    return FieldModel(earlier.network, replace(spec, size=train.size, **stored, **identity))


def try_network(model: FieldModel, train: Pairs) -> None:
    inputs, targets = train.inputs[:2], train.targets[:2]
    try:
        with torch.no_grad():
            shape = model.network.eval()(inputs.to(model.input_mean.device)).shape
    except (RuntimeError, ValueError) as error:
        raise VisionopError(
            f"the network fails on a batch of shape {tuple(inputs.shape)}: {first_line(error)}"
        ) from error
    if shape != targets.shape:
        raise VisionopError(
            f"the network gives shape {tuple(shape)} for targets of shape {tuple(targets.shape)}"
        )
