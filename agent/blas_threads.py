"""This module keeps linear algebra to one thread in a caller's process, as the commands do in their own.

Our matrices are small: more threads only spin, and make sums differ from those of the commands.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded before it can be limited.
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_blocks_entered = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS within the block. The limit is the whole process's, so it lasts until no thread is in such a block."""
    global _blocks_entered
    with _lock:
        if not _blocks_entered:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _blocks_entered += 1
    try:
        yield
    finally:
        with _lock:
            _blocks_entered -= 1
            if not _blocks_entered:
                _limit.close()


@cache  # Finding the libraries takes longer than an estimate does.
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
