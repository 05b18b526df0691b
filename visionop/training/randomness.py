"""Randomness as a function of the seed and the position in the run.

No generator carries state from one step to the next. So resuming needs no saved generator, and an example
is augmented the same way whichever process or worker loads it.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np
import torch


class Stream(IntEnum):
    SETUP = 0
    ORDER = 1
    EXAMPLE = 2
    STEP = 3


def derive_seed(seed: int, stream: Stream, *position: int) -> int:
    return int(np.random.SeedSequence([seed, stream, *position]).generate_state(1)[0])


def seed_host(seed: int) -> None:
    """Seed the generators that a data set might use."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def private_generators(seed: int) -> Iterator[None]:
    """Seed the global generators, and hand the caller's states back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        seed_host(derive_seed(seed, Stream.SETUP))
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
