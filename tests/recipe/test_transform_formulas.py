"""Compare Savitzky-Golay, MSC and SNV with their definitions in NumPy and SciPy."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from scipy.stats import linregress, zscore

from hsgeo.recipe.steps.preprocessing.transforms import (
    SavitzkyGolay,
    ScatterCorrection,
    StandardNormalVariate,
)

WAVELENGTH_NM = np.arange(400, 700, 5)


@pytest.fixture
def spectra(rng):
    """Noisy copies of one spectrum, each with its own gain and offset."""
    gains, offsets = rng.uniform(0.6, 1.4, (20, 1)), rng.uniform(0, 0.1, (20, 1))
    return (
        gains * (0.3 + 0.1 * np.sin(WAVELENGTH_NM / 30)) + offsets + rng.normal(0, 0.01, (20, 60))
    )


@pytest.mark.parametrize(("window", "order", "derivative"), [(11, 2, 0), (7, 2, 1), (15, 3, 2)])
def test_savitzky_golay_equals_scipy(window, order, derivative, spectra, apply_step):
    step = SavitzkyGolay(window=window, order=order, derivative=derivative)
    actual = apply_step(step, spectra, wavelength_nm=WAVELENGTH_NM)
    expected = savgol_filter(spectra, window, order, derivative, delta=5)
    assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_savitzky_golay_filters_each_side_of_wavelength_gap_separately(spectra, apply_step):
    wavelength_nm = np.r_[1150:1300:5, 1500:1650:5]
    actual = apply_step(SavitzkyGolay(window=9), spectra, wavelength_nm=wavelength_nm)
    expected = np.hstack([savgol_filter(segment, 9, 2) for segment in np.hsplit(spectra, 2)])
    assert_allclose(actual, expected, atol=1e-6)


def test_msc_inverts_regression_on_training_mean(spectra, make_training_data, rng):
    fitted = ScatterCorrection().fit(make_training_data(spectra[:10]), rng)
    actual = make_training_data(spectra[10:]).apply_step(fitted).spectra
    for spectrum, corrected in zip(spectra[10:], actual, strict=True):
        line = linregress(spectra[:10].mean(axis=0), spectrum)
        assert_allclose(corrected, (spectrum - line.intercept) / line.slope, atol=1e-5)


def test_snv_equals_sample_z_score(spectra, apply_step):
    actual = apply_step(StandardNormalVariate(), spectra)
    assert_allclose(actual, zscore(spectra, axis=1, ddof=1), atol=1e-5)


def test_snv_detrend_subtracts_least_squares_parabola(spectra, apply_step):
    actual = apply_step(StandardNormalVariate(detrend=True), spectra, wavelength_nm=WAVELENGTH_NM)
    normalized = zscore(spectra, axis=1, ddof=1)
    trends = [Polynomial.fit(WAVELENGTH_NM, row, 2)(WAVELENGTH_NM) for row in normalized]
    assert_allclose(actual, normalized - trends, atol=1e-5)
