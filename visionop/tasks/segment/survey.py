"""Telling from a set of masks whether they hold foreground, classes or numbered objects."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import label

from ...errors import VisionopError
from .coding import Coding, distinct, parse_ignored
from .masks import GREY, Mask

VOID, VOC_VOID = 255, 0xE0E0C0
WHITES = {1, 255, 65535}
MAX_CLASSES = 256
FEW_VALUES, FEW_REGIONS = 32, 4
SMALL_INDEX = 24
WHOLE_PIECE = 0.9  # Of a value's pixels: a stray one beside an object does not make it a class.
WHOLE_SHARE = 0.75
TELLING = 0.7  # The share of a trait's variance that the value has to explain.
MAX_SURVEYED_SIDE, SURVEYED_PLANES = 2048, 16
SPECK = 6  # In pixels.


@dataclass(frozen=True, kw_only=True)
class Regions:
    """What one mask holds, with a row for each of its values.

    Attributes:
        piece_areas: Of the value's largest connected piece.
        is_whole: Whether the value covers one connected piece.
        traits: Its size, shape, brightness and position, if the mask has few values.
    """

    is_colour: bool
    has_palette: bool
    values: np.ndarray
    colours: np.ndarray
    piece_areas: np.ndarray
    is_whole: np.ndarray
    traits: list[list[np.ndarray]]


def survey(mask: Mask, image: np.ndarray) -> Regions:
    """`image` is laid out like the mask."""
    values, places = distinct(mask.values[..., 0])
    middle = tuple(slice(max(0, side - MAX_SURVEYED_SIDE) // 2, None) for side in places.shape)
    part = tuple([slice(MAX_SURVEYED_SIDE)] * places.ndim)
    places, image = places[middle][part].astype(np.int32) + 1, image[middle][part]
    places = places.reshape(-1, *places.shape[-2:])
    image = image.reshape(*places.shape, -1)
    largest, areas = _largest_pieces(places, len(values))
    is_whole = largest >= WHOLE_PIECE * areas
    if len(places) > 1:  # Numbers may start again in each plane.
        planes = places[:: 1 + len(places) // SURVEYED_PLANES]
        in_planes, plane_areas = np.sum([_largest_pieces(plane, len(values)) for plane in planes], axis=0)
        is_whole |= (plane_areas > 0) & (in_planes >= WHOLE_PIECE * plane_areas)
    boxes = ndimage.find_objects(places, len(values)) if len(values) <= FEW_VALUES else []
    return Regions(
        is_colour=mask.is_colour,
        has_palette=mask.scan.palette is not None,
        values=values,
        colours=mask.colours(values),
        piece_areas=largest,
        is_whole=is_whole,
        traits=[_traits(places, number, box, image) if box else [] for number, box in enumerate(boxes, 1)],
    )


def infer_coding(masks: list[Regions], kind: str | None, ignore: int | str | None) -> Coding:
    """`kind` and `ignore` are the user's word, where there is one."""
    by_colour = _are_colours(masks)
    keys = [(mask.colours if by_colour else mask.values).tolist() for mask in masks]
    numbers = {
        colour: int(value) for mask in masks for value, colour in zip(mask.values, mask.colours.tolist())
    }
    ignored = (
        _default_ignored(keys, by_colour) if ignore is None else parse_ignored(ignore, by_colour, numbers)
    )
    present = {key for each in keys for key in each} - set(ignored)
    if not present - {0}:
        raise VisionopError("the masks are all empty, so there is nothing to learn")
    if kind is None:
        is_binary = len(present) == 2 or (present - {0} <= WHITES and max(map(len, keys)) <= 2)
        kind = "binary" if is_binary and 0 in present else _classes_or_objects(masks, keys, {0, *ignored})
    if kind != "classes":
        numbered = kind == "objects" and ignore is None  # 255 is then one more object.
        return Coding(kind=kind, by_colour=by_colour, ignore=[k for k in ignored if k < 0 or not numbered])
    if by_colour and np.median(np.concatenate([mask.piece_areas for mask in masks])) < SPECK:
        raise VisionopError(
            f"most of the masks' {len(present)} colours are specks, as at blurred edges; "
            "save masks without smoothing or loss"
        )
    if len(present) < 2 or len(present) > MAX_CLASSES or min(present) < 0:
        raise VisionopError(
            f"the masks have {len(present)} values from {min(present)} up, and classes are "
            f"2 to {MAX_CLASSES} values from 0 up; for numbered objects, pass --masks objects"
        )
    values = sorted(present)
    if not by_colour and _are_grey_levels(values) and not any(mask.has_palette for mask in masks):
        greys = [value * GREY for value in values]
        return Coding(kind=kind, values=greys, by_colour=True, ignore=[value * GREY for value in ignored])
    palette = {v: c for mask in masks if mask.has_palette for v, c in zip(mask.values, mask.colours.tolist())}
    colours = [palette[value] for value in values if value in palette]
    is_usable = not by_colour and len(set(colours)) == len(values)
    return Coding(
        kind=kind, values=values, by_colour=by_colour, ignore=ignored, colours=colours if is_usable else []
    )


