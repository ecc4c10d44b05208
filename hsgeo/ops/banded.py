"""Sparse linear ops (band selection, derivatives, PLSR) with wavelet soft thresholding."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hsgeo.ops.base import require_array, require_condition
from hsgeo.ops.tile.interpreter import Opcode
from hsgeo.ops.tile.program import ProgramBuilder, TileOp
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class Banded(TileOp):
    """Multiply by a CSR matrix, add `bias`, and soft-threshold each row by `shrink`.

    >>> difference = Banded.from_matrix([[-1, 1, 0], [0, -1, 1]], shrink=0.5)
    >>> difference(np.array([[1], [4], [4.25]], dtype="float32")).ravel().tolist()
    [2.5, 0.0]
    """

    n_in: int
    row_starts: Array
    columns: Array
    weights: Array
    bias: Array
    shrink: Array

    def __post_init__(self) -> None:
        require_array(self.shrink, np.float32, None)
        require_array(self.bias, np.float32, len(self.shrink))
        require_array(self.weights, np.float32, None)
        require_array(self.columns, np.uint32, len(self.weights))
        require_array(self.row_starts, np.int64, len(self.shrink) + 1)
        spans_weights = self.row_starts[0] == 0 and self.row_starts[-1] == len(self.weights)
        require_condition(spans_weights, "row starts that span the weights")
        require_condition(np.all(np.diff(self.row_starts) >= 0), "ascending row starts")
        require_condition(
            self.n_in > 0 and np.all(self.columns < self.n_in), "columns within the input"
        )

    @classmethod
    def from_matrix(cls, matrix: Any, bias: ArrayLike = 0.0, shrink: ArrayLike = 0.0) -> Banded:
        """Convert a dense or sparse ``(n_out, n_in)`` matrix.

        `bias` and `shrink` are scalars, or have one value per row.
        """
        if hasattr(matrix, "tocsr"):
            matrix = matrix.tocsr().astype(np.float32)
            matrix.eliminate_zeros()
            matrix.sort_indices()
            starts, columns, weights = matrix.indptr, matrix.indices, matrix.data
        else:  # so that mapping need not import SciPy
            matrix = np.asarray(matrix, np.float32)
            rows, columns = np.nonzero(matrix)
            starts = np.searchsorted(rows, range(len(matrix) + 1))
            weights = matrix[rows, columns]
        n_out, n_in = matrix.shape
        return cls(
            n_in=int(n_in),
            row_starts=starts.astype(np.int64),
            columns=columns.astype(np.uint32),
            weights=weights,
            bias=np.full(n_out, bias, np.float32),
            shrink=np.full(n_out, shrink, np.float32),
        )

    @classmethod
    def from_selection(cls, index: Indices, n_in: int) -> Banded:
        """Return the op that selects the bands at `index` from `n_in` bands."""
        row_count = len(index)
        zeros = np.zeros(row_count, np.float32)
        return cls(
            n_in=n_in,
            row_starts=np.arange(row_count + 1, dtype=np.int64),
            columns=index.astype(np.uint32),
            weights=np.ones(row_count, np.float32),
            bias=zeros,
            shrink=zeros,
        )

    @classmethod
    def from_scale(cls, scale: Array, bias: ArrayLike = 0.0) -> Banded:
        """Return the op that multiplies each band by its `scale` and adds `bias`."""
        from scipy import sparse

        return cls.from_matrix(sparse.diags_array(np.asarray(scale, float)), bias)

    @classmethod
    def build_averaging(cls, n_in: int, max_bands: int, bias: float = 0.0) -> Banded:
        """Return the op that averages adjacent bands into at most `max_bands` bins."""
        bins = np.arange(n_in) * min(n_in, max_bands) // n_in
        return cls.from_matrix(
            (bins == np.unique(bins)[:, None]) / np.bincount(bins)[:, None], bias
        )

    @classmethod
    def fit_standardization(cls, table: Array) -> Banded:
        """Return the op that centers each column of `table` and scales it to unit variance.

        Constant columns are not scaled.
        """
        scale = 1 / np.where(np.ptp(table, axis=0) > 0, table.std(axis=0, dtype=float), 1)
        return cls.from_scale(scale, -scale * table.mean(axis=0, dtype=float))

    @property
    def n_out(self) -> int:
        return len(self.shrink)

    @property
    def is_selection(self) -> bool:
        """Whether each output is one of the inputs."""
        return (
            np.array_equal(self.row_starts, np.arange(self.n_out + 1))
            and bool(np.all(self.weights == 1))
            and not (self.bias.any() or self.shrink.any())
        )

    @property
    def matrix(self) -> Any:
        """The weights as a SciPy sparse array."""
        from scipy import sparse

        parts = (self.weights.astype(float), self.columns, self.row_starts)
        return sparse.csr_array(parts, shape=(self.n_out, self.n_in))

    @property
    def cost(self) -> int:
        """The relative run time: 1 per weight in a pair of rows, 2 per other, and 5 per row."""
        unpaired_count = np.diff(self.row_starts)[self._pair_rows()[1]].sum()
        return len(self.weights) + int(unpaired_count) + 5 * self.n_out

    def compose_with(self, other: Banded) -> Banded:
        """Return the op that applies this op and then `other`. Requires `shrink` to be 0."""
        bias = other.matrix @ self.bias + other.bias
        return Banded.from_matrix(other.matrix @ self.matrix, bias, other.shrink)

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        if self.is_selection:
            return rows[self.columns]
        output_rows = np.empty(self.n_out, int)
        for opcode, groups in zip((Opcode.ROW_PAIRS, Opcode.ROWS), self._pair_rows(), strict=True):
            if groups.size:
                operands = self._pack_operands(groups, rows)
                output_rows[groups.ravel()] = builder.add_instruction(
                    opcode, groups.size, *operands
                )
        return output_rows

    def _pair_rows(self) -> tuple[Indices, Indices]:
        """Return pairs of rows with the same columns, which share their loads, and the others."""
        pairs = []
        unpaired_by_columns: dict[bytes, int] = {}
        for row, (start, stop) in enumerate(pairwise(self.row_starts.tolist())):
            key = self.columns[start:stop].tobytes()
            if key in unpaired_by_columns:
                pairs.append((unpaired_by_columns.pop(key), row))
            else:
                unpaired_by_columns[key] = row
        others = list(unpaired_by_columns.values())
        return np.array(pairs, int).reshape(-1, 2), np.array(others, int).reshape(-1, 1)

    def _pack_operands(self, groups: Indices, input_rows: Indices) -> tuple[Array, Array]:
        """Return the integers and floats for `groups` of rows that have the same columns."""
        counts = np.diff(self.row_starts)[groups[:, 0]]
        stops = np.cumsum(counts)
        starts = stops - counts
        offsets = np.repeat(self.row_starts[groups] - starts[:, None], counts, axis=0)
        indices = offsets + np.arange(stops[-1])[:, None]
        integers = np.insert(input_rows[self.columns[indices[:, 0]]], starts, counts)
        bounds = np.stack([self.bias[groups], self.shrink[groups]], axis=1)
        positions = np.c_[starts, stops].ravel()
        floats = np.insert(self.weights[indices], positions, np.concatenate(bounds), axis=0)
        return integers, floats
