"""This module works on symmetric matrices that are stored as packed triangles, which halves the work on their elements.

A packed matrix is its lower triangle, row after row.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from agent.records import Array


class PackedMatrices:
    """This holds the BLAS and LAPACK routines for packed matrices of one size and one precision."""

    def __init__(self, size: int, dtype: DTypeLike) -> None:
        self._size = size
        self.dtype = np.dtype(dtype)
        self.rounding_error = float(np.spacing(np.ones((), dtype)))  # relative
        self._row_lengths = np.arange(1, size + 1)
        self.diagonal = self._row_lengths.cumsum() - 1  # where each diagonal element is
        self._lapack = {
            name: get_lapack_funcs(name, dtype=dtype) for name in ("trttp", "tpttr", "potrf", "potrs", "potri")
        }
        self._blas = {name: get_blas_funcs(name, dtype=dtype) for name in ("spr", "spmv", "symm")}

    def pack(self, symmetric: Array) -> Array:
        """Pack a square matrix."""
        packed: Array = self._lapack["trttp"](symmetric.astype(self.dtype, copy=False).T)[0]
        return packed

    def by_row(self, vector: Array) -> Array:
        """Return the triangle that holds `vector[i]` all along row i."""
        return vector.repeat(self._row_lengths)

    def by_column(self, vector: Array) -> Array:
        """Return the triangle that holds `vector[j]` all down column j."""
        return self.pack(np.tile(vector, (self._size, 1)))

    def row_sums(self, packed: Array) -> Array:
        """Sum each row of the whole matrix."""
        sums: Array = self._blas["spmv"](self._size, 1, packed, np.ones(self._size, self.dtype))
        return sums

    def times(self, packed: Array, columns: Array) -> Array:
        """Multiply the whole matrix by (size, m) columns."""
        product: Array = self._blas["symm"](1, self._unpack(packed), columns.T, side=1).T
        return product

    def cholesky(self, packed: Array) -> Array | None:
        """Return the Cholesky factor as a square matrix, or None if the matrix is not positive definite."""
        factor, failed = self._lapack["potrf"](self._unpack(packed), overwrite_a=True, clean=False)
        return None if failed else factor

    def solve(self, cholesky: Array, vector: Array) -> Array:
        """Return E⁻¹v, given the Cholesky factor of E."""
        solved: Array = self._lapack["potrs"](cholesky, vector)[0]
        return solved

    def inverse_less_outer(self, cholesky: Array, vector: Array) -> Array:
        """Return E⁻¹ − vvᵀ, packed. The Cholesky factor of E is overwritten."""
        inverse = self._lapack["trttp"](self._lapack["potri"](cholesky, overwrite_c=True)[0])[0]
        difference: Array = self._blas["spr"](self._size, -1, vector, inverse, overwrite_ap=True)
        return difference

    def _unpack(self, packed: Array) -> Array:
        upper: Array = self._lapack["tpttr"](self._size, packed)[0]
        return upper
