import shutil
from xml.etree import ElementTree as xml

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pyogrio
import pytest
import rasterio.features
import shapely
from matplotlib import font_manager
from PIL import Image
from pyproj import Geod, Transformer
from rasterio import Affine

import hsgeo
from hsgeo import errors
from hsgeo.analysis import patch_polygons
from hsgeo.core.grid import Grid
from hsgeo.core.legend import Legend, MapClass
from hsgeo.io.raster.boundary import embed_boundary
from hsgeo.recipe.steps import STEPS
from hsgeo.report.export.graticule import Graticule
from hsgeo.report.export.methods import STEP_DESCRIPTIONS, write_methods
from tests.support.exports import (
    MAP_EXPORT_NAMES,
    assert_exports_agree,
    measure_geometry_km2,
    read_sheet,
    write_townships,
)
from tests.support.files import make_soil_table, write_raster
from tests.support.maps import PIXEL_KM2, make_points, write_class_map


@pytest.fixture
def noisy_map(tmp_path, rng):
    return write_class_map(tmp_path / "map.tif", rng.choice([1, 2, 2, 4, 255], (64, 64)))


@pytest.fixture
def change_map(tmp_path):
    """Of 20 rows of vegetation and 20 of sand, 5 rows become sand and 2 become vegetation."""
    before = np.repeat([1, 2], 20)[:, None].repeat(40, axis=1)
    after = before.copy()
    after[:5], after[-2:] = 2, 1
    rows, columns = np.arange(40).repeat(2), np.tile([5, 30], 40)
    labels = {"label_before": before[rows, columns], "label_after": after[rows, columns]}
    return hsgeo.change(
        write_class_map(tmp_path / "before.tif", before),
        write_class_map(tmp_path / "after.tif", after),
        output=tmp_path / "change.tif",
        reference=make_points(rows, columns, **labels),
        max_shift=50,
        report=False,
    ).path


def test_two_scenes_samples_and_townships_to_all_files(
    run_cli, quadrant_paths, simulated_directory, tmp_path
):
    scenes = quadrant_paths[0], quadrant_paths[3]
    zones = "--zones", write_townships(tmp_path / "townships.shp"), "--zone-field", "name"
    samples = simulated_directory / "samples.gpkg"
    scene_options = "--scene", scenes[0], "--scene", scenes[1]
    recipe = "--recipe", "forest", "--set", "forest.trees=10", "--folds", 2
    commands = [
        ("train", samples, "--target", "cover", *scene_options, *recipe, "-o", "m.hsmodel"),
        ("classify", *scenes, "--model", "m.hsmodel", *zones, "-o", "map.tif"),
        *(("export", "map.tif", *zones, "-o", name) for name in MAP_EXPORT_NAMES),
        ("export", "m.hsmodel", "-o", "figures/"),
    ]
    for command in commands:
        result = run_cli(*command)
        assert result["status"] == 0, result
    assert_exports_agree(tmp_path, tmp_path / "map.areas.csv")

    model = hsgeo.load_model("m.hsmodel")
    matrix = pd.read_csv("figures/confusion-matrix.csv", index_col=0)
    np.testing.assert_array_equal(matrix[model.legend.names], model.validation.counts)
    means = pd.read_csv("figures/01-mean-spectra-by-class.csv")
    assert list(means["series"].unique()) == model.legend.names
    with Image.open("figures/01-mean-spectra-by-class.png") as image:
        assert image.width / 300 * 25.4 == pytest.approx(90, abs=0.1)
    methods = (tmp_path / "figures" / "methods.txt").read_text("utf-8")
    assert f"Overall accuracy was {model.validation.overall_accuracy:.3f}" in methods
    assert "Linnenbrink, J." in methods


