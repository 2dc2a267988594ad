"""Each contrast's g and g' on a vector of sources. Numba's own tanh and exp take one number at a time."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..runtime.jit import inline
from ..runtime.product import PANEL
from ..runtime.simd import fma, maximum, minimum, rint, splat

# Minimax fits, highest power first. tanh(z) = z P(z²) / Q(z²) to 3e-8 up to 9, where float32 rounds it to 1.
_TANH_P = (1.3419823649403626e-08, 2.0661263840620268e-05, 0.0034989961548452645, 0.13383980337256535, 1.0)
_TANH_Q = (7.804730091137466e-07, 0.00032910385001143187, 0.025890206672798243, 0.4671730181922898, 1.0)
_TANH_LIMIT = 9.0
# 2^r to 2e-9 for |r| <= 1/2.
_EXP2 = (1.5337593e-04, 1.3399879e-03, 9.6185196e-03, 5.5503290e-02, 2.4022647e-01, 6.9314721e-01, 1.0)
_BELL_EXPONENT = -0.5 / math.log(2)
_BELL_LIMIT = 11.0  # the bell is 5e-27 there; smaller values would make slow subnormal products


@intrinsic
def _power_of_two(typing: Any, exponent: Any) -> Any:
    """2^n for lanes that hold whole numbers, written straight into the exponent's bits."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(32), exponent.lanes)
        biased = builder.add(builder.fptosi(values[0], integers), integers([127] * exponent.lanes))
        return builder.bitcast(builder.shl(biased, integers([23] * exponent.lanes)), values[0].type)

    return exponent(exponent), emit


@inline
def constant(value: Any) -> Any:
    return splat(np.float32(value), PANEL)


@inline
def _clamp(y: Any, limit: float) -> Any:
    return minimum(constant(limit), maximum(constant(-limit), y))  # in this order NaN passes through


@inline
def _polynomial(coefficients: tuple[float, ...], z: Any) -> Any:
    value = constant(coefficients[0])
    for i in range(1, len(coefficients)):
        value = fma(value, z, constant(coefficients[i]))
    return value


@inline
def cube(y: Any) -> tuple[Any, Any]:
    square = y * y
    return square * y, constant(3) * square


@inline
def logcosh(y: Any, alpha: Any) -> tuple[Any, Any]:
    z = _clamp(alpha * y, _TANH_LIMIT)
    square = z * z
    g = z * _polynomial(_TANH_P, square) / _polynomial(_TANH_Q, square)
    return g, alpha * fma(constant(0) - g, g, constant(1))


@inline
def exp(y: Any) -> tuple[Any, Any]:
    y = _clamp(y, _BELL_LIMIT)
    square = y * y
    exponent = square * constant(_BELL_EXPONENT)
    whole = rint(exponent)
    bell = _polynomial(_EXP2, exponent - whole) * _power_of_two(whole)
    return y * bell, (constant(1) - square) * bell
