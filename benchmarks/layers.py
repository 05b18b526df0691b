"""Forward and backward through `SpectralConv` and `AFNOMixer`, beside neuraloperator and physicsnemo."""

from collections.abc import Callable

import torch
from neuralop.layers.spectral_convolution import SpectralConv as PeerSpectralConv
from physicsnemo.nn.module.afno_layers import AFNO2DLayer
from timing import (
    LAYOUTS,
    best,
    device_parser,
    forward_and_backward,
    print_hardware,
    print_header,
    print_row,
    print_summary,
    race,
)
from torch import Tensor, nn

from visionop import AFNOMixer, SpectralConv

MODES = 12
# Batch on a CPU, channels, height, width.
SPECTRAL_CONV_SHAPES = [
    (batch, channels, *size)
    for batch, size in [
        (16, (32, 32)),
        (8, (64, 64)),
        (8, (85, 85)),
        (4, (96, 200)),
        (2, (256, 256)),
        (1, (421, 421)),
        (1, (512, 512)),
    ]
    for channels in (32, 64)
]
AFNO_SHAPES = [
    (32, 192, 14, 14),
    (8, 768, 14, 14),
    (8, 384, 32, 32),
    (8, 96, 56, 56),
    (2, 384, 64, 64),
    (2, 192, 90, 45),
    (2, 192, 128, 128),
    (1, 64, 256, 256),
    (1, 256, 256, 256),
]


class ChannelsFirst(nn.Module):
    """physicsnemo takes `(B, H, W, C)`. Moving the axis makes a view, at no cost."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x.movedim(1, -1)).movedim(-1, 1)


def compare(
    peer_name: str,
    builders: dict[str, Callable[[int], nn.Module]],
    shapes: list[tuple[int, ...]],
    device: str,
    compiled: bool,
) -> None:
    print_header("Input", "visionop ms", f"{peer_name} ms", "Speed ×")
    ratios = []
    for batch, channels, *size in shapes:
        x = torch.randn(batch * (8 if device == "cuda" else 1), channels, *size, device=device)
        runners = {}
        torch.compiler.reset()
        for side, build in builders.items():
            layer = build(channels).to(device)
            for layout, memory_format in LAYOUTS.items():
                module = torch.compile(layer, dynamic=False) if compiled else layer
                runners[side, layout] = forward_and_backward(module, x.to(memory_format=memory_format))
        times = race(runners, seconds=0.15 if device == "cuda" else 0.6)
        ratios.append(best(times, "peer") / best(times, "ours"))
        print_row("×".join(map(str, x.shape)), best(times, "ours"), best(times, "peer"), ratios[-1])
    print_summary(ratios)


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("--compile", action="store_true", help="compile both sides, on every fourth shape")
    options = parser.parse_args()
    print_hardware(options.device)
    stride = 4 if options.compile else 1
    spectral_convs = {
        "ours": lambda channels: SpectralConv(channels, channels, (MODES, MODES)),
        "peer": lambda channels: PeerSpectralConv(channels, channels, [2 * MODES - 1] * 2, bias=False),
    }
    compare("neuraloperator", spectral_convs, SPECTRAL_CONV_SHAPES[::stride], options.device, options.compile)
    mixers = {"ours": AFNOMixer, "peer": lambda channels: ChannelsFirst(AFNO2DLayer(channels))}
    compare("physicsnemo", mixers, AFNO_SHAPES[::stride], options.device, options.compile)


if __name__ == "__main__":
    main()
