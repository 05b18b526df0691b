"""Partial differential equations: their solvers, their data and their benchmarks."""

from .darcy.data import darcy_data
from .darcy.solver import solve_darcy
from .navier_stokes.data import forcing, navier_stokes_data
from .navier_stokes.solver import solve_navier_stokes
from .pcn import Posterior, sample_pcn
from .poisson.data import greens_function, poisson_data

__all__ = [
    "Posterior",
    "darcy_data",
    "forcing",
    "greens_function",
    "navier_stokes_data",
    "poisson_data",
    "sample_pcn",
    "solve_darcy",
    "solve_navier_stokes",
]
