"""Find the rows that measure one sample, so that validation keeps them in one fold."""

import numpy as np
import pandas as pd

from hsgeo.runtime.array_types import Array, Indices

_MAX_REPEAT_COUNT = 32
_COMPONENT_COUNT = 12
_MAX_PCA_SAMPLES = 2000
# Spectra are repeats if they are this much closer to each other than to any other spectrum.
_MAX_DISTANCE_RATIO = 0.25
# Adjacent rows with equal measurements are repeats if their spectra are this near in rank.
_MAX_NEIGHBOR_RANK = 6


def merge_groups(*groupings: Indices) -> Indices:
    """Return the groups that result from joining rows with an equal id in any of `groupings`.

    >>> merge_groups(np.array([0, 0, 1, 2]), np.array([5, 6, 6, 7])).tolist()
    [0, 0, 0, 1]
    """
    first_rows = []
    for ids in groupings:
        _, first_indices, group_index = np.unique(ids, return_index=True, return_inverse=True)
        first_rows.append(first_indices[group_index])
    row_count = len(groupings[0])
    rows = np.tile(np.arange(row_count), len(groupings))
    return _label_components(rows, np.concatenate(first_rows), row_count)


def group_equal_values(values: Array) -> Indices:
    """Return a group for each distinct value. Each missing value is a separate group."""
    ids = pd.factorize(values)[0]
    return np.where(ids >= 0, ids, len(ids) + np.arange(len(ids)))


def group_similar_spectra(spectra: Array, measurements: Array | None) -> Indices:
    """Return a group for each set of repeated scans among the ``(row, band)`` `spectra`.

    The test is relative to the distance to other spectra, so it needs no noise level.
    """
    from scipy.spatial import KDTree

    exact_ids = group_equal_values(pd.util.hash_pandas_object(pd.DataFrame(spectra), index=False))
    row_count = len(spectra)
    if row_count < 3:
        return exact_ids
    points = _project_to_components(spectra)
    distances, neighbors = KDTree(points).query(points, min(_MAX_REPEAT_COUNT + 1, row_count))
    gap_mask = distances[:, :-1] < _MAX_DISTANCE_RATIO * distances[:, 1:]
    gap_mask[:, 0] = False  # the nearest neighbor of a row is itself
    repeat_counts = np.where(gap_mask.any(axis=1), gap_mask.argmax(axis=1) + 1, 0)
    link_mask = np.arange(neighbors.shape[1]) < repeat_counts[:, None]
    if measurements is not None:
        nearest = neighbors[:, :_MAX_NEIGHBOR_RANK]
        values = np.nan_to_num(measurements, nan=np.inf)
        is_adjacent = np.abs(nearest - np.arange(row_count)[:, None]) == 1
        is_equal = (values[nearest] == values[:, None]).all(axis=2)
        link_mask[:, :_MAX_NEIGHBOR_RANK] |= is_adjacent & is_equal
    similar_ids = _label_components(np.nonzero(link_mask)[0], neighbors[link_mask], row_count)
    return merge_groups(exact_ids, similar_ids)


def dissolve_dominant_groups(group_ids: Indices, class_ids: Indices) -> Indices:
    """Ungroup each group that has most of a class and is larger than the typical other group.

    Such a group is no repeated sample. It is a uniform class like water, or a placeholder id.

    >>> dissolve_dominant_groups(np.array([0, 0, 0, 1, 1, 2, 2]), np.array([0, 0, 0, 1, 1, 1, 1]))
    array([7, 8, 9, 1, 1, 2, 2])
    """
    rows = pd.DataFrame({"group": group_ids, "class": class_ids})
    fractions = (
        rows.groupby(["group", "class"]).transform("size") / np.bincount(class_ids)[class_ids]
    )
    dominant_mask = np.isin(group_ids, group_ids[fractions > 0.5])
    sizes = np.bincount(group_ids)[group_ids]
    typical_size = 1 if dominant_mask.all() else np.median(sizes[~dominant_mask])
    separate_ids = max(group_ids.max() + 1, len(rows)) + np.arange(len(rows))
    return np.where(dominant_mask & (sizes > typical_size), separate_ids, group_ids)


def _project_to_components(spectra: Array) -> Array:
    subset = spectra[:: 1 + len(spectra) // _MAX_PCA_SAMPLES]
    mean = subset.mean(axis=0)
    centered = (subset - mean).astype(float)
    if len(centered) < centered.shape[1]:
        axes = np.linalg.svd(centered, full_matrices=False)[2].T
    else:
        axes = np.linalg.eigh(centered.T @ centered)[1][:, ::-1]
    return (spectra - mean) @ axes[:, :_COMPONENT_COUNT].astype(spectra.dtype)


def _label_components(sources: Indices, targets: Indices, row_count: int) -> Indices:
    """Return each row's connected component, numbered in the order of the rows."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(sources), bool), (sources, targets)), (row_count, row_count))
    return csgraph.connected_components(graph, directed=False)[1].astype(int)
