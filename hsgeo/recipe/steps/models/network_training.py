"""The training loop common to all neural networks."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from hsgeo.core.figures import Figure, Series
from hsgeo.errors import RecipeError
from hsgeo.language import mark_label
from hsgeo.messages import Message
from hsgeo.ops.network import Network
from hsgeo.options.types import Task
from hsgeo.recipe.steps.base import Step, StepRole, TrainingData
from hsgeo.runtime import parallel, progress
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.torch_device import (
    check_device,
    require_torch,
    resolve_device,
    use_exact_arithmetic,
)
from hsgeo.stats import folds

Epochs = Annotated[int, Meta(ge=1, le=100_000, description="Maximum number of epochs.")]
Patience = Annotated[int, Meta(ge=1, description="Epochs without improvement before stopping.")]
BatchSize = Annotated[int, Meta(ge=2, description="Maximum number of samples per batch.")]
LearningRate = Annotated[float, Meta(gt=0, le=1, description="Initial learning rate of Adam.")]
Decay = Annotated[float, Meta(gt=0, le=1, description="Decay factor of the learning rate.")]
DecayEpochs = Annotated[int, Meta(ge=1, description="Epochs between learning rate decays.")]
WeightDecay = Annotated[float, Meta(ge=0, le=1, description="L2 penalty.")]
Dropout = Annotated[float, Meta(ge=0, lt=1, description="Dropout rate before the dense layers.")]
Noise = Annotated[
    float, Meta(ge=0, le=10, description="Standard deviation of noise added to training inputs.")
]

_MIN_SAMPLES = 3
# A small data set would otherwise get one update per epoch, and stop long before convergence.
_MIN_BATCHES_PER_EPOCH = 4
# Below this batch size, thread synchronization takes longer than the computation.
_MIN_MULTITHREADED_BATCH_SIZE = 800

# torch's random generator is process-wide, so concurrent fits would interleave their draws.
_torch_state_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class NetworkStep(Step):
    """A network trained by Adam with step decay, and early stopping on a validation set.

    The defaults are those of the desertification paper's Table 3.
    """

    role = StepRole.MODEL
    architecture: ClassVar[str]
    validation_fraction: ClassVar[float] = 0.1

    epochs: Epochs = 500
    patience: Patience = 50
    batch_size: BatchSize = 1000
    learning_rate: LearningRate = 0.0005
    decay: Decay = 0.2
    decay_epochs: DecayEpochs = 200
    weight_decay: WeightDecay = 0.0001
    dropout: Dropout = 0.1
    noise: Noise = 0.3

    def check_environment(self, device: str) -> None:
        require_torch()
        check_device(device)

    def describe_workload(self) -> Message:
        return Message.from_text(t"Each fit trains a network for up to {self.epochs:,} epochs.")

    def train_network(
        self, data: TrainingData, sizes: list[int], rng: np.random.Generator
    ) -> tuple[Network, Callable[[], Figure]]:
        """Fit to `data` of about unit variance. Return the op and a builder of its loss chart."""
        import torch

        from hsgeo.ops import layers

        sample_count = len(data.y)
        if sample_count < _MIN_SAMPLES:
            raise RecipeError(
                t"A network requires at least {_MIN_SAMPLES} samples, but there are "
                t"{sample_count}. Use another recipe."
            )
        shape = data.spectra.shape[1], len(data.names)
        # Split by sample, not by group: a held-out group would be missing from the final model.
        validation_mask = folds.split_holdout(
            data.strata, np.arange(sample_count), self.validation_fraction, rng
        )
        device = resolve_device(data.device)
        seed = int(rng.integers(2**31))
        with (
            _scope_torch_state(seed, self._choose_thread_count(data)),
            use_exact_arithmetic(device),
        ):
            module = layers.ARCHITECTURES[self.architecture](*shape, *sizes, dropout=self.dropout)
            x = torch.tensor(data.spectra, dtype=torch.float32)
            y = torch.tensor(data.y)
            y = y.float().reshape(len(y), -1) if y.is_floating_point() else y.long()
            mask = torch.tensor(validation_mask)
            train_set = x[~mask].to(device), y[~mask].to(device)
            validation_set = x[mask].to(device), y[mask].to(device)
            parameters, losses = self._run_epochs(module.to(device), train_set, validation_set)

        if not np.isfinite(losses[:, 1]).any():
            raise RecipeError(
                t"The network's loss is not finite. Reduce learning_rate, which is "
                t"{self.learning_rate:g}."
            )
        network = Network(self.architecture, *shape, np.array(sizes, np.int64), parameters)
        return network, partial(_build_loss_figure, losses, data.task)

    def _choose_thread_count(self, data: TrainingData) -> int:
        batch_size = min(len(data.y) // _MIN_BATCHES_PER_EPOCH, self.batch_size)
        if batch_size < _MIN_MULTITHREADED_BATCH_SIZE:
            return 1
        return parallel.resolve_worker_count(data.workers)

    def _run_epochs(self, module: Any, train_set: Any, validation_set: Any) -> tuple[Array, Array]:
        """Return the best parameters, and the training and validation losses as ``(epoch, 2)``."""
        import torch

        from hsgeo.ops.layers import flatten_parameters

        x, y = train_set
        validation_x, validation_y = validation_set
        batch_count = max(_MIN_BATCHES_PER_EPOCH, math.ceil(len(y) / self.batch_size))
        batch_count = max(1, min(len(y) // 2, batch_count))  # at least two samples per batch
        optimizer = torch.optim.Adam(
            module.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, self.decay_epochs, self.decay)
        best_parameters = flatten_parameters(module)
        best_epoch = 0
        min_loss = np.inf
        losses = []
        with progress.report_task(t"Training the network", self.epochs) as advance:
            for epoch in range(self.epochs):
                module.train()
                total_loss = 0.0
                for batch in torch.randperm(len(y), device=x.device).tensor_split(batch_count):
                    inputs = x[batch]
                    outputs = module(inputs + self.noise * torch.randn_like(inputs))
                    loss = _compute_loss(outputs, y[batch])
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                    total_loss += loss.item()
                scheduler.step()
                module.eval()
                with torch.no_grad():
                    validation_loss = _compute_loss(module(validation_x), validation_y).item()
                losses.append((total_loss / batch_count, validation_loss))
                advance()
                if validation_loss < min_loss:
                    best_parameters = flatten_parameters(module)
                    best_epoch = epoch
                    min_loss = validation_loss
                elif epoch - best_epoch >= self.patience:
                    break
        return best_parameters, np.array(losses)


@contextmanager
def _scope_torch_state(seed: int, thread_count: int) -> Iterator[None]:
    """Set torch's process-wide `seed` and `thread_count`, and restore both on exit."""
    import torch

    with _torch_state_lock, torch.random.fork_rng(devices=[]):
        previous_thread_count = torch.get_num_threads()
        torch.manual_seed(seed)
        torch.set_num_threads(thread_count)
        try:
            yield
        finally:
            torch.set_num_threads(previous_thread_count)


def _build_loss_figure(losses: Array, task: Task) -> Figure:
    epochs = np.arange(1, len(losses) + 1)
    train_losses, validation_losses = losses.T
    series = (
        Series.from_arrays("training", epochs, train_losses),
        Series.from_arrays("validation", epochs, validation_losses),
    )
    note = mark_label(f"The model uses the weights of epoch {np.nanargmin(validation_losses) + 1}.")
    y_label = (
        mark_label("Mean squared error") if task == "regression" else mark_label("Cross-entropy")
    )
    return Figure("Network loss", "Epoch", y_label, series, note=note)


def _compute_loss(outputs: Any, y: Any) -> Any:
    from torch.nn.functional import cross_entropy

    if not y.is_floating_point():
        return cross_entropy(outputs, y)
    measured_mask = y.isfinite()
    return (outputs[measured_mask] - y[measured_mask]).square().mean()
