"""The stored form of ops in a model file.

The keys are a file format: users' files contain them, so they never change.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Annotated, Any, cast

import numpy as np
from msgspec import Meta, Struct

from hsgeo.ops import OPS, Branches, Op
from hsgeo.ops.base import require_condition
from hsgeo.runtime.array_types import Array

# The stored keys of each kind, in the order of its constructor's parameters.
OP_KEYS = {
    "banded": ("n_in", "row_starts", "columns", "weights", "bias", "shrink"),
    "branches": ("branches",),
    "continuum": ("axis",),
    "eemd": ("noise", "edges", "modes"),
    "forest": ("n_in", "roots", "band", "threshold", "children", "leaves"),
    "index_grades": ("slope", "breaks", "others"),
    "kernel": ("centres", "weights", "shape"),
    "msc": ("reference",),
    "nearest": ("centres",),
    "network": ("architecture", "n_in", "n_out", "sizes", "parameters"),
    "pointwise": ("n_in", "function", "low", "high"),
    "snv": ("n_in",),
    "softmax": ("n_in",),
}
_KINDS_BY_TYPE = {op_type: kind for kind, op_type in OPS.items()}


class StoredOp(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """An op's kind, its scalars, and the names of the archive members that contain its arrays."""

    kind: str
    settings: dict[str, Annotated[int, Meta(le=2**24)] | float | str] = {}
    arrays: dict[str, str] = {}
    branches: list[list["StoredOp"]] = []


def encode_ops(ops: Sequence[Op], write_array: Callable[[Array], str]) -> list[StoredOp]:
    """Return the stored form of `ops`. `write_array` stores an array and returns its name."""
    return [_encode_op(op, write_array) for op in ops]


def decode_ops(stored_ops: list[StoredOp], read_array: Callable[[str], Array]) -> tuple[Op, ...]:
    """Construct ops. Raise `ValueError` for a missing or unknown key, or an invalid value."""
    return tuple(_decode_op(stored, read_array) for stored in stored_ops)


def _encode_op(op: Op, write_array: Callable[[Array], str]) -> StoredOp:
    stored = StoredOp(_KINDS_BY_TYPE[type(op)])
    if isinstance(op, Branches):
        stored.branches = [encode_ops(branch, write_array) for branch in op.branches]
        return stored
    values = [getattr(op, field.name) for field in fields(cast(Any, op)) if field.init]
    for key, value in zip(OP_KEYS[stored.kind], values, strict=True):
        if isinstance(value, np.ndarray):
            stored.arrays[key] = write_array(value)
        else:
            stored.settings[key] = np.array(value).item()
    return stored


def _decode_op(stored: StoredOp, read_array: Callable[[str], Array]) -> Op:
    require_condition(stored.kind in OP_KEYS, f"a supported op kind, not {stored.kind}")
    values: dict[str, Any] = dict(stored.settings)
    values |= {key: read_array(member_name) for key, member_name in stored.arrays.items()}
    if stored.branches:
        values["branches"] = tuple(decode_ops(branch, read_array) for branch in stored.branches)
    keys = OP_KEYS[stored.kind]
    require_condition(
        set(values) == set(keys), f"the keys {keys} in {stored.kind}, not {tuple(values)}"
    )
    op = OPS[stored.kind](*(values[key] for key in keys))
    require_condition(type(op.n_in) is int and type(op.n_out) is int, "integer band counts")
    return op
