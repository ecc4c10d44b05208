"""Correction is tested against full libRadtran runs, never against hsgeo's own tables."""

from datetime import datetime

import numpy as np
import pytest

import hsgeo
from hsgeo.core.sensors import GF5B, select_clean_bands
from hsgeo.readers.correction.acquisition import Acquisition, compute_sun_zenith
from tests.support.level1_products import (
    LIBRADTRAN,
    STEM,
    SUMMER,
    SURFACE_SPECTRA,
    compute_counts,
    compute_gains,
    read_scaled_values,
    replace_text,
    sample_spectra,
    write_product,
    write_striped_product,
)

CLEAN_BANDS = select_clean_bands(GF5B)
CASES = LIBRADTRAN["cases"]


def compute_rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=-1))


def compute_stripe_errors(scene, case):
    """Return each surface's RMS error over the 283 clean bands."""
    actual = sample_spectra(scene.path, case, [15] * 6, np.arange(3, 36, 6))
    return compute_rms((actual - SURFACE_SPECTRA)[:, CLEAN_BANDS])


@pytest.mark.parametrize("name", CASES)
def test_default_correction_recovers_simulated_surface_reflectance(name, tmp_path, caplog):
    case = CASES[name]
    scene = hsgeo.ingest(write_striped_product(tmp_path / "in", case), output=tmp_path / "out.tif")
    errors = compute_stripe_errors(scene, case)
    water = scene.facts["water_vapour_cm"]
    print(f"{name}: {water} cm, RMS {compute_rms(errors):.4f}, by surface {errors.round(4)}")

    assert scene.bands.usable[CLEAN_BANDS].all()
    assert compute_rms(errors) < 0.015
    assert water == pytest.approx(case["water_cm"], rel=0.15)
    assert "estimates differ" not in caplog.text


def simulate_radiance(reflectance, case):
    """Solve ``radiance = a + b r / (1 - c r)`` per band from three greys, and evaluate it."""
    r = SURFACE_SPECTRA[3:].T
    radiance = np.array(list(case["radiance"].values()))[3:].T
    system = np.stack([np.ones_like(r), r, r * radiance], axis=-1)
    a, b, c = (np.linalg.pinv(system) @ radiance[..., None])[..., 0].T
    return (a + b * reflectance) / (1 - c * reflectance)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("library", ["spectra/geeves.csv", "endmembers/usgs_splib07.csv"])
