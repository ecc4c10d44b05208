"""The neural network steps and their input transforms. All require the extra ``deep``."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from hsgeo.core.bands import Bands
from hsgeo.core.figures import Figure, build_band_figure
from hsgeo.language import mark_label
from hsgeo.ops import Banded, Chain, Network, Softmax
from hsgeo.recipe.steps.base import CLASSIFICATION_ONLY, REGRESSION_ONLY, StepResult, TrainingData
from hsgeo.recipe.steps.models import network_training as settings
from hsgeo.recipe.steps.models.network_training import NetworkStep
from hsgeo.runtime.array_types import Array
from hsgeo.stats import pls

# Added to each eigenvalue of the band correlation matrix, so that whitening does not amplify noise.
_WHITENING_REGULARIZATION = 0.5
_SMOOTHING_SIGMA_BANDS = 1.5
_WEIGHTING_MAX_COMPONENTS = 15
_WEIGHTING_FOLD_COUNT = 5
_GRADIENT_SAMPLE_COUNT = 256

MaxBands = Annotated[int, Meta(ge=1, le=5000, description="Maximum number of input bands.")]


@dataclass(frozen=True, kw_only=True)
class ResNetTransformer(NetworkStep):
    """1-D residual convolutions followed by a transformer encoder, on smoothed, whitened bands."""

    architecture = "resnet_transformer"
    tasks = CLASSIFICATION_ONLY

    tokens: Annotated[
        int, Meta(ge=1, le=256, description="Number of tokens, each a spectral interval.")
    ] = 8
    width: Annotated[int, Meta(ge=4, le=512, description="Embedding dimension of a token.")] = 32
    blocks: Annotated[int, Meta(ge=0, le=16, description="Number of residual blocks.")] = 1
    layers: Annotated[int, Meta(ge=0, le=16, description="Number of transformer layers.")] = 1

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        gaussian = _build_gaussian_filter(data.bands)
        smoothing = Banded.fit_standardization(data.spectra).compose_with(gaussian)
        noise_gain = float(np.square(gaussian.weights).sum()) / gaussian.n_out
        smoothed = Chain([smoothing]).transform_table(data.spectra)
        input_op = smoothing.compose_with(
            _fit_whitening(smoothed, _WHITENING_REGULARIZATION * noise_gain)
        )
        sizes = [min(self.tokens, len(data.bands)), self.width, self.blocks, self.layers]
        whitened_data = data.apply_step(StepResult((input_op,), data.bands))
        network, build_loss_figure = self.train_network(whitened_data, sizes, rng)
        return StepResult.from_model_ops(
            input_op, network, Softmax(network.n_out), figures=lambda: [build_loss_figure()]
        )


@dataclass(frozen=True, kw_only=True)
class _RegressionNetwork(NetworkStep):
    tasks = REGRESSION_ONLY
    validation_fraction = 0.15

    def _fit_regression(
        self, data: TrainingData, input_op: Banded, sizes: list[int], rng: np.random.Generator
    ) -> StepResult:
        """Train on the output of `input_op`, with standardized targets."""
        target_mean = np.nanmean(data.y, axis=0)
        target_sd = np.maximum(np.nanstd(data.y, axis=0), 1e-12)
        x = Chain([input_op]).transform_table(data.spectra)
        scaled_data = replace(data, spectra=x, y=(data.y - target_mean) / target_sd)
        network, build_loss_figure = self.train_network(scaled_data, sizes, rng)

        def build_figures() -> list[Figure]:
            gradients = _compute_gradients(network, x[:_GRADIENT_SAMPLE_COUNT]) @ input_op.matrix
            importance = np.abs(gradients).mean(axis=0) * data.spectra.std(axis=0)
            band_indices = np.flatnonzero(importance)
            importance_figure = build_band_figure(
                "Gradient-based band importance",
                "Importance",
                data.bands.select_bands(band_indices),
                importance[band_indices],
                mark_label(
                    "Change in the standardised prediction per standard deviation of a band."
                ),
            )
            return [build_loss_figure(), importance_figure]

        output_op = Banded.from_scale(np.atleast_1d(target_sd), target_mean)
        return StepResult.from_model_ops(input_op, network, output_op, figures=build_figures)


@dataclass(frozen=True, kw_only=True)
class Cnn(_RegressionNetwork):
    """A 1-D convolutional neural network. Several targets are fitted jointly.

    It follows "Estimation of Soil Organic Carbon Using Vis-NIR Spectral Data".

    If there are more than `most_bands` bands, adjacent bands are averaged down to that number.
    """

    architecture = "cnn"
    is_multi_target = True

    filters: Annotated[
        int, Meta(ge=1, le=128, description="Number of filters in the first convolution.")
    ] = 16
    most_bands: MaxBands = 256
    epochs: settings.Epochs = 300
    patience: settings.Patience = 30
    batch_size: settings.BatchSize = 48
    learning_rate: settings.LearningRate = 0.002
    decay_epochs: settings.DecayEpochs = 120
    noise: settings.Noise = 0.05

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        averaging = Banded.build_averaging(len(data.bands), self.most_bands)
        whitening = _fit_whitening(
            Chain([averaging]).transform_table(data.spectra), regularization=0.01
        )
        return self._fit_regression(data, averaging.compose_with(whitening), [self.filters], rng)


@dataclass(frozen=True, kw_only=True)
class ResidualCnn(_RegressionNetwork):
    """A residual network, on bands weighted by their PLSR coefficients.

    It follows "Research on Hyperspectral Modeling of Total Iron Content in Soil".

    Only the `most_bands` bands with the largest weights are used.
    """

    architecture = "residual_cnn"

    most_bands: MaxBands = 96
    patience: settings.Patience = 40
    batch_size: settings.BatchSize = 30
    learning_rate: settings.LearningRate = 0.05
    decay: settings.Decay = 0.4
    decay_epochs: settings.DecayEpochs = 15
    weight_decay: settings.WeightDecay = 0.03
    dropout: settings.Dropout = 0.4
    noise: settings.Noise = 0.0

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        standardization = Banded.fit_standardization(data.spectra)
        x = Chain([standardization]).transform_table(data.spectra)
        fold_ids = data.assign_inner_folds(_WEIGHTING_FOLD_COUNT, rng)
        model = pls.fit_regression(x, data.y, fold_ids, _WEIGHTING_MAX_COMPONENTS)
        weights = np.abs(model.coefficients) + 1e-30
        band_indices = np.sort(np.argsort(-weights)[: self.most_bands])
        selection = Banded.from_selection(band_indices, len(weights))
        weighting = Banded.from_scale(weights[band_indices] / weights[band_indices].mean())
        return self._fit_regression(
            data, standardization.compose_with(selection).compose_with(weighting), [], rng
        )


def _build_gaussian_filter(bands: Bands) -> Banded:
    """Return the op that smooths each segment of `bands` with a Gaussian filter."""
    from scipy.linalg import block_diag
    from scipy.ndimage import gaussian_filter1d

    blocks = [
        gaussian_filter1d(np.eye(segment.stop - segment.start), _SMOOTHING_SIGMA_BANDS, axis=0)
        for segment in bands.get_segment_slices()
    ]
    return Banded.from_matrix(block_diag(*blocks))


def _fit_whitening(spectra: Array, regularization: float) -> Banded:
    """Return the ZCA whitening op, which decorrelates the bands and preserves their order.

    Adjacent bands are highly correlated, so without it a network fits little but brightness.
    """
    standardization = Banded.fit_standardization(spectra)
    standardized = Chain([standardization]).transform_table(spectra).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(standardized.T @ standardized / len(standardized))
    matrix = (eigenvectors / np.sqrt(eigenvalues + regularization)) @ eigenvectors.T
    output_sd = (standardized @ matrix).std() or 1
    return standardization.compose_with(Banded.from_matrix(matrix / output_sd))


def _compute_gradients(network: Network, x: Array) -> Array:
    """Return the gradient of the summed outputs with respect to `x`, as ``(sample, input)``."""
    import torch

    inputs = torch.tensor(x, requires_grad=True)
    return torch.autograd.grad(network.load_module()(inputs).sum(), inputs)[0].numpy()
