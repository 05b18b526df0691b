"""How far apart two pictures look to a network that was trained to classify."""

from typing import Any

import torch
from torch import Tensor, nn

from visionop.tasks.networks import create_network, network_config

STAGES = (4, 8, 16)  # Their strides.


class FeatureDistance(nn.Module):
    """One minus the cosine between features, averaged over places and stages: LPIPS without its weights."""

    def __init__(self, name: str) -> None:
        super().__init__()
        network: Any = create_network(name, pretrained=True, num_classes=0)
        self.stages = [i for i, stage in enumerate(network.feature_info) if stage["reduction"] in STAGES]
        self.network = network.requires_grad_(False).eval().to(memory_format=torch.channels_last)
        config = network_config(name)
        self.mean, self.std = (
            nn.Buffer(torch.tensor(row).view(-1, 1, 1)) for row in (config.mean, config.std)
        )

    def forward(self, images: Tensor, truths: Tensor) -> Tensor:
        """From `(B, 3, H, W)` and `(1, 3, H, W)`, 0 to 1, to `(B,)`."""
        pairs = zip(self._features(images), self._features(truths))
        return 1 - torch.stack([torch.cosine_similarity(*pair).mean((1, 2)) for pair in pairs]).mean(0)

    def _features(self, x: Tensor) -> list[Tensor]:
        x = ((x - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        return self.network.forward_intermediates(x, self.stages, stop_early=True, intermediates_only=True)
