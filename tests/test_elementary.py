"""The quick logarithm and exponential, against NumPy's in double precision."""

import numpy as np

from ivlib.numerics.elementary import take_exponentials, take_logarithms

EPSILON = np.finfo(np.float32).eps


def test_logarithms_are_right_to_rounding():
    values = np.float32(np.append(np.geomspace(2e-38, 3e38, 100_000), np.linspace(0.5, 2, 10_000))).reshape(-1, 10)
    expected = np.log(values.astype(float))
    take_logarithms(values)
    np.testing.assert_allclose(values, expected, rtol=3 * EPSILON, atol=0)


def test_exponentials_are_right_to_the_rounding_of_their_arguments():
    arguments = np.linspace(-87, 87, 100_001, dtype=np.float32)
    take_exponentials(values := arguments.copy())
    assert (np.abs(values / np.exp(arguments.astype(float)) - 1) < EPSILON * (3 + np.abs(arguments))).all()
