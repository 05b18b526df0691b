"""The timm models. Importing this package registers them."""

from .ffc_resnet import FFCResNet
from .spectral_convnext import SpectralConvNeXt
from .spectral_sr import SpectralSR
from .spectral_vit import SpectralViT

DEFAULT_BACKBONE = "afno_atto"

__all__ = ["DEFAULT_BACKBONE", "FFCResNet", "SpectralConvNeXt", "SpectralSR", "SpectralViT"]
