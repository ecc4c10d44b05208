"""Apply a trained neural network. Only a GPU needs torch."""

import copy
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hsgeo.ops.base import require_array, require_condition, require_row_count
from hsgeo.runtime.array_types import BATCH_PIXELS, Array, PixelBatch
from hsgeo.runtime.torch_device import resolve_device, use_exact_arithmetic

if TYPE_CHECKING:
    from hsgeo.ops.folded.builder import FoldedNetwork

# The limit on the features of one chunk of pixels, for the GPU's memory.
_MAX_GPU_CHUNK_VALUES = 2**26
# With fewer pixels, launching a GPU's kernels takes longer than running them.
_GPU_BATCH_PIXELS = 10 * BATCH_PIXELS


@dataclass(frozen=True, eq=False)
class Network:
    """An `architecture` of `hsgeo.ops.layers`, its `sizes`, and its flattened `parameters`.

    The `device` is not stored in a model file.
    """

    architecture: str
    n_in: int
    n_out: int
    sizes: Array
    parameters: Array
    device: str = field(default="cpu", init=False)

    def __post_init__(self) -> None:
        require_array(self.parameters, np.float32, None)
        require_array(self.sizes, np.int64, None)
        require_condition(min(self.n_in, self.n_out) > 0, "inputs and outputs")
        require_condition(np.all((self.sizes >= 0) & (self.sizes <= 512)), "sizes up to 512")
        require_condition(self._folded_network, "the parameters of the architecture")

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        require_row_count(batch, self.n_in)
        return self._run_on_gpu(batch) if self.uses_gpu else self._folded_network(batch)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached modules: a cluster's worker resolves `device` for its own hardware."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def to_device(self, device: str) -> Network:
        """Return a copy that runs on `device`, which is a torch device name or "auto"."""
        network = copy.copy(self)
        object.__setattr__(network, "device", device)
        return network

    @property
    def uses_gpu(self) -> bool:
        return self._resolved_device != "cpu"

    @property
    def batch_size(self) -> int:
        """The preferred number of pixels in one call."""
        return _GPU_BATCH_PIXELS if self.uses_gpu else BATCH_PIXELS

    def load_module(self) -> Any:
        """Return a new torch module on the CPU, in evaluation mode."""
        import torch

        from hsgeo.ops.layers import ARCHITECTURES, restore_parameters

        with torch.device("meta"):  # skips random initialization
            module = ARCHITECTURES[self.architecture](self.n_in, self.n_out, *self.sizes.tolist())
        restore_parameters(module, self.parameters)
        return module.eval()

    @cached_property
    def _resolved_device(self) -> str:
        return resolve_device(self.device)

    @cached_property
    def _gpu_module(self) -> Any:
        return self.load_module().to(self._resolved_device)

    @cached_property
    def _folded_network(self) -> FoldedNetwork:
        from hsgeo.ops.folded.architectures import fold_network

        sizes = self.sizes.tolist()
        return fold_network(self.architecture, self.n_in, self.n_out, sizes, self.parameters)

    def _run_on_gpu(self, batch: PixelBatch) -> PixelBatch:
        import torch

        chunk_size = max(1, _MAX_GPU_CHUNK_VALUES // self._folded_network.row_count)
        with torch.inference_mode(), use_exact_arithmetic(self._resolved_device):
            chunks = torch.from_numpy(batch).to(self._resolved_device).T.split(chunk_size)
            return torch.cat([self._gpu_module(chunk) for chunk in chunks]).cpu().numpy().T
