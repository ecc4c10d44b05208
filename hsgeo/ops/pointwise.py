"""Elementwise functions."""

from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_condition
from hsgeo.ops.tile.functions import Function
from hsgeo.ops.tile.interpreter import Opcode
from hsgeo.ops.tile.program import ProgramBuilder, TileOp
from hsgeo.runtime.array_types import Indices

_FUNCTIONS = {
    "clip": Function.CLIP,
    "exp": Function.EXP,
    "log": Function.LOG,
    "square": Function.SQUARE,
}
_MAX_MAGNITUDE = 1e18  # its square still fits a float32


@dataclass(frozen=True, eq=False)
class Pointwise(TileOp):
    """Clip each value to the range from `low` to `high`, then apply `function`.

    >>> Pointwise(2, "square", low=0)(np.array([[-2], [3]], dtype="float32")).ravel().tolist()
    [0.0, 9.0]
    """

    n_in: int
    function: str
    low: float = -_MAX_MAGNITUDE
    high: float = _MAX_MAGNITUDE

    def __post_init__(self) -> None:
        require_condition(
            self.function in _FUNCTIONS, f"one of the functions {', '.join(_FUNCTIONS)}"
        )
        require_condition(
            self.low <= self.high and (self.function != "log" or self.low > 0), "a valid range"
        )

    @property
    def n_out(self) -> int:
        return self.n_in

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        integers = np.r_[_FUNCTIONS[self.function], rows]
        return builder.add_instruction(Opcode.POINTWISE, len(rows), integers, [self.low, self.high])
