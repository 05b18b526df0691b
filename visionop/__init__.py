"""Fourier neural operators as everyday vision models. Importing this package registers them with timm."""

import importlib
from typing import TYPE_CHECKING, Any

from . import backbones, spectral
from .errors import VisionopError
from .mixers import AFNOMixer, FNOMixer, TokenAdapter, replace_attention
from .operators import SpectralConv

if TYPE_CHECKING:
    from .api.inference import classify, evaluate
    from .api.models import load
    from .api.training import train

__version__ = "0.1.0"
__all__ = [
    "AFNOMixer",
    "FNOMixer",
    "SpectralConv",
    "TokenAdapter",
    "VisionopError",
    "backbones",
    "classify",
    "evaluate",
    "load",
    "replace_attention",
    "spectral",
    "train",
]

# Loaded on first use, so that registering the models costs next to nothing.
_API_MODULES = {"classify": "inference", "evaluate": "inference", "load": "models", "train": "training"}


def __getattr__(name: str) -> Any:
    if name not in _API_MODULES:
        raise AttributeError(f"module 'visionop' has no attribute '{name}'")
    return getattr(importlib.import_module(f".api.{_API_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
