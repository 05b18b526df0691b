"""Top-1 of trained runs at 0.5× to 3× their training size, run as they are and after resizing back."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from timing import device_parser, print_header, print_row
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import InterpolationMode, v2

import visionop

SCALES = (0.5, 1, 1.5, 2, 3)


def photographs(folder: Path, side: int, crop_fraction: float) -> ImageFolder:
    steps = [v2.Resize(int(side / crop_fraction), InterpolationMode.BICUBIC), v2.CenterCrop(side)]
    return ImageFolder(folder, v2.Compose([*steps, v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]))


def at_size(run: Path, side: int, device: str) -> nn.Module:
    model = visionop.load(run, device)
    if hasattr(model.network, "set_input_size"):  # timm's ViT resamples its position embedding on request.
        model.network.set_input_size(img_size=(side, side))
    return model


def resized(images: Tensor, side: int) -> Tensor:
    return F.interpolate(images, (side, side), mode="bicubic", antialias=True).clamp(0, 1)


@torch.inference_mode()
def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("data", type=Path, help="class folders to score on")
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--bfloat16", action="store_true", help="run the models under autocast")
    options = parser.parse_args()
    print_header("Model", "Trained at", "Input", *(f"{scale}×" for scale in SCALES))
    for run in options.runs:
        model = visionop.load(run, options.device)
        side = model.spec.image_size
        scores: dict[str, list[str]] = {"as it is": [], "resized first": []}
        for scale in SCALES:
            dataset = photographs(options.data, round(scale * side), model.spec.crop_fraction)
            to_label = torch.tensor([model.labels.index(name) for name in dataset.classes])
            direct = at_size(run, round(scale * side), options.device)
            correct = dict.fromkeys(scores, 0)
            for images, classes in DataLoader(dataset, 8):
                images = images.to(options.device)
                smaller = resized(images, side)
                with torch.autocast(images.device.type, torch.bfloat16, enabled=options.bfloat16):
                    outputs = direct(images), model(smaller)
                for way, logits in zip(scores, outputs):
                    correct[way] += int((logits.argmax(1).cpu() == to_label[classes]).sum())
            for way, count in correct.items():
                scores[way].append(f"{100 * count / len(dataset):.1f}")
        arguments = json.dumps(model.spec.backbone_args) if model.spec.backbone_args else ""
        for way, row in scores.items():
            print_row(f"{model.spec.backbone} {arguments}".strip(), side, way, *row)


if __name__ == "__main__":
    main()
