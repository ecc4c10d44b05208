"""Translate ops into the interpreter's instructions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from hsgeo.ops.base import Op, require_row_count
from hsgeo.ops.tile.interpreter import Opcode, run_instructions
from hsgeo.runtime.array_types import Array, Indices, PixelBatch


class ProgramBuilder:
    """Collects instructions. The first `input_count` rows of the tile are the program's input."""

    def __init__(self, input_count: int) -> None:
        self.row_count = input_count
        self.instructions: list[tuple[int, int, int, int]] = []
        self.integers = bytearray()
        self.floats = bytearray()
        self._rows_by_operands: dict[tuple[Opcode, bytes, bytes], Indices] = {}

    def add_instruction(
        self, opcode: Opcode, row_count: int, integers: ArrayLike, floats: ArrayLike = ()
    ) -> Indices:
        """Return the `row_count` rows that the instruction writes. A repeated one runs once."""
        integer_bytes = np.asarray(integers, np.uint32).tobytes()
        float_bytes = np.asarray(floats, np.float32).tobytes()
        key = opcode, integer_bytes, float_bytes
        if key not in self._rows_by_operands:
            self.integers += integer_bytes
            self.floats += float_bytes
            stops = len(self.integers) // 4, len(self.floats) // 4
            self.instructions.append((opcode, self.row_count, *stops))
            self._rows_by_operands[key] = self.row_count + np.arange(row_count)
            self.row_count += row_count
        return self._rows_by_operands[key]


class TileOp(ABC):
    """An op that the interpreter executes."""

    @abstractmethod
    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        """Add the instructions for an input in the tile's `rows`, and return the output's rows."""

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        return self._program(batch)

    @cached_property
    def _program(self) -> Program:
        return Program([cast(Op, self)])


class Program:
    """Consecutive ops, as one compiled call. A pixel's result does not depend on its batch."""

    def __init__(self, ops: Sequence[Op]) -> None:
        self.n_in = ops[0].n_in
        builder = ProgramBuilder(self.n_in)
        self._output_rows = emit_ops(ops, builder, np.arange(self.n_in)).astype(np.uint32)
        self.n_out = len(self._output_rows)
        self._row_count = builder.row_count
        self._code = (
            np.array(builder.instructions, np.intp).reshape(-1, 4),
            np.frombuffer(builder.integers, np.uint32),
            np.frombuffer(builder.floats, np.float32),
        )

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        require_row_count(batch, self.n_in)
        out = np.empty((self.n_out, batch.shape[1]), np.float32)
        run_instructions(
            to_kernel_input(batch), out, self._row_count, *self._code, self._output_rows
        )
        return out


def to_kernel_input(batch: PixelBatch) -> PixelBatch:
    """Return `batch` as contiguous, writable float32: any other form is compiled separately."""
    is_canonical = batch.dtype == np.float32 and batch.flags.carray
    return batch if is_canonical else batch.astype(np.float32, order="C")


def emit_ops(ops: Sequence[Op], builder: ProgramBuilder, rows: Indices) -> Indices:
    """Emit `ops` in sequence, and return the rows of the last one's output."""
    for op in ops:
        assert isinstance(op, TileOp)
        rows = op.emit(builder, rows)
    return rows


def interleave_pairs(table: Array) -> Array:
    """Return the values of an even number of rows, alternating between the rows of each pair.

    >>> interleave_pairs(np.array([[1, 2], [3, 4]])).tolist()
    [1, 3, 2, 4]
    """
    return table.reshape(-1, 2, table.shape[1]).swapaxes(1, 2).ravel()
