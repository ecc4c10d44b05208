from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import hsgeo
from hsgeo.core.legend import DESERTIFICATION_LEGEND, Legend, MapClass
from hsgeo.stats.area_estimation import MapSample, estimate_adjusted_areas
from tests.support.files import read_raster, read_rows, write_raster
from tests.support.maps import PIXEL_KM2, write_class_map


def test_zone_areas_sum_to_map_area(run_cli, simulated_directory, classification, make_polygons):
    center = (20.3, 41.7)
    corners = [(0, 0), (64, 0), (64, 64), (0, 64)]
    triangles = ([center, corners[index - 1], corners[index]] for index in range(4))
    make_polygons(*triangles, 乡镇=["东", "西", "南", "东"]).to_crs(4326).to_file("zones.gpkg")
    zones = "--zones", "zones.gpkg", "--zone-field", "乡镇"
    model = "--model", simulated_directory / "model.hsmodel"
    run_cli("classify", simulated_directory / "scene.tif", *model, *zones, "-o", "map.tif")
    run_cli("areas", "map.tif", *zones, "-o", "again.csv")

    table = pd.read_csv("map.areas.csv")
    assert list(table) == ["code", "class", "pixels", "area_km2", "percent", "zone"]
    assert table["zone"].unique().tolist() == ["东", "西", "南"]
    assert_allclose(table.groupby("zone")["percent"].sum(), 100, atol=0.01)
    expected = [*(area.area_km2 for area in classification.areas.classes), 0]
    assert_allclose(table.groupby("code")["area_km2"].sum(), expected, atol=2e-4)
    assert_allclose(pd.read_csv("again.csv")["area_km2"], table["area_km2"], atol=2e-6)


def test_zone_areas_weight_partial_pixels_and_report_uncovered_area(make_polygons, tmp_path):
    path = write_raster(tmp_path / "map.tif", np.uint8([[0, 1, 9], [0, 1, 9]]), nodata=9)
    zones = make_polygons([(0.75, 0), (5, 0), (5, 1), (0.75, 1)], [(20, 0), (22, 0), (22, 3)])
    first, second = hsgeo.areas(path, zones=zones).zones.values()
    assert [(area.name, area.pixels) for area in first.classes] == [
        ("0", 0.25),
        ("1", 1),
        ("not covered", 3),
    ]
    assert first.total.area_km2 == pytest.approx(4.25 * PIXEL_KM2, rel=1e-3)
    assert second.classes[-1].area_km2 == pytest.approx(3 * PIXEL_KM2, rel=1e-3)


def test_zonal_statistics_equal_weighted_numpy_statistics(
    simulated_directory, make_polygons, tmp_path
):
    table = hsgeo.extract(
        simulated_directory / "samples.gpkg", scene=simulated_directory / "scene.tif"
    )
    model = hsgeo.train(table.assign(tone=table.iloc[:, 60]), target="tone", recipe="plsr", folds=2)
    zones = make_polygons([(0, 0), (10.5, 0), (10.5, 20), (0, 20)])
    options = {"zones": zones, "output": tmp_path / "x.tif", "extrapolate": True}
    values = read_raster(
        hsgeo.predict(simulated_directory / "scene.tif", model=model, **options).path
    )
    values = values[:20, :11]
    weights = np.tile([1] * 10 + [0.5], (20, 1))
    mean = np.average(values, weights=weights)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    (row,) = read_rows(tmp_path / "x.zones.csv")
    actual = [float(row[key]) for key in ("pixels", "minimum", "maximum", "mean", "sd")]
    assert_allclose(actual, [210, values.min(), values.max(), mean, sd], rtol=1e-5)


def test_area_confidence_intervals_have_nominal_coverage():
    rng = np.random.default_rng(0)
    sizes = np.array([500.0, 300, 150, 50])
    probabilities = (
        np.array([[80, 10, 6, 4], [10, 75, 10, 5], [8, 12, 70, 10], [5, 10, 20, 65]]) / 100
    )
    covered = []
    for _ in range(600):
        confusion_counts = rng.multinomial([200, 150, 100, 75], probabilities)
        sample = MapSample.from_counts(sizes, confusion_counts)
        actual = estimate_adjusted_areas("abcd", sample, {"bc": [1, 2]})
        true_areas = *(sizes @ probabilities), sizes @ probabilities[:, 1:3].sum(axis=1)
        pairs = zip((*actual.classes, *actual.groups), true_areas, strict=True)
        covered.append([area.lower_km2 <= true_area <= area.upper_km2 for area, true_area in pairs])
    print("coverage", np.mean(covered, axis=0).round(3))
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 5, abs=0.025)


