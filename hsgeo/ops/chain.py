"""Apply ops in sequence or in parallel branches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from hsgeo.ops.base import Op, require_condition, require_row_count
from hsgeo.ops.tile.program import Program, ProgramBuilder, TileOp, emit_ops
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import BATCH_PIXELS, Array, Indices, PixelBatch


class Chain:
    """Ops applied in order, for both training and mapping."""

    def __init__(self, ops: Sequence[Op]) -> None:
        _require_matching_shapes(ops)
        self._stages: list[Op] = []
        for is_compilable, group in groupby(ops, _is_compilable):
            run = list(group)
            self._stages += [Program(run)] if is_compilable else run

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        """Apply the ops to a `batch` of shape ``(band, pixel)``."""
        for stage in self._stages:
            batch = stage(np.ascontiguousarray(batch))
        return batch

    def transform_table(self, table: Array, workers: int | None = 1) -> Array:
        """Apply the ops to a `table` of shape ``(sample, band)``, on `workers` threads."""

        def transform_chunk(chunk: Array) -> Array:
            return self(np.ascontiguousarray(chunk.T, np.float32)).T

        workers = parallel.resolve_worker_count(workers)
        min_chunk_count = -(-len(table) // BATCH_PIXELS)
        chunk_count = max(min(workers, len(table)), min_chunk_count, 1)
        chunks = np.array_split(table, chunk_count)
        return np.concatenate(parallel.map_items(transform_chunk, chunks, workers))


@dataclass(frozen=True, eq=False)
class Branches(TileOp):
    """Chains that all take the same input. Their outputs are stacked in order.

    >>> from hsgeo.ops import Banded
    >>> op = Branches(((Banded.from_matrix([[1, 1]]),), (Banded.from_matrix([[1, -1]]),)))
    >>> op(np.array([[3], [2]], dtype="float32")).ravel().tolist()
    [5.0, 1.0]
    """

    branches: tuple[tuple[Op, ...], ...]

    def __post_init__(self) -> None:
        require_condition(self.branches and all(self.branches), "ops in every branch")
        require_condition(
            all(ops[0].n_in == self.n_in for ops in self.branches), "branches with equal n_in"
        )
        for ops in self.branches:
            _require_matching_shapes(ops)

    @property
    def n_in(self) -> int:
        return self.branches[0][0].n_in

    @property
    def n_out(self) -> int:
        return sum(ops[-1].n_out for ops in self.branches)

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        return np.concatenate([emit_ops(ops, builder, rows) for ops in self.branches])

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        require_row_count(batch, self.n_in)
        return np.concatenate([chain(batch) for chain in self._chains])

    @cached_property
    def _chains(self) -> list[Chain]:
        return [Chain(ops) for ops in self.branches]


def iterate_ops(ops: Sequence[Op]) -> Iterator[Op]:
    """Yield every op, including those nested in branches."""
    for op in ops:
        yield op
        if isinstance(op, Branches):
            for branch in op.branches:
                yield from iterate_ops(branch)


def _require_matching_shapes(ops: Sequence[Op]) -> None:
    shapes_match = all(first.n_out == second.n_in for first, second in pairwise(ops))
    require_condition(shapes_match, "consecutive ops with matching n_out and n_in")


def _is_compilable(op: Op) -> bool:
    return all(isinstance(nested, TileOp) for nested in iterate_ops([op]))
