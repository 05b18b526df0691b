"""Numbered objects as something that a network can predict, and back.

The network gives each pixel its depth: the distance to its object's edge, as a share of the largest such
distance in that object. Depth falls to zero between objects that touch, and does not change with the scale.
"""

import numpy as np
from scipy import ndimage

from ..tiles import tiles

FULL_DEPTH = 127
CORE_DEPTH = 0.6
MIN_AREA = 4
MIN_CORELESS_SHARE = 0.25  # Of the median area of the objects with a core.
BLOCK_SIDE, BLOCK_HALO = {2: 1024, 3: 128}, {2: 96, 3: 24}


def depth_map(labels: np.ndarray) -> np.ndarray:
    """From objects numbered 1, 2, 3 and so on, to int8. The image's border is not an object's edge."""
    depth = np.zeros(labels.shape, np.int8)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        if box:
            box = tuple(slice(max(0, cut.start - 1), cut.stop + 1) for cut in box)
            inside = labels[box] == number
            distance = ndimage.distance_transform_edt(inside)[inside] - 0.5
            depth[box][inside] = np.rint(FULL_DEPTH * distance / distance.max())
    return depth


def separate(foreground: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Number the objects: each deep core grows downhill until it meets another or the background."""
    from skimage.segmentation import watershed

    cores, count = ndimage.label(foreground & (depth > CORE_DEPTH * FULL_DEPTH), _diagonal(depth.ndim))
    labels = np.zeros_like(cores)
    for block, context, inner in _blocks(depth.shape):
        if cores[context].any():
            labels[block] = watershed(-depth[context], cores[context], mask=foreground[context])[inner]
    # Of what has no core, the network is unsure. It is an object all the same, unless it is a scrap.
    is_left = foreground & (labels == 0)
    leftovers = ndimage.label(is_left, output=cores)
    labels[is_left] = cores[is_left] + count
    areas = np.zeros(count + leftovers + 1, np.int64)
    for block, _, _ in _blocks(depth.shape):
        numbers, counts = np.unique(labels[block], return_counts=True)
        areas[numbers] += counts
    is_kept = areas >= MIN_AREA
    if count:
        is_kept[count + 1 :] &= areas[count + 1 :] >= MIN_CORELESS_SHARE * np.median(areas[1 : count + 1])
    is_kept[0] = False
    renumbered = np.where(is_kept, is_kept.cumsum(), 0).astype(labels.dtype)
    for block, _, _ in _blocks(depth.shape):
        labels[block] = renumbered[labels[block]]
    return labels


def count_matches(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Objects that match a true one with an IoU over 0.5, which only one can; all found; and all true."""
    found_areas, true_areas = np.bincount(found.ravel()), np.bincount(truth.ravel())
    both = (found > 0) & (truth > 0)
    pairs, overlaps = np.unique(
        found[both].astype(np.int64) * len(true_areas) + truth[both], return_counts=True
    )
    unions = found_areas[pairs // len(true_areas)] + true_areas[pairs % len(true_areas)] - overlaps
    totals = (2 * overlaps > unions, found_areas[1:], true_areas[1:])
    return np.array([np.count_nonzero(each) for each in totals])


def _diagonal(dims: int) -> np.ndarray:
    return np.ones((3,) * dims, bool)


def _blocks(shape: tuple[int, ...]) -> list[tuple[tuple[slice, ...], ...]]:
    """Each block, the block with a halo, and where the first lies in the second. They bound the memory."""
    blocks = tiles(shape, BLOCK_SIDE[len(shape)], BLOCK_HALO[len(shape)])
    return [tuple(zip(*((*stretch, stretch.within) for stretch in block))) for block in blocks]