def test_diagonal_pixels_form_one_valid_feature(tmp_path):
    path = write_class_map(tmp_path / "map.tif", [[1, 2, 2], [2, 1, 2], [2, 2, 255]])
    (layer,) = hsgeo.export(path, output=tmp_path / "a.gpkg")
    polygons = gpd.read_file(layer, layer=0)
    assert polygons.is_valid.all()
    assert list(polygons["class"]) == ["lush vegetation", "yellow sand"]
    assert list(polygons["area_km2"] / PIXEL_KM2) == pytest.approx([2, 6], rel=1e-4)
    style = xml.fromstring(pyogrio.read_dataframe(layer, layer="layer_styles")["styleQML"][0])
    assert [category.get("value") for category in style.iter("category")] == ["1", "2"]


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(0.05, 0, 100, 0, -0.05, 45)),
        ("EPSG:3857", Affine(900, 0, 1.2e7, 0, 900, 5e6)),
        ("EPSG:32650", Affine(25, 10, 690_000, 10, -25, 4_780_000)),
    ],
)
def test_area_field_equals_geometry_area(tmp_path, rng, monkeypatch, crs, transform):
    monkeypatch.setattr(patch_polygons, "_BATCH_PATCHES", 7)
    monkeypatch.setattr(patch_polygons, "_WINDOW_SIZE", 16)
    codes = rng.choice([1, 1, 1, 2, 3], (30, 40))
    path = write_class_map(tmp_path / "map.tif", codes, crs=crs, transform=transform)
    polygons = gpd.read_file(hsgeo.export(path, output=tmp_path / "a.gpkg")[0], layer=0)
    np.testing.assert_allclose(polygons["area_km2"], measure_geometry_km2(polygons), rtol=1e-4)
    assert polygons.is_valid.all()
    np.testing.assert_array_equal(
        rasterio.features.rasterize(
            zip(polygons.geometry, polygons["code"], strict=True), codes.shape, transform=transform
        ),
        codes,
    )


def test_polygons_of_clipped_map_keep_whole_edge_pixels(tmp_path, rng, make_polygons):
    vertices = [(2.3, 3.1), (35.2, 1.4), (30.6, 36.7), (5.5, 28.2)]
    boundary = shapely.Polygon(vertices)
    inside = shapely.contains_xy(boundary, *(np.indices((40, 40))[::-1] + 0.5))
    codes = np.where(inside, rng.integers(1, 4, (40, 40)), 255)
    path = write_class_map(tmp_path / "map.tif", codes)
    with rasterio.open(path, "r+") as dataset:
        embed_boundary(dataset, boundary)
    (layer,) = hsgeo.export(path, zones=make_polygons(vertices), output=tmp_path / "a.gpkg")
    polygons = gpd.read_file(layer, layer=0)
    assert polygons.area.sum() == pytest.approx(900 * inside.sum())
    np.testing.assert_allclose(polygons["area_km2"], measure_geometry_km2(polygons), rtol=1e-4)


def test_shapefile_keeps_style_of_raster_with_same_name(noisy_map):
    raster_style = noisy_map.with_suffix(".qml")
    raster_style.write_text("<qgis/>")
    files = hsgeo.export(noisy_map, output=noisy_map.with_suffix(".shp"), overwrite=True)
    assert raster_style.read_text() == "<qgis/>"
    assert noisy_map.with_suffix(".shp.qml") in files


def test_areas_writes_workbook_in_which_labels_are_text(tmp_path, run_cli):
    names = ["=1+1", "007", "https://example.org", "1-2"]
    legend = Legend(tuple(MapClass(code, name) for code, name in enumerate(names, 1)))
    path = write_class_map(tmp_path / "map.tif", [[1, 2, 3, 4, 4]], legend.assign_colors())
    assert run_cli("areas", path, "-o", "t.xlsx")["files"] == ["t.xlsx"]
    worksheet = openpyxl.load_workbook("t.xlsx")["Entire map"]
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in worksheet["B"][2:6]]
    assert cells == [(name, "s", None) for name in names]
    total = read_sheet("t.xlsx", "Entire map").set_index("Class").loc["Total"]
    assert list(total) == pytest.approx([0.0045, 0.45, 6.75, 100], rel=1e-3)


