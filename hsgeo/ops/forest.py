"""Decision forest inference: average the leaf values of all trees for each pixel."""

from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_array, require_condition
from hsgeo.ops.tile.interpreter import Opcode
from hsgeo.ops.tile.program import ProgramBuilder, TileOp
from hsgeo.ops.tile.trees import pack_trees
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class Forest(TileOp):
    """Decision trees whose nodes share one index range: the splits first, then the leaves.

    Attributes
    ----------
    roots
        The index of each tree's root node.
    band, threshold, children
        For each split. A value above the threshold goes to the second child.
    leaves
        ``(leaf, n_out)``: for classification, the class fractions in each leaf.
    """

    n_in: int
    roots: Array
    band: Array
    threshold: Array
    children: Array
    leaves: Array

    def __post_init__(self) -> None:
        require_array(self.roots, np.uint32, None)
        require_array(self.band, np.uint32, None)
        split_count = len(self.band)
        require_array(self.threshold, np.float32, split_count)
        require_array(self.children, np.uint32, split_count, 2)
        require_array(self.leaves, np.float32, None, None)
        node_count = split_count + len(self.leaves)
        require_condition(np.all(self.band < self.n_in), "splits on bands of the input")
        require_condition(
            len(self.roots) and np.all(self.roots < node_count), "roots among the nodes"
        )
        is_ordered = (self.children > np.arange(split_count)[:, None]) & (
            self.children < node_count
        )
        require_condition(is_ordered.all(), "every child to come after its parent")

    @property
    def n_out(self) -> int:
        return int(self.leaves.shape[1])

    def emit(self, builder: ProgramBuilder, rows: Indices) -> Indices:
        # In this order the roots come first, and siblings are adjacent.
        nodes = np.concatenate([self.roots, self.children.ravel()]).astype(np.intp)
        split_count, tree_count = len(self.band), len(self.roots)
        is_split = nodes < split_count
        splits = np.minimum(nodes, split_count)
        operands = pack_trees(
            tree_count,
            rows=rows[np.append(self.band, np.uint32(0))[splits]],
            thresholds=np.append(self.threshold, np.float32(np.inf))[splits],
            first_children=np.where(is_split, tree_count + 2 * nodes, np.arange(len(nodes))),
            values=self.leaves[nodes[~is_split] - split_count],
        )
        return builder.add_instruction(Opcode.FOREST, *operands)[: self.n_out]
