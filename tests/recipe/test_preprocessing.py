import numpy as np
import pandas as pd
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.signal import argrelextrema
from scipy.spatial import ConvexHull

from hsgeo.core.bands import Bands
from hsgeo.core.sensors import GF5B, select_clean_bands
from hsgeo.ops import Chain, Eemd, simplify_ops
from hsgeo.recipe.steps import STEPS
from hsgeo.recipe.steps.preprocessing.band_lists import DropBands, PickBands, Resample
from hsgeo.recipe.steps.preprocessing.transforms import (
    Absorbance,
    ContinuumRemoval,
    Derivative,
    SavitzkyGolay,
    ScatterCorrection,
    StandardNormalVariate,
)
from hsgeo.recipe.steps.preprocessing.wavelets import (
    EemdDenoise,
    EntropyPacket,
    WaveletDenoise,
    WaveletFeatures,
    WaveletPacket,
)
from hsgeo.stats import folds

PAPER_WAVELETS = ["bior1.1", "bior3.1", "coif1", "coif2", "db3", "haar", "rbio2.2", "sym2", "sym3"]


def test_gf5b_excludes_published_band_ranges():
    removed = set(GF5B.number) - set(GF5B.number[select_clean_bands(GF5B)])
    ranges = (151, 154), (192, 203), (246, 267), (314, 316), (325, 330)
    assert removed == {number for first, last in ranges for number in range(first, last + 1)}


def test_other_sensors_exclude_flagged_overlapping_and_water_vapor_bands(make_training_data, rng):
    vnir_nm, swir_nm = np.arange(400, 1001, 20), [965, 990, 1020, 1400, 1500, 1900, 2100, 2200]
    wavelength_nm = np.r_[vnir_nm, swir_nm]
    bands = Bands.from_wavelengths(wavelength_nm).mark_unusable(wavelength_nm == 2100)
    assert wavelength_nm[select_clean_bands(bands)].tolist() == [*vnir_nm, 1020, 1500, 2200]
    fitted = DropBands(numbers=(1,), ranges_nm=((2000, 2300),)).fit(
        make_training_data([wavelength_nm], wavelength_nm=wavelength_nm), rng
    )
    assert fitted.bands.axis.tolist() == [*vnir_nm[1:], 1020, 1500]