def _largest_pieces(places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each number from 1, the area of its largest connected piece, and its whole area."""
    pieces = label(places).ravel()
    owners, largest = np.zeros(pieces.max() + 1, int), np.zeros(count + 1, int)
    owners[pieces] = places.ravel()
    np.maximum.at(largest, owners, np.bincount(pieces))
    return largest[1:], np.bincount(places.ravel(), minlength=count + 1)[1:]


def _are_colours(masks: list[Regions]) -> bool:
    """A tool that shrinks a PNG gives each file a palette of its own, and then only the colours agree."""
    shades, numbers = defaultdict(set), defaultdict(set)
    for mask in masks:
        for value, colour in zip(mask.values, mask.colours) if mask.has_palette else ():
            shades[value].add(colour)
            numbers[colour].add(value)
    is_reshuffled = any(len(each) > 1 for each in shades.values()) and len(numbers) <= FEW_VALUES
    return is_reshuffled or any(mask.is_colour for mask in masks)


def _default_ignored(keys: list[list[int]], by_colour: bool) -> list[int]:
    """255 beside small indices, VOC's void colour, and -1, as the usual tools mean them."""
    present = {key for each in keys for key in each}
    if by_colour:
        return sorted(present & {VOC_VOID})
    beside_void = {key for each in keys if VOID in each for key in each} - {0, VOID}
    is_void = beside_void and min(beside_void) <= SMALL_INDEX and VOID - 1 not in present
    return sorted(present & ({-1, VOID} if is_void else {-1}))


def _are_grey_levels(values: list[int]) -> bool:
    return values[-1] <= 255 and int(np.diff(values).min()) > FEW_VALUES


def _classes_or_objects(masks: list[Regions], keys: list[list[int]], left_out: set[int]) -> str:
    """An object is one piece, and its number says nothing about it. A class is either many, or has a look."""
    rows = [[row for row, key in enumerate(each) if key not in left_out] for each in keys]
    numbers = [[each[row] for row in kept] for each, kept in zip(keys, rows) if kept]
    everywhere = {number for each in numbers for number in each}
    counts = [len(each) for each in numbers]
    if np.concatenate([mask.is_whole[kept] for mask, kept in zip(masks, rows)]).mean() < WHOLE_SHARE:
        # Unless they are counted up, and so many that these must be objects that hide each other.
        return "objects" if max(counts) > FEW_VALUES and max(everywhere) <= 1.25 * max(counts) else "classes"
    if not any(0 in each for each in keys) and max(counts) <= FEW_VALUES:
        return "classes"
    groups: dict[int, list[list[np.ndarray]]] = defaultdict(list)
    for mask, each, kept in zip(masks, keys, rows):
        for row in kept if mask.traits else ():
            groups[each[row]] += [mask.traits[row]] if mask.traits[row] else []
    if len(everywhere) >= 2 * FEW_REGIONS and len(everywhere) > 0.9 * sum(counts):
        return "objects"  # Numbered on from mask to mask, or there is one mask.
    is_counted = statistics.mean(max(each) <= 1.25 * len(each) for each in numbers) >= WHOLE_SHARE
    are_few = max(counts) <= FEW_REGIONS
    is_telling = max(counts) <= FEW_VALUES and _tells_the_look([group for group in groups.values() if group])
    if is_telling and (are_few or not is_counted):
        return "classes"
    # Many regions that keep their look may be organs, or cells that were tracked from frame to frame.
    if is_counted and (is_telling or (are_few and len(set(counts)) == 1)):
        raise VisionopError(
            f"the masks have up to {max(counts)} numbered regions, which may be classes or objects; "
            "say which with --masks classes or --masks objects"
        )
    rarely_recurs = len(everywhere) > max(FEW_VALUES, 0.5 * sum(counts))
    return "objects" if is_counted or rarely_recurs or statistics.mean(counts) > FEW_REGIONS else "classes"


def _traits(places: np.ndarray, number: int, box: tuple[slice, ...], image: np.ndarray) -> list[np.ndarray]:
    inside = places[box] == number
    centre = [(cut.start + cut.stop) / (2 * side) for cut, side in zip(box, places.shape)]
    colour = np.nan_to_num(image[box][inside].mean(0, dtype=float))
    traits = [np.log(inside.sum())], [inside.mean()], np.resize(colour, 3), np.resize(centre[::-1], 3)
    return [np.asarray(trait, float) for trait in traits]


def _tells_the_look(groups: list[list[list[np.ndarray]]]) -> bool:
    """Whether the regions of one value agree, from mask to mask, in some trait in which the values differ."""
    repeats = sum(len(group) - 1 for group in groups)
    if repeats < 4 or len(groups) < 2:
        return False
    for index in range(len(groups[0][0])):
        traits = [np.array([region[index] for region in group]) for group in groups]
        within = sum(((each - each.mean(0)) ** 2).sum() for each in traits) / repeats
        total = np.concatenate(traits).var(0, ddof=1).sum()
        if total > 1e-9 and within < (1 - TELLING) * total:
            return True
    return False
