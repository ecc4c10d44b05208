"""Ops that normalize each spectrum by a statistic of all its bands."""

from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_array
from hsgeo.ops.tile.interpreter import Opcode
from hsgeo.ops.tile.program import ProgramBuilder, TileOp
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class Snv(TileOp):
    """Standard normal variate: subtract each spectrum's mean and divide by its deviation.

    >>> Snv(3)(np.array([[1], [2], [3]], dtype="float32")).ravel().tolist()
    [-1.0, 0.0, 1.0]
    """

    n_in: int

    @property
    def n_out(self) -> int:
        return self.n_in

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        return builder.add_instruction(Opcode.NORMALIZE, len(rows), rows, [0])


@dataclass(frozen=True, eq=False)
class Msc(TileOp):
    """Multiplicative scatter correction: invert each spectrum's linear fit to `reference`.

    >>> Msc(np.array([1.0, 2.0, 3.0]))(np.array([[3], [5], [7]], dtype="float32")).ravel().tolist()
    [1.0, 2.0, 3.0]
    """

    reference: Array

    def __post_init__(self) -> None:
        require_array(self.reference, np.float64, None)

    @property
    def n_in(self) -> int:
        return len(self.reference)

    @property
    def n_out(self) -> int:
        return len(self.reference)

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        centered = self.reference - self.reference.mean()
        slope = centered / (centered @ centered or 1)
        floats = np.r_[self.reference.mean(), slope]
        return builder.add_instruction(Opcode.NORMALIZE, len(rows), rows, floats)


@dataclass(frozen=True, eq=False)
class Softmax(TileOp):
    """Turn class scores into probabilities."""

    n_in: int

    @property
    def n_out(self) -> int:
        return self.n_in

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        return builder.add_instruction(Opcode.SOFTMAX, len(rows), rows)
