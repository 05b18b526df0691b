"""Settings of the memory managers that only a program, never a library, should change."""

import ctypes
import functools
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """glibc returns large blocks at once, so each step would pay again for the page faults of the last."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 2**28)
        mallopt(M_TRIM_THRESHOLD, 2**30)


@functools.cache  # Once: a later call would keep an earlier command's garbage for good.
def stop_collecting_imports() -> None:
    """The collector would walk through all of torch's objects at every full pass, and again at the exit."""
    gc.freeze()
