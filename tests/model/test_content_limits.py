"""Validation and the estimator limit contents as a map does."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

import hsgeo
from hsgeo import SpectralRegressor
from hsgeo.model.content_limits import limit_held_out_values


def test_held_out_values_are_limited_by_the_other_folds():
    measured = np.array([0, 0, 4, 10, 0, 2, 4, 100], float)
    predicted = np.array([-0.1, -40, 4, 20, 0, 2, 4, 100])
    clipped, out_of_range_mask = limit_held_out_values(
        predicted, measured, np.repeat([0, 1], 4), np.ones(8, bool)
    )
    assert_array_equal(clipped, [0, 0, 4, 20, 0, 2, 4, 100])
    assert np.flatnonzero(out_of_range_mask).tolist() == [1, 7]


def test_validation_scores_negative_predictions_as_zero():
    spectra = np.random.default_rng(0).uniform(0.1, 0.5, (200, 5))
    table = pd.DataFrame(spectra, columns=["500", "600", "700", "800", "900"])
    table["salt"] = np.maximum(10 * spectra[:, 2] - 3, 0)
    design = np.c_[spectra, np.ones(len(spectra))]
    unclipped = design @ np.linalg.lstsq(design, table["salt"])[0]
    model = hsgeo.train(table, target="salt", recipe="plsr", folds=3, report=False)
    # No unclipped linear model has a lower error than the least squares fit to all samples.
    assert model.targets[0].validation.rmse < 0.95 * np.std(unclipped - table["salt"])


def test_regressor_predicts_negative_contents_only_if_fitted_to_them():
    spectra = np.random.default_rng(0).uniform(0.1, 0.5, (60, 5))
    for shift, expected in [(1, 0), (3, -2.5)]:
        model = SpectralRegressor(recipe="plsr").fit(spectra, 10 * spectra[:, 2] - shift)
        assert model.predict([[0.05] * 5]).round(2).tolist() == [expected]
