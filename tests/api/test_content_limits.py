from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose

import hsgeo
from tests.support.files import write_raster

WAVELENGTHS_NM = np.arange(450, 850, 20)
CONTENTS = np.array([-6, -0.1, 5, 14, 17])


def compute_spectra(contents):
    return 0.3 + 0.01 * np.outer(contents, np.linspace(0, 1, len(WAVELENGTHS_NM)))


def make_table(contents):
    return pd.DataFrame(compute_spectra(contents), columns=WAVELENGTHS_NM.astype(str))


def train_model(error_sd):
    rng = np.random.default_rng(0)
    contents = np.linspace(0, 10, 60)
    table = make_table(contents) + rng.normal(0, 1e-5, (60, len(WAVELENGTHS_NM)))
    measured = (contents + rng.normal(0, error_sd, 60)).clip(0, 10)
    return hsgeo.train(table.assign(salt=measured), target="salt", recipe="plsr", folds=3)


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("scene.tif", np.float32(compute_spectra(CONTENTS).T[:, None]))
    with rasterio.open("scene.tif", "r+") as dataset:
        dataset.descriptions = [f"{wavelength} nm" for wavelength in WAVELENGTHS_NM]
    return "scene.tif"


def test_negative_and_extreme_predictions_are_not_valid_values(scene):
    options = {"model": train_model(0.5), "extrapolate": True, "bare_soil": False}
    result = hsgeo.predict(scene, output="map.tif", breaks=[2], **options)
    with rasterio.open("map.tif") as dataset:
        assert_allclose(dataset.read(1), [[np.nan, 0, 5, 14, np.nan]], atol=0.5)
        assert np.nanmin(dataset.read()) >= 0
    pixel_counts = {area.name: area.pixels for area in result.contents[0].areas.classes}
    assert (pixel_counts["below 2"], pixel_counts["outside the training range"]) == (1, 2)
    report = Path("map.report.html").read_text("utf-8")
    assert report.index("is rated") < report.index("<img")

    table = hsgeo.predict(make_table(CONTENTS), **options)
    assert (table.flag == "outside the training range").tolist() == [1, 0, 0, 0, 1]
    assert table.salt_predicted.min() == 0


def test_model_without_skill_maps_only_if_forced(scene, caplog):
    options = {"model": train_model(1000), "extrapolate": True, "output": "map.tif"}
    with pytest.raises(hsgeo.HsgeoError, match="no better than the mean"):
        hsgeo.predict(scene, **options)
    assert hsgeo.predict(scene, force=True, **options).path.exists()
    assert "no better than the mean" in caplog.text
