"""A random forest for scoring band subsets, optimized for thousands of fits.

Bands are binned to quantiles once, so no split needs a sort. Test rows are partitioned as each tree
grows, so no tree is stored. Branches that no test row reaches are not grown.
"""

import math

import numpy as np

from hsgeo.runtime.array_types import Array, Indices
from hsgeo.runtime.jit import compile_kernel

_BIN_COUNT = 32


class QuickForest:
    """Trains on `spectra` and `y`, and predicts `test_spectra`, for any subset of the bands."""

    def __init__(self, spectra: Array, y: Indices, test_spectra: Array, seed: int) -> None:
        self._y = y.astype(np.uint8)
        self._seed = seed
        train = np.ascontiguousarray(spectra.T, np.float32)
        test = np.ascontiguousarray(test_spectra.T, np.float32)
        sorted_values = np.sort(train, axis=1)
        quantile_index = np.arange(1, _BIN_COUNT) * len(y) // _BIN_COUNT
        edges = (
            sorted_values[:, np.maximum(quantile_index - 1, 0)] + sorted_values[:, quantile_index]
        ) / 2
        self._train, self._test = _bin_values(train, edges), _bin_values(test, edges)
        counts = np.arange(len(y) + 1)
        self._n_log_n = (counts * np.log(np.maximum(counts, 1))).astype(np.float32)

    def predict_with_forest(
        self, bands: Indices, tree_count: int, max_depth: int, entropy: bool = False
    ) -> Indices:
        """Predict with bootstrapped trees that test ``sqrt(len(bands))`` bands per split."""
        return self._predict_classes(
            bands, tree_count, max_depth, math.isqrt(len(bands)), entropy, bootstrap=True
        )

    def predict_with_tree(self, max_depth: int) -> Indices:
        """Predict with one tree that is fitted to all samples and bands."""
        bands = np.arange(len(self._train))
        return self._predict_classes(
            bands, 1, max_depth, len(bands), entropy=False, bootstrap=False
        )

    def _predict_classes(
        self,
        bands: Indices,
        tree_count: int,
        max_depth: int,
        candidate_count: int,
        entropy: bool,
        bootstrap: bool,
    ) -> Indices:
        scores = np.zeros((self._test.shape[1], int(self._y.max()) + 1), np.float32)
        n_log_n = self._n_log_n if entropy else self._n_log_n[:0]
        rng = np.random.default_rng(self._seed)
        _accumulate_scores(
            self._train,
            self._y,
            self._test,
            bands.astype(np.uint32),
            tree_count,
            max_depth,
            candidate_count,
            n_log_n,
            bootstrap,
            rng,
            scores,
        )
        return scores.argmax(axis=1)


@compile_kernel
def _bin_values(values: Array, edges: Array) -> Array:
    bins = np.zeros(values.shape, np.uint8)
    for band in range(len(values)):
        for edge in edges[band]:
            for row in range(values.shape[1]):
                bins[band, row] += values[band, row] > edge
    return bins


