"""Choosing a device and a precision."""

import torch

from .errors import VisionopError, first_line

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or the best one present."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        torch.zeros(1, device=name)
    except (RuntimeError, AssertionError) as error:
        raise VisionopError(f"device '{name}' cannot be used: {first_line(error)}") from error
    return torch.device(name)


def pick_precision(name: str, device: torch.device) -> torch.dtype:
    """The named precision or, for "auto", half precision only where the hardware has it natively."""
    if name != "auto":
        return PRECISIONS[name]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32
