"""The networks' layers, in torch. Their order and shapes are part of the model file format."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from hsgeo.ops.layers.convolutional import build_cnn, build_residual_cnn
from hsgeo.ops.layers.resnet_transformer import build_resnet_transformer
from hsgeo.runtime.array_types import Array

# Each takes the input count, the output count, its sizes and optionally `dropout`.
ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "cnn": build_cnn,
    "residual_cnn": build_residual_cnn,
    "resnet_transformer": build_resnet_transformer,
}


def get_learned_tensors(module: nn.Module) -> list[Tensor]:
    """Return the learned floating-point tensors of `module`, in storage order."""
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]


def flatten_parameters(module: nn.Module) -> Array:
    """Return a copy of all parameters of `module` as one vector."""
    return torch.cat([tensor.flatten() for tensor in get_learned_tensors(module)]).cpu().numpy()


def restore_parameters(module: nn.Module, values: Array) -> None:
    """Give `module` a copy of `values`, as returned by `flatten_parameters`, on the CPU."""
    chunks = iter(torch.tensor(values).split([t.numel() for t in get_learned_tensors(module)]))
    state = {
        # The only integer tensor is a batch norm's count of batches.
        name: next(chunks).view(tensor.shape) if tensor.is_floating_point() else torch.tensor(0)
        for name, tensor in module.state_dict().items()
    }
    # Unlike `to_empty`, assignment does not import sympy, which takes about a second.
    module.load_state_dict(state, assign=True)
