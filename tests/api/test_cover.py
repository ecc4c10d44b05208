from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.errors import BandError, OptionError
from tests.support.files import UTM_PROFILE, read_raster, read_rows, write_raster
from tests.support.surfaces import compute_surface_spectrum, mix_surfaces

BAND_NAMES = ["green_vegetation", "dry_vegetation", "bare", "uncertainty"]
FRACTIONS = np.array([(0, 0, 1), (1, 0, 0), (0, 1, 0), (0.3, 0.3, 0.4)])
HIDDEN_SURFACES = ("water", "cloud", "snow", "shadow")
OLI_NM = (482, 561, 655, 865, 1609, 2201)
SENTINEL2_NM = (443, 492, 560, 665, 704, 741, 783, 833, 865, 945, 1614, 2202)


def make_spectra(wavelength_nm=GF5B.axis):
    """Return the mixtures of `FRACTIONS`, then the hidden surfaces, as ``(pixel, band)``."""
    land = [mix_surfaces(wavelength_nm, grass=green, straw=dry) for green, dry, _ in FRACTIONS]
    hidden = [compute_surface_spectrum(name, wavelength_nm) for name in HIDDEN_SURFACES]
    return np.float32([*land, *hidden])


def write_scene(path, spectra, wavelength_nm=GF5B.axis):
    return write_raster(path, spectra.T[:, None], wavelength_nm)


def read_pixels(path):
    return read_raster(path, None)[:, 0].T


def test_map_has_fractions_and_counts_masked_surfaces(run_cli):
    result = run_cli("cover", write_scene("scene.tif", make_spectra()))
    with rasterio.open("scene_cover.tif") as dataset:
        assert list(dataset.descriptions) == BAND_NAMES
        assert set(dataset.dtypes) == {"float32"}
    land, hidden = np.split(read_pixels("scene_cover.tif"), 2)
    assert land[:, :3] == pytest.approx(FRACTIONS, abs=0.12)
    assert land[:, :3].sum(axis=1).tolist() == [1, 1, 1, 1]
    assert np.all((land[:, 3] > 0.02) & (land[:, 3] < 0.2))
    assert np.isnan(hidden).all()

    pixel_counts = {row["class"]: row["pixels"] for row in read_rows("scene_cover.areas.csv")}
    assert [pixel_counts[name] for name in HIDDEN_SURFACES] == ["1"] * 4
    assert result["fractions"]["bare"]["mean"] == pytest.approx(land[:, 2].mean())
    assert f"<td>{100 * land[:, 2].mean():.1f}" in Path("scene_cover.report.html").read_text(
        "utf-8"
    )
    renderer = ElementTree.parse("scene_cover.qml").find(".//rasterrenderer")
    assert [renderer.get(f"{color}Band") for color in ("red", "green", "blue")] == ["3", "1", "2"]


def test_zones_have_statistics_of_visible_land(tmp_path):
    scene = write_scene(tmp_path / "scene.tif", make_spectra())
    left, top = UTM_PROFILE["transform"] @ (0, 0)
    boxes = shapely.box([left, left + 60], top - 30, [left + 60, left + 240], top)
    zones = gpd.GeoDataFrame({"name": ["西", "东"]}, geometry=boxes, crs=UTM_PROFILE["crs"])
    result = hsgeo.cover(scene, zones=zones, zone_field="name")
    rows = read_rows(tmp_path / "scene_cover.zones.csv")
    actual = {row["zone"]: float(row["mean"]) for row in rows if row["target"] == "dry_vegetation"}
    dry = read_pixels(result.path)[:, 1]
    assert actual == pytest.approx({"西": dry[:2].mean(), "东": dry[2:4].mean()}, abs=1e-4)


def test_grades_of_classify_follow_from_the_cover_map(simulated_directory, tmp_path):
    scene = simulated_directory / "scene.tif"
    green, dry, _, _ = read_raster(hsgeo.cover(scene, output=tmp_path / "cover.tif").path, None)
    codes = read_raster(hsgeo.classify(scene, output=tmp_path / "grades.tif").path)
    graded_mask = np.isin(codes, range(21, 26))
    expected = 21 + np.digitize(green + dry, [0.1, 0.25, 0.4, 0.6])
    assert len(np.unique(codes[graded_mask])) >= 4
    np.testing.assert_array_equal(codes[graded_mask], expected[graded_mask])


def test_mosaic_prefers_visible_land_across_sensors(tmp_path):
    hyperspectral = write_scene(tmp_path / "gf5b.tif", make_spectra())
    landsat = write_scene(tmp_path / "landsat.tif", make_spectra(OLI_NM)[::-1], OLI_NM)
    expected = np.fmax(*(read_pixels(hsgeo.cover(s).path) for s in (hyperspectral, landsat)))
    mosaic = hsgeo.cover([hyperspectral, landsat], output=tmp_path / "mosaic.tif")
    assert not np.isnan(expected).any()
    np.testing.assert_array_equal(read_pixels(mosaic.path), expected)


