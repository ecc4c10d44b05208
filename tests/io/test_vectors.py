import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

import hsgeo
from tests.support.files import read_raster, read_rows, write_raster

LABELS = ["黄沙", "盐碱土", "黄沙", "盐碱土"]
POINTS = gpd.GeoDataFrame(
    {"类别": LABELS},
    geometry=gpd.points_from_xy(690_015 + 30 * np.arange(4), np.full(4, 4_779_985), crs=32650),
)
GEOGRAPHIC_POINTS = POINTS.to_crs(4326)
FAST_TRAINING_OPTIONS = "--recipe", "forest", "--set", "forest.trees=5", "--no-report"


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    """Write scene.tif, in which reflectance is the 1-based pixel number divided by 100."""
    monkeypatch.chdir(tmp_path)
    write_raster(
        "scene.tif", np.float32([np.arange(1, 41).reshape(4, 10) / 100] * 3), [500, 600, 700]
    )


def write_gbk_shapefile():
    POINTS.to_file("样点.shp", encoding="gbk")
    Path("样点.cpg").unlink()
    return "样点.shp"


def write_zipped_shapefile():
    write_gbk_shapefile()
    with zipfile.ZipFile("样点.zip", "w") as archive:
        for part in Path().glob("样点.[sdp]*"):
            archive.write(part, f"survey/2024/{part}")
    return "样点.zip"


def write_styled_geopackage():
    POINTS.to_file("styled.gpkg")
    pyogrio.write_dataframe(pd.DataFrame({"qml": ["<qgis/>"]}), "styled.gpkg", "layer_styles")
    return "styled.gpkg"


def write_multipoints():
    POINTS.dissolve("类别", as_index=False).to_file("multi.gpkg")
    return "multi.gpkg"


def write_kml():
    placemarks = [
        f"<Folder><name>{index}</name><Placemark><name>{label}</name><Point><coordinates>"
        f"{point.x},{point.y},650</coordinates></Point></Placemark></Folder>"
        for index, (label, point) in enumerate(zip(LABELS, GEOGRAPHIC_POINTS.geometry, strict=True))
    ]
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(placemarks)}</Document></kml>'
    Path("points.kml").write_text(text, "utf-8")
    return "points.kml"


def write_shapefile_without_prj():
    POINTS.to_file("bare.shp")
    Path("bare.prj").unlink()
    return "bare.shp"


def write_chinese_csv():
    table = pd.DataFrame(
        {
            "经度 (°)": GEOGRAPHIC_POINTS.geometry.x,
            "纬度": GEOGRAPHIC_POINTS.geometry.y,
            "类别": LABELS,
        }
    )
    table.to_csv("points.csv", index=False, encoding="gbk", sep=";", decimal=",")
    return "points.csv"


def write_workbook():
    table = pd.DataFrame({"X": POINTS.geometry.x, " y": POINTS.geometry.y, "类别": LABELS})
    table.to_excel("points.xlsx", index=False)
    return "points.xlsx"


@pytest.mark.parametrize(
    "write_samples",
    [
        write_gbk_shapefile,
        write_zipped_shapefile,
        write_styled_geopackage,
        write_multipoints,
        write_kml,
        write_shapefile_without_prj,
        write_chinese_csv,
        write_workbook,
    ],
)
def test_extracted_pixels_are_independent_of_sample_format(write_samples):
    table = hsgeo.extract(write_samples(), scene="scene.tif").sort_values("500")
    assert table["500"].tolist() == pytest.approx([0.01, 0.02, 0.03, 0.04])
    assert table["Name" if write_samples is write_kml else "类别"].tolist() == LABELS


def test_geographic_coordinates_without_crs_require_samples_crs():
    GEOGRAPHIC_POINTS.to_file("bare.shp")
    Path("bare.prj").unlink()
    with pytest.raises(hsgeo.HsgeoError, match="does not declare its coordinate system"):
        hsgeo.extract("bare.shp", scene="scene.tif")
    assert len(hsgeo.extract("bare.shp", scene="scene.tif", samples_crs="EPSG:4326")) == 4


@pytest.mark.parametrize(
    ("crs", "expected_text"),
    [(32633, "Swap lon"), (32650, "If longitude and latitude are swapped")],
    ids=["beyond 90", "both below 90"],
)
def test_swapped_coordinates_are_reported(crs, expected_text):
    write_raster("scene.tif", read_raster("scene.tif", None), [500, 600, 700], crs=f"EPSG:{crs}")
    degrees = POINTS.set_crs(crs, allow_override=True).to_crs(4326).geometry
    with pytest.raises(hsgeo.HsgeoError, match=expected_text):
        hsgeo.extract(pd.DataFrame({"lon": degrees.y, "lat": degrees.x}), scene="scene.tif")


def test_empty_geometries_are_dropped_and_self_intersections_are_repaired():
    self_intersecting = shapely.Polygon([(0, 0), (10, 4), (10, 0), (0, 4)])
    shapes = gpd.GeoSeries([self_intersecting, shapely.Polygon(), None], crs=32650)
    shapes.affine_transform([30, 0, 0, -30, 690_000, 4_780_000]).to_file("odd.gpkg")
    table = hsgeo.extract("odd.gpkg", scene="scene.tif")
    assert (len(table), table.attrs["dropped"]) == (20, {"no geometry": 2})


def write_labeled_points(labels):
    x, y = (
        690_015 + 30 * (np.arange(len(labels)) % 10),
        4_779_985 - 30 * (np.arange(len(labels)) // 10),
    )
    gpd.GeoDataFrame({"c": labels}, geometry=gpd.points_from_xy(x, y), crs=32650).to_file("s.gpkg")
    return "s.gpkg", "--target", "c"


def test_class_code_zero_is_preserved(run_cli):
    run_cli(
        "classify",
        "scene.tif",
        "--samples",
        *write_labeled_points([0] * 20 + [7] * 20),
        *FAST_TRAINING_OPTIONS,
    )
    assert read_raster("scene_classes.tif")[[0, 3]].tolist() == [[0] * 10, [7] * 10]
    assert read_rows("scene_classes.areas.csv")[0]["code"] == "0"


def test_label_spelling_variants_form_one_class(run_cli):
    labels = ["Sand", "sand ", " SAND", "Sand"] * 5 + ["salt  crust", "Salt_Crust"] * 10
    result = run_cli(
        "train",
        *write_labeled_points(labels),
        "--scene",
        "scene.tif",
        *FAST_TRAINING_OPTIONS,
        "-o",
        "m",
    )
    assert [row["samples"] for row in result["classes"]] == [20, 20]


@pytest.mark.parametrize(
    ("labels", "expected_text"),
    [
        (["a"] * 10 + ["b"] * 10 + ["c"], "only one sample, polygon or cluster"),
        (["a"] * 10, "needs at least two classes"),
        ([2.5] * 10, "is 2.5 in every sample"),
        (["a", "b", "a"], "too few for 5 folds"),
    ],
)
def test_insufficient_training_data_is_reported(labels, expected_text, run_cli):
    result = run_cli(
        "train",
        *write_labeled_points(labels),
        "--scene",
        "scene.tif",
        *FAST_TRAINING_OPTIONS,
        "-o",
        "m",
    )
    assert expected_text in " ".join([*result["warnings"], result.get("message", "")])