@pytest.mark.parametrize("level", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("wavelet", PAPER_WAVELETS)
def test_wavelet_packet_equals_pywavelets(wavelet, level, apply_step, rng):
    spectra = rng.random((5, 75)).astype(np.float32)
    packet = pywt.WaveletPacket(spectra.astype(float), wavelet, maxlevel=level)
    for node in packet.get_level(level)[1:]:
        node.data = pywt.threshold(node.data, 0.1, "soft")
    step = WaveletPacket(wavelet=wavelet, level=level, threshold=0.1, unit="absolute")
    assert_allclose(apply_step(step, spectra), packet.reconstruct(), atol=2e-5)


@pytest.mark.parametrize("wavelet", ["sym3", "sym5"])
def test_wavelet_denoising_equals_pywavelets(wavelet, apply_step, rng):
    spectra = rng.random((5, 120))
    approximation, *details = pywt.wavedec(spectra, wavelet, level=3)
    expected = pywt.waverec(
        [approximation, *(pywt.threshold(detail, 0.2) for detail in details)], wavelet
    )
    step = WaveletDenoise(wavelet=wavelet, threshold=0.2, unit="absolute")
    assert_allclose(apply_step(step, spectra), expected, atol=2e-6)


@pytest.mark.parametrize("part", ["approximation", "detail"])
def test_wavelet_features_equal_undecimated_transform_in_interior(part, apply_step, rng):
    spectra = rng.random((3, 128))
    expected = pywt.swt(spectra, "db3", 2, trim_approx=True)[part == "detail"]
    actual = apply_step(WaveletFeatures(wavelet="db3", level=2, part=part), spectra)
    assert_allclose(actual[:, 20:-20], expected[:, 20:-20], atol=2e-6)


@pytest.mark.parametrize("step", [EntropyPacket(level=4), EemdDenoise(trials=20), WaveletPacket()])
def test_denoising_reduces_noise(step, apply_step, rng):
    clean = 0.3 + 0.1 * np.sin(np.arange(200) / rng.uniform(10, 20, (12, 1)))
    denoised = apply_step(step, clean + rng.normal(0, 0.01, clean.shape))
    assert np.std(denoised - clean) < 0.007


def test_eemd_first_mode_is_highest_frequency_component():
    fast, slow = np.sin(np.arange(300) * 0.9), 2 * np.sin(np.arange(300) * 0.06)
    modes = Eemd(np.zeros((300, 1), np.float32), np.array([0, 300]), 1)
    actual = modes(np.float32(fast + slow)[:, None])[:, 0]

    sifted = fast + slow
    for _ in range(10):
        knots = (argrelextrema(sifted, compare)[0] for compare in (np.greater, np.less))
        sifted = sifted - np.mean(
            [CubicSpline(knot_indices, sifted[knot_indices])(range(300)) for knot_indices in knots],
            axis=0,
        )
    assert_allclose(actual[100:200], sifted[100:200], atol=1e-3)
    assert np.std((actual - fast)[30:-30]) < 0.05


def test_derivative_does_not_span_wavelength_gap(apply_step):
    wavelength_nm = np.r_[1000:1300:10, 1500:1800:10]
    assert_allclose(
        apply_step(
            Derivative(),
            [wavelength_nm * 1e-4 + 0.3 * (wavelength_nm > 1400)],
            wavelength_nm=wavelength_nm,
        ),
        1e-4,
        rtol=1e-3,
    )


def test_second_derivative_of_parabola_is_constant(apply_step):
    wavelength_nm = np.arange(400, 800, 10)
    actual = apply_step(
        Derivative(order=2), [((wavelength_nm - 600) / 200) ** 2], wavelength_nm=wavelength_nm
    )
    assert_allclose(actual[:, 2:-2], 2 / 200**2, rtol=1e-3)


def test_continuum_equals_convex_hull(apply_step, rng):
    wavelength_nm, spectrum = np.sort(rng.uniform(400, 2400, 60)), rng.uniform(0.2, 0.6, 60)
    vertices = ConvexHull(
        np.c_[np.r_[wavelength_nm, wavelength_nm[[0, -1]]], np.r_[spectrum, 0, 0]]
    ).vertices
    upper_hull = np.sort(vertices[vertices < 60])
    expected = spectrum / np.interp(wavelength_nm, wavelength_nm[upper_hull], spectrum[upper_hull])
    assert_allclose(
        apply_step(ContinuumRemoval(), [spectrum], wavelength_nm=wavelength_nm)[0],
        expected,
        rtol=1e-5,
    )


def test_absorbance_equals_log_of_inverse_reflectance(apply_step):
    assert_allclose(apply_step(Absorbance(), [[1, 0.1, 0.01, -0.5]]), [[0, 1, 2, 4]], atol=1e-6)


def test_resampling_equals_gaussian_convolution(apply_step):
    wavelength_nm = np.arange(2000, 2401)
    step = Resample(wavelengths_nm=(2200.0,), fwhm_nm=(40.0,))
    actual = apply_step(
        step, [1 - 0.5 ** (4 * ((wavelength_nm - 2200) / 30) ** 2)], wavelength_nm=wavelength_nm
    )
    assert actual.item() == pytest.approx(1 - 30 / np.hypot(30, 40), abs=0.003)


@pytest.mark.parametrize(
    ("name", "step", "factor"),
    [
        ("sg_m0_p2_w11", SavitzkyGolay(), 1),
        ("sg_m1_p2_w11", SavitzkyGolay(derivative=1), 2),  # prospectr: per band; hsgeo: per nm
        ("sg_m2_p3_w15_dw2", SavitzkyGolay(window=15, order=3, derivative=2), 1),
        ("msc", ScatterCorrection(), 1),
        ("snv", StandardNormalVariate(), 1),
        ("detrend", StandardNormalVariate(detrend=True), 1),
        ("cr_reflectance", ContinuumRemoval(), 1),
    ],
)
def test_preprocessing_equals_prospectr(name, step, factor, real_data, apply_step):
    input_table, expected = (
        pd.read_csv(real_data / "prospectr_reference" / f"{stem}.csv", index_col="id")
        for stem in ("input", name)
    )
    spectra = 10**-input_table if name.startswith("cr") else input_table
    actual = factor * apply_step(step, spectra, wavelength_nm=input_table.columns.astype(float))
    tolerance = 1e-5 * np.abs(expected.to_numpy()).max() + 1e-7
    assert_allclose(actual[:, input_table.columns.isin(expected.columns)], expected, atol=tolerance)


def test_kennard_stone_equals_prospectr(real_data):
    directory = real_data / "prospectr_reference"
    selected_indices = folds.select_kennard_stone(
        pd.read_csv(directory / "input.csv", index_col="id").to_numpy(), 30
    )
    assert_array_equal(selected_indices + 1, pd.read_csv(directory / "kenstone.csv")["euclid"])


def test_spxy_includes_target_distance():
    spectra, y = np.array([[0.0], [10], [5], [4.9]]), np.array([0.0, 0, 0, 9])
    assert 3 not in folds.select_kennard_stone(spectra, 3)
    assert 3 in folds.select_kennard_stone(spectra, 3, y)


@pytest.mark.parametrize(
    "name", [name for name, step in STEPS.items() if step.role == "preprocessing"]
)
def test_preprocessing_is_independent_of_batch(name, make_training_data, rng):
    step = Resample(wavelengths_nm=(500.0, 800.0)) if name == "resample" else STEPS[name]()
    data = make_training_data(rng.uniform(0.1, 0.6, (150, 64)))
    chain = Chain(step.fit(data, rng).ops)
    assert_array_equal(
        chain.transform_table(data.spectra)[131], chain.transform_table(data.spectra[[131]])[0]
    )


def test_simplified_chain_reads_fewer_bands_with_equal_result(make_training_data, rng):
    data = input_data = make_training_data(rng.random((20, 200)))
    ops = []
    for step in (Derivative(), WaveletPacket(level=2), PickBands(numbers=(5, 150))):
        fitted = step.fit(data, rng)
        ops, data = [*ops, *fitted.ops], data.apply_step(fitted)
    required_indices, simplified_ops = simplify_ops(ops)
    assert len(required_indices) < 50
    assert_allclose(
        Chain(simplified_ops).transform_table(input_data.spectra[:, required_indices]),
        data.spectra,
        atol=1e-7,
    )
