"""Side-by-side timing, shared by the benchmarks."""

import argparse
import platform
import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

Name = TypeVar("Name", bound=Hashable)
LAYOUTS = {"first": torch.contiguous_format, "last": torch.channels_last}


def device_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    return parser


def print_hardware(device: str) -> None:
    name = torch.cuda.get_device_name() if device == "cuda" else platform.processor()
    cpuinfo = Path("/proc/cpuinfo")
    if device == "cpu" and cpuinfo.exists():
        models = [line.split(":")[1] for line in cpuinfo.read_text().splitlines() if "model name" in line]
        name = f"{models[0].strip() if models else name}, {torch.get_num_threads()} threads"
    print(f"{name}, torch {torch.__version__}\n", flush=True)


def race(
    runners: Mapping[Name, Callable[[], object]], seconds: float = 0.5, rounds: int = 3
) -> dict[Name, float]:
    """Median milliseconds a call. Runners take turns, so that a busy moment does not fall on one alone."""
    times: dict[Name, list[float]] = {name: [] for name in runners}
    for run in runners.values():
        _time_once(run)
    for _ in range(rounds):
        for name, run in runners.items():
            deadline = time.perf_counter() + seconds / rounds
            times[name].append(_time_once(run))
            while time.perf_counter() < deadline:
                times[name].append(_time_once(run))
    return {name: 1000 * statistics.median(values) for name, values in times.items()}


def best(times: Mapping[tuple[str, str], float], side: str) -> float:
    """The time of one side in its best variant, from times keyed by (side, variant)."""
    return min(value for (name, _), value in times.items() if name == side)


def forward_and_backward(layer: nn.Module, x: Tensor) -> Callable[[], object]:
    x = x.detach().requires_grad_()
    gradient = torch.randn_like(layer(x))
    inputs = [x, *layer.parameters()]
    return lambda: torch.autograd.grad(layer(x), inputs, gradient)


def print_row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def print_summary(ratios: list[float]) -> None:
    print(
        f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}×, least {min(ratios):.2f}×\n", flush=True
    )


def _time_once(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start
