"""Descend decision trees for the pixels of a tile.

A tree's top levels have few splits, so all of them are evaluated, for all lanes at once. Below
those, eight pixels descend together, one level at a time. Their steps are independent and have no
branches, so the processor overlaps them. They compare values as integer keys, which is faster.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import register_jitable

from hsgeo.ops.tile import simd
from hsgeo.ops.tile.simd import LANES, define_intrinsic
from hsgeo.runtime.array_types import Array, Indices, PixelBatch
from hsgeo.runtime.jit import compile_inline, compile_kernel

_OCTET = 8
_TOP_DEPTH = 5
_TOP_SPLIT_COUNT = 2**_TOP_DEPTH - 1
_TOP_LENGTH = 3 * _TOP_SPLIT_COUNT + 1
# Trees are descended this far before checking whether every pixel has reached a leaf.
_UNCHECKED_DEPTH = 10
_HEADER_LENGTH = 4
_SIGN_BIT = -(2**31)

_INDEX = ir.IntType(64)
_WORD = ir.IntType(32)
_nodes = types.UniTuple(types.uint32, _OCTET)
_words = types.uint32[::1]
_floats = types.float32[::1]


def pack_trees(
    tree_count: int, rows: Indices, thresholds: Array, first_children: Indices, values: Array
) -> tuple[int, Array, Array]:
    """Return the number of rows that `average_trees` writes, its integers, and its floats.

    The arguments describe each node: the roots first, and siblings adjacent. A leaf is its own
    first child, and has an infinite threshold. `values` are those of the leaves, in order.
    """
    is_leaf = first_children == np.arange(len(rows))
    levels = [np.arange(tree_count)[:, None]]
    for _ in range(_TOP_DEPTH):
        parents = levels[-1].repeat(2, axis=1)
        levels.append(first_children[parents] + np.arange(parents.shape[1]) % 2 * ~is_leaf[parents])
    top_splits = np.hstack(levels[:-1])
    tops = np.hstack([rows[top_splits], thresholds[top_splits].view(np.uint32), levels[-1]])

    input_rows, input_indices = np.unique(rows, return_inverse=True)
    keys = _to_key((thresholds + np.float32(0)).view(np.int32))  # -0 becomes 0
    splits = np.c_[input_indices * LANES, np.where(is_leaf, -1, keys)]
    output_count = values.shape[1]
    values = np.pad(values, ((0, 0), (0, -output_count % _OCTET)))
    # Most leaves have one class, so the distinct ones fit the cache.
    rows_as_bytes = values.view(f"V{values[0].nbytes}").ravel()
    _, distinct, leaf_indices = np.unique(rows_as_bytes, return_index=True, return_inverse=True)
    values = values[distinct]
    value_indices = leaf_indices[np.cumsum(is_leaf) - 1] * (values.shape[1] // _OCTET)
    header = len(input_rows), output_count, tree_count, len(rows)
    parts = header, input_rows, tops.ravel(), splits.ravel(), first_children, value_indices
    row_count = output_count + values.shape[1] + len(input_rows) + 1
    return row_count, np.concatenate(parts, dtype=np.uint32, casting="unsafe"), values


@compile_kernel
def average_trees(tile: PixelBatch, target: int, integers: Array, values: Array) -> None:
    """Write the mean leaf values of all trees from row `target`, and use the rows after them."""
    input_count, output_count, tree_count, node_count = integers[:_HEADER_LENGTH]
    input_rows = integers[_HEADER_LENGTH:][:input_count]
    tops = integers[_HEADER_LENGTH + input_count :]
    splits = tops[tree_count * _TOP_LENGTH :]
    first_children, value_indices = splits[2 * node_count :], splits[3 * node_count :]
    octet_count = (output_count + _OCTET - 1) // _OCTET
    floats = tile.reshape(-1)
    sums = floats[(target + output_count) * LANES :][: octet_count * _OCTET * LANES]
    words = floats[(target + output_count) * LANES + len(sums) :].view(np.uint32)
    top_nodes, keys = words[:LANES], words[LANES:]

    bits = floats.view(np.int32)
    for index in range(input_count):
        row_start, key_start = np.uint64(input_rows[index] * LANES), np.uint64(index * LANES)
        for lane in range(np.uint64(LANES)):
            keys[key_start + lane] = _to_key(bits[row_start + lane])
    sums[:] = 0
    for tree in range(tree_count):
        _descend_top(tile, tops, tree * _TOP_LENGTH, top_nodes)
        for start in range(0, LANES, _OCTET):
            nodes, lane_keys = _load_nodes(top_nodes, start), keys[start:]
            for _ in range(_TOP_DEPTH, _UNCHECKED_DEPTH):
                nodes = _descend_level(nodes, lane_keys, splits, first_children)
            while _has_splits(nodes, first_children):
                nodes = _descend_level(nodes, lane_keys, splits, first_children)
            for octet in range(octet_count):
                for lane in range(_OCTET):
                    value_index = value_indices[nodes[lane]] + octet
                    _add_octet(sums, octet * LANES + start + lane, values, value_index)
    for output in range(output_count):
        output_sums = sums[output // _OCTET * _OCTET * LANES + output % _OCTET :]
        for lane in range(LANES):
            tile[target + output, lane] = output_sums[lane * _OCTET] / np.float32(tree_count)


@register_jitable
def _to_key(bits: Any) -> Any:
    """Convert a float32's int32 `bits` to a value that, as uint32, sorts like the float."""
    return bits ^ ((bits >> 31) | _SIGN_BIT)


