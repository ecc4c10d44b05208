import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from hsgeo.ops.neighborhood import NODATA_INDEX, OFFSETS, Neighborhood
from hsgeo.ops.smoothing import RADIUS, GaussianSmoothing


def test_smoothing_equals_gaussian_filter_and_stops_at_nodata():
    scores = np.random.default_rng(0).integers(1, 1000, (2, 30, 30)).astype(np.uint16)
    valid_mask = np.ones((30, 30), bool)
    actual = GaussianSmoothing(1.5)(scores, valid_mask)
    expected = gaussian_filter(scores * 1.0, 1.5, radius=6, axes=(1, 2), mode="constant")
    assert_allclose(actual / actual.sum(axis=0), expected / expected.sum(axis=0), rtol=1e-5)

    valid_mask[:, 15] = False
    before = GaussianSmoothing(4)(scores, valid_mask)
    scores[0, :, 16:] = 60_000
    assert_array_equal(GaussianSmoothing(4)(scores, valid_mask)[..., :15], before[..., :15])


def test_validation_smoothing_equals_map_smoothing_around_nodata():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(3), (20, 25)).astype(np.float32)
    valid_mask = rng.random((20, 25)) > 0.2
    sums = GaussianSmoothing(2.5)(probabilities.transpose(2, 0, 1), valid_mask)[:, valid_mask]

    pixel_indices = np.where(valid_mask, np.arange(500).reshape(20, 25), NODATA_INDEX)
    padded_indices = np.pad(pixel_indices, RADIUS, constant_values=NODATA_INDEX)
    rows, columns = np.array(np.nonzero(valid_mask))[..., None] + OFFSETS[:, None] + RADIUS
    neighborhood = Neighborhood(np.empty((500, 0)), padded_indices[rows, columns])
    actual = neighborhood.smooth_probabilities(
        probabilities[valid_mask], probabilities.reshape(500, 3), 2.5
    )
    assert_allclose(actual, (sums / sums.sum(axis=0)).T, atol=1e-5)
