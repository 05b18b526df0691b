"""Fourier neural operators as everyday vision models. Importing this package registers them with timm."""

import importlib
from typing import TYPE_CHECKING, Any

from . import backbones, spectral
from .errors import VisionopError
from .mixers import AFNOMixer, FFCMixer, FNOMixer, TokenAdapter, replace_attention
from .operators import FNO, GNO, LNO, MGNO, FNOSeg3D, LinearOperator, SpectralConv

if TYPE_CHECKING:
    from . import pde
    from .api.darcy import darcy
    from .api.export import export
    from .api.fields import predict
    from .api.forecast import forecast
    from .api.inference import classify, evaluate
    from .api.inpaint import inpaint
    from .api.invert import invert
    from .api.models import load
    from .api.poisson import poisson
    from .api.preview import preview
    from .api.segment import segment
    from .api.training import train
    from .api.upscale import upscale

__version__ = "0.1.0"
__all__ = [
    "FNO",
    "GNO",
    "LNO",
    "MGNO",
    "AFNOMixer",
    "FFCMixer",
    "FNOMixer",
    "FNOSeg3D",
    "LinearOperator",
    "SpectralConv",
    "TokenAdapter",
    "VisionopError",
    "backbones",
    "classify",
    "darcy",
    "evaluate",
    "export",
    "forecast",
    "inpaint",
    "invert",
    "load",
    "pde",
    "poisson",
    "predict",
    "preview",
    "replace_attention",
    "segment",
    "spectral",
    "train",
    "upscale",
]

# Loaded on first use, so that registering the models costs next to nothing.
_API_MODULES = {
    "classify": "inference",
    "evaluate": "inference",
    "inpaint": "inpaint",
    "load": "models",
    "predict": "fields",
    "darcy": "darcy",
    "preview": "preview",
    "export": "export",
    "forecast": "forecast",
    "invert": "invert",
    "poisson": "poisson",
    "segment": "segment",
    "train": "training",
    "upscale": "upscale",
}


def __getattr__(name: str) -> Any:
    if name == "pde":
        return importlib.import_module(".pde", __name__)
    if name not in _API_MODULES:
        raise AttributeError(f"module 'visionop' has no attribute '{name}'")
    return getattr(importlib.import_module(f".api.{_API_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