@compile_inline
def _has_splits(nodes: Any, first_children: Array) -> bool:
    differences = np.uint32(0)
    for node in nodes:
        differences |= first_children[node] ^ node
    return bool(differences)


@define_intrinsic(types.none(types.float32[:, ::1], _words, types.intp, _words))
def _descend_top(builder: Any, tile: Any, tops: Any, start: Any, nodes: Any) -> None:
    """Write the node that each lane reaches below the top levels.

    From `start`, `tops` has the splits' rows and thresholds in heap order, and then those nodes.
    """

    def load_word(index: int) -> Any:
        return builder.load(builder.gep(builder.gep(tops, [start]), [_INDEX(index)]))

    def select_nodes(split: int) -> Any:
        if split >= _TOP_SPLIT_COUNT:
            return simd.emit_broadcast(builder, load_word(_TOP_SPLIT_COUNT + split))
        below, above = select_nodes(2 * split + 1), select_nodes(2 * split + 2)
        values = simd.emit_row_load(builder, tile, builder.zext(load_word(split), _INDEX))
        threshold = builder.bitcast(load_word(_TOP_SPLIT_COUNT + split), ir.FloatType())
        is_above = builder.fcmp_ordered(">", values, simd.emit_broadcast(builder, threshold))
        return builder.select(is_above, above, below)

    result = select_nodes(0)
    builder.store(result, builder.bitcast(nodes, result.type.as_pointer()), align=4)


@define_intrinsic(_nodes(_words, types.intp))
def _load_nodes(builder: Any, nodes: Any, start: Any) -> Any:
    pointer_type = ir.ArrayType(_WORD, _OCTET).as_pointer()
    return builder.load(builder.bitcast(builder.gep(nodes, [start]), pointer_type))


@define_intrinsic(_nodes(_nodes, _words, _words, _words))
def _descend_level(builder: Any, nodes: Any, keys: Any, splits: Any, first_children: Any) -> Any:
    """Return the child of each of `nodes`. Unrolling keeps all of them in registers."""
    for lane in range(_OCTET):
        node = builder.zext(builder.extract_value(nodes, lane), _INDEX)
        split = builder.gep(splits, [builder.shl(node, _INDEX(1))])
        key_index = builder.zext(builder.load(split), _INDEX)
        key = builder.load(builder.gep(builder.gep(keys, [key_index]), [_INDEX(lane)]))
        is_above = builder.icmp_unsigned(">", key, builder.load(builder.gep(split, [_INDEX(1)])))
        first_child = builder.load(builder.gep(first_children, [node]))
        child = builder.add(first_child, builder.zext(is_above, _WORD))
        nodes = builder.insert_value(nodes, child, lane)
    return nodes


@define_intrinsic(types.none(_floats, types.intp, _floats, types.intp))
def _add_octet(builder: Any, target: Any, target_index: Any, source: Any, source_index: Any) -> Any:
    """Add 8 values of `source` to `target`. The indices count groups of 8."""
    pointer_type = ir.VectorType(ir.FloatType(), _OCTET).as_pointer()
    total = builder.gep(builder.bitcast(target, pointer_type), [target_index])
    term = builder.gep(builder.bitcast(source, pointer_type), [source_index])
    builder.store(
        builder.fadd(builder.load(total, align=4), builder.load(term, align=4)), total, align=4
    )