def test_correction_recovers_library_spectra(name, library, real_data, tmp_path):
    import pandas as pd

    case = CASES[name]
    table = pd.read_csv(real_data / library).filter(regex=r"^[\d.]+$")
    spectra = (row.dropna().rename(float) for _, row in table[:37].iterrows())
    expected = np.array([np.interp(GF5B.axis, spectrum.index, spectrum) for spectrum in spectra])
    # A patch of 4 x 4 pixels for each spectrum.
    spectrum_indices = (np.arange(30)[:, None] // 4 * 9 + np.arange(36) // 4) % 37
    radiance = simulate_radiance(expected, case)[spectrum_indices]
    write_product(tmp_path / "in", compute_counts(radiance, *compute_gains()), case)

    scene = hsgeo.ingest(tmp_path / "in", output=tmp_path / "out.tif")
    row, column = 4 * np.array(np.divmod(np.arange(37), 9)) + 1.5
    errors = compute_rms((sample_spectra(scene.path, case, row, column) - expected)[:, CLEAN_BANDS])
    water = scene.facts["water_vapour_cm"]
    print(f"{library}, {name}: {water} cm, RMS {compute_rms(errors):.4f}, worst {errors.max():.4f}")
    assert np.median(errors) < 0.015
    assert water == pytest.approx(case["water_cm"], rel=0.15)


def test_higher_aerosol_lowers_blue_reflectance_of_dark_surfaces(product, ingested_scene, tmp_path):
    specified_scene = hsgeo.ingest(product, output=tmp_path / "out.tif", aerosol=SUMMER["aerosol"])
    specified_blue, default_blue = (
        sample_spectra(scene.path, SUMMER, [15], [21])[0, 15]
        for scene in (specified_scene, ingested_scene)
    )
    assert 0.003 < default_blue - specified_blue < 0.015
    assert (ingested_scene.facts["aerosol"], ingested_scene.facts["aerosol_origin"]) == (
        0.13,
        "assumed",
    )
    assert specified_scene.facts["aerosol_origin"] == "given"


def test_specified_water_vapor_overrides_retrieval(product, ingested_scene, tmp_path):
    dry_scene = hsgeo.ingest(product, output=tmp_path / "out.tif", water_vapour=0.5)
    band = np.abs(GF5B.axis - 1135).argmin()
    assert (dry_scene.facts["water_vapour_cm"], dry_scene.facts["water_vapour_origin"]) == (
        0.5,
        "given",
    )
    assert np.nanmean(read_scaled_values(dry_scene.path)[band]) < 0.6 * np.nanmean(
        read_scaled_values(ingested_scene.path)[band]
    )


def test_excessive_aerosol_warns_of_negative_reflectance(run_cli, product):
    (warning,) = run_cli("ingest", product, "-o", "out.tif", "--aerosol", 1)["warnings"]
    assert "negative reflectance" in warning


def test_dark_scene_warns_that_water_vapor_is_assumed(run_cli, tmp_path):
    radiance = np.broadcast_to(simulate_radiance(0.01, SUMMER), (8, 8, 330))
    write_product(tmp_path / "in", compute_counts(radiance, *compute_gains()))
    result = run_cli("ingest", "in", "-o", "out.tif")
    assert result["water_vapour_origin"] == "assumed"
    assert any("1.5 cm is assumed" in warning for warning in result["warnings"])


def test_opaque_water_vapor_bands_are_marked_bad(ingested_scene):
    opaque_mask = (np.abs(GF5B.axis - 1385) < 25) | (np.abs(GF5B.axis - 1875) < 55)
    assert not ingested_scene.bands.usable[opaque_mask].any()


def test_radiance_is_count_times_gain_plus_offset(product, tmp_path):
    scene = hsgeo.ingest(product, output=tmp_path / "out.tif", to="radiance")
    gain, offset = compute_gains()
    counts = compute_counts(np.array(list(SUMMER["radiance"].values())), gain, offset).T
    actual = sample_spectra(scene.path, SUMMER, [15] * 6, np.arange(3, 36, 6))
    is_constant = np.ptp(counts, axis=0) == 0  # such a band has no signal, and is dropped
    expected = np.where(is_constant, np.nan, counts * gain + offset)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", ["summer 0.7", "winter 0.7"])
def test_toa_reflectance_matches_published_solar_irradiance(name, tmp_path):
    case = CASES[name]
    scene = hsgeo.ingest(
        write_striped_product(tmp_path / "in", case), output=tmp_path / "o.tif", to="toa"
    )
    # ASTM E490 gives about 1.87 W m-2 nm-1 at 550 nm.
    band = np.abs(GF5B.axis - 550).argmin()
    distance_au = 1.0165 if "summer" in name else 0.9921
    irradiance = 1870 * np.cos(np.radians(case["sun_zenith"])) / distance_au**2
    expected = np.pi * case["radiance"]["grey 0.7"][band] / irradiance
    assert sample_spectra(scene.path, case, [15], [33])[0, band] == pytest.approx(
        expected, rel=0.015
    )


def test_sun_distance_matches_perihelion_and_aphelion():
    def compute_distance(*day):
        return Acquisition("", datetime(*day), 0, 0, 0, np.empty((2, 0))).sun_distance_au

    assert (compute_distance(2022, 1, 4), compute_distance(2022, 7, 4)) == pytest.approx(
        (0.98334, 1.01672), 1e-4
    )


def test_sun_zenith_matches_nrel_example():
    # Reda and Andreas (2004), NREL's Solar Position Algorithm.
    zenith = compute_sun_zenith(datetime(2003, 10, 17, 19, 30, 30), -105.1786, 39.742476)
    assert zenith == pytest.approx(50.11162, abs=0.03)


@pytest.mark.parametrize("start_time", ["10:45:30", "02:45:30.25"])
def test_start_time_is_accepted_in_beijing_time_or_utc(run_cli, product_copy, start_time):
    replace_text(product_copy / f"{STEM}.xml", "10:45:30", start_time)
    result = run_cli("ingest", product_copy, "-o", "out.tif", "--to", "toa")
    assert (result["time_utc"], result["warnings"]) == ("2022-07-15T02:45:30", [])


def test_sun_zenith_inconsistent_with_time_warns(run_cli, product_copy):
    replace_text(product_copy / f"{STEM}.xml", "<SolarZenith>27", "<SolarZenith>63")
    (warning,) = run_cli("ingest", product_copy, "-o", "out.tif", "--to", "toa")["warnings"]
    assert "SolarZenith is 63.0 degrees, but the time and location imply 27" in warning


def test_sun_zenith_beyond_table_range_is_rejected(run_cli, product_copy):
    replace_text(product_copy / f"{STEM}.xml", "<SolarZenith>27", "<SolarZenith>81")
    message = run_cli("ingest", product_copy, "-o", "out.tif")["message"]
    assert f"{STEM}.xml: SolarZenith of 81.0" in message
