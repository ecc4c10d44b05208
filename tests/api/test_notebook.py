import base64
import re

import numpy as np
import pandas as pd
import pytest
from rasterio.io import MemoryFile

import hsgeo
from tests.support.files import make_soil_table, read_raster, write_raster


def decode_picture(result):
    encoded = re.search(r"base64,([^\"]+)", result._repr_html_())[1]
    with MemoryFile(base64.b64decode(encoded)) as file, file.open() as image:
        return image.read()


pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def test_class_map_shows_its_colors_and_its_area_table(classification):
    expected = pd.read_csv(classification.path.with_suffix(".areas.csv"))
    pd.testing.assert_frame_equal(classification.to_dataframe(), expected)
    picture, codes = decode_picture(classification), read_raster(classification.path)
    for map_class in classification.areas.legend.classes:
        assert ((*map_class.rgb, 255) == picture[:, codes == map_class.code].T).all()


def test_zone_names_are_escaped(classification, make_polygons):
    zones = make_polygons([(0, 0), (30, 0), (0, 30)], name=["<script>"])
    areas = hsgeo.areas(classification.path, zones=zones, zone_field="name")
    assert set(areas.to_dataframe()["zone"]) == {"<script>"}
    assert "&lt;script&gt;" in areas._repr_html_()
    assert "<script>" not in areas._repr_html_()


def test_adjusted_areas_are_columns(classification, simulated_directory):
    points = simulated_directory / "samples.gpkg"
    areas = hsgeo.areas(classification.path, reference=points, target="cover")
    expected = [area.adjusted_km2 for area in areas.adjusted.classes]
    assert areas.to_dataframe()["adjusted_km2"].tolist() == expected


def test_change_table_matches_its_file(classification, tmp_path):
    result = hsgeo.change(classification.path, classification.path, output=tmp_path / "c.tif")
    expected = pd.read_csv(tmp_path / "c.net.csv")
    pd.testing.assert_frame_equal(result.to_dataframe(), expected, check_dtype=False)
    assert decode_picture(result)[3].any()


def test_class_model_lists_its_scores(classification):
    model = classification.model
    assert model.to_dataframe()["class"].tolist() == model.legend.names
    counts = model.validation.to_dataframe().to_numpy()
    assert counts.tolist() == list(map(list, model.validation.counts))
    assert "users_accuracy" in model._repr_html_()


def test_content_results_have_tables_and_pictures(tmp_path):
    soils = make_soil_table(40)
    model = hsgeo.train(soils, target="iron", recipe="plsr", folds=2)
    assert model.to_dataframe()["rmse"].tolist() == [model.validation["iron"].rmse]
    comparisons = hsgeo.compare(soils, target="iron", recipes=["plsr"], folds=2)
    assert comparisons.to_dataframe()["rmse"].tolist() == [comparisons[0].validation["iron"].rmse]

    spectra = soils.iloc[:, 3:].to_numpy(np.float32).T.reshape(-1, 5, 8)
    scene = write_raster(tmp_path / "field.tif", spectra, np.arange(400, 2401, 20))
    result = hsgeo.predict(scene, model=model)
    assert result.to_dataframe()["pixels"].sum() == 40
    assert np.array_equal(decode_picture(result)[3] > 0, np.isfinite(read_raster(result.path)))
    cover = hsgeo.cover(scene, extrapolate=True)
    assert decode_picture(cover).shape == (4, 5, 8)
    batch = hsgeo.predict([scene, tmp_path / "absent.tif"], model=model, output=f"{tmp_path}/maps/")
    assert batch.to_dataframe()["status"].tolist() == ["mapped", "failed"]
