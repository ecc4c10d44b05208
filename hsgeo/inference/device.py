"""Select the device on which a model's neural networks run."""

from collections.abc import Sequence
from dataclasses import replace

from hsgeo.model.types import Model
from hsgeo.ops import Branches, Network, Op, iterate_ops
from hsgeo.runtime.array_types import BATCH_PIXELS
from hsgeo.runtime.torch_device import check_device


def assign_device[M: Model](model: M, device: str) -> M:
    """Return `model` with its networks on `device`. A model without any is returned as it is."""
    if not _list_networks(model):
        return model
    check_device(device)
    return replace(model, ops=_assign_ops(model.ops, device))


def choose_batch_size(model: Model) -> int:
    """Return the number of pixels that `model` should predict in one call."""
    return max((network.batch_size for network in _list_networks(model)), default=BATCH_PIXELS)


def uses_gpu(model: Model) -> bool:
    return any(network.uses_gpu for network in _list_networks(model))


def _list_networks(model: Model) -> list[Network]:
    return [op for op in iterate_ops(model.ops) if isinstance(op, Network)]


def _assign_ops(ops: Sequence[Op], device: str) -> tuple[Op, ...]:
    def assign_op(op: Op) -> Op:
        if isinstance(op, Branches):
            return Branches(tuple(_assign_ops(branch, device) for branch in op.branches))
        return op.to_device(device) if isinstance(op, Network) else op

    return tuple(map(assign_op, ops))
