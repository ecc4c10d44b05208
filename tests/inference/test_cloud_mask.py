"""The default mask of cloud, cloud shadow and snow."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hsgeo
from hsgeo.errors import OptionError
from hsgeo.io.raster import cube
from tests.support.disturbances import SceneValues
from tests.support.files import read_raster, read_rows
from tests.support.surfaces import compute_surface_spectrum

PATCHES = {
    "cloud": np.s_[3:15, 5:20],
    "snow": np.s_[20:29, 40:55],
    "shadow": np.s_[40:57, 9:30],
}
CODES = {"cloud": 11, "snow": 12, "shadow": 13}


def cover_patches(scene, **patches):
    values = scene.values.copy()
    for name, patch in patches.items():
        values[:, *patch] = compute_surface_spectrum(name, scene.wavelength_nm)
    return replace(scene, values=values)


@pytest.fixture(scope="module")
def clear_scene(simulated_directory):
    return SceneValues.from_path(simulated_directory / "scene.tif")


@pytest.fixture(scope="module")
def cloudy_path(clear_scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("cloudy") / "cloudy.tif"
    return cover_patches(clear_scene, **PATCHES).write_scene(path)


@pytest.fixture
def model(simulated_directory):
    return simulated_directory / "model.hsmodel"


def test_patches_get_classes_and_rows_of_their_own(cloudy_path, model, classification, tmp_path):
    result = hsgeo.classify(cloudy_path, model=model, output=tmp_path / "map.tif")
    expected = read_raster(classification.path)
    for name, patch in PATCHES.items():
        expected[patch] = CODES[name]
    assert_array_equal(read_raster(result.path), expected)
    pixel_counts = {area.name: area.pixels for area in hsgeo.areas(result.path).classes}
    assert [pixel_counts[name] for name in PATCHES] == [180, 135, 357]
    assert "cloud" in [row["class"] for row in read_rows(tmp_path / "map.areas.csv")]
    assert "cloud" not in [area.name for area in hsgeo.areas(classification.path).classes]


def test_shadow_over_a_real_city_is_masked_and_its_lakes_are_not(real_data, tmp_path):
    path = real_data / "potsdam/scene.tif"
    options = {"recipe": "forest", "settings": {"forest.trees": 20}, "folds": 0}
    model = hsgeo.train(real_data / "potsdam/labels.tif", scene=path, **options)
    clear = read_raster(hsgeo.classify(path, model=model, output=tmp_path / "clear.tif").path)
    assert not np.isin(clear, list(CODES.values())).any()
    scene, patch = SceneValues.from_path(path), np.s_[64:128, 32:96]
    scene.values[:, *patch] *= 0.2 + 0.25 * (scene.wavelength_nm / 450) ** -3
    shaded = read_raster(hsgeo.classify(scene.write_scene(tmp_path / "a.tif"), model=model).path)
    land_mask = ~np.isin(clear[patch], (6, 255))
    assert np.mean(shaded[patch][land_mask] == CODES["shadow"]) > 0.9


def test_mask_does_not_depend_on_chunks(cloudy_path, model, tmp_path, monkeypatch):
    expected = hsgeo.classify(cloudy_path, model=model, output=tmp_path / "one.tif", report=False)
    monkeypatch.setattr(cube, "CHUNK_BYTES", 2 * 64 * 330 * 4)
    actual = hsgeo.classify(cloudy_path, model=model, output=tmp_path / "many.tif", report=False)
    assert_array_equal(read_raster(actual.path), read_raster(expected.path))


def test_mask_can_be_disabled_only_for_a_trained_model(cloudy_path, model, tmp_path):
    result = hsgeo.classify(cloudy_path, model=model, output=tmp_path / "a.tif", cloud_mask=False)
    assert not np.isin(read_raster(result.path), list(CODES.values())).any()
    with pytest.raises(OptionError, match="cloud_mask"):
        hsgeo.classify(cloudy_path, output=tmp_path / "b.tif", cloud_mask=False)


def test_bright_sand_and_dark_water_are_not_masked(clear_scene, model, tmp_path):
    scene = cover_patches(clear_scene, sand=PATCHES["cloud"], water=PATCHES["shadow"])
    scene.values[:, *PATCHES["cloud"]] *= 1.5
    scene.values[:, *PATCHES["shadow"]] *= 0.3
    result = hsgeo.classify(scene.write_scene(tmp_path / "scene.tif"), model=model, report=False)
    assert not np.isin(read_raster(result.path), list(CODES.values())).any()


def test_mosaic_prefers_a_clear_view(
    cloudy_path, simulated_directory, model, classification, tmp_path
):
    scenes = [cloudy_path, simulated_directory / "scene.tif"]
    result = hsgeo.classify(scenes, model=model, output=tmp_path / "map.tif")
    assert_array_equal(read_raster(result.path), read_raster(classification.path))


def test_sampled_cloud_keeps_its_class_and_used_codes_are_avoided(cloudy_path, tmp_path):
    rows, columns = np.mgrid[1:64:3, 1:64:3].reshape(2, -1)
    labels = np.full((64, 64), 13)
    labels[PATCHES["cloud"]], labels[PATCHES["shadow"]], labels[PATCHES["snow"]] = 2, 0, 0
    geometry = gpd.points_from_xy(690_015 + 30 * columns, 4_779_985 - 30 * rows, crs=32650)
    samples = gpd.GeoDataFrame({"label": labels[rows, columns]}, geometry=geometry).query(
        "label > 0"
    )
    result = hsgeo.classify(
        cloudy_path,
        samples=samples,
        target="label",
        recipe="forest",
        folds=0,
        output=tmp_path / "map.tif",
    )
    codes = read_raster(result.path)
    assert np.all(codes[PATCHES["cloud"]] == 2)
    assert np.all(codes[PATCHES["shadow"]] == result.areas.legend.find_class("shadow").code)
    assert result.areas.legend.find_class("shadow").code != 13


def test_content_map_has_no_values_under_cloud(cloudy_path, simulated_directory, tmp_path):
    samples = gpd.read_file(simulated_directory / "samples.gpkg")
    samples["iron"] = samples["cover"].factorize()[0] + np.linspace(0, 1, len(samples))
    model = hsgeo.train(
        samples, target="iron", scene=simulated_directory / "scene.tif", recipe="plsr", folds=2
    )
    result = hsgeo.predict(
        cloudy_path, model=model, output=tmp_path / "iron.tif", extrapolate=True, force=True
    )
    assert np.isnan(read_raster(result.path, None)[:, *PATCHES["cloud"]]).all()
    assert result.contents[0].areas.legend.find_class("cloud")
    assert {area.name: area.pixels for area in result.contents[0].areas.classes}["shadow"] == 357
