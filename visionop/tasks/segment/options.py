"""The options of `visionop.train` that belong to segmentation."""

from dataclasses import dataclass

from ...errors import VisionopError
from ...files.scans import check_axes
from ..starting import BackboneOptions, check_image_size
from .coding import KINDS, parse_ignored

AUGMENTATIONS = ("microscope", "crop-flip", "crop", "none")
CONTRASTS = ("image", "fixed")
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 8, 2048
MIN_SCALE, MAX_SCALE = 1 / 32, 8


@dataclass(frozen=True, kw_only=True)
class Options(BackboneOptions):
    """None leaves the choice to the data. docs/segmentation.md explains each."""

    image_size: int | None = None
    scale: float | None = None
    dims: int | None = None
    masks: str | None = None
    ignore: int | str | None = None
    channel: int | str | list[int | str] | None = None
    axes: str | None = None
    contrast: str | None = None
    augment: str | None = None

    def __post_init__(self) -> None:
        choices = {"dims": (2, 3), "masks": KINDS, "contrast": CONTRASTS, "augment": AUGMENTATIONS}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise VisionopError(f"{name} must be one of {', '.join(map(str, allowed))}, not '{value}'")
        check_image_size(self.image_size, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE)
        super().__post_init__()
        check_scale(self.scale)
        if self.axes is not None:
            check_axes(self.axes)
        if self.ignore is not None:
            parse_ignored(self.ignore, by_colour=True)


def check_scale(scale: object) -> None:
    if scale is not None and not (isinstance(scale, int | float) and MIN_SCALE <= scale <= MAX_SCALE):
        raise VisionopError(f"scale must be one number from {MIN_SCALE:g} to {MAX_SCALE}, not {scale}")
