"""Every memory layout of stored values gives the same reflectance."""

import numpy as np
import pytest

from hsgeo.io.raster.calibration import Calibration, Converter


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_conversion_matches_numpy(rng, dtype, order):
    stored = np.asarray(rng.integers(1, 9000, (21, 700)), dtype, order=order)
    stored[rng.random(stored.shape) < 0.01] = -5
    calibration = Calibration(rng.uniform(1e-4, 2e-4, 21), rng.uniform(0, 0.1, 21), nodata=-5)
    reflectance = stored * calibration.scale[:, None] + calibration.offset[:, None]
    reflectance[stored == -5] = np.nan
    for bands in rng.permutation(21)[:15], np.array([20]):
        for start, stop in (0, 700), (3, 294), (690, 700), (7, 12), (9, 9):
            batch, valid_mask = Converter(calibration, bands, bands)(stored, start, stop)
            expected = reflectance[bands, start:stop]
            np.testing.assert_allclose(batch, expected, rtol=1e-6)
            np.testing.assert_array_equal(valid_mask, ~np.isnan(expected).any(axis=0))
