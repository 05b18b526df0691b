"""The square of an image that a classifier is shown: the centre to predict, a random one to train."""

import statistics

import torch
from torch import Tensor
from torchvision.transforms import InterpolationMode, RandomResizedCrop
from torchvision.transforms.v2 import functional as TF

from ...files.images import ImageLike
from ..pixels import UNIT_RANGE, Pixels, as_float, image_error, load_pixels, with_channels
from .model import Spec

CROP_AREAS = [0.12, 1.0]
CROP_ASPECTS = [3 / 4, 4 / 3]
MAX_DEVIATIONS = 10
MAX_ASPECT = 4  # No view reaches far along a longer strip, and resizing all of one would be costly.


def load_reduced(image: ImageLike, image_size: int) -> Pixels:
    """The image, with no more detail than a view of `image_size` can use."""
    side = 2 * image_size
    pixels = load_pixels(image, side)
    values = pixels.values
    short = min(values.shape[1:])
    if max(values.shape[1:]) > MAX_ASPECT * short:
        values = TF.center_crop(values, [min(size, MAX_ASPECT * short) for size in values.shape[1:]]).clone()
    return Pixels(TF.resize(values, [side]) if short > side else values, pixels.has_scale)


def check_fit(pixels: Pixels, spec: Spec, source: object) -> None:
    """Refuse an image that the model would misread. `source` names it in the message."""
    if with_channels(pixels.values[:, :1, :1], spec.channels) is None:
        raise image_error(source, f"has {len(pixels.values)} channels, but the model takes {spec.channels}")
    expected = "{:.4g} to {:.4g}".format(*spec.value_range)
    if tuple(spec.value_range) != UNIT_RANGE:
        if pixels.has_scale:
            raise image_error(
                source, f"is read as 0 to 1, but the model was trained on floats from {expected}"
            )
    elif (found := pixels.value_range()) != UNIT_RANGE:
        raise image_error(
            source, f"has values from {found[0]:.4g} to {found[1]:.4g}, but the model takes {expected}"
        )


def check_brightness(pixels: Pixels, spec: Spec, source: object) -> None:
    """Refuse an image on another scale than the training images, such as an 8-bit export of dim data."""
    values = as_float(pixels.values[:, ::3, ::3])
    mean, spread = statistics.fmean(spec.mean), max(spec.std)
    is_too_bright = float(values.mean()) > mean + MAX_DEVIATIONS * spread
    is_rescaled = spread > MAX_DEVIATIONS and values.min() >= 0 and 0 < values.max() <= 1
    if is_too_bright or is_rescaled:
        raise image_error(
            source,
            f"averages {values.mean():.3g}, but the training images average {mean:.3g} ± {spread:.3g}; "
            "save it at their bit depth and scale",
        )


def centre_view(values: Tensor, spec: Spec) -> Tensor:
    side = int(spec.image_size / spec.crop_fraction)
    return _for_model(TF.center_crop(_resize(values, [side], spec), [spec.image_size]), spec)


def random_view(values: Tensor, spec: Spec, flip: bool) -> Tensor:
    crop = TF.crop(values, *RandomResizedCrop.get_params(values, CROP_AREAS, CROP_ASPECTS))
    view = _for_model(_resize(crop, [spec.image_size] * 2, spec), spec)
    return view.flip(-1) if flip and torch.rand(()) < 0.5 else view


def _resize(values: Tensor, size: list[int], spec: Spec) -> Tensor:
    resized = TF.resize(values, size, InterpolationMode(spec.interpolation))
    if not values.is_floating_point():
        return resized
    # Cut the overshoot where an 8-bit resize does, so that depth makes no difference.
    return resized.clamp(min(0, float(values.min())), max(1, float(values.max())))


def _for_model(view: Tensor, spec: Spec) -> Tensor:
    converted = with_channels(view, spec.channels)
    assert converted is not None  # `check_fit` has passed.
    return as_float(converted.contiguous())
