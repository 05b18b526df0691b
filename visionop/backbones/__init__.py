"""The timm models. Importing this package registers them."""

from .spectral_convnext import SpectralConvNeXt
from .spectral_vit import SpectralViT

__all__ = ["SpectralConvNeXt", "SpectralViT"]
