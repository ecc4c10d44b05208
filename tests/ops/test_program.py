"""The compiled ops against NumPy and SciPy in double precision."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.tree import DecisionTreeRegressor

from hsgeo import ops

PIXEL_COUNT = 101  # three tiles and a part of one


@pytest.fixture
def batch(rng):
    return rng.uniform(-1, 1, (9, PIXEL_COUNT)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "function", "values"),
    [
        ("log", np.log, np.r_[np.geomspace(1e-12, 1e18, 9001), np.linspace(0.5, 2, 9001)]),
        ("exp", np.exp, np.linspace(-80, 88, 9001)),
        ("square", np.square, np.linspace(-9, 9, 99)),
    ],
)
def test_pointwise_function_has_float32_precision(name, function, values):
    values = np.append(values, np.nan).astype(np.float32)[None]
    actual = ops.Pointwise(1, name, low=float(np.nanmin(values)))(values)
    np.testing.assert_allclose(actual, function(values.astype(float)), rtol=4e-7)


@pytest.mark.parametrize("density", [0, 0.2, 1])
def test_banded_matches_matrix_product(batch, rng, density):
    # Most rows share their columns with others, and so are computed in pairs.
    masks = rng.random((4, 9)) < density
    matrix = rng.normal(size=(11, 9)) * masks[rng.integers(4, size=11)]
    bias, shrink = rng.normal(size=(11, 1)), rng.choice([0, 0.5], (11, 1))
    sums = matrix @ batch + bias
    actual = ops.Banded.from_matrix(matrix, bias[:, 0], shrink[:, 0])(batch)
    np.testing.assert_allclose(actual, sums - sums.clip(-shrink, shrink), atol=2e-6)


def test_missing_band_affects_only_rows_that_use_it(batch):
    batch[1] = np.nan
    result = ops.Banded.from_matrix(np.diff(np.eye(9), axis=0))(batch)
    assert np.flatnonzero(np.isnan(result).any(axis=1)).tolist() == [0, 1]


@pytest.mark.parametrize("center_count", [1, 6, 7])
@pytest.mark.parametrize(
    ("shape", "function"),
    [
        ("cauchy", lambda squares: 1 / (1 + squares)),
        ("gaussian", lambda squares: np.exp(-squares)),
        ("multiquadric", lambda squares: (1 + squares) ** -0.5),
    ],
)
def test_distance_ops_match_scipy(batch, rng, center_count, shape, function):
    centers = rng.uniform(-1, 1, (center_count, 9)).astype(np.float32)
    weights = rng.normal(size=(3, center_count)).astype(np.float32)
    distances = cdist(centers, batch.T)
    actual = ops.Kernel(centers, weights, shape)(batch)
    np.testing.assert_allclose(actual, weights @ function(distances**2), atol=2e-6)
    np.testing.assert_allclose(ops.Nearest(centers)(batch)[0], distances.min(axis=0), rtol=1e-6)


def test_softmax_matches_scipy(batch):
    batch *= 200
    expected = softmax(batch.astype(float), axis=0)
    np.testing.assert_allclose(ops.Softmax(9)(batch), expected, rtol=1e-5, atol=1e-30)


@pytest.mark.parametrize("depth", [1, 3, 9, None])
@pytest.mark.parametrize("output_count", [2, 11])
def test_forest_matches_scikit_learn(rng, depth, output_count):
    table = rng.integers(-3, 4, (600, 5)).astype(np.float32)
    model = DecisionTreeRegressor(max_depth=depth, random_state=0)
    tree = model.fit(table, rng.random((600, output_count))).tree_
    is_split = tree.children_left >= 0
    node_indices = np.argsort(np.argsort(~is_split, kind="stable"))
    children = np.c_[tree.children_left, tree.children_right][is_split]
    forest = ops.Forest(
        n_in=5,
        roots=np.uint32([0]),
        band=tree.feature[is_split].astype(np.uint32),
        threshold=tree.threshold[is_split].astype(np.float32),
        children=node_indices[children].astype(np.uint32),
        leaves=tree.value[~is_split, :, 0].astype(np.float32),
    )
    # Halves are equal to thresholds, and the zeros have both signs.
    queries = (rng.integers(0, 7, (999, 5)) * rng.choice([-0.5, 0.5], (999, 5))).astype(np.float32)
    actual = ops.Chain([forest]).transform_table(queries)
    np.testing.assert_allclose(actual, model.predict(queries), rtol=1e-6)


def test_chain_equals_its_ops_applied_separately(batch, rng):
    shared = ops.Banded.from_matrix(rng.normal(size=(4, 9)))
    selection = ops.Banded.from_selection(np.array([8, 0, 0]), 9)
    continuum = ops.Continuum(np.linspace(400, 700, 4))  # not compiled with its neighbors
    branches = (shared, ops.Softmax(4)), (selection,), (shared, ops.Snv(4))
    for ops_by_branch in branches, (*branches, (shared, ops.Softmax(4), continuum)):
        expected = []
        for branch in ops_by_branch:
            expected.append(batch)
            for op in branch:
                expected[-1] = op(expected[-1])
        chain = ops.Chain([ops.Branches(ops_by_branch)])
        np.testing.assert_array_equal(chain(batch), np.concatenate(expected))
        np.testing.assert_array_equal(chain(batch[:, 5:12]), chain(batch)[:, 5:12])
