"""Transpose pixel-interleaved values in vector registers, several times faster than NumPy does."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hsgeo.runtime.array_types import Array
from hsgeo.runtime.jit import compile_inline

SQUARE_SIZE = 8

_CACHE_LINE_BYTES = 64
_PREFETCH_ROWS = 2 * SQUARE_SIZE


@compile_inline
def transpose_into(source: Array, target: Array) -> None:
    """Write the transpose of `source` to the first columns of `target`.

    Both are contiguous, and neither side of `source` is shorter than `SQUARE_SIZE`.
    """
    row_count, column_count = source.shape
    target_width = target.shape[1]
    # The last square in each direction overlaps the one before it.
    for top in range(0, row_count, SQUARE_SIZE):
        row = min(top, row_count - SQUARE_SIZE)
        for left in range(0, column_count, SQUARE_SIZE):
            column = min(left, column_count - SQUARE_SIZE)
            # The processor does not recognize the interleaved reads as sequential.
            next_index = (row + _PREFETCH_ROWS) * column_count + column * SQUARE_SIZE
            for offset in range(0, SQUARE_SIZE**2, _CACHE_LINE_BYTES // source.itemsize):
                _prefetch(source, next_index + offset)  # type: ignore[call-arg]
            _transpose_square(  # type: ignore[call-arg]
                source, row * column_count + column, target, column * target_width + row
            )


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the flat `index` of `array` into the cache. It may be out of bounds."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 2, 1)]  # to read, into L2, as data
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, *flags])

    return types.none(array, types.intp), generate_code


@intrinsic
def _transpose_square(
    _: Any, source: Any, source_index: Any, target: Any, target_index: Any
) -> Any:
    """Transpose the square whose first value is at the flat `source_index` to `target_index`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type = ir.VectorType(context.get_data_type(source.dtype), SQUARE_SIZE)

        def list_row_pointers(position: int) -> list[Any]:
            array = context.make_array(signature.args[position])(
                context, builder, arguments[position]
            )
            width = builder.extract_value(array.shape, 1)
            pointers = [builder.gep(array.data, [arguments[position + 1]])]
            while len(pointers) < SQUARE_SIZE:
                pointers.append(builder.gep(pointers[-1], [width]))
            return [builder.bitcast(pointer, vector_type.as_pointer()) for pointer in pointers]

        half = SQUARE_SIZE // 2
        order = [index // 2 + index % 2 * SQUARE_SIZE for index in range(SQUARE_SIZE)]
        mask_type = ir.VectorType(ir.IntType(32), SQUARE_SIZE)
        masks = mask_type(order), mask_type([index + half for index in order])
        rows = [builder.load(pointer, align=1) for pointer in list_row_pointers(0)]
        # Three perfect shuffles swap the three bits of the row index with those of the column.
        for _ in range(3):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for row, pointer in zip(rows, list_row_pointers(2), strict=True):
            builder.store(row, pointer, align=1)

    return types.none(source, types.intp, target, types.intp), generate_code
