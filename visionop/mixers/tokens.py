"""Spectral mixers in place of a transformer's attention."""

from collections.abc import Callable

import torch
from timm.layers import PatchEmbed, register_notrace_module
from timm.models import VisionTransformer
from torch import Tensor, nn

from .afno import AFNOMixer


@register_notrace_module
class TokenAdapter(nn.Module):
    """Gives a `(B, C, H, W)` mixer the interface of timm's attention, `(B, prefix + H × W, C)`.

    Class and register tokens have no place on the grid. Each receives the mean of the mixed patches.

    Args:
        mixer: Such as `AFNOMixer(dim)`.
        grid_size: Rows and columns of patches.
        num_prefix_tokens: Class and register tokens in front of the patches.
    """

    def __init__(self, mixer: nn.Module, grid_size: tuple[int, int], num_prefix_tokens: int = 1) -> None:
        super().__init__()
        self.mixer = mixer
        self.grid_size = grid_size
        self.num_prefix_tokens = num_prefix_tokens

    def forward(self, x: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False) -> Tensor:
        if attn_mask is not None or is_causal:
            raise ValueError("a spectral mixer joins all tokens, so it cannot take an attention mask")
        rows, columns = self.grid_size
        prefix = self.num_prefix_tokens
        if x.shape[1] != prefix + rows * columns:
            raise ValueError(
                f"expected {prefix} prefix tokens and {rows} by {columns} patches, got {x.shape[1]} tokens"
            )
        patches = x[:, prefix:].unflatten(1, [rows, columns]).movedim(-1, 1)
        mixed = self.mixer(patches).movedim(1, -1).flatten(1, 2)
        return torch.cat([mixed.mean(1, keepdim=True).expand(-1, prefix, -1), mixed], 1)

    def follow_image_size(self, patch_embed: PatchEmbed, inputs: tuple[Tensor]) -> None:
        """A forward pre-hook for the patch embedding: the number of tokens alone does not give their grid."""
        self.grid_size = patch_embed.dynamic_feat_size((inputs[0].shape[2], inputs[0].shape[3]))


def replace_attention(
    model: VisionTransformer, mixer: Callable[[int], nn.Module] = AFNOMixer
) -> VisionTransformer:
    """Swap the attention of every block of a timm ViT for a new, untrained `mixer(dim)`, in place."""
    reference = next(model.parameters())
    for block in model.blocks:
        adapter = TokenAdapter(mixer(model.embed_dim), model.patch_embed.grid_size, model.num_prefix_tokens)
        block.attn = adapter.to(reference.device, reference.dtype).train(model.training)
        if model.dynamic_img_size:
            model.patch_embed.register_forward_pre_hook(adapter.follow_image_size)
    return model
