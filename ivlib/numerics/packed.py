"""Batches of symmetric matrices, each held as the K (K + 1) / 2 entries of its upper triangle, row by row.

LAPACK is called from inside the compiled loops, so that threads solve side by side.
"""

from typing import Any

import llvmlite.binding
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

from ivlib.errors import MAX_RANK
from ivlib.numerics.arrays import Floats, Integers, kernel

# Fortran takes every argument by address. A row-major upper triangle is its lower one.
LOWER, LEFT, RIGHT, PLAIN = (np.frombuffer(letter, np.uint8) for letter in (b"L", b"L", b"R", b"N"))
NUMBERS = np.arange(MAX_RANK + 1, dtype=np.int32)
SIGNS = np.array([1, -1], np.float32)
BLOCK = 32


def _routine(library: str, name: str, arguments: int) -> Any:
    """One of SciPy's BLAS or LAPACK routines, bound by name so that loops which call it can be cached."""
    llvmlite.binding.add_symbol(f"ivlib_{name}", get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(f"ivlib_{name}", types.void(*[types.voidptr] * arguments))


_posv, _lauum = _routine("lapack", "sposv", 8), _routine("lapack", "slauum", 5)
_trtri, _trmm = _routine("lapack", "strtri", 6), _routine("blas", "strmm", 11)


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
    if max(size, sides.shape[1]) > MAX_RANK:
        raise ValueError("the matrices are past the limit on rank")
    full, status = np.zeros((size, size), np.float32), np.zeros(1, np.int32)
    order, count = NUMBERS[size:].ctypes, NUMBERS[sides.shape[1] :].ctypes
    log_determinant = 0.0
    for n in range(len(matrices)):
        unpack(matrices[n], full)
        for i in range(size):
            full[i, i] += ridge
        right = sides[n]
        _posv(LOWER.ctypes, order, count, full.ctypes, order, right.ctypes, order, status.ctypes)
        if status[0] != 0:
            raise ValueError("a precision matrix is not positive definite")
        for i in range(size):
            log_determinant += 2 * np.log(full[i, i])
        if second_moments:
            _invert(full, status)
            for i in range(size):
                row, tail = full[i, i:], right[0, i:]
                for j in range(size - i):
                    row[j] += tail[0] * tail[j]
            pack(full, matrices[n])
    return log_determinant


@kernel
def _invert(factor: Floats, status: Integers) -> None:
    """Turn a Cholesky factor into its matrix's inverse: LAPACK's `potri`, but in blocks, which takes half the time."""
    size = len(factor)
    order, lower, plain = NUMBERS[size:].ctypes, LOWER.ctypes, PLAIN.ctypes
    for start in range((size - 1) // BLOCK * BLOCK, -1, -BLOCK):
        stop = min(start + BLOCK, size)
        corner, width = factor[start, start:].ctypes, NUMBERS[stop - start :].ctypes
        _trtri(lower, plain, width, corner, order, status.ctypes)
        if stop < size:
            done, panel, height = factor[stop, stop:].ctypes, factor[start, stop:].ctypes, NUMBERS[size - stop :].ctypes
            _trmm(LEFT.ctypes, lower, plain, plain, height, width, SIGNS.ctypes, done, order, panel, order)
            _trmm(RIGHT.ctypes, lower, plain, plain, height, width, SIGNS[1:].ctypes, corner, order, panel, order)
    _lauum(lower, order, factor.ctypes, order, status.ctypes)
