import numpy as np
import pytest

from hsgeo.core.bands import Bands
from hsgeo.model.pretrained.perceptron import load_network
from hsgeo.model.pretrained.surface import Surface, SurfaceClassifier
from hsgeo.ops import Chain
from tests.support.surfaces import compute_surface_spectrum


def test_ops_equal_a_network_whose_gaps_are_filled_by_regression():
    network = load_network("hyperspectral/fractions")
    rng = np.random.default_rng(0)
    present_mask = rng.random(len(network.mean)) > 0.2
    # Rows whose scatter matrix is the covariance, so least squares gives the same regression.
    rows = np.linalg.cholesky(network.covariance).T
    coefficients = np.linalg.lstsq(rows[:, present_mask], rows)[0]
    inputs = rng.multivariate_normal(network.mean, network.covariance, 50)[:, present_mask]

    expected = (inputs - network.mean[present_mask]) @ coefficients @ network.weights[0].T
    expected += network.biases[0] + network.gap_weights[:, ~present_mask].sum(axis=1)
    for weights, bias in zip(network.weights[1:], network.biases[1:], strict=True):
        expected = expected.clip(min=0) @ weights.T + bias
    actual = Chain(network.build_ops(present_mask)).transform_table(inputs)
    assert actual == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "wavelength_nm",
    [np.arange(400, 2500, 10), np.arange(400, 1030, 5), (485, 560, 660, 835, 1650, 2215)],
    ids=["full range", "VNIR", "Landsat"],
)
def test_bright_sand_and_black_water_are_not_lost_to_the_mask(wavelength_nm):
    sand, water, cloud, snow = (
        compute_surface_spectrum(name, wavelength_nm) for name in ("sand", "water", "cloud", "snow")
    )
    white_sand, wet_sand, black_water = 0.4 + 0.6 * sand, 0.45 * sand, 0.2 * water
    classifier = SurfaceClassifier.from_bands(Bands.from_wavelengths(wavelength_nm))
    spectra = np.float32([white_sand, wet_sand, black_water, cloud, snow])
    actual = classifier(spectra[:, classifier.band_indices].T).tolist()
    assert actual == [Surface.LAND, Surface.LAND, Surface.WATER, Surface.CLOUD, Surface.SNOW]


@pytest.mark.parametrize(
    "bands",
    [
        Bands.from_count(200),
        Bands.from_wavelengths([480, 560, 660]),
        Bands.from_wavelengths(np.arange(1000, 2500, 10)),
    ],
)
def test_insufficient_bands_have_no_classifier(bands):
    assert SurfaceClassifier.from_bands(bands) is None
