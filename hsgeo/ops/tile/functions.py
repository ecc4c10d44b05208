"""Elementwise functions of `Lanes`. All of them return NaN for NaN."""

import math
from enum import IntEnum

from hsgeo.ops.tile import simd
from hsgeo.ops.tile.simd import Lanes
from hsgeo.runtime.jit import compile_inline

# The logarithm of 2 in two parts. The first has few bits, so its multiples are exact.
_LOG_2_HIGH = 355 / 512
_LOG_2_LOW = math.log(2) - _LOG_2_HIGH
# Smaller powers, or their products with a weight, would be denormal, which is slow.
_MIN_EXPONENT = -80.0
_MAX_EXPONENT = 88.0


class Function(IntEnum):
    """The last three are radial kernels, whose argument is a squared distance."""

    CLIP = 0
    EXP = 1
    LOG = 2
    SQUARE = 3
    CAUCHY = 4
    GAUSSIAN = 5
    MULTIQUADRIC = 6


@compile_inline
def clip(values: Lanes, low: float, high: float) -> Lanes:
    return simd.maximum(simd.broadcast(low), simd.minimum(simd.broadcast(high), values))


@compile_inline
def exp(values: Lanes) -> Lanes:
    """Return the exponential of `values`, within an exponent range of -80 to 88."""
    values = clip(values, _MIN_EXPONENT, _MAX_EXPONENT)
    exponents = simd.rint(values * (1 / math.log(2)))
    x = values - exponents * _LOG_2_HIGH - exponents * _LOG_2_LOW
    # The Taylor series is exact in float32, since x is at most half the logarithm of 2.
    tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    series = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
    return series * simd.raise_two(exponents)


@compile_inline
def log(values: Lanes) -> Lanes:
    """Return the natural logarithm of `values` from 1e-37 to 1e37."""
    exponents = simd.round_log2(values)
    mantissas = values * simd.raise_two(0 - exponents)
    # log(m) = 2 artanh(x), whose series is exact in float32, since x is at most 0.172.
    x = (mantissas - 1) / (mantissas + 1)
    squares = x * x
    series = 2 + squares * (2 / 3 + squares * (2 / 5 + squares * (2 / 7 + squares * (2 / 9))))
    return exponents * math.log(2) + x * series


@compile_inline
def apply_pointwise(function: int, values: Lanes) -> Lanes:
    if function == Function.EXP.value:
        return exp(values)
    if function == Function.LOG.value:
        return log(values)
    return values * values if function == Function.SQUARE.value else values


@compile_inline
def apply_radial(function: int, squared_distances: Lanes) -> Lanes:
    distances = simd.absolute(squared_distances)  # rounding can make a small one negative
    if function == Function.MULTIQUADRIC.value:
        return 1 / simd.sqrt(1 + distances)
    return 1 / (1 + distances) if function == Function.CAUCHY.value else exp(0 - distances)
