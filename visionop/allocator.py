"""Steering the memory managers. Only a program, never a library, should change their settings."""

import ctypes
import functools
import gc
import itertools
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
CALLS_BETWEEN_TRIMS = 8  # Each costs the page faults of one call.
_calls = itertools.count(1)


def keep_freed_memory() -> None:
    """glibc returns large blocks at once, so each step would pay again for the page faults of the last."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**28)
        mallopt(M_TRIM_THRESHOLD, 2**30)


def trim_now_and_then() -> None:
    """torch caches a kernel for each new size, and those pin ever more gaps into glibc's heap."""
    if next(_calls) % CALLS_BETWEEN_TRIMS == 0 and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@functools.cache  # Once: a later call would keep an earlier command's garbage for good.
def stop_collecting_imports() -> None:
    """The collector would walk through all of torch's objects at every full pass, and again at the exit."""
    gc.freeze()
