import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from hsgeo.stats.label_errors import compute_separability
from hsgeo.stats.score_intervals import compute_accuracy_interval, compute_rmse_interval

CLUSTER_IDS = np.arange(300) // 10


def test_accuracy_interval_of_independent_samples_equals_wilson():
    expected = binomtest(340, 400).proportion_ci(method="wilson")
    actual = compute_accuracy_interval(np.arange(400) < 340, np.arange(400))
    assert actual == pytest.approx(expected, abs=5e-4)


def test_accuracy_interval_covers_truth_for_clustered_samples(rng):
    correct_masks = rng.random((400, 300)) < rng.beta(0.8, 0.2, (400, 30))[:, CLUSTER_IDS]
    lower, upper = np.transpose([compute_accuracy_interval(m, CLUSTER_IDS) for m in correct_masks])
    assert 0.93 <= np.mean((lower <= 0.8) & (upper >= 0.8)) <= 0.99


def test_rmse_interval_covers_truth_for_clustered_errors(rng):
    runs = 0.6 * rng.normal(size=(400, 300)) + 0.8 * rng.normal(size=(400, 30))[:, CLUSTER_IDS]
    lower, upper = np.transpose([compute_rmse_interval(errors, CLUSTER_IDS) for errors in runs])
    assert 0.92 <= np.mean((lower <= 1) & (upper >= 1)) <= 0.99


def test_separability_equals_area_under_roc_curve(rng):
    y, probabilities = rng.integers(3, size=90), rng.dirichlet([1, 1, 1], 90)
    pair_mask = y != 1
    odds = probabilities[pair_mask, 2] / probabilities[pair_mask, 0]
    expected = roc_auc_score(y[pair_mask] == 2, odds)
    assert compute_separability(probabilities, y)[2, 0] == pytest.approx(expected)
