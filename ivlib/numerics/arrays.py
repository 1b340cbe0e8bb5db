"""Array types, and the one way that inner loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
lazy import numba

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Labels = NDArray[Any]
Mask = NDArray[np.bool_]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop once a machine. It frees the interpreter for other threads, and may reorder sums."""
    reorder = {"reassoc", "contract", "nsz", "arcp"}
    compiled = numba.njit(nogil=True, fastmath=reorder, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder can be written, so each run compiles it
        compiled.enable_caching()
    return cast(Function, compiled)