@compile_kernel
def _accumulate_scores(
    train: Array,
    y: Array,
    test: Array,
    bands: Array,
    tree_count: int,
    max_depth: int,
    candidate_count: int,
    n_log_n: Array,
    bootstrap: bool,
    rng: np.random.Generator,
    scores: Array,
) -> None:
    """Grow each tree depth first. A node is a range of `rows` and a range of `test_rows`."""
    weight = np.ones(len(y), np.int32)
    rows = np.empty(len(y), np.uint32)
    test_rows = np.arange(test.shape[1]).astype(np.uint32)
    class_counts = np.zeros(scores.shape[1], np.int32)
    histogram = np.zeros((len(class_counts), candidate_count * _BIN_COUNT), np.int32)
    sums = np.zeros((3, candidate_count * _BIN_COUNT), np.float32)
    for _ in range(tree_count):
        if bootstrap:
            weight[:] = 0
            for _ in range(len(y)):
                weight[int(rng.random() * len(y))] += 1
        in_bag_count = 0
        for row in range(len(y)):
            rows[in_bag_count] = row
            in_bag_count += weight[row] > 0
        stack = [(0, in_bag_count, 0, len(test_rows), max_depth)]
        while stack:
            start, stop, test_start, test_stop, remaining_depth = stack.pop()
            if test_start == test_stop:
                continue
            node_rows, node_test_rows = rows[start:stop], test_rows[test_start:test_stop]
            class_counts[:] = 0
            for row in node_rows:
                class_counts[y[row]] += weight[row]
            node_size = class_counts.sum()
            split = -1
            if remaining_depth and class_counts.max() < node_size:
                for index in range(candidate_count):  # partial Fisher-Yates shuffle
                    other = index + int(rng.random() * (len(bands) - index))
                    bands[index], bands[other] = bands[other], bands[index]
                _count_cumulative_bins(
                    train, y, weight, node_rows, bands[:candidate_count], class_counts, histogram
                )
                split = _find_best_split(histogram, class_counts, n_log_n, sums)
            if split < 0:
                for row in node_test_rows:
                    for label in range(len(class_counts)):
                        scores[row, label] += class_counts[label] / node_size
                continue
            band, last_bin = bands[split // _BIN_COUNT], split % _BIN_COUNT
            middle = start + _partition_rows(node_rows, train[band], last_bin)
            test_middle = test_start + _partition_rows(node_test_rows, test[band], last_bin)
            stack.append((start, middle, test_start, test_middle, remaining_depth - 1))
            stack.append((middle, stop, test_middle, test_stop, remaining_depth - 1))


@compile_kernel
def _count_cumulative_bins(
    train: Array,
    y: Array,
    weight: Array,
    rows: Array,
    candidate_bands: Array,
    class_counts: Array,
    histogram: Array,
) -> None:
    """Write each class's cumulative histogram over the bins of each candidate band."""
    for label in range(len(class_counts)):
        if class_counts[label]:
            for split in range(histogram.shape[1]):
                histogram[label, split] = 0
    for row in rows:
        label, row_weight = y[row], weight[row]
        for index in range(len(candidate_bands)):
            histogram[
                label, np.uint64(index * _BIN_COUNT + train[candidate_bands[index], row])
            ] += row_weight
    for label in range(len(class_counts)):
        if class_counts[label]:
            for index in range(len(candidate_bands)):
                cumulative = 0
                for bin_index in range(_BIN_COUNT):
                    column = np.uint64(index * _BIN_COUNT + bin_index)
                    cumulative += histogram[label, column]
                    histogram[label, column] = cumulative


@compile_kernel
def _find_best_split(histogram: Array, class_counts: Array, n_log_n: Array, sums: Array) -> int:
    """Return the column of `histogram` with the lowest impurity, or -1 if none is valid.

    The criterion is entropy, or Gini impurity if `n_log_n` is empty.
    """
    split_count = histogram.shape[1]
    node_size = np.float32(class_counts.sum())
    sums[:] = 0  # the left child's size, and a sum over the classes for each child
    for label in range(len(class_counts)):
        total = class_counts[label]
        if total and len(n_log_n):
            for split in range(split_count):
                left = histogram[label, split]
                sums[0, split] += np.float32(left)
                sums[1, split] += n_log_n[np.uint32(left)] + n_log_n[np.uint32(total - left)]
        elif total:
            for split in range(split_count):
                left = np.float32(histogram[label, split])
                right = np.float32(total) - left
                sums[0, split] += left
                sums[1, split] += left * left
                sums[2, split] += right * right
    if len(n_log_n):
        for split in range(split_count):
            left = sums[0, split]
            sums[1, split] -= n_log_n[np.uint32(left)] + n_log_n[np.uint32(node_size - left)]
    else:
        for split in range(split_count):
            left = sums[0, split]
            sums[1, split] = sums[1, split] / left + sums[2, split] / (node_size - left)

    best, best_purity = -1, np.float32(-np.inf)
    for split in range(split_count):
        if sums[1, split] > best_purity and 0 < sums[0, split] < node_size:
            best, best_purity = split, sums[1, split]
    # Empty bins make equal splits. Cut halfway between the two sides, as an exact tree would.
    last = best
    while best >= 0 and sums[0, last + 1] == sums[0, best]:
        last += 1
    return (best + last) // 2


@compile_kernel
def _partition_rows(rows: Array, bins: Array, last_bin: int) -> int:
    """Move the rows at or below `last_bin` to the front, and count them."""
    left_count = np.uint64(0)
    for index in range(len(rows)):
        row = rows[index]
        rows[index], rows[left_count] = rows[left_count], row
        left_count += np.uint64(bins[row] <= last_bin)
    return int(np.int64(left_count))
