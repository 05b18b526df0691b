"""Speed and memory of the backbones beside the timm models that they replace."""

from collections.abc import Callable
from typing import Any

import timm
import torch
from timing import LAYOUTS, best, device_parser, print_hardware, print_header, print_row, race
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile

import visionop  # noqa: F401  Registers the models.

# Ours, the peer, the pass, the image side, the batch on a CPU, and each side's arguments.
Case = tuple[str, str, str, int, int, dict[str, Any], dict[str, Any]]
CASES: list[Case] = [
    *[
        ("afno_vit_small", "vit_small_patch16_224", "inference", side, batch, {}, {"img_size": side})
        for side, batch in ((224, 1), (224, 8), (1024, 1))
    ],
    *[
        (f"afno_{size}", f"convnext_{size}", task, side, batch, {}, {})
        for size in ("atto", "tiny")
        for task, side, batch in (
            ("inference", 224, 1),
            ("inference", 224, 8),
            ("inference", 1024, 1),
            ("training", 224, 8),
            ("training", 1024, 1),
        )
    ],
    ("fno_atto", "convnext_atto", "training", 224, 8, {"kernel_size": 31}, {"kernel_sizes": 31}),
]


def runner(model: nn.Module, x: Tensor, task: str, half: bool) -> Callable[[], None]:
    model.train(task == "training")
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)

    def infer() -> None:
        with torch.inference_mode(), torch.autocast(x.device.type, torch.bfloat16, enabled=half):
            model(x)

    def train() -> None:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=half):
            loss = model(x).logsumexp(1).mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return train if task == "training" else infer


def peak_bytes(run: Callable[[], None], model: nn.Module, task: str, device: str) -> int:
    """Weights and optimiser state, plus the most that one call allocates."""
    held = sum(parameter.nbytes for parameter in model.parameters()) * (3 if task == "training" else 1)
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return held + torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        run()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes = torch.tensor([event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())])
    return held + int(changes.cumsum(0).max())


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("--bfloat16", action="store_true", help="run both sides under autocast")
    parser.add_argument("--only", default="", help="a part of our model's name")
    options = parser.parse_args()
    device = options.device
    print_hardware(device)
    print_header("Model", "Against", "Pass", "Batch × pixels", "Ours ms", "Peer ms", "Speed ×", "Memory ×")
    for ours, peer, task, side, batch, our_args, peer_args in CASES:
        if options.only not in ours:
            continue
        batch *= 16 if device == "cuda" else 1
        x = torch.randn(batch, 3, side, side, device=device)
        models, runners = {}, {}
        for name, arguments in ((ours, our_args), (peer, peer_args)):
            for layout, memory_format in LAYOUTS.items():
                model = timm.create_model(name, **arguments).to(device, memory_format=memory_format)
                models[name, layout] = model
                runners[name, layout] = runner(
                    model, x.to(memory_format=memory_format), task, options.bfloat16
                )
        times = race(runners, seconds=0.3 if device == "cuda" else 0.6)
        memory = {}
        for name in (ours, peer):
            key = min((key for key in times if key[0] == name), key=times.__getitem__)
            memory[name] = peak_bytes(runners[key], models[key], task, device)
        label = " ".join([ours, *(f"{key}={value}" for key, value in our_args.items())])
        our_time, peer_time = best(times, ours), best(times, peer)
        ratios = peer_time / our_time, memory[ours] / memory[peer]
        print_row(label, peer, task, f"{batch} × {side}", our_time, peer_time, *ratios)


if __name__ == "__main__":
    main()