def test_workbook_has_corrected_areas_unless_map_has_changed(tmp_path, run_cli):
    path = write_class_map(tmp_path / "map.tif", np.repeat([1, 2], 10)[:, None].repeat(20, axis=1))
    points = make_points(np.arange(20), [3] * 20, cover=[1] * 8 + [2] * 12)
    hsgeo.export(path, reference=points, target="cover", output="direct.xlsx")
    hsgeo.areas(path, reference=points, target="cover", output="map.csv")
    hsgeo.export(path, output="stored.xlsx")
    for name in ("direct.xlsx", "stored.xlsx"):
        sheet = read_sheet(name, "Corrected areas").set_index("Class")
        corrected_km2 = sheet.loc["yellow sand", "Corrected (km²)"]
        assert corrected_km2 == pytest.approx(240 * PIXEL_KM2, rel=1e-4)

    write_class_map(path, np.ones((20, 20)))
    result = run_cli("export", path, "-o", "stale.xlsx")
    assert "does not match" in result["warnings"][0]
    assert openpyxl.load_workbook("stale.xlsx").sheetnames == ["Entire map"]


def test_workbook_of_change_map(change_map, tmp_path):
    (path,) = hsgeo.export(change_map, output=tmp_path / "a.xlsx")
    row_km2 = 40 * PIXEL_KM2
    sandified = (
        read_sheet(path, "Gains and losses").set_index("Class").loc["of which sandified land"]
    )
    assert list(sandified / row_km2) == pytest.approx([20, 23, 5, 2, 3, 300, 4500], rel=1e-3)
    matrix = read_sheet(path, "Transitions", 2) / row_km2
    np.testing.assert_allclose(matrix, [[15, 5, 20], [2, 18, 20], [17, 23, 40]], rtol=1e-4)
    corrected = read_sheet(path, "Corrected areas", 3)["Corrected (km²)"]
    assert corrected["Entire map", "Total", "changed"] == pytest.approx(7 * row_km2, rel=1e-4)


def test_workbook_of_change_map_without_date_legend(tmp_path):
    transitions = Legend((MapClass(101, "a, unchanged"), MapClass(103, "a → c"))).assign_colors()
    path = write_class_map(tmp_path / "map.tif", [[101, 103, 103]], transitions)
    sheet = read_sheet(hsgeo.export(path, output=tmp_path / "a.xlsx")[0], "Gains and losses", 2)
    assert sheet.index.tolist() == [("Entire map", "a"), ("Entire map", "c")]
    assert list(sheet["Net change (km²)"]) == pytest.approx([-0.0018, 0.0018], rel=1e-3)


def test_map_sheet_of_change_lists_categories(change_map, tmp_path):
    (path,) = hsgeo.export(change_map, title="Costs $1 & $2", output=tmp_path / "a.svg")
    text = path.read_text("utf-8")
    assert "became sandified land" in text
    assert "Costs $1 &amp; $2" in text
    assert "→" not in text


