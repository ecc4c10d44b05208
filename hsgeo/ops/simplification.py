"""Optimize a chain of ops: prune unused rows and fuse linear ops."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsgeo.ops.banded import Banded
from hsgeo.ops.base import Op
from hsgeo.ops.chain import Branches
from hsgeo.ops.pointwise import Pointwise
from hsgeo.runtime.array_types import Indices


def simplify_ops(ops: Sequence[Op]) -> tuple[Indices, list[Op]]:
    """Return the indices of the required input bands, and cheaper ops that take only those.

    Rows that no later op reads are removed. Adjacent matrices are then multiplied wherever the
    product costs less than the pair.
    """
    required_rows: Indices = np.arange(ops[-1].n_out)
    pruned: list[Op] = []
    for op in reversed(ops):
        if isinstance(op, Banded):
            rows = op.matrix[required_rows]
            input_rows = np.unique(rows.indices) if rows.nnz else np.arange(1)
            pruned.append(
                Banded.from_matrix(
                    rows[:, input_rows], op.bias[required_rows], op.shrink[required_rows]
                )
            )
            required_rows = input_rows
        elif isinstance(op, Pointwise):
            pruned.append(replace(op, n_in=len(required_rows)))
        else:
            pruned += _build_selection(required_rows, op.n_out)
            if isinstance(op, Branches):
                required_rows, op = _simplify_branches(op)
            else:
                required_rows = np.arange(op.n_in)
            pruned.append(op)
    return required_rows, _fuse_linear_ops(pruned[::-1])


def _simplify_branches(op: Branches) -> tuple[Indices, Op]:
    simplified = [simplify_ops(branch) for branch in op.branches]
    required_rows = np.unique(np.concatenate([input_rows for input_rows, _ in simplified]))
    branches = []
    for input_rows, ops in simplified:
        selection = _build_selection(np.searchsorted(required_rows, input_rows), len(required_rows))
        branches.append(tuple(_fuse_linear_ops([*selection, *ops])))
    return required_rows, Branches(tuple(branches))


def _build_selection(index: Indices, row_count: int) -> list[Op]:
    return [Banded.from_selection(index, row_count)] if len(index) < row_count else []


def _fuse_linear_ops(ops: list[Op]) -> list[Op]:
    fused: list[Op] = []
    for op in ops:
        while fused and (product := _compose_if_cheaper(fused[-1], op)):
            op = product
            fused.pop()
        fused.append(op)
    return fused


def _compose_if_cheaper(first: Op, second: Op) -> Banded | None:
    if not (isinstance(first, Banded) and isinstance(second, Banded)) or first.shrink.any():
        return None
    product = first.compose_with(second)
    return product if product.cost <= first.cost + second.cost else None
