"""Split samples into independent training and validation sets."""

import numpy as np

from hsgeo.runtime.array_types import Array, Indices, Mask

# Enough blocks to balance the classes between folds, and few enough to keep neighbors together.
_BLOCKS_PER_FOLD = 5
_CONTENT_STRATA = 5


def compute_centroids(position: Array, group_index: Indices) -> Array:
    """Return the mean `position` of each group, for groups numbered consecutively from 0."""
    group_sizes = np.bincount(group_index)
    return np.stack([np.bincount(group_index, axis) / group_sizes for axis in position.T], axis=1)


def assign_spatial_blocks(
    position: Array, group_ids: Indices, fold_count: int, block_size: float | None = None
) -> tuple[Indices, float]:
    """Return the index of the square block that contains each sample, and the block size.

    Samples with equal `group_ids` are assigned to the block of their centroid. The default
    `block_size` is the largest one tested that yields five occupied blocks per fold.
    """
    group_index = np.unique(group_ids, return_inverse=True)[1]
    centroids = compute_centroids(position, group_index)
    centroids -= centroids.min(axis=0)

    def index_blocks(block_size: float) -> Indices:
        column, row = np.floor(centroids / block_size).T
        return np.unique(column + 1j * row, return_inverse=True)[1]

    if block_size is None:
        block_size = float(centroids.max()) or 1.0
        # With few locations, one block per location would separate even adjacent ones.
        location_count = index_blocks(block_size * 1e-9).max() + 1
        min_block_count = min(
            _BLOCKS_PER_FOLD * fold_count, max(fold_count, location_count // 2), location_count
        )
        while index_blocks(block_size).max() + 1 < min_block_count:
            block_size *= 0.9
    return index_blocks(block_size)[group_index], block_size


def compute_quintiles(y: Array) -> Indices:
    """Return the quintile of each sample's first regression target, for stratification."""
    values = y.reshape(len(y), -1)[:, 0]
    return np.argsort(np.argsort(values, kind="stable")) * _CONTENT_STRATA // len(y)


def assign_folds(y: Indices, groups: Indices, fold_count: int, rng: np.random.Generator) -> Indices:
    """Return a fold index per sample, keeping groups intact and stratifying by class.

    Groups are assigned in descending order of their largest class fraction, each to the fold that
    has the smallest fraction of its classes.
    """
    _, group_index = np.unique(groups, return_inverse=True)
    class_fractions = np.zeros((group_index.max() + 1, y.max() + 1))
    np.add.at(class_fractions, (group_index, y), 1 / np.bincount(y)[y])
    shuffled = rng.permutation(len(class_fractions))
    fold_fractions = np.zeros((fold_count, class_fractions.shape[1]))
    group_folds = np.empty(len(class_fractions), int)
    for group in shuffled[np.argsort(-class_fractions[shuffled].max(axis=1), kind="stable")]:
        # The epsilon breaks ties in favor of the smaller fold.
        group_folds[group] = np.argmin(fold_fractions @ (class_fractions[group] + 1e-9))
        fold_fractions[group_folds[group]] += class_fractions[group]
    return group_folds[group_index]


def select_kennard_stone(spectra: Array, sample_count: int, y: Array | None = None) -> Indices:
    """Select the two most distant samples, then repeatedly the farthest from the selection.

    With `y` this is SPXY, which adds the target distances to the spectral distances, each divided
    by its maximum.

    >>> select_kennard_stone(np.array([[0.0], [1.0], [4.0], [9.0]]), 3).tolist()
    [3, 0, 2]
    """
    from sklearn.metrics import euclidean_distances

    distances = np.zeros((len(spectra), len(spectra)))
    for table in [spectra] if y is None else [spectra, y.reshape(len(y), -1)]:
        table_distances = euclidean_distances(table.astype(float))
        distances += table_distances / (table_distances.max() or 1)
    selected = sorted(divmod(int(distances.argmax()), len(spectra)), reverse=True)
    min_distances = distances[selected].min(axis=0)
    while len(selected) < sample_count:
        min_distances[selected] = -1
        selected.append(int(min_distances.argmax()))
        min_distances = np.minimum(min_distances, distances[selected[-1]])
    return np.array(selected[:sample_count])


def split_holdout(y: Indices, groups: Indices, fraction: float, rng: np.random.Generator) -> Mask:
    """Return a mask of about `fraction` of the samples, in intact groups where possible.

    A group is not held out if less than half of any of its classes would remain for training.
    """
    for group_ids in (groups, np.arange(len(y))):
        holdout_mask = _select_holdout_groups(
            y, np.unique(group_ids, return_inverse=True)[1], fraction, rng
        )
        if holdout_mask.mean() >= fraction / 3:
            return holdout_mask
    return np.arange(len(y)) == rng.integers(len(y))


def _select_holdout_groups(
    y: Indices, group_index: Indices, fraction: float, rng: np.random.Generator
) -> Mask:
    counts = np.zeros((group_index.max() + 1, y.max() + 1))
    np.add.at(counts, (group_index, y), 1)
    class_fractions = counts / np.maximum(counts.sum(axis=0), 1)
    holdout_fractions = np.zeros(class_fractions.shape[1])
    selected_mask = np.zeros(len(class_fractions), bool)
    for group in rng.permutation(len(class_fractions)):
        new_fractions = holdout_fractions + class_fractions[group]
        is_closer = np.sum((new_fractions - fraction) ** 2) < np.sum(
            (holdout_fractions - fraction) ** 2
        )
        if new_fractions.max() <= 0.5 and is_closer:
            holdout_fractions = new_fractions
            selected_mask[group] = True
    return selected_mask[group_index]
