"""What the core needs to know about the way it is being run."""

import functools

import torch
from torch import Tensor


def is_exporting() -> bool:
    """Whether a graph is being recorded that must hold at every size, so that no size may pick a branch."""
    if torch.jit.is_scripting():
        return False
    else:
        return _is_in_torch_export() or torch.jit.is_tracing()


@torch.compiler.assume_constant_result
def _is_in_torch_export() -> bool:
    """Asked outside the trace, as torch 2.11's compiler would answer yes for `torch.compile` too."""
    return torch.compiler.is_exporting()


def is_eager(x: Tensor) -> bool:
    """Whether `x` is a plain tensor in plain Python, so that tensors made now may be kept for later."""
    if torch.jit.is_scripting():
        return False
    else:
        return not torch.compiler.is_compiling() and not torch.jit.is_tracing() and type(x) is Tensor


def suits_onednn(x: Tensor) -> bool:
    """Whether the CPU library behind torch's convolutions can take `x`."""
    if torch.jit.is_scripting():
        return False
    else:
        return is_eager(x) and x.is_cpu and bool(torch.backends.mkldnn.enabled) and x.dtype in onednn_dtypes()


@functools.cache
def onednn_dtypes() -> tuple[torch.dtype, ...]:
    # On Arm, oneDNN hands work to another library, whose speed nothing here was fitted to.
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith(
        "AVX"
    ):
        return ()
    return (
        (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)
    )


def to_compute_dtype(x: Tensor) -> Tensor:
    """Apply autocast's cast once, instead of in each product that reads `x`."""
    if not torch.jit.is_scripting():
        device = x.device.type
        if x.dtype != torch.float64 and not x.is_meta and torch.is_autocast_enabled(device):
            return x.to(torch.get_autocast_dtype(device))
    return x


def precise_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype for angles and FFTs, which half precision cannot serve."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def is_channels_last(x: Tensor) -> bool:
    """Whether the channels of a field are its innermost axis in memory."""
    return is_exporting() or (x.stride(1) == 1 and x.shape[1] > 1)
