"""CamVid: the default segmenter, its ablations and a ResNet-18 U-Net, all through the same loop and data."""

import json
import tempfile
from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from timing import device_parser, print_hardware, print_header, print_row

import visionop
from visionop.allocator import keep_freed_memory

VOID = 11
PEER_LR = 3e-3  # The better of this and 1e-3, on the validation set.
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no-low-modes": {"backbone_args": {"modes": 0}},
    "kernel-13": {"backbone_args": {"kernel_size": 13}},
    "kernel-31": {"backbone_args": {"kernel_size": 31}},
    "unet": {"lr": PEER_LR},
}


def pretrained_unet() -> torch.nn.Module:
    """With timm's ImageNet weights, as our backbone has."""
    network = smp.Unet("resnet18", encoder_weights=None, classes=VOID)
    network.encoder.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict())
    return network.to(memory_format=torch.channels_last)


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("data", type=Path, help="a folder with train, val and test")
    parser.add_argument("--models", nargs="+", choices=list(VARIANTS), default=["default", "unet"])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--epochs", type=int, help="in place of minutes")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    keep_freed_memory()
    print_hardware(options.device)
    print_header("Model", "Steps", "Minutes", "Validation mIoU", "Test mIoU", "Test IoU by class")
    budget = {"epochs": options.epochs} if options.epochs else {"minutes": options.minutes}
    for name in options.models:
        torch.manual_seed(options.seed)
        network = pretrained_unet() if name == "unet" else None
        with tempfile.TemporaryDirectory() as folder:
            settings = (
                {"ignore": VOID, "seed": options.seed, "device": options.device} | budget | VARIANTS[name]
            )
            run = visionop.train("segment", options.data, folder, model=network, **settings)
            model, last = visionop.load(run, options.device, network), run.metrics
        val, test = (visionop.evaluate("segment", options.data / split, model) for split in ("val", "test"))
        by_class = json.dumps([round(100 * row["iou"]) for row in test.classes.values()])
        print_row(name, last["step"], last["seconds"] / 60, 100 * val.miou, 100 * test.miou, by_class)


if __name__ == "__main__":
    main()
