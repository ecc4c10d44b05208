"""Kernel expansions (SVR, LSSVR, kernel ridge) and nearest-neighbor distances."""

from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_array, require_condition
from hsgeo.ops.tile.functions import Function
from hsgeo.ops.tile.interpreter import Opcode
from hsgeo.ops.tile.program import ProgramBuilder, TileOp, interleave_pairs
from hsgeo.runtime.array_types import Array, Indices

_SHAPES = {
    "cauchy": Function.CAUCHY,
    "gaussian": Function.GAUSSIAN,
    "multiquadric": Function.MULTIQUADRIC,
}


@dataclass(frozen=True, eq=False)
class Kernel(TileOp):
    """Multiplies `weights`, ``(n_out, center)``, by the radial kernel `shape` at `centres`.

    >>> op = Kernel(np.zeros((1, 2), "float32"), np.full((1, 1), 3, "float32"), "cauchy")
    >>> op(np.array([[0, 1], [0, 1]], dtype="float32")).tolist()
    [[3.0, 1.0]]
    """

    centres: Array
    weights: Array
    shape: str

    def __post_init__(self) -> None:
        require_array(self.centres, np.float32, None, None)
        require_array(self.weights, np.float32, None, len(self.centres))
        require_condition(self.shape in _SHAPES, f"one of the kernels {', '.join(_SHAPES)}")

    @property
    def n_in(self) -> int:
        return int(self.centres.shape[1])

    @property
    def n_out(self) -> int:
        return len(self.weights)

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        table = np.c_[-2 * self.centres, np.square(self.centres).sum(axis=1), self.weights.T]
        floats = interleave_pairs(np.pad(table, ((0, len(table) % 2), (0, 0))))
        integers = np.r_[_SHAPES[self.shape], self.n_out, rows]
        return builder.add_instruction(Opcode.RADIAL_SUM, self.n_out, integers, floats)


@dataclass(frozen=True, eq=False)
class Nearest(TileOp):
    """The Euclidean distance to the nearest of `centres`.

    >>> Nearest(np.array([[0, 0], [9, 9]], "float32"))(np.array([[3], [4]], "float32")).item()
    5.0
    """

    centres: Array

    def __post_init__(self) -> None:
        require_array(self.centres, np.float32, None, None)
        require_condition(len(self.centres), "at least one center")

    @property
    def n_in(self) -> int:
        return int(self.centres.shape[1])

    @property
    def n_out(self) -> int:
        return 1

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        centers = np.pad(self.centres, ((0, len(self.centres) % 2), (0, 0)), "edge")
        return builder.add_instruction(Opcode.NEAREST, 1, rows, interleave_pairs(centers))
