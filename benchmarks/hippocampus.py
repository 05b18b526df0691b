"""FNOSeg3D and a 3-D U-Net, trained at full and at half resolution, and always tested at full."""

import itertools
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import torch
import torch.nn.functional as F
from timing import device_parser, print_hardware, print_header, print_row
from torch import Tensor, nn

import visionop
from visionop.allocator import keep_freed_memory

PEER_LR = 3e-3


def double_convolution(inputs: int, outputs: int) -> nn.Sequential:
    layers = []
    for channels in (inputs, outputs):
        layers += [nn.Conv3d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm3d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet3d(nn.Module):
    def __init__(self, classes: int, widths: tuple[int, ...] = (16, 32, 64)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(double_convolution, (1, *widths), widths))
        self.up = nn.ModuleList(double_convolution(a + b, a) for a, b in itertools.pairwise(widths))
        self.head = nn.Conv3d(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            x = block(F.max_pool3d(x, 2, ceil_mode=True) if skips else x)
            skips.append(x)
        for block, skip in zip(reversed(self.up), reversed(skips[:-1])):
            x = block(torch.cat([F.interpolate(x, skip.shape[2:], mode="trilinear"), skip], 1))
        return self.head(x)


class Resizing(nn.Module):
    """Resize to the training grid, run, and resize back."""

    def __init__(self, network: nn.Module, grid: list[int]) -> None:
        super().__init__()
        self.network, self.grid = network, grid

    def forward(self, x: Tensor) -> Tensor:
        logits = self.network(F.interpolate(x, self.grid, mode="trilinear"))
        return F.interpolate(logits, x.shape[2:], mode="trilinear")


def halve(data: Path, out: Path) -> Path:
    """Files of half the resolution, so that no fine detail of image or mask reaches training."""
    for path in data.glob("*/*.nii.gz"):
        source = nibabel.load(path)
        values = torch.from_numpy(source.get_fdata(dtype=np.float32))
        is_mask = path.parent.name == "masks"
        planes = F.one_hot(values.long()).movedim(-1, 0).float() if is_mask else values[None]
        size = [round(side / 2) for side in values.shape]
        coarse = F.interpolate(planes[None], size, mode="trilinear")[0]
        if is_mask:  # Ties go to no class in particular.
            coarse = (coarse + 1e-3 * torch.rand(coarse.shape)).argmax(0, keepdim=True).to(torch.uint8)
        (out / path.parent.name).mkdir(parents=True, exist_ok=True)
        affine = nibabel.affines.rescale_affine(source.affine, source.shape, (2, 2, 2), size)
        nibabel.save(nibabel.Nifti1Image(coarse[0].numpy(), affine), out / path.parent.name / path.name)
    return out


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("data", type=Path, help="a folder with train and val")
    parser.add_argument("--models", nargs="+", choices=["fnoseg3d", "unet"], default=["fnoseg3d", "unet"])
    parser.add_argument("--minutes", type=float, default=5, help="at full resolution; half as many at half")
    options = parser.parse_args()
    keep_freed_memory()
    torch.manual_seed(0)
    print_hardware(options.device)
    print_header("Model", "Weights", "Trained at", "Steps", "Dice, run directly", "Dice, with resizing")
    with tempfile.TemporaryDirectory() as folder:
        sets = {"full": options.data / "train", "half": halve(options.data / "train", Path(folder, "half"))}
        for name in options.models:
            for resolution, data in sets.items():
                network = UNet3d(3).to(memory_format=torch.channels_last_3d) if name == "unet" else None
                settings = {
                    "minutes": options.minutes / (1 + (resolution == "half")),
                    "device": options.device,
                }
                out = Path(folder, f"{name}-{resolution}")
                run = visionop.train("segment", data, out, model=network, lr=network and PEER_LR, **settings)
                model = visionop.load(run, options.device, network)
                direct = visionop.evaluate("segment", options.data / "val", model).dice
                model.network = Resizing(model.network, model.spec.grid)
                resized = visionop.evaluate("segment", options.data / "val", model).dice
                weights = sum(parameter.numel() for parameter in model.parameters())
                print_row(name, weights, resolution, run.metrics["step"], f"{direct:.3f}", f"{resized:.3f}")


if __name__ == "__main__":
    main()
