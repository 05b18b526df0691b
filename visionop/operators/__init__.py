"""Neural-operator layers: maps between functions, whatever grid they are sampled on."""

from .spectral_conv import SpectralConv

__all__ = ["SpectralConv"]
