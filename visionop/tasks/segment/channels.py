"""Which axes of a scan are channels, and which channels the model is shown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...errors import VisionopError
from ...files.scans import UNNAMED, Scan

Channel = int | str | Sequence[int | str]
MAX_AMBIGUOUS_PAGES = 4


def settle_axes(scan: Scan, dims: int, channel_pages: int = 0, channels: int = 1) -> Scan:
    """Decide what the unnamed axes are, or say why that cannot be done.

    Args:
        scan: As read.
        dims: 3 if the scan has to be a volume.
        channel_pages: Up to this many pages are channels, as a channel has been asked for.
        channels: How many the model takes, if they are not colours.
    """
    unnamed = [axis for axis, letter in enumerate(scan.stack_axes) if letter == UNNAMED]
    needs_depth = dims == 3 and "Z" not in scan.stack_axes
    if unnamed and needs_depth:
        depth = max(unnamed, key=lambda axis: scan.shape[axis])
        unnamed.remove(depth)
        scan = replace(scan, stack_axes=scan.stack_axes[:depth] + "Z" + scan.stack_axes[depth + 1 :])
    elif needs_depth:
        raise VisionopError("has no Z axis, and the model takes volumes; name the axes with --axes")
    unnamed = [axis for axis in unnamed if scan.shape[axis] > 1]
    if not unnamed or scan.channels > 1:
        return scan
    shortest = min(unnamed, key=lambda axis: scan.shape[axis])
    if scan.shape[shortest] <= channel_pages or scan.shape[shortest] == channels:
        return scan.with_channels_on(shortest)
    if scan.shape[shortest] <= MAX_AMBIGUOUS_PAGES:
        if len(scan.stack_axes) == 1:
            examples = "--axes CYX or --axes ZYX"
        else:
            examples = f"--axes, such as {'TZCYX'[-2 - len(scan.stack_axes) :]}"
        raise VisionopError(
            f"does not say whether its axis of {scan.shape[shortest]} pages holds channels or slices; "
            f"say so with {examples}"
        )
    return scan


def as_list(channel: Channel) -> list[int | str]:
    items = channel.split(",") if isinstance(channel, str) else np.ravel(np.array(channel, object)).tolist()
    return [item.strip() if isinstance(item, str) else int(item) for item in items]


def is_tinted_grey(scan: Scan) -> bool:
    return scan.is_colour and _without_tint(scan.pixels).shape[-1] == 1


def chosen(scan: Scan, channel: Channel | None) -> Scan:
    """Only these channels, by number or by name. Three of them are taken for red, green and blue."""
    if channel is None:
        return scan
    indices = [_index(scan, each) for each in as_list(channel)]
    if not indices:
        raise VisionopError("was given an empty list of channels")
    picked = slice(indices[0], indices[0] + 1) if len(indices) == 1 else indices  # A slice copies nothing.
    return replace(scan, pixels=scan.pixels[..., picked], is_colour=len(indices) == 3, channel_names=())


def check_fit(scan: Scan, channels: int, is_colour: bool) -> None:
    """Grey and colour stand in for each other. Other channels have to be as many as the model's."""
    takes_pictures = is_colour or channels == 1
    if scan.channels == 1 or scan.is_colour if takes_pictures else scan.channels == channels:
        return
    if takes_pictures:
        raise VisionopError(f"has the channels {_listing(scan)}; choose one with --channel, or see --axes")
    raise VisionopError(f"has {scan.channels} channels, and the model takes {channels}; see --channel")


def shown(scan: Scan, pixels: np.ndarray, opacity: np.ndarray | None, is_picture: bool) -> np.ndarray:
    """One plane or volume of a scan, as a viewer would show it."""
    if is_picture and pixels.shape[-1] == 3:
        pixels = _without_tint(pixels)
    if scan.metadata.photometric == "miniswhite":
        pixels = ~pixels if pixels.dtype.kind in "bu" else -pixels
    if opacity is not None and not opacity.all():
        is_visible = opacity[..., 0] > 0
        backdrop = np.median(pixels[is_visible], axis=0) if is_visible.any() else 0
        pixels = np.where(is_visible[..., None], pixels, np.asarray(backdrop, pixels.dtype))
    return pixels


def _without_tint(pixels: np.ndarray) -> np.ndarray:
    """A grey field that was saved as RGB, plain or in one colour such as blue or cyan, is grey again."""
    planes = [pixels[..., index : index + 1] for index in range(3)]
    lit = [plane for plane in planes if plane.any()] or planes
    return lit[0] if all(np.array_equal(lit[0], other) for other in lit[1:]) else pixels


def _index(scan: Scan, channel: int | str) -> int:
    names = [name.casefold() for name in channel_names(scan)]
    text = str(channel).casefold()
    is_number = text.isdecimal() and int(text) < scan.channels
    if text and text in names and not (is_number and isinstance(channel, int)):  # A name may be "405".
        return names.index(text)
    if is_number:
        return int(text)
    raise VisionopError(f"has no channel '{channel}'; it has {_listing(scan)}")


def channel_names(scan: Scan) -> tuple[str, ...]:
    return scan.channel_names or (("red", "green", "blue") if scan.is_colour else ("",) * scan.channels)


def _listing(scan: Scan) -> str:
    names = list(enumerate(channel_names(scan)))
    if len(names) > MAX_AMBIGUOUS_PAGES and not scan.channel_names:
        return f"0 to {len(names) - 1}"
    return ", ".join(f"{index} ({name})" if name else str(index) for index, name in names)
