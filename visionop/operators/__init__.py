"""Neural operators: maps between functions, wherever they are sampled."""

from .fno import FNO
from .fnoseg3d import FNOSeg3D
from .gno import GNO
from .linear import LinearOperator
from .lno import LNO
from .mgno import MGNO
from .neural_operator import Kernel, NeuralOperator
from .spectral_conv import SpectralConv

__all__ = [
    "FNO",
    "GNO",
    "LNO",
    "MGNO",
    "FNOSeg3D",
    "Kernel",
    "LinearOperator",
    "NeuralOperator",
    "SpectralConv",
]
