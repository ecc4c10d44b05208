"""Run the algorithm that compares recipes, with joined laboratory results."""

import geopandas as gpd
import pandas as pd
import pytest

import hsgeo
from tests.support.files import make_soil_table


def test_compare_joins_a_table_layer_and_matches_api(qgis, output_directory):
    soils = make_soil_table(40)
    spectra = soils.iloc[:, 3:].assign(id=[f"S{index}" for index in range(40)])
    spectra.to_csv(output_directory / "spectra.csv", index=False)
    laboratory = gpd.GeoDataFrame({"id": spectra["id"], "iron": soils["iron"]})[::-1]
    path = output_directory / "results.gpkg"
    laboratory.set_geometry([None] * 40, crs=4326).to_file(path, layer="化验")
    results = qgis.run_algorithm(
        "hsgeo:compare",
        SAMPLES=output_directory / "spectra.csv",
        JOIN=f"{path}|layername=化验",
        JOIN_TARGET="iron",
        RECIPES="plsr,forest",
        FOLDS=2,
        OUTPUT=output_directory / "scores.csv",
    ).results
    scores = pd.read_csv(results["OUTPUT"])
    assert scores["recipe"].tolist() == ["plsr", "forest"]
    (expected,) = hsgeo.compare(
        spectra.assign(iron=soils["iron"]), target="iron", recipes="plsr", folds=2
    )
    assert scores["rmse"][0] == pytest.approx(expected.validation["iron"].rmse, rel=1e-3)
