"""What the numbers in a set of masks stand for."""

import re
from dataclasses import dataclass, field

import numpy as np

from ...errors import VisionopError
from .layouts import listing
from .masks import GREY, Mask, pack

KINDS = ("binary", "classes", "objects")
IGNORED = -1


@dataclass(frozen=True, kw_only=True)
class Coding:
    """
    Attributes:
        kind: "binary" and "objects" have a background of 0 and one class for all else.
        values: For "classes", what stands for each in a mask.
        by_colour: Whether those are colours or grey levels, packed as 0xRRGGBB, rather than indices.
        ignore: Values or colours that count in neither loss nor score.
        colours: The masks' own palette for the classes, if they had one.
    """

    kind: str
    values: list[int] = field(default_factory=lambda: [0, 1])
    by_colour: bool = False
    ignore: list[int] = field(default_factory=list)
    colours: list[int] = field(default_factory=list)

    @property
    def classes(self) -> int:
        return len(self.values)

    @property
    def written_values(self) -> np.ndarray:
        """What a result holds for each class: the masks' own indices, or 0, 1, 2 and so on for colours."""
        values = np.arange(self.classes) if self.by_colour else np.array(self.values)
        return values.astype(np.min_scalar_type(values.max()))

    def names(self) -> list[str]:
        if self.kind != "classes":
            return ["background", "foreground"]
        return [self.name_of(value) for value in self.values]

    def name_of(self, value: int) -> str:
        return f"#{value:06x}" if self.by_colour else str(value)

    def describe(self) -> str:
        if self.kind == "classes":
            names = ", ".join(self.names()) if self.classes <= 24 else listing(self.names())
            found = f"{self.classes} classes ({names})"
        else:
            found = "numbered objects" if self.kind == "objects" else "foreground and background"
        return found + (f"; ignoring {listing(map(self.name_of, self.ignore))}" if self.ignore else "")

    def classes_of(self, mask: Mask) -> np.ndarray:
        """Each pixel's class, or `IGNORED`."""
        if mask.is_colour and not self.by_colour and self.kind == "classes":
            raise VisionopError("is in colour, and the model's classes are numbers")
        present, places = distinct(mask.values)
        keys = (mask.colours(present) if self.by_colour else present).tolist()
        known = dict(zip(self.values, range(self.classes))) | dict.fromkeys(self.ignore, IGNORED)
        if self.kind != "classes":
            table = [IGNORED if key in self.ignore else int(key != 0) for key in keys]
        elif unknown := [key for key in keys if key not in known]:
            raise VisionopError(
                f"has {listing(map(self.name_of, unknown))}, which the model has no class for; see --ignore"
            )
        else:
            table = [known[key] for key in keys]
        return np.array(table, np.int8 if self.classes < 128 else np.int16)[places]

    def palette(self) -> np.ndarray:
        """256 packed colours, by written value."""
        palette = spread_colours()
        if self.kind != "classes":
            palette[1] = 0xFFFFFF
        elif own := self.values if self.by_colour else self.colours:
            palette[self.written_values] = own
        return palette


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, but in linear time for the usual types."""
    if values.dtype.kind != "u" or values.itemsize > 2:
        present = np.unique(values).astype(np.int64)
        return present, np.searchsorted(present, values).astype(np.int32)
    is_present = np.zeros(1 << 8 * values.itemsize, bool)
    is_present[values] = True
    return np.flatnonzero(is_present), (is_present.cumsum() - 1).astype(values.dtype)[values]


def parse_ignored(ignore: int | str, by_colour: bool, numbers: dict[int, int] | None = None) -> list[int]:
    """From a number, a colour such as "#e0e0c0", several with commas, or "none".

    `numbers` says which value each colour stands for, in masks that are not read by colour.
    """
    ignored = []
    for text in [] if str(ignore).lower() == "none" else str(ignore).replace(" ", "").split(","):
        if not re.fullmatch(r"-?\d+|#[0-9a-fA-F]{6}", text):
            raise VisionopError(f"ignore takes numbers, colours like '#e0e0c0' or 'none', not '{ignore}'")
        if not text.startswith("#"):
            ignored.append(int(text) * (GREY if by_colour else 1))
        elif by_colour:
            ignored.append(int(text[1:], 16))
        elif numbers and int(text[1:], 16) in numbers:
            ignored.append(numbers[int(text[1:], 16)])
        else:
            raise VisionopError(f"the masks hold numbers, and none is known by the colour {text}")
    return ignored


def spread_colours() -> np.ndarray:
    """Black, then hues a golden angle apart."""
    hues = 2.39996 * np.arange(256)[:, None] - np.array([2.4, 4.5, 6.6])
    colours = pack((0.55 + 0.45 * np.cos(hues)) * (255 - 45 * (np.arange(256)[:, None] // 8 % 3)))
    colours[0] = 0
    return colours
