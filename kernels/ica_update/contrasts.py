"""Each contrast's g and g' on a vector of sources."""

import math

from ..runtime.elementary import constant, exp2, polynomial
from ..runtime.jit import inline
from ..runtime.simd import Vector, fma, maximum, minimum

# Minimax fits, highest power first. tanh(z) = z P(z²) / Q(z²) to 3e-8 up to 9, where float32 rounds it to 1.
_TANH_P = (1.3419823649403626e-08, 2.0661263840620268e-05, 0.0034989961548452645, 0.13383980337256535, 1.0)
_TANH_Q = (7.804730091137466e-07, 0.00032910385001143187, 0.025890206672798243, 0.4671730181922898, 1.0)
_TANH_LIMIT = 9.0
_BELL_EXPONENT = -0.5 / math.log(2)
_BELL_LIMIT = 11.0  # the bell is 5e-27 there; smaller values would make slow subnormal products


@inline
def _clamp(y: Vector, limit: float) -> Vector:
    return minimum(constant(limit, y), maximum(constant(-limit, y), y))  # in this order NaN passes through


@inline
def cube(y: Vector) -> tuple[Vector, Vector]:
    square = y * y
    return square * y, constant(3, y) * square


@inline
def logcosh(y: Vector, alpha: Vector) -> tuple[Vector, Vector]:
    z = _clamp(alpha * y, _TANH_LIMIT)
    square = z * z
    g = z * polynomial(_TANH_P, square) / polynomial(_TANH_Q, square)
    return g, alpha * fma(constant(0, y) - g, g, constant(1, y))


@inline
def exp(y: Vector) -> tuple[Vector, Vector]:
    y = _clamp(y, _BELL_LIMIT)
    square = y * y
    bell = exp2(square * constant(_BELL_EXPONENT, y))
    return y * bell, (constant(1, y) - square) * bell
