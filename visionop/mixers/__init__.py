"""Spectral token mixers, `(B, C, H, W)` in and out, and their adapter for transformers."""

from .afno import AFNOMixer
from .ffc import FFCMixer
from .fno import FNOMixer
from .tokens import TokenAdapter, replace_attention

__all__ = ["AFNOMixer", "FFCMixer", "FNOMixer", "TokenAdapter", "replace_attention"]
