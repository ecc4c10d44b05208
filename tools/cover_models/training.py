"""Fit small multilayer perceptrons to log reflectance with PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from hsgeo.model.pretrained.perceptron import (
    LOG_OFFSET,
    MIN_LOG_ARGUMENT,
    Perceptron,
    compute_fill_matrix,
)

type Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
type GapSampler = Callable[[np.random.Generator], np.ndarray]

# The probability that a normal error is within one standard deviation.
COVERAGE = 0.683
_BATCH_SIZE = 512
_PIXELS_PER_GAP_PATTERN = 200
# Whitening does not amplify directions whose deviation is below this, which are mostly noise.
_MIN_LOG_DEVIATION = 0.01


@dataclass(frozen=True)
class Schedule:
    """The size of a network and the length of its training."""

    layer_sizes: Sequence[int]
    step_count: int
    weight_decay: float = 0.02


def fit_perceptron(
    reflectance: np.ndarray,
    targets: np.ndarray,
    compute_loss: Loss,
    schedule: Schedule,
    draw_present_mask: GapSampler | None = None,
) -> Perceptron:
    """Fit a network to `reflectance` ``(pixel, band)``.

    With `draw_present_mask`, bands are removed and filled as they will be in a scene with gaps,
    and the network is told which, so that it can widen its uncertainty.
    """
    rng = np.random.default_rng(0)
    order = rng.permutation(len(targets))
    logs = np.log(np.maximum(reflectance[order] + LOG_OFFSET, MIN_LOG_ARGUMENT))
    mean = logs.mean(axis=0, dtype=float)
    covariance = np.cov(logs.T)
    logs -= np.float32(mean)
    gap_masks = np.zeros(logs.shape, np.float32)
    for start in range(0, len(logs), _PIXELS_PER_GAP_PATTERN) if draw_present_mask else ():
        rows = slice(start, start + _PIXELS_PER_GAP_PATTERN)
        present_mask = draw_present_mask(rng)
        logs[rows] = logs[rows, present_mask] @ compute_fill_matrix(covariance, present_mask).T
        gap_masks[rows] = ~present_mask

    variances, directions = np.linalg.eigh(covariance)
    whitening = directions.T / np.sqrt(variances + _MIN_LOG_DEVIATION**2)[:, None]
    inputs = np.hstack([logs @ np.float32(whitening.T), gap_masks])
    weights, biases = _train_layers(inputs, targets[order], compute_loss, schedule)
    band_weights, gap_weights = np.hsplit(weights[0], 2)
    return Perceptron(
        mean, covariance, gap_weights, (band_weights @ whitening, *weights[1:]), biases
    )


def compute_fraction_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return the absolute error of the fractions, plus the loss of their uncertainty."""
    errors = outputs[:, :3].softmax(dim=1) - targets
    return errors.abs().sum(dim=1).mean() + _compute_uncertainty_loss(outputs, errors).mean()


def compute_squared_fraction_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return the squared error of the fractions, plus the loss of their uncertainty."""
    errors = outputs[:, :3].softmax(dim=1) - targets
    return 4 * errors.square().sum(dim=1).mean() + _compute_uncertainty_loss(outputs, errors).mean()


def _compute_uncertainty_loss(outputs: torch.Tensor, errors: torch.Tensor) -> torch.Tensor:
    """Return the pinball loss of output 3 as the logit of a quantile of the bare error."""
    excess = errors[:, 2].detach().abs() - outputs[:, 3].sigmoid()
    return 0.5 * torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess)


def _train_layers(
    inputs: np.ndarray, targets: np.ndarray, compute_loss: Loss, schedule: Schedule
) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    layers = [torch.nn.Linear(*pair) for pair in pairwise((inputs.shape[1], *schedule.layer_sizes))]
    network = torch.nn.Sequential(*(part for layer in layers for part in (layer, torch.nn.ReLU())))
    network = network[:-1]
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=schedule.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.008, total_steps=schedule.step_count, pct_start=0.1
    )
    input_tensor = torch.from_numpy(inputs)
    target_tensor = torch.from_numpy(targets)
    for _ in range(schedule.step_count):
        rows = torch.randint(len(inputs), (_BATCH_SIZE,))
        optimizer.zero_grad()
        compute_loss(network(input_tensor[rows]), target_tensor[rows]).backward()
        optimizer.step()
        scheduler.step()
    weights = tuple(layer.weight.detach().numpy() for layer in layers)
    return weights, tuple(layer.bias.detach().numpy() for layer in layers)
