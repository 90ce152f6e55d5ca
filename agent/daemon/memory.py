"""Keeps the process near the size of what it holds. Left alone, glibc keeps the arrays of each refit for good."""

import ctypes
import os

_libc = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # see mallopt(3)
_IS_GLIBC = hasattr(_libc, "malloc_trim")


def allocate_thriftily() -> None:
    """Call before NumPy is imported."""
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    if _IS_GLIBC:
        _libc.mallopt(_M_MMAP_THRESHOLD, 1 << 20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 1 << 21)
        _libc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """Returns free pages from the middle of the heap too."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
