"""Elementary functions on float32 vectors of any length. Numba's own take one number at a time."""

import math

import numpy as np

from .jit import inline
from .simd import Vector, convert, fma, reinterpret, splat, where_less

# Highest power first. 2^r to 2e-9 for |r| <= 1/2, and log2((1 + s) / (1 - s)) / s in s² to 3e-9 for |s| <= 0.172.
_EXP2 = (1.5337593e-04, 1.3399879e-03, 9.6185196e-03, 5.5503290e-02, 2.4022647e-01, 6.9314721e-01, 1.0)
_LOG2 = tuple(2 / math.log(2) / power for power in (9, 7, 5, 3, 1))
_ROUNDER = 1.5 * 2**23 + 127
"""Adding it rounds a small number, and leaves that as a biased exponent in the sum's last bits."""
_ROOT_HALF_BITS = 0x3F3504F3


@inline
def constant(value: float, like: Vector) -> Vector:
    return splat(np.float32(value), like)


@inline
def polynomial(coefficients: tuple[float, ...], z: Vector) -> Vector:
    value = constant(coefficients[0], z)
    for i in range(1, len(coefficients)):
        value = fma(value, z, constant(coefficients[i], z))
    return value


@inline
def exp2(x: Vector) -> Vector:
    """For x from -126 to 127. NaN passes through."""
    shifted = x + constant(_ROUNDER, x)
    power_of_two = reinterpret(reinterpret(shifted, np.int32) << splat(np.int32(23), x), np.float32)
    return polynomial(_EXP2, x - (shifted - constant(_ROUNDER, x))) * power_of_two


@inline
def log2(x: Vector) -> Vector:
    """For positive, finite x."""
    least_normal, one = constant(2.0**-126, x), constant(1, x)
    bits = reinterpret(where_less(x, least_normal, x * constant(2.0**24, x), x), np.int32)
    exponent_bits = (bits - splat(np.int32(_ROOT_HALF_BITS), x)) & splat(np.int32(-(2**23)), x)
    fraction = reinterpret(bits - exponent_bits, np.float32)  # from the root of 1/2 to that of 2
    lift = where_less(x, least_normal, constant(-24, x), constant(0, x))
    s = (fraction - one) / (fraction + one)
    return fma(s, polynomial(_LOG2, s * s), fma(convert(exponent_bits, np.float32), constant(2.0**-23, x), lift))
