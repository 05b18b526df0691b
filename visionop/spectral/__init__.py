"""The spectral core: analysis, mixing and synthesis. No other model code transforms anything.

Fields are `(B, C, *grid)`, in either memory layout. Coefficients are real tensors of shape
`(B, parts, *waves, C)`: `parts` is 2 (real, imaginary) for the Fourier basis and 1 otherwise.
All but `cells` and `correlation` compiles under TorchScript, so sizes are lists and options are strings.
"""

from .axes import check_options, mode_numbers, padding_by_axis, quadrature_weights, remainder, wave_counts
from .cells import CELL_REACH, Span, evaluate_cells, synthesise_cells
from .convolution import convolve
from .correlation import correlate
from .cost import piece_size
from .mixing import block_mlp, mix_channels, multiply
from .points import evaluate
from .runtime import is_channels_last, is_eager, is_exporting, precise_dtype, suits_onednn, to_compute_dtype
from .transforms import analyse, dft, inverse_dft, synthesise
from .windows import merge_windows, split_windows

__all__ = [
    "CELL_REACH",
    "Span",
    "analyse",
    "block_mlp",
    "check_options",
    "convolve",
    "correlate",
    "dft",
    "evaluate",
    "evaluate_cells",
    "inverse_dft",
    "is_channels_last",
    "is_eager",
    "is_exporting",
    "merge_windows",
    "mix_channels",
    "mode_numbers",
    "multiply",
    "padding_by_axis",
    "piece_size",
    "precise_dtype",
    "quadrature_weights",
    "remainder",
    "split_windows",
    "suits_onednn",
    "synthesise",
    "synthesise_cells",
    "to_compute_dtype",
    "wave_counts",
]
