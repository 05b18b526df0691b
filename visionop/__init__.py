"""Fourier neural operators as everyday vision models. Importing this package registers them with timm."""

from . import backbones
from .mixers import AFNOMixer, FNOMixer, TokenAdapter, replace_attention
from .operators import SpectralConv

__version__ = "0.1.0"
