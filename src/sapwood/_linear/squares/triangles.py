"""Triangular factors and solves.

SciPy's wrappers of these routines hold the GIL, which would stall other fits and Ctrl-C for as
long as a large matrix takes. Its LAPACK is therefore called through `ctypes`.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from sapwood._core.arrays import Floats, Integers


@cache
def _routine(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _lapack(name: str, *arguments: Any) -> int:
    """Call a routine on Fortran-ordered arrays, letters and integers, and return its status."""
    status = ctypes.c_int()
    pointers = [
        value.ctypes.data
        if isinstance(value, np.ndarray)
        else value
        if isinstance(value, bytes)
        else ctypes.byref(ctypes.c_int(value))
        for value in arguments
    ]
    _routine(name, len(pointers) + 1)(*pointers, ctypes.byref(status))
    return status.value


def pivoted_cholesky(matrix: Floats, least_pivot: float) -> tuple[Integers, Floats]:
    """`order` and `upper` with `upper.T @ upper = matrix[order][:, order]`, cut at the first
    small pivot: both have one entry, row and column for each pivot. Overwrites `matrix`."""
    size, factor = len(matrix), np.asfortranarray(matrix.T)
    order, rank = np.zeros(size, np.intc), np.zeros(1, np.intc)
    if size and factor.diagonal().max() > least_pivot:
        limit, work = np.array([least_pivot]), np.empty(2 * size)
        _lapack("dpstrf", b"U", size, factor, size, order, rank, limit, work)
    upper = np.asfortranarray(factor[: rank[0], : rank[0]])
    np.copyto(upper.T, 0.0, where=~np.tri(len(upper), dtype=bool))
    return order[: rank[0]].astype(np.intp) - 1, upper


def invert(upper: Floats, *, overwrite: bool = False) -> Floats:
    """The inverse of an upper triangle with no zero on its diagonal."""
    inverse = np.array(upper, order="F", copy=None if overwrite else True)
    if size := len(inverse):
        _lapack("dtrtri", b"U", b"N", size, inverse, size)
    return inverse


def back_solve(upper: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    """Solve `upper @ x = right`, or `upper.T @ x = right`."""
    upper, answer = np.asfortranarray(upper), np.array(right, order="F")
    if answer.size:
        size, way = len(upper), b"T" if transposed else b"N"
        _lapack("dtrtrs", b"U", way, b"N", size, answer.size // size, upper, size, answer, size)
    return answer


def triangle(matrix: Floats) -> Floats:
    """The R of a QR factorisation: the same least-squares problem in the fewest rows."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def row_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->i", matrix, matrix)
