"""Charts of the training samples."""

import numpy as np

from hsgeo.core import sensors
from hsgeo.core.figures import Figure, Series, build_spectra_figure
from hsgeo.language import mark_label
from hsgeo.recipe.steps import TrainingData
from hsgeo.runtime.array_types import Array
from hsgeo.stats.correlation import compute_pearson

# Enough to show clusters; t-SNE on more would take longer than the training.
_MAX_EMBEDDING_SAMPLES = 280
_MAX_SCATTER_SAMPLES = 2000


def plot_class_means(data: TrainingData) -> Figure:
    """Plot the mean spectrum of each class."""
    clean_indices = sensors.select_clean_bands(data.bands)
    band_indices = clean_indices if len(clean_indices) else np.arange(len(data.bands))
    means = {
        name: data.spectra[data.y == class_index].mean(0)[band_indices]
        for class_index, name in enumerate(data.names)
    }
    return build_spectra_figure(
        "Mean spectra by class", data.quantity, data.bands.select_bands(band_indices), means
    )


def plot_correlations(data: TrainingData) -> Figure:
    """Plot the correlation of each band with each target."""
    curves = {
        target_data.names[0]: compute_pearson(target_data.spectra, target_data.y)
        for target_data in data.split_by_target()
    }
    return build_spectra_figure(f"Correlation: {data.quantity}", "Pearson's r", data.bands, curves)


def plot_predictions(data: TrainingData, predicted: Array) -> list[Figure]:
    """Plot each target's held-out predictions against its measurements."""
    figures = []
    for name, *pair in zip(data.names, data.target_matrix.T, predicted.T, strict=True):
        points = np.array(pair)[:, np.isfinite(pair).all(axis=0)]
        stride = 1 + points.shape[1] // _MAX_SCATTER_SAMPLES
        series = Series.from_arrays(name, *points[:, ::stride])
        title = mark_label(f"{name}: held-out predictions")
        figures.append(Figure(title, "Measured", "Predicted", (series,), "points", diagonal=True))
    return figures


def plot_embedding(data: TrainingData, seed: int) -> list[Figure]:
    """Plot a t-SNE embedding of the model's input, if there are enough samples and bands."""
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    rng = np.random.default_rng(seed)
    samples_per_class = max(2, _MAX_EMBEDDING_SAMPLES // len(data.names))
    indices_by_class = (
        np.flatnonzero(data.y == class_index) for class_index in range(len(data.names))
    )
    sample_indices = np.concatenate(
        [rng.permutation(indices)[:samples_per_class] for indices in indices_by_class]
    )
    spectra = data.spectra[sample_indices][:, np.ptp(data.spectra[sample_indices], axis=0) > 0]
    if len(sample_indices) < 10 or spectra.shape[1] < 2:
        return []
    tsne = TSNE(
        perplexity=min(15, len(sample_indices) / 4), max_iter=350, angle=0.8, random_state=seed
    )
    with threadpool_limits(1):  # threads would change the summation order, and so the result
        points = tsne.fit_transform((spectra - spectra.mean(axis=0)) / spectra.std(axis=0))
    series = (
        Series.from_arrays(name, *points[data.y[sample_indices] == class_index].T)
        for class_index, name in enumerate(data.names)
    )
    note = mark_label(
        f"{len(sample_indices)} samples, as the model receives them. Only closeness has a meaning."
    )
    return [Figure("t-SNE of the samples", "t-SNE 1", "t-SNE 2", tuple(series), "points", note)]
