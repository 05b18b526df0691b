"""Random holes, as boolean `(H, W)` arrays. Their sizes follow the image's shorter side."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

Shape = tuple[int, int]
BLOB_CORNERS, BLOB_WAVES = 48, 5


def strokes(shape: Shape, random: Generator, share: float, widths: tuple[float, float]) -> np.ndarray:
    """Wandering brush strokes, drawn until they cover `share`. `widths` are shares of the side."""
    side, size = min(shape), np.array(shape[::-1])
    canvas = Image.new("1", shape[::-1])
    draw = ImageDraw.Draw(canvas)
    while True:
        width = max(1, round(side * math.exp(random.uniform(*np.log(widths)))))
        start, angle = random.uniform(0, size), random.uniform(0, math.tau)
        for _ in range(random.integers(2, 7)):
            angle += random.uniform(-1.3, 1.3)
            step = side * random.uniform(0.06, 0.25) * np.array([math.cos(angle), math.sin(angle)])
            end = np.clip(start + step, 0, size)
            draw.line([*start, *end], 1, width)
            for point in (start, end):
                draw.circle(point.tolist(), (width - 1) / 2, 1)
            start = end
            if np.count_nonzero(hole := np.asarray(canvas)) >= share * hole.size:
                return hole != 0


def box(shape: Shape, random: Generator, share: float, aspect: float = 1.0) -> np.ndarray:
    """One rectangle, anywhere in the image, `aspect` times as wide for its height as the image is."""
    rows, columns = (
        min(side, max(1, round(side * math.sqrt(share * stretch))))
        for side, stretch in zip(shape, (1 / aspect, aspect))
    )
    top, left = random.integers(shape[0] - rows + 1), random.integers(shape[1] - columns + 1)
    hole = np.zeros(shape, bool)
    hole[top : top + rows, left : left + columns] = True
    return hole


def blob(shape: Shape, random: Generator, share: float) -> np.ndarray:
    """An outline like an object's, of about that area unless the frame cuts it."""
    angles = np.linspace(0, math.tau, BLOB_CORNERS, endpoint=False)
    waves = np.arange(2, 2 + BLOB_WAVES)[:, None]
    bumps = random.normal(0, 0.4 / waves) * np.cos(waves * angles + random.uniform(0, math.tau, waves.shape))
    radii = np.exp(bumps.sum(0))
    radii *= math.sqrt(share * math.prod(shape) / math.pi / np.mean(radii**2))
    corners = random.uniform(0.2, 0.8, 2) * shape[::-1] + (radii * [np.cos(angles), np.sin(angles)]).T
    canvas = Image.new("1", shape[::-1])
    ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), 1)
    return np.asarray(canvas) != 0


def scattered(shape: Shape, random: Generator, share: float) -> np.ndarray:
    return random.random(shape) < share


def for_training(shape: Shape, random: Generator) -> np.ndarray:
    draw = random.random()
    if draw < 0.45:
        return strokes(shape, random, random.uniform(0.15, 0.45), (0.015, 0.22))
    if draw < 0.75:
        hole = box(shape, random, random.uniform(0.1, 0.36), math.exp(random.uniform(-0.7, 0.7)))
    elif draw < 0.96:
        hole = blob(shape, random, random.uniform(0.1, 0.35))
    else:
        return scattered(shape, random, random.uniform(0.02, 0.9))
    if random.random() < 0.5:
        hole |= strokes(shape, random, random.uniform(0.02, 0.12), (0.008, 0.08))
    return hole


FOR_SCORING: dict[str, Callable[[Shape, Generator], np.ndarray]] = {
    "strokes": lambda shape, random: strokes(shape, random, random.uniform(0.1, 0.29), (0.015, 0.06)),
    "box": partial(box, share=0.25),
    "blob": partial(blob, share=0.1),
    "scattered": partial(scattered, share=0.5),
}
