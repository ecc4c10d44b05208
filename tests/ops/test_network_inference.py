"""Each folded network, against the torch module that is trained."""

import numpy as np
import pytest

from hsgeo.ops import Network

torch = pytest.importorskip("torch")
layers = pytest.importorskip("hsgeo.ops.layers")


@pytest.mark.parametrize("pixel_count", [1, 601])
@pytest.mark.parametrize(
    ("architecture", "band_count", "sizes"),
    [
        *(("cnn", band_count, [4]) for band_count in (1, 2, 7, 33, 256)),
        *(("residual_cnn", band_count, []) for band_count in (1, 2, 96)),
        ("resnet_transformer", 126, [8, 32, 1, 1]),
        ("resnet_transformer", 9, [8, 5, 2, 3]),
        ("resnet_transformer", 1, [1, 4, 1, 1]),
        ("resnet_transformer", 40, [40, 8, 0, 1]),
        ("resnet_transformer", 12, [3, 8, 0, 0]),
    ],
)
def test_folded_network_equals_the_module(architecture, band_count, sizes, pixel_count):
    torch.manual_seed(0)
    module = layers.ARCHITECTURES[architecture](band_count, 3, *sizes).eval()
    for tensor in layers.get_learned_tensors(module):  # norms start as the identity
        tensor += 0.1 * torch.randn_like(tensor)
    parameters = layers.flatten_parameters(module)
    network = Network(architecture, band_count, 3, np.array(sizes, np.int64), parameters)
    spectra = torch.randn(band_count, pixel_count)

    expected = module.double()(spectra.T.double()).detach().numpy().T
    tolerance = 1e-5 * np.abs(expected).max()
    np.testing.assert_allclose(network(spectra.numpy()), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("architecture", "sizes"),
    [("cnn", [2]), ("residual_cnn", []), ("resnet_transformer", [2, 4, 1, 1])],
)
def test_parameters_must_match_the_architecture(architecture, sizes):
    parameters = layers.flatten_parameters(layers.ARCHITECTURES[architecture](5, 3, *sizes))
    for band_count, values in [
        (5, parameters[:-1]),
        (5, np.tile(parameters, 2)),
        (10**12, parameters),
    ]:
        with pytest.raises(ValueError, match="parameters"):
            Network(architecture, band_count, 3, np.array(sizes, np.int64), values)


def test_result_does_not_depend_on_the_batch():
    module = layers.ARCHITECTURES["resnet_transformer"](9, 3, 4, 6, 1, 1)
    parameters = layers.flatten_parameters(module)
    network = Network("resnet_transformer", 9, 3, np.int64([4, 6, 1, 1]), parameters)
    spectra = np.random.default_rng(0).standard_normal((9, 100), np.float32)
    spectra[:, :40] = np.nan  # must not reach later tiles through reused rows
    np.testing.assert_array_equal(network(spectra)[:, 70:], network(spectra[:, 70:]))
    assert np.isnan(network(spectra)[:, :40]).all()
    assert np.isfinite(network(spectra)[:, 40:]).all()
