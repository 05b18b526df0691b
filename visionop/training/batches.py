"""Which examples each process sees at each step."""

import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, default_collate

from ..errors import VisionopError
from .job import Examples
from .randomness import Stream, derive_seed, seed_host

Key = tuple[int, int]  # An example's index, and the seed of its augmentation.


@dataclass(frozen=True)
class Batches:
    """Each batch is drawn as one process would draw it, then dealt out among the processes."""

    batch_size: int
    seed: int
    rank: int
    processes: int
    device: torch.device
    workers: int | None

    def steps_per_epoch(self, examples: Examples) -> int:
        return len(examples) // self.batch_size

    def training(self, examples: Examples, first_step: int) -> Iterator[Any]:
        return self._load(examples, self._training_keys(examples, first_step))

    def validation(self, examples: Examples) -> Iterator[Any]:
        keys = [(index, index) for index in range(self.rank, len(examples), self.processes)]
        size = max(1, self.batch_size // self.processes)
        return self._load(examples, [keys[start : start + size] for start in range(0, len(keys), size)])

    def _training_keys(self, examples: Examples, first_step: int) -> Iterator[list[Key]]:
        steps = self.steps_per_epoch(examples)
        first_epoch, skipped = divmod(first_step, steps)
        for epoch in itertools.count(first_epoch):
            order = np.random.default_rng(derive_seed(self.seed, Stream.ORDER, epoch)).permutation(
                len(examples)
            )
            batches = order[: steps * self.batch_size].reshape(steps, -1)[:, self.rank :: self.processes]
            for batch in batches[skipped if epoch == first_epoch else 0 :].tolist():
                yield [(index, derive_seed(self.seed, Stream.EXAMPLE, epoch, index)) for index in batch]

    def _load(self, examples: Examples, keys: Iterable[list[Key]]) -> Iterator[Any]:
        workers = self._default_workers() if self.workers is None else self.workers
        loader = DataLoader(
            _Seeded(examples),
            batch_sampler=keys,
            collate_fn=_collate,
            num_workers=workers,
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            pin_memory=self.device.type == "cuda",
        )
        for batch in loader:
            if isinstance(batch, VisionopError):
                raise batch
            yield [part.to(self.device, non_blocking=self.device.type == "cuda") for part in batch]

    def _default_workers(self) -> int:
        """Workers need spare cores, and `fork`: other ways to start them rerun the user's script."""
        if sys.platform != "linux":
            return 0
        cores = len(os.sched_getaffinity(0)) // self.processes
        return min(8, cores // 8 if self.device.type == "cpu" else cores - 1) if cores else 0


class _Seeded(Dataset[Any]):
    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def __getitem__(self, key: Key) -> Any:
        seed_host(key[1])
        try:
            return self.examples[key[0]]
        except VisionopError as error:  # Raised in a worker, its one line would be buried in a traceback.
            return error


def _collate(examples: list[Any]) -> Any:
    return next((item for item in examples if isinstance(item, VisionopError)), None) or default_collate(
        examples
    )
