"""Batches of symmetric matrices, each held as the K (K + 1) / 2 entries of its upper triangle, row by row.

LAPACK is called from inside the compiled loops, so that threads solve side by side.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from ivlib.numerics.arrays import Floats, kernel

LOWER = ord("L")  # a row-major upper triangle is Fortran's lower one


def _lapack(name: str, arguments: int) -> Any:
    """One of SciPy's LAPACK routines, bound by name so that loops which call it can be cached."""
    llvmlite.binding.add_symbol(f"ivlib_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"ivlib_{name}", types.void(*[types.voidptr] * arguments))


_posv, _potri = _lapack("sposv", 8), _lapack("spotri", 5)


@kernel
def pack(matrix: Floats, out: Floats) -> None:
    """Write the upper triangle of `matrix` (K, K) to `out`."""
    size, start = len(matrix), 0
    for i in range(size):
        source, target = matrix[i, i:], out[start:]
        for j in range(size - i):
            target[j] = source[j]
        start += size - i


@kernel
def unpack(triangle: Floats, out: Floats) -> None:
    """Write `triangle` to the upper triangle of `out` (K, K), and leave the rest as it is."""
    size, start = len(out), 0
    for i in range(size):
        source, target = triangle[start:], out[i, i:]
        for j in range(size - i):
            target[j] = source[j]
        start += size - i


def symmetric(triangle: Floats, size: int) -> Floats:
    """The full matrix (K, K) of a packed triangle."""
    upper = np.zeros((size, size), triangle.dtype)
    unpack(triangle, upper)
    return upper + np.triu(upper, 1).T


@kernel
def solve(matrices: Floats, ridge: float, sides: Floats, second_moments: bool) -> float:
    """Overwrite each row b of `sides[i]` (n, m, K) with x = (matrices[i] + ridge I)^-1 b.

    With `second_moments`, also overwrite `matrices[i]` with that inverse plus x x', for its first x.
    Returns the sum of the log-determinants.
    """
    size = sides.shape[2]
    lower, info = np.full(1, LOWER, np.uint8), np.zeros(1, np.int32)
    order, count = np.full(1, size, np.int32), np.full(1, sides.shape[1], np.int32)
    full = np.zeros((size, size), np.float32)
    log_determinant = 0.0
    for n in range(len(matrices)):
        unpack(matrices[n], full)
        for i in range(size):
            full[i, i] += ridge
        right = sides[n]
        _posv(
            lower.ctypes, order.ctypes, count.ctypes, full.ctypes, order.ctypes, right.ctypes, order.ctypes, info.ctypes
        )
        if info[0] != 0:
            raise ValueError("a precision matrix is not positive definite")
        for i in range(size):
            log_determinant += 2 * np.log(full[i, i])
        if second_moments:
            _potri(lower.ctypes, order.ctypes, full.ctypes, order.ctypes, info.ctypes)
            for i in range(size):
                row, tail = full[i, i:], right[0, i:]
                for j in range(size - i):
                    row[j] += tail[0] * tail[j]
            pack(full, matrices[n])
    # Numba frees an array after its last use, and a pointer to it does not count as one.
    return log_determinant + 0 * (lower[0] + order[0] + count[0])
