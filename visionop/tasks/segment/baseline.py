"""The plain method that a score stands beside: Otsu's threshold, with a watershed to split objects."""

import numpy as np
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.segmentation import watershed

from .contrast import measure_contrast

MIN_AREA = 10


def otsu(pixels: np.ndarray) -> np.ndarray:
    """From `(*grid, C)` to the foreground, which is taken to be the smaller side of the threshold."""
    grey = measure_contrast(pixels, True).apply(pixels).mean(0).numpy()
    is_bright = grey > threshold_otsu(grey.ravel())
    return is_bright if is_bright.mean() <= 0.5 else ~is_bright


def split_by_watershed(foreground: np.ndarray) -> np.ndarray:
    """Seeds are the peaks of the distance to the background, at least a typical radius apart."""
    pieces, _ = ndimage.label(ndimage.binary_fill_holes(foreground))
    areas = np.bincount(pieces.ravel())
    areas[0] = 0
    foreground = areas[pieces] >= MIN_AREA
    if not foreground.any():
        return np.zeros_like(pieces)
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(foreground), 1)
    radius = np.median(ndimage.maximum(distance, pieces, np.flatnonzero(areas >= MIN_AREA)))
    peaks = peak_local_max(distance, max(1, round(radius)), threshold_abs=0.5, exclude_border=False)
    seeds = np.zeros_like(pieces)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return watershed(-distance, seeds, mask=foreground)
