"""One random generator for each sample of each generated set."""

from collections.abc import Iterable

import numpy as np

from ..errors import VisionopError

SPLITS = ("train", "val", "test")


def check_set(samples: int, split: str, seed: int) -> None:
    if split not in SPLITS:
        raise VisionopError(f"split must be one of {', '.join(SPLITS)}, not '{split}'")
    if samples < 1 or seed < 0:
        raise VisionopError(f"samples must be 1 or more and seed 0 or more, not {samples} and {seed}")


def sample_generators(indices: Iterable[int], split: str, seed: int) -> list[np.random.Generator]:
    """A sample depends on the seed, the split and its index, so more samples extend the same set."""
    return [np.random.default_rng([seed, SPLITS.index(split), index]) for index in indices]