@pytest.mark.parametrize("sensor", ["landsat5", "landsat7", "landsat8", "landsat9", "sentinel2"])
def test_sensor_names_a_plain_six_band_stack(sensor, tmp_path):
    scene = write_scene(tmp_path / "stack.tif", make_spectra(OLI_NM), None)
    land, hidden = np.split(read_pixels(hsgeo.cover(scene, sensor=sensor, report=False).path), 2)
    assert land[:3, :3].argmax(axis=1).tolist() == [2, 0, 1]
    assert np.isnan(hidden).all()


def test_sentinel2_stack_uses_its_six_landsat_bands(tmp_path):
    spectra, six_nm = make_spectra(SENTINEL2_NM), (492, 560, 665, 865, 1614, 2202)
    spectra[:, ~np.isin(SENTINEL2_NM, six_nm)] = 0.5
    full = hsgeo.cover(write_scene(tmp_path / "full.tif", spectra, SENTINEL2_NM))
    six = hsgeo.cover(write_scene(tmp_path / "six.tif", make_spectra(six_nm), six_nm))
    np.testing.assert_array_equal(read_pixels(full.path), read_pixels(six.path))


@pytest.mark.parametrize("gap_nm", [(2295, 2600), (0, 520), (880, 1150), (1900, 2090)])
def test_gaps_barely_change_fractions(gap_nm):
    wavelength_nm = np.arange(400, 2500, 10)
    table = pd.DataFrame(make_spectra(wavelength_nm), columns=wavelength_nm)
    expected = hsgeo.cover(table)
    actual = hsgeo.cover(table.loc[:, (wavelength_nm < gap_nm[0]) | (wavelength_nm > gap_nm[1])])
    assert actual[BAND_NAMES][:4].to_numpy() == pytest.approx(expected[BAND_NAMES][:4], abs=0.1)
    assert actual["flag"].tolist() == expected["flag"].tolist()


@pytest.mark.parametrize("wavelength_nm", [np.arange(400, 2200, 10), OLI_NM[:5]])
def test_bands_without_the_cellulose_absorption_are_refused(wavelength_nm, tmp_path):
    scene = write_scene(tmp_path / "scene.tif", make_spectra(wavelength_nm), wavelength_nm)
    with pytest.raises(BandError, match="500-2300 nm"):
        hsgeo.cover(scene)
    assert [path.name for path in tmp_path.iterdir()] == ["scene.tif"]


def test_table_equals_map_and_flags_rows(run_cli):
    spectra = np.r_[make_spectra(), make_spectra()[[3, 3]]]
    expected = read_pixels(hsgeo.cover(write_scene("scene.tif", spectra)).path)
    spectra[-2, 200:215] = np.nan  # a gap in one row is filled
    spectra[-1, 150:] = np.nan
    pd.DataFrame(spectra, columns=GF5B.axis).assign(bare=7).to_csv("spectra.csv", index=False)
    result = run_cli("cover", "spectra.csv")
    table = pd.read_csv("spectra_cover.csv")
    assert table[BAND_NAMES][:4].to_numpy() == pytest.approx(expected[:4], abs=0.002)
    assert table.loc[8, BAND_NAMES].tolist() == pytest.approx(expected[8], abs=0.05)
    assert table.loc[9, BAND_NAMES].isna().all()
    assert table["predicted_class"][0] == "extremely severe (under 10% cover)"
    assert set(table["input_bare"]) == {7}
    assert result["flagged"] == {"no data": 1} | {f"masked: {name}": 1 for name in HIDDEN_SURFACES}


def test_erratic_spectrum_is_unrecognized_unless_extrapolating(tmp_path):
    spectra = np.tile(make_spectra()[:4], (10, 1))
    spectra[0] = 0.4 + 0.35 * np.sin(GF5B.axis / 30)
    scene = write_scene(tmp_path / "scene.tif", spectra)
    assert hsgeo.cover(scene).areas.unrecognized_percent == pytest.approx(2.5, abs=0.01)
    extrapolated = hsgeo.cover(scene, output=tmp_path / "all.tif", extrapolate=True)
    assert not np.isnan(read_pixels(extrapolated.path)).any()


def test_scene_options_are_refused_for_a_table():
    with pytest.raises(OptionError, match="`zones` does not apply"):
        hsgeo.cover(pd.DataFrame(make_spectra(), columns=GF5B.axis), zones="zones.gpkg")


@pytest.mark.parametrize("name", ["drylands/moist_sands", "spectra/geeves", "spectra/australia"])
def test_real_soils_are_bare(name, real_data):
    result = hsgeo.cover(real_data / f"{name}.csv")
    assert np.mean((result["bare"] >= 0.75) & (result["flag"] == "")) >= 0.9
