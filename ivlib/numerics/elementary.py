"""Logarithms and exponentials in single precision, in place. With AVX2, NumPy's take four times as long."""

import math

import numpy as np

from ivlib.numerics.arrays import Floats, kernel

ONE, HALF = np.float32(1), np.float32(0.5)
LOG_TWO, MANTISSA_BITS = np.float32(np.log(2)), 23
ROOT_HALF_BITS, ONE_BITS = np.sqrt(HALF).view(np.int32), ONE.view(np.int32)
ATANH = tuple(np.float32(2 / power) for power in (7, 5, 3, 1))  # the coefficients of each series, the highest first
TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


@kernel
def take_logarithms(values: Floats) -> None:
    """Of a contiguous array of positive, normal numbers. Each is 2^e m with m near 1, and log m has a short series."""
    flat = values.reshape(-1)
    bits = flat.view(np.int32)
    for i in range(len(flat)):
        exponent = np.int32(np.int32(bits[i] - ROOT_HALF_BITS) >> MANTISSA_BITS)
        near_one = np.int32(bits[i] - (exponent << MANTISSA_BITS)).view(np.float32)
        ratio, series = (near_one - ONE) / (near_one + ONE), np.float32(0)
        for term in ATANH:
            series = series * ratio * ratio + term
        bits[i] = np.float32(np.float32(exponent) * LOG_TWO + ratio * series).view(np.int32)


@kernel
def take_exponentials(values: Floats) -> None:
    """Of a contiguous array between -87 and 87. Each is e log 2 + r with r near 0, and exp r has a short series."""
    flat = values.reshape(-1)
    for i in range(len(flat)):
        exponent = np.floor(flat[i] / LOG_TWO + HALF)
        rest, series = flat[i] - exponent * LOG_TWO, np.float32(0)
        for term in TAYLOR:
            series = series * rest + term
        flat[i] = series * np.int32(ONE_BITS + (np.int32(exponent) << MANTISSA_BITS)).view(np.float32)
