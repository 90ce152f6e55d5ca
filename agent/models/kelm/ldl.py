"""This module keeps the LDLᵀ factorisation of a kernel matrix E up to date as samples are added and forgotten.

Equation numbers are those of the COS-MKELM paper.
"""

import numpy as np
from scipy.linalg import blas, lapack

from agent.records import Array

_QR_BLOCK = 32  # LAPACK's block size
_SPARE_ROWS = 32  # allocated at once when the factor outgrows its storage


class LdlFactor:
    """This is E = LDLᵀ, with L unit lower triangular. It gains rows at its end and loses them at its start.

    L is packed row after row, so appending a row leaves the old ones where they are.
    """

    pivots: Array  # (n,) the diagonal of D
    _packed: Array

    def __init__(self, matrix: Array) -> None:
        """Factorise a positive definite matrix, from its lower triangle, which is overwritten."""
        upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        if failed:
            raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
        self._set_from_cholesky(upper)

    def __len__(self) -> int:
        return len(self.pivots)

    def forward(self, vector: Array) -> Array:
        """Return L⁻¹v, by forward substitution (equation 23)."""
        solved: Array = blas.dtpsv(len(self), self._packed, vector, trans=1, diag=1)
        return solved

    def backward(self, forwarded: Array) -> Array:
        """Return E⁻¹v, given L⁻¹v, by back substitution (equation 24)."""
        solved: Array = blas.dtpsv(len(self), self._packed, forwarded / self.pivots, diag=1)
        return solved

    def whiten(self, columns: Array) -> Array:
        """Return W = D^(−1/2) L⁻¹C for an (n, m) matrix C, so that WᵀW = CᵀE⁻¹C."""
        solved: Array = blas.dtrsm(1, self._unpack(), columns, trans_a=1, diag=1) / np.sqrt(self.pivots)[:, None]
        return solved

    def inverse_diagonal(self) -> Array:
        """Return the diagonal of E⁻¹, (n,)."""
        upper = lapack.dtrtri(self._unpack(), unitdiag=True, overwrite_c=True)[0]
        np.fill_diagonal(upper, 1.0)
        diagonal: Array = np.square(upper, out=upper) @ (1 / self.pivots)
        return diagonal

    def append(self, forwarded: Array, pivot: float) -> None:
        """Add a row (equation 21). With its old columns e, `forwarded` is L⁻¹e and `pivot` is eₙₙ − eᵀE⁻¹e."""
        count = len(self)
        start = _triangle_size(count)
        if len(self._packed) <= start + count:
            self._packed = np.concatenate([self._packed[:start], np.ones(_SPARE_ROWS * (count + _SPARE_ROWS))])
        self._packed[start : start + count] = forwarded / self.pivots
        self.pivots = np.append(self.pivots, pivot)

    def forget(self, count: int) -> None:
        """Drop the first rows and columns. With E = RᵀR, what remains is R₂₂ᵀR₂₂ + R₁₂ᵀR₁₂: one triangular QR."""
        upper = self._unpack()
        np.fill_diagonal(upper, 1.0)
        upper *= np.sqrt(self.pivots)[:, None]
        r22 = upper[count:, count:]
        r12 = upper[:count, count:]
        block = min(_QR_BLOCK, len(r22))
        self._set_from_cholesky(lapack.dtpqrt(0, block, r22, r12, overwrite_a=True, overwrite_b=True)[0])

    def _unpack(self) -> Array:
        """Return Lᵀ as a square matrix."""
        upper: Array = lapack.dtpttr(len(self), self._packed[: _triangle_size(len(self))])[0]
        return upper

    def _set_from_cholesky(self, upper: Array) -> None:
        roots = upper.diagonal().copy()
        upper *= 1 / roots[:, None]
        self.pivots = roots**2
        self._packed = lapack.dtrttp(upper)[0]


def _triangle_size(rows: int) -> int:
    return rows * (rows + 1) // 2
