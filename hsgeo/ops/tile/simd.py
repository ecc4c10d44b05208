"""SIMD intrinsics: one band of `LANES` pixels as a single value, held in vector registers.

A loop over pixels accesses memory at every step. A `Lanes` value does not. LLVM splits it into
the processor's native vectors. It supports ``+ - * /``, also with a number on either side.

A tile is float32 ``(row, LANES)``. The intrinsics can be called from compiled code only.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from hsgeo.runtime.array_types import PixelBatch

# Two rows of this length fill half of AVX2's registers, and keep both multiply-add units busy.
LANES = 32

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS = ir.VectorType(ir.IntType(32), LANES)
_CACHE_LINE_BYTES = 64
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_SQRT_HALF_BITS = 0x3F3504F3

type Lanes = Any


class LanesType(types.Type):
    """The numba type of `LANES` float32 values."""


register_model(LanesType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _FLOATS)
)
_lanes = LanesType("lanes")
_tile = types.float32[:, ::1]


def define_intrinsic(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(builder, *values)`` into a numba intrinsic. Arrays are passed as pointers."""

    def wrap_emitter(emit: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = [
                context.make_array(numba_type)(context, builder, value).data
                if isinstance(numba_type, types.Array)
                else value
                for numba_type, value in zip(signature.args, arguments, strict=True)
            ]
            return emit(builder, *values)

        # numba counts the typing function's parameters.
        typing_result = signature, generate_code
        typing_functions = (
            (lambda _, a: typing_result),
            (lambda _, a, b: typing_result),
            (lambda _, a, b, c: typing_result),
            (lambda _, a, b, c, d: typing_result),
        )
        return intrinsic(typing_functions[len(signature.args) - 1])

    return wrap_emitter


def _get_row_pointer(builder: Any, tile: Any, row: Any) -> Any:
    return builder.gep(builder.bitcast(tile, _FLOATS.as_pointer()), [row])


def emit_row_load(builder: Any, tile: Any, row: Any) -> Any:
    """Return `row` of `tile`."""
    return builder.load(_get_row_pointer(builder, tile, row), align=4)


def emit_broadcast(builder: Any, value: Any) -> Any:
    """Return `value` in every lane."""
    undefined = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(undefined, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _WORDS(None))


def _emit_llvm_call(name: str, builder: Any, values: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS])
    full_name = f"llvm.{name}.v{LANES}f32"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, [values])


load_row = define_intrinsic(_lanes(_tile, types.intp))(emit_row_load)
broadcast = define_intrinsic(_lanes(types.float32))(emit_broadcast)
absolute = define_intrinsic(_lanes(_lanes))(partial(_emit_llvm_call, "fabs"))
sqrt = define_intrinsic(_lanes(_lanes))(partial(_emit_llvm_call, "sqrt"))
rint = define_intrinsic(_lanes(_lanes))(partial(_emit_llvm_call, "rint"))


@define_intrinsic(types.none(_tile, types.intp, _lanes))
def store_row(builder: Any, tile: Any, row: Any, values: Any) -> Any:
    """Write `values` to `row` of `tile`."""
    builder.store(values, _get_row_pointer(builder, tile, row), align=4)


@define_intrinsic(_lanes(_tile, types.intp))
def load_at_index(builder: Any, array: Any, index: Any) -> Any:
    """Return the values of `array` from the flat `index`."""
    return emit_row_load(builder, builder.gep(array, [index]), index.type(0))


@define_intrinsic(_lanes(_lanes, _lanes, _lanes, _lanes))
def select_less(builder: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    """Return `if_less` where ``a < b``, and `otherwise` elsewhere, including at NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), if_less, otherwise)


@define_intrinsic(_lanes(_lanes, _lanes))
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """Return the elementwise minimum, which is `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@define_intrinsic(_lanes(_lanes, _lanes))
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the elementwise maximum, which is `b` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@define_intrinsic(_lanes(_lanes))
def round_log2(builder: Any, values: Any) -> Any:
    """Return the integer nearest to the binary logarithm of positive `values`."""
    bits = builder.sub(builder.bitcast(values, _WORDS), _WORDS(_SQRT_HALF_BITS))
    return builder.sitofp(builder.ashr(bits, _WORDS(_MANTISSA_BITS)), _FLOATS)


@define_intrinsic(_lanes(_lanes))
def raise_two(builder: Any, exponents: Any) -> Any:
    """Return 2 to the power of integer `exponents` from -126 to 127. That of -127 is 0."""
    integers = builder.fptosi(exponents, _WORDS)
    biased = builder.add(integers, _WORDS(_EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, _WORDS(_MANTISSA_BITS)), _FLOATS)


def _define_operator(function: Any, in_place_function: Any, instruction: str) -> None:
    operand_types = [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]

    def infer_type(a: Any, b: Any) -> Any:
        is_supported = any(isinstance(a, x) and isinstance(b, y) for x, y in operand_types)
        return _lanes if is_supported else None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            value
            if numba_type == _lanes
            else emit_broadcast(builder, context.cast(builder, value, numba_type, types.float32))
            for numba_type, value in zip(signature.args, arguments, strict=True)
        )
        return getattr(builder, instruction)(a, b, flags=["contract"])  # allows multiply-add

    for variant in (function, in_place_function):
        type_callable(variant)(lambda _: infer_type)
        for pair in operand_types:
            lower_builtin(variant, *pair)(generate_code)


_define_operator(operator.add, operator.iadd, "fadd")
_define_operator(operator.sub, operator.isub, "fsub")
_define_operator(operator.mul, operator.imul, "fmul")
_define_operator(operator.truediv, operator.itruediv, "fdiv")


@register_jitable
def allocate_tile(row_count: int) -> PixelBatch:
    """Return an uninitialized tile, aligned so that no load straddles two cache lines."""
    buffer = np.empty(row_count * LANES + _CACHE_LINE_BYTES // 4, np.float32)
    start = -np.intp(buffer.ctypes.data) % _CACHE_LINE_BYTES // 4
    return buffer[start : start + row_count * LANES].reshape(row_count, LANES)