def test_reference_points_adjust_areas(run_cli):
    write_raster("map.tif", np.uint8(np.indices((10, 40))[0] > 0))
    Path("legend.csv").write_text("code,class\n0,sand\n1,grass\n")
    columns, rows = np.tile(range(20), 2), np.repeat([0, 5], 20)
    labels = ["Sand"] * 20 + ["sand"] * 2 + ["grass"] * 17 + ["water"]
    points = gpd.points_from_xy(690_015 + 30 * columns, 4_779_985 - 30 * rows, crs=32650)
    gpd.GeoDataFrame({"truth": labels}, geometry=points).to_file("points.gpkg")
    reference_arguments = (
        "--reference",
        "points.gpkg",
        "--target",
        "truth",
        "--legend",
        "legend.csv",
    )
    result = run_cli("areas", "map.tif", *reference_arguments, "-o", "areas.csv")

    table = pd.read_csv("areas.csv", index_col="class")
    assert_allclose(table["adjusted_km2"] / PIXEL_KM2, [40 + 36, 306, 18], rtol=1e-3)
    assert_allclose(table["producers_accuracy"], [40 / 76, 1, 0], atol=1e-4)
    assert_allclose(table["counted_producers_accuracy"], [20 / 22, 1, 0], atol=1e-4)
    scores = result["adjusted"]
    assert (scores["overall_accuracy"], scores["counted_overall_accuracy"]) == (0.865, 0.925)
    assert "only for a probability sample" in result["warnings"][-1]


def test_change_matches_classes_by_name_and_excludes_unobserved_pixels(run_cli):
    before = Legend(DESERTIFICATION_LEGEND.classes, has_unrecognized_class=True)
    after = Legend(
        (MapClass(1, "黄沙"), MapClass(2, "Lush Vegetation"), MapClass(3, "cloud"))
    ).assign_colors()
    write_class_map("2020.tif", [[7, 1, 1, 1, 2, 4, 254, 1, 255]], before)
    shifted = rasterio.Affine(15, 0, 690_030, 0, -15, 4_780_000)
    write_class_map(
        "2025.tif", np.kron([[1, 1, 2, 2, 1, 1, 3, 1]], np.ones((2, 2))), after, transform=shifted
    )
    result = run_cli("change", "2020.tif", "2025.tif", "-o", "change.tif")

    assert_array_equal(read_raster("change.tif"), [[102, 102, 101, 201, 402, *[65_535] * 3]])
    net = pd.read_csv("change.net.csv", index_col="name").drop(columns="kind") / PIXEL_KM2
    assert_allclose(net.loc["sandified land"], [1, 3, 3, 1, 2], atol=0.01)
    assert_allclose(net.loc["saline land", "net_km2"], -1, atol=0.01)
    matrix = pd.read_csv("change.matrix.csv", index_col=0)
    assert matrix.loc["lush vegetation", "yellow sand"] == pytest.approx(2 * PIXEL_KM2, rel=1e-3)
    assert result["unseen_km2"] == pytest.approx(3 * PIXEL_KM2, rel=1e-3)
    assert "lush vegetation → yellow sand" in Path("change.qml").read_text("utf-8")
    assert "</i>became sandified land</span>" in Path("change.report.html").read_text("utf-8")


def test_statistics_of_simulated_map_warn(run_cli, classification):
    for command in (("areas",), ("change", classification.path, "-o", "change.tif")):
        assert "simulated" in run_cli(*command, classification.path)["warnings"][0]


def test_change_rejects_maps_without_overlap_or_common_classes(run_cli):
    write_class_map("a.tif", [[1, 2]], DESERTIFICATION_LEGEND)
    write_class_map("far.tif", [[1, 2]], DESERTIFICATION_LEGEND, crs="EPSG:32651")
    write_raster("no_legend.tif", np.uint8([[1, 2]]))
    assert "do not overlap" in run_cli("change", "a.tif", "far.tif", "-o", "c.tif")["message"]
    assert "--legend" in run_cli("change", "a.tif", "no_legend.tif", "-o", "c.tif")["message"]
