"""Choose spatial clusters to hold out, by k-fold nearest neighbor distance matching (kNNDM).

A held-out sample should be as far from the training samples as a mapped pixel is from all samples.
Well-spread samples are then held out singly, and clustered samples in whole clusters.

After Linnenbrink et al. (2024), doi:10.5194/gmd-17-5897-2024. Two things differ. Clusters are
assigned to folds by class, not along an axis, so that each fold's model has every class where
possible. Distances are compared as logarithms, since correlation decays fastest near a sample: on a
linear scale, adjacent pixels can be a closer match than sites that are somewhat too far apart.
"""

from dataclasses import dataclass

import numpy as np

from hsgeo.runtime.array_types import Array, Indices
from hsgeo.stats import folds

_CANDIDATE_COUNT = 16
# Ward's linkage takes quadratic memory, so more groups are first merged in grid cells.
_MAX_LINKAGE_POINTS = 2000
_MAX_CLUSTER_COUNT = 20_000
_MAX_HALVINGS = 16
_MAX_DISTANCE_SAMPLES = 6000
# Added to distances before the logarithm, as a fraction of the mean map distance.
_LOG_OFFSET_FRACTION = 0.1
# Matches that differ by less than this, in mean log distance, are equally good.
_TOLERANCE = 0.1
_HULL_GRID_SIZE = 48
_QUANTILE_LEVELS = np.linspace(0.025, 0.975, 39)


@dataclass(frozen=True, eq=False)
class MatchedFolds:
    """Each sample's cluster and fold, and the median distances that were matched."""

    cluster_ids: Indices
    fold_ids: Indices
    held_out_distance: float
    map_distance: float


def match_folds(
    position: Array,
    map_position: Array,
    strata: Indices,
    group_ids: Indices,
    fold_count: int,
    rng: np.random.Generator,
) -> MatchedFolds:
    """Return the folds whose distances are closest to those of `map_position` to `position`.

    Both are ``(point, 2)``. Samples with equal `group_ids` stay in one cluster, and there must be
    at least two groups.

    Of the nearly best matches, the finest is returned, since a fold's model has fewer samples than
    the map's and already scores too low.
    """
    from scipy.spatial import KDTree

    subset = rng.permutation(len(position))[:_MAX_DISTANCE_SAMPLES]
    map_distances = KDTree(position[subset]).query(map_position)[0]
    if map_distances.any():  # at a sample's own pixel, nothing needs to be predicted
        map_distances = map_distances[map_distances > 0]
    offset = _LOG_OFFSET_FRACTION * map_distances.mean() or 1.0

    def compute_log_quantiles(distances: Array) -> Array:
        return np.log(np.quantile(distances, _QUANTILE_LEVELS) + offset)

    map_quantiles = compute_log_quantiles(map_distances)

    def evaluate_clusters(cluster_ids: Indices) -> tuple[float, MatchedFolds]:
        fold_ids = folds.assign_folds(strata, cluster_ids, fold_count, rng)
        distances = _compute_held_out_distances(position[subset], fold_ids[subset])
        wasserstein = np.abs(compute_log_quantiles(distances) - map_quantiles).mean()
        medians = float(np.median(distances)), float(np.median(map_distances))
        return wasserstein, MatchedFolds(cluster_ids, fold_ids, *medians)

    candidates = list(map(evaluate_clusters, _list_clusterings(position, group_ids, fold_count)))
    max_mismatch = min(mismatch for mismatch, _ in candidates) + _TOLERANCE
    return next(matched for mismatch, matched in candidates if mismatch <= max_mismatch)


def sample_convex_hull(position: Array) -> Array:
    """Return evenly spaced points in the convex hull of `position`, which may be a line."""
    import shapely

    hull = shapely.convex_hull(shapely.linestrings(position))
    steps = np.linspace(position.min(axis=0), position.max(axis=0), _HULL_GRID_SIZE)
    grid = np.stack(np.meshgrid(*steps.T), axis=-1).reshape(-1, 2)
    half_diagonal = np.linalg.norm(steps[1] - steps[0]) / 2
    return grid[shapely.dwithin(hull, shapely.points(grid), half_diagonal)]


def _list_clusterings(position: Array, group_ids: Indices, fold_count: int) -> list[Indices]:
    """Return cluster ids, from one cluster for each group down to one for each fold."""
    from scipy.cluster.hierarchy import fcluster, ward

    group_ids = _merge_in_cells(position, group_ids, _MAX_CLUSTER_COUNT)
    cell_ids = _merge_in_cells(position, group_ids, _MAX_LINKAGE_POINTS)
    cell_count = int(cell_ids.max()) + 1
    if cell_count <= fold_count:
        return [group_ids]
    linkage = ward(folds.compute_centroids(position, cell_ids))
    cluster_counts = np.unique(np.geomspace(fold_count, cell_count, _CANDIDATE_COUNT).round())
    clusterings = (fcluster(linkage, count, "maxclust") - 1 for count in cluster_counts[::-1])
    return [group_ids, *(ids[cell_ids] for ids in clusterings if ids.max() + 1 >= fold_count)]


def _merge_in_cells(position: Array, group_ids: Indices, max_count: int) -> Indices:
    """Return consecutive ids of the groups, merged in grid cells if there are over `max_count`."""
    cell_ids: Indices = np.unique(group_ids, return_inverse=True)[1]
    cell_size = float(np.ptp(position, axis=0).max()) / (max_count**0.5 - 2)
    if cell_ids.max() < max_count:
        return cell_ids
    for _ in range(_MAX_HALVINGS):
        finer_ids = folds.assign_spatial_blocks(position, group_ids, 1, cell_size)[0]
        if cell_ids.max() < max_count <= finer_ids.max():
            break
        cell_ids = finer_ids
        cell_size /= 2
    return cell_ids


def _compute_held_out_distances(position: Array, fold_ids: Indices) -> Array:
    """Return each sample's distance to the nearest sample of another fold."""
    from scipy.spatial import KDTree

    distances = np.empty(len(position))
    for test_mask in fold_ids == np.unique(fold_ids)[:, None]:
        distances[test_mask] = KDTree(position[~test_mask]).query(position[test_mask])[0]
    return distances
