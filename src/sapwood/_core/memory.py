"""Handing freed memory back."""

import ctypes
import sys


def release_memory() -> None:
    """glibc keeps what each thread has freed for that thread, so peaks of several would add up."""
    if sys.platform == "linux":
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
