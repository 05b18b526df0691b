"""Teach one SpectralConv to diffuse heat on a 16 by 16 grid, then ask it on finer grids."""

import math

import torch

import visionop

DIFFUSION_TIME = 0.002


def heat_before_and_after(side: int, batch: int = 32) -> tuple[torch.Tensor, torch.Tensor]:
    """Sums of random waves, each of which decays at a known rate."""
    x = torch.arange(side) / side
    k = torch.randint(-5, 6, (2, batch, 20, 1, 1))
    waves = torch.cos(2 * math.pi * (k[0] * x[:, None] + k[1] * x + torch.rand(batch, 20, 1, 1)))
    decay = torch.exp(-4 * math.pi**2 * DIFFUSION_TIME * k.square().sum(0))
    return waves.sum(1, keepdim=True), (waves * decay).sum(1, keepdim=True)


torch.manual_seed(0)
layer = visionop.SpectralConv(1, 1, modes=(6, 6))
optimizer = torch.optim.Adam(layer.parameters(), lr=0.05)
for _ in range(300):
    before, after = heat_before_and_after(16)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(layer(before), after).backward()
    optimizer.step()

for side in (16, 85, 256):
    before, after = heat_before_and_after(side, batch=4)
    print(f"{side} by {side}: relative error {(layer(before) - after).norm() / after.norm():.1e}")