def test_missing_font_is_named(noisy_map, tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with pytest.raises(errors.DependencyError, match=r"沙.*Noto Sans CJK SC"):
        hsgeo.export(noisy_map, title="沙", output=tmp_path / "a.pdf")
    assert not (tmp_path / "a.pdf").exists()


def test_graticule_and_north_match_geodesy():
    grid = Grid(
        400, 400, Affine(100, 0, 720_000, 0, -100, 4_780_000), rasterio.CRS.from_epsg(32660)
    )
    graticule = Graticule(grid)
    to_degrees = Transformer.from_crs(32660, 4326, always_xy=True).transform
    meridians = {line.label: line.xy for line in graticule.iter_lines(4, 4) if line.is_meridian}
    assert list(meridians) == ["179°50'E", "180°00'E", "179°50'W"]
    longitudes, _ = to_degrees(*grid.to_map(*meridians["179°50'W"].T[::-1]))
    np.testing.assert_allclose(longitudes, -179 - 50 / 60)
    ends = np.array([[200, 200], 200 + graticule.compute_north_direction()])
    start, end = np.transpose(to_degrees(*grid.to_map(*ends.T[::-1])))
    assert Geod(ellps="WGS84").inv(*start, *end)[0] == pytest.approx(0, abs=0.01)


def test_map_without_georeference(tmp_path):
    path = write_raster(tmp_path / "map.tif", np.uint8([[1, 2, 2]]), crs=None, transform=None)
    hsgeo.export(path, output=tmp_path / "a.xlsx")
    assert list(read_sheet(tmp_path / "a.xlsx", "Entire map")["Pixels"]) == [1, 2, 3]
    assert "km" not in hsgeo.export(path, output=tmp_path / "a.svg")[0].read_text("utf-8").split()
    with pytest.raises(errors.GeoreferenceError):
        hsgeo.export(path, output=tmp_path / "a.gpkg")


def test_content_model_figures_and_methods(tmp_path):
    table = make_soil_table()
    target = next(name for name in table if table[name].dtype == float and not name[0].isdigit())
    model = hsgeo.train(table, target=target, unit="g/kg", recipe="plsr", folds=2)
    methods, *files = hsgeo.export(model, output=tmp_path / "figures")
    (path,) = (file for file in files if file.name.endswith("held-out-predictions.csv"))
    points = pd.read_csv(path)
    rmse = np.sqrt(np.mean((points["Measured"] - points["Predicted"]) ** 2))
    assert rmse == pytest.approx(model.validation[target].rmse, rel=0.01)
    assert f"RMSE {model.validation[target].rmse:.3g} g/kg" in methods.read_text("utf-8")


def test_methods_state_that_samples_are_simulated(simulated_directory, tmp_path):
    write_methods(tmp_path / "a.txt", hsgeo.load_model(simulated_directory / "model.hsmodel"), {})
    assert "The samples are simulated" in (tmp_path / "a.txt").read_text("utf-8")


def test_every_step_has_a_description():
    assert STEP_DESCRIPTIONS.keys() == STEPS.keys()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"output": "a.docx"}, errors.OptionError),
        ({"output": "a.gpkg", "title": "Sand"}, errors.OptionError),
        ({"output": "zones.gpkg", "zones": "zones.gpkg", "overwrite": True}, errors.OutputError),
    ],
)
def test_invalid_map_options_are_refused(noisy_map, tmp_path, monkeypatch, options, error):
    monkeypatch.chdir(tmp_path)
    write_townships(tmp_path / "zones.gpkg")
    with pytest.raises(error):
        hsgeo.export(noisy_map, **options)


def test_model_requires_output_directory(simulated_directory, tmp_path):
    model = shutil.copy(simulated_directory / "model.hsmodel", tmp_path)
    with pytest.raises(errors.OutputError, match="directory"):
        hsgeo.export(model, output=tmp_path / "figures.pdf")


@pytest.mark.parametrize(("second_left", "has_total"), [(2, True), (1, False)])
def test_overlapping_zones_have_no_total(second_left, has_total, run_cli, make_polygons):
    write_class_map("map.tif", [[1, 1, 2, 2]])
    spans = (0, 2), (second_left, 4)
    boxes = ([(left, 0), (right, 0), (right, 1), (left, 1)] for left, right in spans)
    make_polygons(*boxes, name=["west", "east"]).to_file("zones.gpkg")
    result = run_cli("export", "map.tif", "--zones", "zones.gpkg", "-o", "areas.xlsx")
    labels = [cell.value for cell in openpyxl.load_workbook("areas.xlsx").active["A"]]
    assert ("Total" in labels) == has_total
    assert ("overlap" in str(result["warnings"])) != has_total
