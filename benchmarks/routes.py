"""Time every route of the core, and show how much the cost rule's choice loses to the best."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import torch
from timing import device_parser, forward_and_backward, print_hardware, print_header, print_row, race
from torch import nn

from visionop import AFNOMixer, FNOMixer, SpectralConv

Case = tuple[str, Callable[..., nn.Module], int, int]


def cases() -> Iterator[Case]:
    """A label, the layer, its channels and the side of its grid."""
    for side in (14, 32, 64, 128, 256):
        yield "AFNOMixer", partial(AFNOMixer, 128), 128, side
    for side, modes in ((64, 12), (256, 12), (256, 64), (512, 128)):
        yield f"SpectralConv, {modes} modes", partial(SpectralConv, 8, 8, (modes, modes)), 8, side
    for kernel, side in itertools.product((3, 7, 13, 31), (7, 14, 56, 256)):
        yield f"kernel {kernel}", partial(FNOMixer, 64, kernel, modes=0), 64, side


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=0.15, help="timing for each cell")
    options = parser.parse_args()
    device = options.device
    print_hardware(device)
    print_header("Layer", "Input", "Precision", "Pass", "matrix ms", "fft ms", "direct ms", "auto / best")
    values = 2**25 if device == "cuda" else 2**20
    for case, half, training in itertools.product(cases(), (False, True), (False, True)):
        label, build, channels, side = case
        x = torch.randn(max(1, values // (channels * side**2)), channels, side, side, device=device)
        x = x.to(torch.bfloat16 if half else torch.float32, memory_format=torch.channels_last)
        routes = ["auto", "matrix", "fft"] + (["direct"] if label.startswith("kernel") else [])
        layers = {route: build(route=route, device=device, dtype=x.dtype) for route in routes}
        with torch.set_grad_enabled(training):
            runner = forward_and_backward if training else partial
            times = race(
                {route: runner(layer, x) for route, layer in layers.items()}, options.seconds, rounds=2
            )
        print_row(
            label,
            "×".join(map(str, x.shape)),
            "bfloat16" if half else "float32",
            "training" if training else "inference",
            *(times.get(route, "") for route in ("matrix", "fft", "direct")),
            times["auto"] / min(times.values()),
        )


if __name__ == "__main__":
    main()
