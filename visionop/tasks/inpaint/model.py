"""An inpainting network: it corrects a smooth fill, at the scale of the image that it is given."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ...errors import VisionopError
from ...files.runs import Run
from ..decoder import on_whole_strides, pyramid_backbone
from ..stored import BackboneSpec, load_weights, stored_spec
from .network import COLOURS, INPUTS, Painter, see_only_colours
from .pyramid import blurred, push_pull

DETAIL_GAIN = 6.0
LEAST_SPREAD = 0.02  # Keeps the rounding of a blank wall from being taken for a picture.


@dataclass(frozen=True, kw_only=True)
class Spec(BackboneSpec):
    """All that an inpainter is besides its weights. Run folders store it, so fields may only be added.

    Attributes:
        image_size: The side of the training crops, which sets how deep a hole the network is given.
    """

    image_size: int


class Corrector(nn.Module):
    """From `(B, 4, H, W)`, colours and then 1 for each known pixel, to `(B, 3, H, W)`."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, given: Tensor) -> Tensor:
        x, known = given.contiguous().split([COLOURS, 1], 1)
        smooth = push_pull(x, known)
        centred = smooth - smooth.mean((2, 3), keepdim=True)
        spread = (centred.square().mean((1, 2, 3), keepdim=True) + LEAST_SPREAD**2).sqrt()
        centred = centred / spread
        inputs = torch.cat([centred, (centred - blurred(centred)) * DETAIL_GAIN, known, 1 - known], 1)
        correction = on_whole_strides(self.body, inputs).to(x.dtype)
        return torch.addcmul(smooth, correction, spread * (1 - known))


class Inpainter(nn.Module):
    """Takes floats `(B, C, H, W)` from 0 to 1, and `(B, 1, H, W)` holes. Channels but three are each grey.

    It is one differentiable pass at one scale. `visionop.inpaint` is the way to mend a picture.
    """

    def __init__(self, network: Corrector, spec: Spec) -> None:
        super().__init__()
        self.network, self.spec = network, spec

    def forward(self, x: Tensor, holes: Tensor) -> Tensor:
        if x.dim() != 4 or not x.is_floating_point() or holes.shape != (x.shape[0], 1, *x.shape[2:]):
            raise VisionopError(
                "expected floats of shape (B, C, H, W) and holes of shape (B, 1, H, W),"
                f" got {x.dtype} {tuple(x.shape)} and {tuple(holes.shape)}"
            )
        known = holes == 0
        x, known = x.where(known, 0), known.to(x.dtype)
        if x.shape[1] == COLOURS:
            return self.network(torch.cat([x, known], 1))
        greys = torch.stack([x] * COLOURS + [known.expand_as(x)], 2).flatten(0, 1)
        return self.network(greys).mean(1).unflatten(0, x.shape[:2]).where(holes != 0, x)


def from_run(run: Run, network: nn.Module | None = None) -> Inpainter:
    model = untrained(read_spec(run), network)
    load_weights(model.network, run)
    return model


def read_spec(run: Run) -> Spec:
    return stored_spec(run, "inpaint", Spec)


def untrained(spec: Spec, body: nn.Module | None = None, pretrained: bool = False) -> Inpainter:
    if body is None:
        backbone = pyramid_backbone(spec.backbone, pretrained, INPUTS, spec.backbone_args)
        if pretrained:
            see_only_colours(next(layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d)))
        body = Painter(backbone)
    return Inpainter(Corrector(body).to(memory_format=torch.channels_last), spec)  # type: ignore[call-overload]
